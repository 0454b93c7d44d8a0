"""Adapt a trained model to one site's corrections, without its training mail."""
