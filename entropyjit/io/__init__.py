"""Read and write files as Arrow batches: listing, Parquet, CSV, URLs and atomic writes."""
