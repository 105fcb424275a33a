"""Parse dates and times of day as people write them. Failures raise `ArrowInvalid`."""

import itertools
import re
from datetime import date, datetime
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from entropyjit.data.number_text import attempt, first_cast

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAYS = [
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",
    r"\d\d?/\d\d?/\d\d",
    r"\d\d[-.]\d\d[-.]\d\d",
    rf"\d\d?[- ]{_MONTH}([- ]\d{{2,4}})?",
    rf"{_MONTH}( \d\d?,? \d{{4}}|-\d{{2,4}})",
]
LOOKS_LIKE_DATE = (
    rf"(?i)^(([a-z]{{3,9}}, )?({'|'.join(_DAYS)})([T ,]+\d\d?:.*)?|\d\d?:[\d:]+ ?[ap]m)$"
)
_ISO_TYPES = [
    pa.date32(),
    *(pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("s", "us", "ns")),
]
_ORDERS = ("%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %m %y", "%m %d %y", "%y %m %d")
_DAY_FORMATS = [
    *(order.replace(" ", mark) for mark in "/-." for order in _ORDERS),
    *("%d %b %Y", "%d-%b-%Y", "%d %b %y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y", "%b-%Y"),
    *("%a, %d %b %Y", "%a, %b %d, %Y"),
]
_CLOCK_FORMATS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", ", %H:%M", ", %H:%M:%S")
_EARLIEST_YEAR = 100
# A year of two digits that would lie further ahead may well be of the last century.
_MOST_YEARS_AHEAD = 10


def is_full_date(field: str) -> bool:
    """Return whether text looks like a date with a year of four digits, as few codes do."""
    return bool(re.search(r"\d{4}", field) and re.match(LOOKS_LIKE_DATE, field.strip()))


def iso_dates(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return first_cast(text, _ISO_TYPES)


def spelled_dates(text: pa.ChunkedArray, spelling: str) -> pa.ChunkedArray:
    times = pc.strptime(text, format=spelling, unit="s")
    if (pc.min(pc.year(times)).as_py() or _EARLIEST_YEAR) < _EARLIEST_YEAR:
        raise pa.ArrowInvalid("%Y took a year of two digits")
    # Arrow reads 31 February as 3 March.
    early = text.filter(pc.less_equal(pc.day(times), 3))
    for field in pc.unique(early.filter(pc.match_substring_regex(early, "29|30|31"))).to_pylist():
        try:
            datetime.strptime(field, spelling)
        except ValueError as error:
            if "range" in str(error):
                raise pa.ArrowInvalid(str(error)) from None
    return times if re.search("%[HIMSTRXcrz]", spelling) else times.cast(pa.date32())


def possible_formats(text: pa.ChunkedArray) -> list[str]:
    """List the usual formats that fit the first field that is not null."""
    first = text.drop_null()[:1]
    clocks = _CLOCK_FORMATS[1:] if ":" in "".join(first.to_pylist()) else _CLOCK_FORMATS[:1]
    forms = map("".join, itertools.product(_DAY_FORMATS, clocks))
    return [
        form for form in forms if attempt(partial(spelled_dates, spelling=form), first) is not None
    ]


def row_of_doubtful_century(dates: pa.ChunkedArray) -> int:
    """Return a row whose two-digit year was read as 20xx but may mean 19xx, or else -1."""
    years, now = pc.year(dates), date.today().year
    latest = now if (pc.min(years).as_py() or now) < 2000 else now + _MOST_YEARS_AHEAD
    return int(pc.index(pc.greater(years, latest), True).as_py())


def times_of_day(text: pa.ChunkedArray) -> pa.ChunkedArray:
    on_a_day = pc.binary_join_element_wise(
        "1970-01-01", pc.replace_substring_regex(text, r"^(\d:)", r"0\1"), "T"
    )
    stamps = first_cast(on_a_day, [pa.timestamp("s"), pa.timestamp("ns")])
    return stamps.cast(pa.time32("s") if stamps.type.unit == "s" else pa.time64("ns"))
