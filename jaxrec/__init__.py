"""Top-k recommendation with variational autoencoders, in JAX and Flax."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxrec.errors import InputError
from jaxrec.version import __version__

if TYPE_CHECKING:
    from jaxrec.base.config import Range, option
    from jaxrec.base.model import DirectModel, Gaussian, Model, TrainingData
    from jaxrec.base.query import Query
    from jaxrec.base.registry import DEFAULT_MODEL, MODELS, configure, register
    from jaxrec.base.retrievable import Retrievable
    from jaxrec.data.interactions import Interactions
    from jaxrec.data.item_files import read_filter, read_items
    from jaxrec.data.protocols import Split, backtests, split
    from jaxrec.data.splits import (
        HeldOutLikes,
        HeldOutUsers,
        core,
        hold_out,
        hold_out_last,
        hold_out_latest,
        hold_out_users,
    )
    from jaxrec.data.titles import read_titles
    from jaxrec.datasets.synthetic import synthetic_reviews, synthetic_shop
    from jaxrec.datasets.yelp import yelp_restaurants
    from jaxrec.io.downloads import DATASETS
    from jaxrec.recommender.fitting import fit
    from jaxrec.recommender.recommender import Recommender, load
    from jaxrec.selection.comparison import compare
    from jaxrec.selection.results import Comparison
    from jaxrec.selection.tuning import Tuning, tune
    from jaxrec.serving.server import serve
    from jaxrec.side import text_priors
    from jaxrec.text.profiles import Priors
    from jaxrec.training.devices import join_cluster
    from jaxrec.training.gradient import GradientModel

__all__ = [
    "DATASETS",
    "DEFAULT_MODEL",
    "MODELS",
    "Comparison",
    "DirectModel",
    "Gaussian",
    "GradientModel",
    "HeldOutLikes",
    "HeldOutUsers",
    "InputError",
    "Interactions",
    "Model",
    "Priors",
    "Query",
    "Range",
    "Recommender",
    "Retrievable",
    "Split",
    "TrainingData",
    "Tuning",
    "__version__",
    "backtests",
    "compare",
    "configure",
    "core",
    "fit",
    "hold_out",
    "hold_out_last",
    "hold_out_latest",
    "hold_out_users",
    "join_cluster",
    "load",
    "option",
    "read",
    "read_filter",
    "read_items",
    "read_titles",
    "register",
    "serve",
    "split",
    "synthetic_reviews",
    "synthetic_shop",
    "text_priors",
    "tune",
    "yelp_restaurants",
]

# Each name is loaded on first use, so that `import jaxrec.losses` brings in neither pandas nor
# Flax, and `jaxrec.read` does not bring in JAX.
_HOMES = {
    "io.downloads": ["DATASETS"],
    "data.interactions": ["Interactions"],
    "data.reading": ["read"],
    "data.protocols": ["Split", "backtests", "split"],
    "data.splits": [
        "HeldOutLikes",
        "HeldOutUsers",
        "core",
        "hold_out",
        "hold_out_last",
        "hold_out_latest",
        "hold_out_users",
    ],
    "data.titles": ["read_titles"],
    "data.item_files": ["read_filter", "read_items"],
    "datasets.synthetic": ["synthetic_reviews", "synthetic_shop"],
    "datasets.yelp": ["yelp_restaurants"],
    "text.profiles": ["Priors"],
    "side": ["text_priors"],
    "base.config": ["Range", "option"],
    "base.query": ["Query"],
    "base.model": ["DirectModel", "Gaussian", "Model", "TrainingData"],
    "base.registry": ["DEFAULT_MODEL", "MODELS", "configure", "register"],
    "base.retrievable": ["Retrievable"],
    "training.gradient": ["GradientModel"],
    "training.devices": ["join_cluster"],
    "selection.comparison": ["compare"],
    "selection.results": ["Comparison"],
    "serving.server": ["serve"],
    "selection.tuning": ["Tuning", "tune"],
    "recommender.fitting": ["fit"],
    "recommender.recommender": ["Recommender", "load"],
}
_SUBMODULES = (
    "blocks",
    "item_prior",
    "losses",
    "metrics",
    "networks",
    "ranking",
    "sampling",
    "scores",
    "statistics",
    "testing",
)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"jaxrec.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"jaxrec.{home}"), name)
    raise AttributeError(f"module 'jaxrec' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [
        *__all__,
        *_SUBMODULES[:-1],
    ]  # `testing` needs pytest, so tools that walk these skip it.
