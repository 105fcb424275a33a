"""Compiled functions over plain arrays. They release the GIL and never allocate."""
