"""Matrices in: estimators, validation, statistics and saved models."""
