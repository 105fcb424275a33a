"""Any table to typed columns, once, for fitting and scoring alike."""
