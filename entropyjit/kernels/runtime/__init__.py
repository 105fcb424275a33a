"""How kernels are compiled and cached. All that touches Numba's internals is here."""
