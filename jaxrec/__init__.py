"""Top-k recommendation with variational autoencoders, in JAX and Flax."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxrec.errors import InputError
from jaxrec.version import __version__

if TYPE_CHECKING:
    from jaxrec.data import Interactions, hold_out, read, synthetic_reviews
    from jaxrec.models import DEFAULT_MODEL, MODELS, configure
    from jaxrec.recommender import Recommender, fit, load

__all__ = [
    "DEFAULT_MODEL",
    "MODELS",
    "InputError",
    "Interactions",
    "Recommender",
    "__version__",
    "configure",
    "fit",
    "hold_out",
    "load",
    "read",
    "synthetic_reviews",
]

# Loaded on first use, so that `import jaxrec.losses` brings in neither pandas nor Flax.
_HOMES = {
    "data": ["Interactions", "hold_out", "read", "synthetic_reviews"],
    "models": ["DEFAULT_MODEL", "MODELS", "configure"],
    "recommender": ["Recommender", "fit", "load"],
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
