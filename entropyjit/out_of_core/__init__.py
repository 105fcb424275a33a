"""Fit tables that are larger than memory, as functions over their parts and a merge."""
