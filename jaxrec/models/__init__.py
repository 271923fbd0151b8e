"""The models: the single ones of the registry, and `auto`, which blends them."""

from collections.abc import Mapping
from typing import Any

from jaxrec.errors import unknown
from jaxrec.models.auto import Auto
from jaxrec.models.base import DirectModel, GradientModel, Model, State
from jaxrec.models.registry import SINGLE_MODELS

__all__ = ["DEFAULT_MODEL", "MODELS", "DirectModel", "GradientModel", "Model", "State", "configure"]

DEFAULT_MODEL = "auto"
MODELS: dict[str, type[Model]] = {DEFAULT_MODEL: Auto, **SINGLE_MODELS}


def configure(name: str, options: Mapping[str, Any]) -> Model:
    """The model of that name, with `options`, as values or as text, in place of its defaults."""
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    return MODELS[name].from_options(options, of=name)
