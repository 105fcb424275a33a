"""Export a model as one web page."""
