"""Apply a model to tables and files."""
