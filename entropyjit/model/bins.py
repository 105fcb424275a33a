"""The fitted model of a discretizer."""

from dataclasses import dataclass

from entropyjit.data.feature import Feature, Kind
from entropyjit.errors import InputError
from entropyjit.kernels.arrays import Floats
from entropyjit.model.base import Model


def checked_encoding(encode: str) -> str:
    if encode not in ("ordinal", "interval"):
        raise InputError(f"encode must be one of 'ordinal', 'interval', not {encode!r}.")
    return encode


@dataclass(frozen=True, eq=False)
class BinsModel(Model):
    """A fitted discretizer, whose binned features hold their cuts. The others pass through."""

    described = "a discretizer"

    class_weights: dict[str, Floats]  # by feature: a row per bin, then one for nulls

    @property
    def binned(self) -> list[Feature]:
        return [feature for feature in self.features if feature.kind is Kind.BINNED]
