"""The jitted part of training: the optimiser's steps, several to a call."""

import dataclasses
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrec.base.model import Params
from jaxrec.blocks import Form, Nonzeros
from jaxrec.training.devices import Layout
from jaxrec.training.tables import Tables, adagrad, gathered, joined, separated
from jaxrec.training.trainable import Batch, Terms, Trainable

Optimizer: TypeAlias = optax.GradientTransformation | None
"""None is Adam at the model's `learning_rate`."""

# On a CPU, mapping a step's scratch memory costs as much as the step. One call runs several.
STEPS_PER_CALL = 10
_MOST_TERMS = 32


class TrainState(NamedTuple):
    params: Params
    """All but the tables."""
    optimiser: optax.OptState
    average: Params | None
    step: Array
    tables: Tables
    squares: Tables
    """Adagrad's sum for each row of each table."""

    @property
    def result(self) -> Params:
        """The parameters to rank with."""
        return joined(self.params if self.average is None else self.average, self.tables)


@partial(jax.jit, static_argnames=("layout", "optimizer"), donate_argnames="params")
def start(
    model: Trainable, layout: Layout, params: Params, optimizer: Optimizer = None
) -> TrainState:
    # A weak type, as of `jnp.full`, is lost in the first steps, which would then compile again.
    params = jax.tree.map(lambda leaf: jax.lax.convert_element_type(leaf, leaf.dtype), params)
    params, tables = separated(params, model.tables)
    squares = {path: jnp.zeros(len(table), table.dtype) for path, table in tables.items()}
    average = jax.tree.map(jnp.zeros_like, params) if model.averaging else None
    moments = _chosen(model, optimizer).init(params)
    return layout.keep(TrainState(params, moments, average, jnp.zeros((), int), tables, squares))


@partial(jax.jit, static_argnames=("layout", "optimizer"), donate_argnames="state")
def advance(
    model: Trainable,
    layout: Layout,
    state: TrainState,
    batches: Batch,
    count: int,
    key: Array,
    optimizer: Optimizer = None,
) -> tuple[TrainState, Terms]:
    """Takes a step on the first `count` of the `stacked` batches. Returns the mean terms too."""
    batches = directed(batches, model.inputs, layout.by_rows)
    names: list[str] = []  # Learned while the loop is traced, which saves tracing the loss twice.

    def step(number: Array, carry: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
        state, totals = carry
        batch = jax.tree.map(lambda leaf: leaf[number], batches)
        state, terms = _step(model, optimizer, state, batch, jax.random.fold_in(key, state.step))
        names[:] = terms
        return layout.keep(state), totals.at[: len(terms)].add(jnp.stack([*terms.values()]))

    state, totals = jax.lax.fori_loop(0, count, step, (state, jnp.zeros(_MOST_TERMS)))
    return layout.keep((state, {name: totals[n] / count for n, name in enumerate(names)}))


def objective(
    model: Trainable, params: Params, batch: Batch, key: Array, step: Array
) -> tuple[Array, Terms]:
    """The model's loss as one number, and by name beside any terms that it has."""
    terms = model.loss(params, batch, key, step)
    if not isinstance(terms, dict):
        return terms, {"loss": terms}
    total = jnp.asarray(sum(terms.values()))
    return total, terms | {"loss": total}


def directed(batch: Batch, form: Form, sharding: jax.NamedSharding | None = None) -> Batch:
    """The batch, with each of its `Nonzeros` told how to compute."""

    def is_nonzeros(part: Any) -> bool:
        return isinstance(part, Nonzeros)

    def direct(part: Any) -> Any:
        return (
            dataclasses.replace(part, form=form, sharding=sharding) if is_nonzeros(part) else part
        )

    return jax.tree.map(direct, batch, is_leaf=is_nonzeros)


def _chosen(model: Trainable, optimizer: Optimizer) -> optax.GradientTransformationExtraArgs:
    return optax.with_extra_args_support(optimizer or optax.adam(model.learning_rate))


def _step(
    model: Trainable, optimizer: Optimizer, state: TrainState, batch: Batch, key: Array
) -> tuple[TrainState, Terms]:
    params, moments, average, step, tables, squares = state
    rows = model.table_rows(batch) if tables else {}

    def at(params: Params, some: Tables) -> tuple[Array, Terms]:
        return objective(model, joined(params, some), batch, key, step)

    some = gathered(tables, rows)
    (loss, terms), (grads, row_grads) = jax.value_and_grad(at, (0, 1), has_aux=True)(params, some)
    tables, squares = dict(tables), dict(squares)
    for path in tables:
        tables[path], squares[path] = adagrad(
            tables[path],
            squares[path],
            rows[path],
            row_grads[path],
            model.table_rate(path),
        )
    # Line searches and plateau schedules read the extra arguments. Other optimisers ignore them.
    updates, moments = _chosen(model, optimizer).update(
        grads, moments, params, value=loss, grad=grads, value_fn=lambda params: at(params, some)[0]
    )
    params = optax.apply_updates(params, updates)
    if average is not None:
        # Corrected as Adam's moments are, so that the first steps do not weigh the zeros.
        share = (1 - model.averaging) / (1 - model.averaging ** (step + 1))
        average = jax.tree.map(
            lambda new, old: (share * new + (1 - share) * old).astype(old.dtype), params, average
        )
    return TrainState(params, moments, average, step + 1, tables, squares), terms
