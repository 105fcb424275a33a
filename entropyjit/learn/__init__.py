"""Run the kernels on threads to learn a model."""
