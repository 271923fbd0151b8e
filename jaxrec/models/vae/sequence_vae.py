"""A VAE that reads a user's likes in order, and predicts those that follow.

    loss = - E_q[log p(a later like | z)] + kl_weight KL(q(z | the likes so far) || p(z))
    p(i | z) = softmax(z . e_i + b_i + a . log trend_i)

The trend is each item's as it stood before the like that is predicted, so the code learns taste
and leaves fashion to that term. p(z) is the standard normal, or the user's prior as in VAE-HPrior.
The softmax is estimated from sampled items, with the usual correction (Bengio and Senecal, 2008).
"""

import dataclasses
import math
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxrec import losses
from jaxrec.base.config import Range, Space, option
from jaxrec.base.items import Items
from jaxrec.base.model import FOR_TRAINING, Fit, Gaussian, Params, State, TrainingData, Validate
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Retrievable, overrides, scores_of
from jaxrec.base.scores import Formula, Own, Products, Scores, Stored
from jaxrec.blocks import set_cells
from jaxrec.data.interactions import Interactions
from jaxrec.data.spectrum import smoothed_vectors
from jaxrec.data.timeline import (
    Recency,
    halved,
    has_times,
    period_at,
    positions_within,
    recency_of,
    timeline_of,
    trend,
    trends_by_period,
)
from jaxrec.errors import InputError
from jaxrec.models.parts import apply, own_items
from jaxrec.models.text_options import TextOptions
from jaxrec.models.vae.feature_priors import from_prior_to, init_prior, shifted, with_new_items
from jaxrec.models.vae.options import Dropout, KlWeight
from jaxrec.models.vae.priors import latent_axes, prior_of
from jaxrec.models.vae.sequence_encoder import SequenceEncoder
from jaxrec.models.weighting import HalfLife, WeightPower
from jaxrec.networks import sample_gaussian
from jaxrec.text.profiles import Profiles
from jaxrec.training.batching import block_count
from jaxrec.training.gradient import GradientModel
from jaxrec.training.run import Run
from jaxrec.training.tables import Tables, gathered
from jaxrec.training.trainable import Terms

_TREND_HALF_LIVES = 0.012, 0.08, 0.5, 3.0
_HALF_LIFE_OF_OWN, _SMOOTHING = 8.0, 0.3
# With more, moving every vector takes longer than the rest of a step.
_MOST_ITEMS_FOR_ADAM = 50_000
_PLACES_PER_PRIOR = 8
_FIRST_LENGTH = 0.5


class Windows(NamedTuple):
    """Stretches of the timeline, each `[windows, length]`, and the items set against them."""

    items: Array
    owners: Array
    ages: Array
    targets: Array
    weights: Array
    """0 where a place has no later like to predict."""
    target_facts: Array
    """The log of each of the target's trends and of its chance of being sampled, on a last axis."""
    periods: Array
    negatives: Array
    """`[negatives]`."""
    negative_facts: Any
    """`[periods, negatives, facts]`."""
    profiles: Profiles | None
    attributes: Array | None = None


