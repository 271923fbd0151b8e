"""Top-k recommendation with variational autoencoders, in JAX and Flax."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxrec.errors import InputError
from jaxrec.version import __version__

if TYPE_CHECKING:
    from jaxrec.data import (
        DATASETS,
        HeldOutLikes,
        HeldOutUsers,
        Interactions,
        Split,
        core,
        hold_out,
        hold_out_latest,
        hold_out_users,
        read,
        read_items,
        read_titles,
        split,
        synthetic_reviews,
        yelp_restaurants,
    )
    from jaxrec.devices import join_cluster
    from jaxrec.models import DEFAULT_MODEL, MODELS, configure
    from jaxrec.recommender import Recommender, fit, load
    from jaxrec.selection import Comparison, Tuning, compare, tune
    from jaxrec.text import Priors, text_priors

__all__ = [
    "DATASETS",
    "DEFAULT_MODEL",
    "MODELS",
    "Comparison",
    "HeldOutLikes",
    "HeldOutUsers",
    "InputError",
    "Interactions",
    "Priors",
    "Recommender",
    "Split",
    "Tuning",
    "__version__",
    "compare",
    "configure",
    "core",
    "fit",
    "hold_out",
    "hold_out_latest",
    "hold_out_users",
    "join_cluster",
    "load",
    "read",
    "read_items",
    "read_titles",
    "split",
    "synthetic_reviews",
    "text_priors",
    "tune",
    "yelp_restaurants",
]

# Loaded on first use, and the lightest first, so that `import jaxrec.losses` brings in neither
# pandas nor Flax, and `jaxrec.read` does not bring in JAX.
_HOMES = "data", "text", "devices", "models", "selection", "recommender"
_SUBMODULES = "blocks", "losses", "metrics", "networks", "ranking", "sampling", "statistics"


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"jaxrec.{name}")
    if name in __all__:
        homes = (importlib.import_module(f"jaxrec.{home}") for home in _HOMES)
        return next(getattr(home, name) for home in homes if hasattr(home, name))
    raise AttributeError(f"module 'jaxrec' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
