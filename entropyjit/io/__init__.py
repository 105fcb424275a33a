"""Paths to Arrow batches and back: listing, Parquet, CSV, URLs and atomic writes."""