class SequenceVae(TextOptions, Retrievable, GradientModel):
    """A variational autoencoder over ordered histories, beside a term for what is trending."""

    reads_tables = True
    update_steps, update_rate = 10, 1  # Its updates train mostly on the users with new likes.
    exact_steps = "row_updates=false"
    search_space: ClassVar[Space] = {
        "learning_rate": Range(1e-3, 1e-2),
        "dropout": [0.1, 0.25, 0.4, 0.55],
        "kl_weight": Range(0.001, 0.1),
        "attention": [False, True],
    }

    learning_rate: float = 3e-3
    averaging: float = 0.98
    patience: int = 3
    batch_size: Annotated[int, option("most windows in a step", least=1)] = 32
    window: Annotated[int, option("most likes that the encoder reads", least=1)] = 48
    latent: Annotated[int, option("width of the code, a multiple of 4", least=4)] = 64
    layers: Annotated[int, option("layers of the encoder", least=1)] = 1
    attention: Annotated[bool, option("weigh earlier likes by their match too")] = False
    dropout: Dropout = 0.4
    kl_weight: KlWeight = 0.003
    negatives: Annotated[int, option("items sampled in a step", least=1)] = 512
    reach: Annotated[
        float,
        option("how many likes ahead a target is, on average; 0 picks", least=0, static=False),
    ] = 0.0
    half_life: HalfLife = 3.0
    weight_power: WeightPower = 0.5
    smoothing: Annotated[
        int, option("times that an item's first vector is averaged with its neighbours'", least=0)
    ] = 3
    row_updates: Annotated[
        bool | None, option("update only the vectors that a step reads; None picks by size")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.latent % 4:
            raise InputError(f"latent must be a multiple of 4, not {self.latent}.")

    def reads_recency(self, data: TrainingData) -> bool:
        return True

    def sized(self, data: TrainingData) -> Self:
        is_large = data.shape[1] > _MOST_ITEMS_FOR_ADAM and self.can_train_by_rows
        return self.replace(row_updates=is_large) if self.row_updates is None else self

    @property
    def tables(self) -> tuple[str, ...]:
        return ("items", "bias") if self.row_updates else ()

    def table_rows(self, batch: Windows) -> Tables:
        scored = batch.targets.ravel(), batch.negatives
        return {"items": (batch.items, *scored), "bias": scored}

    def init(self, key: Array, data: TrainingData) -> Params:
        params = _init(self, key, data.shape[1])
        params |= init_prior(jax.random.fold_in(key, 1), data.side.user_attributes, self.latent)
        return (
            params | {"axes": latent_axes(data.side.users, self.latent)}
            if data.side.users
            else params
        )

    def fit(self, data: TrainingData, run: Run, validate: Validate | None = None) -> Fit:
        """From random vectors, it takes epochs to find out which items go together."""
        if self.smoothing and not overrides(self, ("init",), since="fit"):
            start, rng = self.init(jax.random.key(run.seed), data), np.random.default_rng(run.seed)
            vectors = _FIRST_LENGTH * smoothed_vectors(data.likes, self.latent, self.smoothing, rng)
            run = dataclasses.replace(
                run, start=start | {"items": vectors.astype(start["items"].dtype)}
            )
        return super().fit(data, run, validate)

    def steps_per_epoch(self, data: TrainingData) -> int:
        return block_count(data.likes.nnz, self.batch_size * self.window)

    def cells_per_step(self, data: TrainingData) -> int:
        return self._windows(data) * self.window * min(self.negatives, data.shape[1])

    def usual_interval(self, data: TrainingData) -> int:
        # The trend alone scores well from the first step, and taste takes a while to add to it.
        return max(100, self.steps_per_epoch(data) // 4)

    def batches(self, data: TrainingData, rng: np.random.Generator) -> Iterator[Windows]:
        users, items, ages, amounts = timeline_of(data.interactions)
        facts, periods, chances = _item_facts(data.interactions)
        attributes = data.side.user_attributes
        count, places = len(users), np.arange(len(users))
        later = data.interactions.derived("later", lambda: positions_within(users, -places))
        reach = self.reach or (1 if data.aim.is_next else 8)
        ahead = (rng.geometric(1 / max(reach, 1), count) - 1) % np.maximum(later, 1).astype(int) + 1
        targets = np.minimum(places + ahead, count - 1)
        weights = (
            (later > 0)
            * amounts[targets] ** self.weight_power
            * halved(ages[targets], self.half_life * (data.aim.is_a_stretch))
        )
        weights = (weights / max(weights.mean(), 1e-12)).astype(np.float32)
        chosen, shape = _places_to_train_on(data, rng), (self._windows(data), self.window)
        steps = block_count(len(chosen), self.batch_size * self.window)
        # The timeline is cut into windows at a new offset in each epoch, and wraps round.
        stream = (rng.integers(len(chosen)) + np.arange(steps * math.prod(shape))).reshape(
            -1, self.window
        )
        drawn = rng.choice(
            len(chances), (steps, min(self.negatives, len(chances))), p=chances
        ).astype(np.int32)
        for rows, negatives in zip(
            rng.permutation(stream).reshape(steps, *shape), drawn, strict=True
        ):
            laps, rows = rows // len(chosen), chosen[rows % len(chosen)]
            owners, wanted = (users[rows] + laps * data.shape[0]).astype(np.int32), targets[rows]
            when = periods[wanted].astype(np.int32)
            profiles = data.side.users and data.side.users.take(users[rows].ravel())
            yield Windows(
                items[rows],
                owners,
                ages[rows],
                items[wanted],
                weights[rows],
                facts[when, items[wanted]],
                when,
                negatives,
                facts[:, negatives],
                profiles,
                attributes.dense[users[rows].ravel()] if attributes else None,
            )

    def loss(self, params: Params, batch: Windows, key: Array, step: Array) -> Terms:
        dropout_key, sample_key = jax.random.split(key)
        if not self.tables:
            params = params | gathered(params, self.table_rows(batch))
        (vectors, *scored), biases = params["items"], params["bias"]
        kept = jax.random.bernoulli(dropout_key, 1 - self.dropout, vectors.shape)
        posterior = self._posterior(
            params, vectors * kept / (1 - self.dropout), batch.owners, batch.ages
        )
        mean, log_var = (part.reshape(-1, self.latent) for part in posterior)
        z, targets = sample_gaussian(sample_key, mean, log_var), batch.targets.ravel()
        prior = shifted(prior_of(params, batch.profiles), params, batch.attributes)
        if batch.attributes is not None:  # Some places are decoded from the prior alone.
            by_prior = (jnp.arange(len(z)) + step)[:, None] % _PLACES_PER_PRIOR == 0
            z = jnp.where(by_prior, sample_gaussian(sample_key, *prior), z)
        factors = jnp.append(params["trend"], -1)  # The last one corrects for the sampling.
        right = jnp.sum(z * scored[0], axis=-1) + biases[0] + (batch.target_facts @ factors).ravel()
        wrong = (
            z @ scored[1].T + (batch.negative_facts @ factors + biases[1])[batch.periods.ravel()]
        )
        wrong = jnp.where(batch.negatives == targets[:, None], -1e9, wrong)
        # All that the softmax needs of the sampled items is their total.
        logits = jnp.stack([right, jax.nn.logsumexp(wrong, axis=-1)], axis=-1)
        loss = losses.negative_elbo(
            logits, jnp.array([1.0, 0.0]), mean, log_var, *prior, kl_weight=self.kl_weight
        )
        kl = jax.lax.stop_gradient(self.kl_weight * losses.gaussian_kl(mean, log_var, *prior))
        weights = batch.weights.ravel()
        return {"nll": jnp.mean(weights * (loss - kl)), "kl": jnp.mean(weights * kl)}

    def export(self, params: Params, data: TrainingData) -> State:
        """Adds the trend to the bias: today's, or for the protocol `last` each period's."""
        facts, _, _ = _item_facts(data.interactions)
        facts = facts if data.aim.is_next else facts[-1:]
        events = Recency(*recency_of(data.interactions).T).events
        items, bias = (with_new_items(params[name], data) for name in ("items", "bias"))
        return {name: params[name] for name in ("encoder", "feature_prior") if name in params} | {
            FOR_TRAINING: {
                name: params[name] for name in ("bias", "trend", "axes") if name in params
            },
            "items": items,
            "bias": bias + jnp.asarray(facts[..., :-1] @ np.asarray(params["trend"])),
            "repeat_share": jnp.asarray(1 - 1 / events.mean(), jnp.float32),
        }

    def restore(self, state: State) -> Params:
        return state | state.get(FOR_TRAINING, {})

    def encode(self, state: State, query: Query, key: Array) -> Gaussian:
        assert query.recency
        likes, shape = query.history, (len(query.user), self.window)
        place = self.window - 1 - query.recency.position.astype(int)
        is_read = (likes.values > 0) & (place >= 0)
        items, filled, ages = (
            set_cells(jnp.zeros(shape, part.dtype), likes.rows, place, part, is_read)
            for part in (likes.columns, likes.values, query.recency.age)
        )
        mean, log_var = self._posterior(
            state, state["items"][items] * filled[..., None], filled, ages, slice(-1, None)
        )
        return from_prior_to(Gaussian(mean[:, -1], log_var[:, -1]), state, query)

    def item_vectors(self, state: State) -> Array:
        return state["items"]

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        """The log of each item's chance: a new one's by the decoder, or that of a return."""
        logits, own = self._logits(state, query, key), own_items(query, _HALF_LIFE_OF_OWN)
        again = Own(own.with_values(own.values / (own.sum_rows(own.values)[own.rows] + 1e-12)))
        share, log_total = state["repeat_share"], logits.log_total()

        def log_chances(items: Items) -> Array:
            new = logits(items) - log_total(items) + jnp.log1p(-share)
            cells = (returns := items.within(again.likes)).rows, returns.columns
            return new.at[cells].max(jnp.logaddexp(new[cells], jnp.log(share * returns.values)))

        return Formula(log_chances, [logits, again])

    def signals(self, state: State, query: Query, key: Array) -> list[Scores]:
        """The decoder's logits, and their part that is taste alone."""
        logits = self._logits(state, query, key)
        has_own = overrides(self, ("score", "item_scorer"), since="signals")
        first = scores_of(self, state, query, key) if has_own else logits
        return [first, dataclasses.replace(logits, bias=None)]

    def _logits(self, state: State, query: Query, key: Array) -> Products:
        bias = Stored(state["bias"], period_at(query.idle, len(state["bias"])))
        return Products(self.encode(state, query, key).mean, state["items"], bias)

    def _posterior(
        self,
        params: Params,
        vectors: Array,
        owners: Array,
        ages: Array,
        wanted: slice = slice(None),
    ) -> Gaussian:
        encoder = SequenceEncoder(self.layers, self.attention)
        return Gaussian(
            *apply(encoder, params["encoder"], vectors * self.latent**0.5, owners, ages, wanted)
        )

    def _windows(self, data: TrainingData) -> int:
        """Small data gets a power of two, so that validating and refitting compile once."""
        return min(
            self.batch_size, 1 << (block_count(data.likes.nnz, self.window) - 1).bit_length()
        )


@partial(jax.jit, static_argnames="items")
def _init(model: SequenceVae, key: Array, items: int) -> Params:
    item_key, encoder_key = jax.random.split(key)
    inputs = jnp.zeros((1, 1, model.latent)), jnp.zeros((1, 1)), jnp.zeros((1, 1))
    return {
        "encoder": SequenceEncoder(model.layers, model.attention).init(encoder_key, *inputs)[
            "params"
        ],
        "items": 0.02 * jax.random.normal(item_key, (items, model.latent)),
        "bias": jnp.zeros(items),
        "trend": jnp.full(len(_TREND_HALF_LIVES), 1 / len(_TREND_HALF_LIVES)),
    }


def _places_to_train_on(data: TrainingData, rng: np.random.Generator) -> np.ndarray:
    """The whole timeline or, in an update, that of the users with new likes and of a few others."""
    users, _, ages, _ = timeline_of(data.interactions)
    if not (data.new_share and has_times(data.interactions)):
        return np.arange(len(users))
    is_chosen = rng.random(data.shape[0]) < data.new_share
    is_chosen[users[ages <= max(10 * data.new_share, ages.min())]] = True
    return np.flatnonzero(is_chosen[users])


def _item_facts(data: Interactions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`[periods, items, facts]` as in `Windows`, each like's period, and each item's chance."""

    def compute() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        trends = np.log(
            _SMOOTHING + np.stack([trends_by_period(data, each) for each in _TREND_HALF_LIVES], -1)
        )
        chances = (trend(data, 0).astype(float) + 1) ** 0.6
        chances /= chances.sum()
        expected = np.broadcast_to(np.log(chances * len(chances))[:, None], (*trends.shape[:2], 1))
        periods = period_at(timeline_of(data).ages, len(trends), before=True)
        return np.concatenate([trends, expected], axis=-1, dtype=np.float32), periods, chances

    return data.derived("item facts", compute)
