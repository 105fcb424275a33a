"""Export fitted models as text, tables, SQL, web pages and plots."""
