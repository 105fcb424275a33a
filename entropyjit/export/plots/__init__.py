"""Pictures made with Matplotlib, the extra `plot`."""
