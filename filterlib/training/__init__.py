"""Learn a model from labelled mail. Only this package imports scikit-learn and SciPy."""
