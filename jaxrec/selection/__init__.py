"""Choosing among hyperparameters and among models."""
