"""The jitted part of training: Adam's steps, several to a call, with no return to the host."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxrec.blocks import Form, Nonzeros
from jaxrec.training.devices import Layout
from jaxrec.training.trainable import Batch, Params, Trainable

# On a CPU, mapping a step's scratch memory costs as much as the step. One call runs several.
STEPS_PER_CALL = 10


class TrainState(NamedTuple):
    params: Params
    optimiser: optax.OptState
    average: Params | None
    step: Array

    @property
    def result(self) -> Params:
        """The parameters to rank with."""
        return self.params if self.average is None else self.average


@jax.jit(static_argnames=("model", "layout"), donate_argnames="params")
def start(model: Trainable, layout: Layout, params: Params) -> TrainState:
    average = jax.tree.map(jnp.zeros_like, params) if model.averaging else None
    optimiser = optax.adam(model.learning_rate).init(params)
    return layout.keep(TrainState(params, optimiser, average, jnp.zeros((), int)))


@jax.jit(static_argnames=("model", "layout"), donate_argnames="state")
def advance(
    model: Trainable,
    layout: Layout,
    state: TrainState,
    batches: list[Batch],
    count: int,
    key: Array,
) -> tuple[TrainState, Array]:
    """Takes a step on each of the first `count` batches, and returns their mean loss too."""
    stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *batches)
    stacked = directed(stacked, model.inputs, layout.by_rows)

    def step(number: Array, carry: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
        state, total = carry
        batch = jax.tree.map(lambda leaf: leaf[number], stacked)
        state, loss = _step(model, state, batch, jax.random.fold_in(key, state.step))
        return layout.keep(state), total + loss

    state, total = jax.lax.fori_loop(0, count, step, (state, jnp.zeros(())))
    return layout.keep((state, total / count))


def directed(batch: Batch, form: Form, sharding: jax.NamedSharding | None = None) -> Batch:
    """The batch, with each of its `Nonzeros` told how to compute."""

    def is_nonzeros(part: Any) -> bool:
        return isinstance(part, Nonzeros)

    def direct(part: Any) -> Any:
        return (
            dataclasses.replace(part, form=form, sharding=sharding) if is_nonzeros(part) else part
        )

    return jax.tree.map(direct, batch, is_leaf=is_nonzeros)


def _step(
    model: Trainable, state: TrainState, batch: Batch, key: Array
) -> tuple[TrainState, Array]:
    params, optimiser, average, step = state
    loss, grads = jax.value_and_grad(model.loss)(params, batch, key, step)
    updates, optimiser = optax.adam(model.learning_rate).update(grads, optimiser)
    params = optax.apply_updates(params, updates)
    if average is not None:
        # Corrected as Adam's moments are, so that the first steps do not weigh the zeros.
        share = (1 - model.averaging) / (1 - model.averaging ** (step + 1))
        average = optax.incremental_update(params, average, share)
    return TrainState(params, optimiser, average, step + 1), loss
