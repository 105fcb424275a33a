"""What the parts of a table agree that a column is."""

from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from entropyjit.data.cells import TYPED_SHARE
from entropyjit.data.feature import Feature, Kind, is_number, is_text, promoted_type, time_scale
from entropyjit.errors import InputError, listed


@dataclass(frozen=True)
class Sighting:
    """A column as some parts read it."""

    feature: Feature
    n_filled: int
    from_text: bool  # its type was inferred from CSV cells or folder names
    overflows: bool = False  # it has more categories than can be held, and lists none

    @property
    def family(self) -> tuple[Kind, str, bool]:
        kind = self.feature.type
        name = "numbers" if is_number(kind) else (time_scale(kind) or (str(kind),))[0]
        return self.feature.kind, name, self.n_filled > 0


def _common_type(features: list[Feature]) -> pa.DataType:
    types = [feature.type for feature in features]
    if any(map(pa.types.is_timestamp, types)):
        types = [pa.timestamp("s") if pa.types.is_date(kind) else kind for kind in types]
    return promoted_type(features[0].name, types)


def _as_one(sightings: list[Sighting], most_values: int) -> Sighting:
    features, first = [sighting.feature for sighting in sightings], sightings[0]
    try:
        kind = _common_type(features)
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise _disagreement(sightings) from error
    is_exact = pa.types.is_integer(kind) or time_scale(kind) is not None
    # Counts of a finer unit may be beyond float64, although those of the coarser one were not.
    rescaled = time_scale(kind) is not None and any(f.type != kind for f in features)
    wide = (
        first.feature.kind is Kind.NUMBER
        and is_exact
        and (rescaled or any(f.wide for f in features))
    )
    categories, overflows = None, any(sighting.overflows for sighting in sightings)
    if first.feature.categories is not None:
        categories = pc.unique(
            pa.chunked_array(f.categories.cast(kind) for f in features if f.categories is not None)
        )
        overflows = overflows or len(categories) > most_values
        categories = pa.array([], kind) if overflows else categories
    padded = any(f.padded for f in features)
    feature = replace(first.feature, type=kind, wide=wide, categories=categories, padded=padded)
    return Sighting(feature, sum(s.n_filled for s in sightings), first.from_text, overflows)


def merged(sightings: list[Sighting], most_values: int) -> list[Sighting]:
    """One for each family of types."""
    families: dict[object, list[Sighting]] = {}
    for sighting in sightings:
        families.setdefault(sighting.family, []).append(sighting)
    return [_as_one(family, most_values) for family in families.values()]


def _disagreement(sightings: list[Sighting]) -> InputError:
    return InputError(
        f"Column {sightings[0].feature.name!r} is of different types in different parts of the "
        f"table: {listed(dict.fromkeys(str(s.feature.type) for s in sightings))}. "
        "Give it one type, or leave it out with ignore (--ignore)."
    )


def is_text_after_all(sightings: list[Sighting]) -> bool:
    """Whether some parts took cells for numbers, dates or nulls that the others show to be text."""
    filled = [sighting for sighting in sightings if sighting.n_filled]
    has_text = any(is_text(sighting.feature.type) for sighting in filled)
    if not sightings[0].from_text or (len(filled) < 2 and not has_text):
        return False
    most = max(filled, key=lambda sighting: sighting.n_filled)
    if most.feature.kind is Kind.NUMBER and most.n_filled >= TYPED_SHARE * sum(
        s.n_filled for s in filled
    ):
        other = next(sighting.feature for sighting in filled if sighting is not most)
        cells = listed(other.categories[:3].to_pylist()) if other.categories else other.type
        raise InputError(
            f"Column {most.feature.name!r} holds {most.family[1]}, but some rows have {cells}. "
            "Set null_markers (--null) if that means missing, or categorical (--categorical)."
        )
    return not all(is_text(sighting.feature.type) for sighting in sightings)


def agreed(sightings: list[Sighting], most_values: int) -> Sighting:
    """Parts in which it is all null have no say, unless they only widen its type."""
    filled = [sighting for sighting in sightings if sighting.n_filled] or sightings[:1]
    if len(filled) > 1:
        raise _disagreement(filled)
    alike = [sighting for sighting in sightings if sighting.family[:2] == filled[0].family[:2]]
    found = _as_one(alike, most_values)
    if found.feature.kind is not Kind.CATEGORY or found.feature.categories is None:
        return found
    return replace(
        found, feature=replace(found.feature, categories=found.feature.categories.sort())
    )
