"""Plot models with Matplotlib, which the extra `plot` installs."""
