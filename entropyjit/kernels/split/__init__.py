"""These kernels sort columns, search for splits and grow a tree."""
