"""These kernels apply a fitted tree or fitted bins to rows."""
