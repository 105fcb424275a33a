"""Refuse an output that would replace an input, or be read as a part of it the next time."""

from collections.abc import Iterable

from entropyjit.errors import InputError
from entropyjit.io.atomic import local_destination
from entropyjit.io.listing import list_files, would_list
from entropyjit.io.locations import Location, StrPath, location_of
from entropyjit.io.sources import Format, Source, format_of, names_file


def check_output(
    destination: StrPath, table: Source | None, others: Iterable[StrPath | Location] = ()
) -> None:
    """Raise if a file cannot be written, or would change the table or another input."""
    output = location_of(destination)
    if not output.system:
        local_destination(output)
    files = [] if table is None else [file.location for file in list_files(table)]
    files += [own.at(names_file(own.path)) for own in files if format_of(own.path) is Format.C45]
    if any(map(output.is_same_file, [*files, *map(location_of, others)])):
        raise InputError(f"The output {str(output)!r} is also an input. Choose another name.")
    if table is not None and would_list(table, output):
        raise InputError(
            f"The output {str(output)!r} would become a part of the input {str(table)!r}. "
            "Write it to another folder."
        )
