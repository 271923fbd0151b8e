"""When a VAE's steps are sampled, and which of its weights they then touch."""

import math
from typing import Any, TypeVar

from jax import Array
from scipy import sparse

from jaxrec.blocks import Nonzeros
from jaxrec.models.vae.likelihoods import OutputRows
from jaxrec.training.gradient import GradientModel
from jaxrec.training.tables import Tables

_M = TypeVar("_M", bound=GradientModel)

OUTPUT = "decoder/output/kernel"
TABLES = "encoder/moments/input/kernel", OUTPUT, "decoder/output/bias"
_SAMPLE_SIZES = 8192, 4096, 2048
# A like's weights are gathered and scattered, which takes as long as this many cells of a product.
_CELLS_PER_LIKE = 25


def sized_with_item_priors(model: _M, rows: sparse.sparray, hidden: tuple[int, ...]) -> _M:
    """Each item that a step scores then costs several times as much."""
    return sized_vae(model, rows, hidden, fewest_cells=3e7, most=_SAMPLE_SIZES[-1])


def sized_vae(
    model: _M, rows: sparse.sparray, hidden: tuple[int, ...], fewest_cells: float, most: int = 4096
) -> _M:
    """Fills in `sampled_items` and `hidden`. On large data a hidden layer ranks worse than none."""
    sample, given = model.options["sampled_items"], model.options["hidden"]
    if sample is None:
        is_large = math.prod(rows.shape) >= fewest_cells
        sample = _sample_size(rows, most) if is_large and model.can_train_by_rows else 0
    usual = () if sample else hidden
    return model.replace(sampled_items=sample, hidden=usual if given is None else given)


def sampled_cells(exact: int, sample: int | None, rows: sparse.sparray) -> int:
    """What a step of `exact` cells comes to, if it is sampled."""
    return int(exact * _share(sample, rows)) if sample else exact


def rows_of(shown: Nonzeros, likes: Any, crossed: Array | None = None) -> Tables:
    """The rows of each table that a step needs to encode `shown` and rebuild `likes`."""
    output = OutputRows(likes.columns, likes.sample, crossed)
    return dict(zip(TABLES, (shown.columns, output, output), strict=True))


def rate_factor(path: str, is_shallow_mult_vae: bool = False) -> float:
    """An input row learns only from its item's likes, and so needs longer steps than an output."""
    of_input, of_output = (2.9, 0.43) if is_shallow_mult_vae else (2.3, 1)
    return of_input if path.endswith(TABLES[0]) else of_output


def _sample_size(rows: sparse.sparray, most: int) -> int:
    """The largest that leaves under a third of an exact step's work, or 0 if none does."""
    return next((n for n in _SAMPLE_SIZES if n <= most and _share(n, rows) < 1 / 3), 0)


def _share(sample: int, rows: sparse.sparray) -> float:
    return (min(sample, rows.shape[1]) + _CELLS_PER_LIKE * rows.nnz / rows.shape[0]) / rows.shape[1]
