"""Kernels that apply a finished tree or bins to rows."""
