"""Convert any table to typed columns, in the same way for fitting and for scoring."""
