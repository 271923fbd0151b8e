"""Models that speak the user's own ids: fit, recommend, evaluate, save and load."""

from jaxrec.recommender.fitting import fit
from jaxrec.recommender.serving import Recommender, load

__all__ = ["Recommender", "fit", "load"]
