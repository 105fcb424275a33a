"""Kernels that sort columns, search for tests and grow a tree."""
