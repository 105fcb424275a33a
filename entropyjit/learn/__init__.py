"""Learn models from a training set, by running the kernels on threads."""
