"""Kernels are compiled functions over plain arrays. They release the GIL and never allocate."""

from entropyjit.kernels.runtime.source_digest import digest_sources

# This is taken before any kernel is imported, so the cache can tell if the files change later.
IMPORTED_SOURCES = digest_sources()
