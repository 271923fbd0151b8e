"""Refusing, before it starts, a fit that the memory cannot hold."""

from jaxrec.base.model import Model
from jaxrec.errors import InputError
from jaxrec.models.factorization.ials import Ials
from jaxrec.training.devices import Layout, device_memory
from jaxrec.training.trainable import TrainingData

GIB = 2**30


def check_memory(model: Model, examples: TrainingData, layout: Layout) -> None:
    needed, available = model.memory(examples, layout), device_memory()
    if needed <= available:
        return
    users, items = examples.data.shape
    widths = (width for width in (256, 64, 16) if _fits(Ials(latent=width), examples, available))
    remedy = next((f"ials with latent={width}" for width in widths), "popular")
    raise InputError(
        f"This model needs about {needed / GIB:,.0f} GiB for {users:,} users and {items:,} items, "
        f"and there are {available / GIB:,.0f}. Try {remedy}, which would fit."
    )


def _fits(model: Model, examples: TrainingData, available: float) -> bool:
    return model.memory(examples, Layout()) <= available / 2
