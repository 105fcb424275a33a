"""Read C4.5's `.data` and `.test` files, whose columns a `.names` file declares."""

import re

import pyarrow as pa

from entropyjit.io.declared_reader import Attribute, DeclaredReader
from entropyjit.io.locations import Location
from entropyjit.io.reader import open_text
from entropyjit.io.sources import names_file

_COMMENT, _COMMA, _COLON = (re.compile(rf"(?<!\\){mark}") for mark in (r"\|.*", ",", ":"))
# An entry ends with a period, which may be left out at the end of a line.
_ENTRY_END = re.compile(r"(?<!\\)\.(?:\s+|$)|(?<=[^,:\s])[ \t\r]*\n(?!\s*,)")
_DATES = {"date": "%Y/%m/%d", "timestamp": "%Y/%m/%d %H:%M:%S"}
_IGNORED = ("ignore", "label")


def _name(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", " ".join(text.split()))


def _attribute(name: str, kind: str) -> Attribute | None:
    """Make an attribute from its entry, or return None if the entry declares none."""
    if kind == "continuous":
        return Attribute(name, pa.float64())
    if kind in _DATES:
        return Attribute(name, pa.timestamp("s"), date_format=_DATES[kind])
    if kind in _IGNORED or re.fullmatch(r"discrete \d+", kind):
        return Attribute(name, pa.string())
    values = list(map(_name, _COMMA.split(kind.removeprefix("[ordered]"))))
    is_list = len(values) > 1 or " " not in kind
    return Attribute(name, pa.string(), dict.fromkeys(values)) if is_list and name else None


class C45Reader(DeclaredReader):
    @classmethod
    def of(cls, path: Location, encoding: str) -> "C45Reader | None":
        """Open a file, or return None if its `.names` is absent or is prose, as UCI's often are."""
        names = path.at(names_file(path.path))
        if not names.is_file():
            return None
        with open_text(names, encoding, errors="replace") as text:
            content = _COMMENT.sub("", text.read().removeprefix("\ufeff"))
        classes, *entries = [e.strip() for e in _ENTRY_END.split(content) if e.strip()] or [""]
        pairs = [_COLON.split(entry, 1) for entry in entries]
        if not pairs or _COLON.search(classes) or any(len(pair) != 2 for pair in pairs):
            return None
        kinds = {_name(name): " ".join(kind.split()) for name, kind in pairs}
        # As in C5.0, the first entry may name the target, and otherwise lists the classes.
        if (target := _name(classes)) not in kinds:
            target = "class" if "class" not in kinds else "class label"
            kinds[target] = classes
        # C5.0 computes the attributes that `:=` defines, so the file has no column for them.
        found = [_attribute(name, kind) for name, kind in kinds.items() if kind[:1] != "="]
        if not all(found):
            return None
        reader = cls(path, encoding, list(filter(None, found)))
        reader.hidden = frozenset(name for name, kind in kinds.items() if kind in _IGNORED)
        reader.default_target, reader.layout = target, [f"C4.5's format, by {names.path.name}"]
        return reader

    def _fields(self, line: str) -> list[str]:
        line = (_COMMENT.sub("", line).rstrip() if "|" in line else line).removesuffix(".")
        return [] if not line else _COMMA.split(line) if "\\" in line else line.split(",")

    def _value(self, field: str) -> str | None:
        return None if field in ("?", "N/A", "") else _name(field)
