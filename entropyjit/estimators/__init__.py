"""The scikit-learn estimators, with their parameters, fitting and saving."""
