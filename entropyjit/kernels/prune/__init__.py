"""These kernels prune a grown tree, and score it on held-out rows."""
