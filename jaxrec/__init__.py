"""Top-k recommendation with variational autoencoders, in JAX and Flax."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxrec.errors import InputError
from jaxrec.version import __version__

if TYPE_CHECKING:
    from jaxrec.data import (
        HeldOutUsers,
        Interactions,
        core,
        hold_out,
        hold_out_users,
        read,
        synthetic_reviews,
        yelp_restaurants,
    )
    from jaxrec.models import DEFAULT_MODEL, MODELS, configure
    from jaxrec.recommender import Recommender, fit, load
    from jaxrec.text import Priors, text_priors

__all__ = [
    "DEFAULT_MODEL",
    "MODELS",
    "HeldOutUsers",
    "InputError",
    "Interactions",
    "Priors",
    "Recommender",
    "__version__",
    "configure",
    "core",
    "fit",
    "hold_out",
    "hold_out_users",
    "load",
    "read",
    "synthetic_reviews",
    "text_priors",
    "yelp_restaurants",
]

# Loaded on first use, so that `import jaxrec.losses` brings in neither pandas nor Flax.
_HOMES = {
    "data": [
        "HeldOutUsers",
        "Interactions",
        "core",
        "hold_out",
        "hold_out_users",
        "read",
        "synthetic_reviews",
        "yelp_restaurants",
    ],
    "models": ["DEFAULT_MODEL", "MODELS", "configure"],
    "recommender": ["Recommender", "fit", "load"],
    "text": ["Priors", "text_priors"],
}
_SUBMODULES = "blocks", "losses", "metrics", "networks", "ranking", "sampling"


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"jaxrec.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"jaxrec.{home}"), name)
    raise AttributeError(f"module 'jaxrec' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
