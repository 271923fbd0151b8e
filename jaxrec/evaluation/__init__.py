"""Measuring lists against held-out likes."""
