"""Kernels that simplify a grown tree, and score it on held-out rows."""
