"""Choosing among settings and among models."""

from jaxrec.selection.auto import fit_model
from jaxrec.selection.comparison import Comparison, compare
from jaxrec.selection.tuning import Tuning, tune

__all__ = ["Comparison", "Tuning", "compare", "fit_model", "tune"]
