"""Compile and cache the kernels. All code that touches Numba's internals is here."""
