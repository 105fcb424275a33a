"""The package's exceptions and warnings, and helpers that word their messages."""

import difflib
from collections.abc import Iterable, Mapping, Sequence

_MOST_LISTED = 8


class InputError(ValueError):
    """A table, file or setting cannot be used. The message names the cause and the remedy."""


class ModelFileError(InputError):
    """A file is not a model, or is damaged, altered or too new for this release."""


class TooLargeError(InputError, MemoryError):
    """A job is past a limit of size, or cannot fit in memory."""


class SingleLeafWarning(UserWarning):
    """A self-tuning tree found no test worth keeping, or a rule set no rule."""


class NewValuesWarning(UserWarning):
    """Some rows have categories that the model never saw. The message counts them by column."""


def printable(text: str) -> str:
    """Escape every character that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def abridged(first: Sequence[str], total: int) -> list[str]:
    """Return the first items of a list of `total`, and one more that counts any others."""
    return [*first, *[f"and {total - len(first):,} more"] * (len(first) < total)]


def listed(values: Iterable[object]) -> str:
    """Join the values' reprs for a message, naming only the first few."""
    shown = [repr(value) for value in values]
    return ", ".join(abridged(shown[:_MOST_LISTED], len(shown)))


def describe_new_values(counts: Mapping[str, int]) -> list[str]:
    return [
        f"Column {name!r} has values that training never saw, in {count:,} row(s)."
        for name, count in counts.items()
    ]


def no_such_column(name: object, role: str, available: Sequence[str], remedy: str) -> InputError:
    """Make the error for a missing column, with the nearest name as a hint."""
    by_folded = {other.casefold(): other for other in available}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    hint = (
        f"Did you mean {by_folded[nearest[0]]!r}?"
        if nearest
        else f"It has {listed(available)}. {remedy}"
    )
    if "," in str(name) and set(map(str.strip, str(name).split(","))) <= set(available):
        hint = "Name each column on its own: repeat the option, or give a list."
    return InputError(f"The table has no column {name!r} ({role}). {hint}".rstrip())
