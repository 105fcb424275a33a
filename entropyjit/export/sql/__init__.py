"""Export a model as one SQL query."""
