"""Hash whole rows, so that the equal ones can be found."""

from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.runtime.jit import kernel
from entropyjit.kernels.split.sorting import GOLDEN_RATIO, order_key


@kernel
def mix_into_hashes(values: Floats, hashes: Ints) -> None:
    """Add one more column to each row's hash. The zeros count as equal, and so do all NaN."""
    for row in range(len(values)):
        mixed = (hashes[row] + order_key(values[row])) * GOLDEN_RATIO
        mixed = (mixed ^ (mixed >> 32 & 0xFFFFFFFF)) * GOLDEN_RATIO
        hashes[row] = mixed ^ (mixed >> 29 & 0x7FFFFFFFF)
