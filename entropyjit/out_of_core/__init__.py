"""Fit models on tables that are larger than memory, part by part, on local disk or on Dask."""
