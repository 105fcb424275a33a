"""Each estimator's parameters and fit, without scikit-learn, which takes a second to import."""
