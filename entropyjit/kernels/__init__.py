"""Compiled functions over plain arrays. They release the GIL and never allocate."""

from entropyjit.kernels.runtime.sources import digest_sources

# Taken before any kernel is imported, so that the cache can tell if the files change afterwards.
IMPORTED_SOURCES = digest_sources()
