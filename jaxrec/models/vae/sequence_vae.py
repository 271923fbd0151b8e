"""A VAE that reads a user's likes in order, and predicts those that follow.

    loss = - E_q[log p(a later like | z)] + kl_weight KL(q(z | the likes so far) || p(z))
    p(i | z) = softmax(z . e_i + b_i + a . log trend_i)

The trend is each item's as it stood before the like that is predicted, so the code learns taste
and leaves fashion to that term. p(z) is the standard normal, or the user's prior as in VAE-HPrior.
With item features, e_i and b_i have a prior too, as `item_priors` explains.
The softmax is estimated from sampled items, with the usual correction (Bengio and Senecal, 2008).
"""

import dataclasses
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, ClassVar, Self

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
from jaxrec.data.spectrum import smoothed_vectors
from jaxrec.data.timeline import period_at
from jaxrec.errors import InputError
from jaxrec.models.parts import apply
from jaxrec.models.returns import fitted_returns, return_chances
from jaxrec.models.vae import item_priors
from jaxrec.models.vae.feature_priors import from_prior_to, init_prior, shifted
from jaxrec.models.vae.item_priors import ITEM_PRIOR, ItemPriorOptions
from jaxrec.models.vae.options import KlWeight
from jaxrec.models.vae.priors import latent_axes, prior_of
from jaxrec.models.vae.sequence_batches import (
    TREND_HALF_LIVES,
    Habits,
    Windows,
    WindowSampler,
    item_facts,
)
from jaxrec.models.vae.sequence_encoder import LongTermMixer, SequenceEncoder
from jaxrec.models.vae.sequence_steps import MEMORY, Pairs, mean_vectors, prior_part
from jaxrec.models.weighting import HalfLife, WeightPower
from jaxrec.networks import sample_gaussian
from jaxrec.training.batching import block_count
from jaxrec.training.gradient import GradientModel
from jaxrec.training.run import Run
from jaxrec.training.tables import Tables, gathered
from jaxrec.training.trainable import Terms

# With more, moving every vector takes longer than the rest of a step.
_MOST_ITEMS_FOR_ADAM = 50_000
_PLACES_PER_PRIOR = 8
_FIRST_LENGTH, _SHORT_HISTORY = 0.5, 12
_BOOSTS, _BOOSTED_TREND = (0.5, 0.0, 1.0, 2.0, 4.0, 16.0), 1
"""The first is the usual one. With the last, a list is all but the trend's."""
_SHALLOW = {"attention": False, "layers": 1, "dropout": 0.4}
_DEEP, _LIKES_PER_ITEM_FOR_DEEP = {"attention": True, "layers": 2, "dropout": 0.1}, 100
_ON_A_CPU, _ON_AN_ACCELERATOR = {"latent": 64, "negatives": 512}, {"latent": 128, "negatives": 2048}


class SequenceVae(ItemPriorOptions, Retrievable, GradientModel):
    """A variational autoencoder over ordered histories, beside a term for what is trending."""

    reads_tables = True
    update_steps, update_rate = 10, 1  # Its updates train mostly on the users with new likes.
    exact_steps = "row_updates=false"
    search_space: ClassVar[Space] = {
        "learning_rate": Range(1e-3, 1e-2),
        "dropout": [None, 0.1, 0.25, 0.55],
        "kl_weight": Range(0.001, 0.1),
        "attention": [None, False, True],
    }

    learning_rate: float = 3e-3
    averaging: float = 0.98
    patience: int = 3
    batch_size: Annotated[int, option("most windows in a step", least=1)] = 32
    window: Annotated[int, option("most likes that are read in order", least=1)] = 48
    latent: Annotated[
        int, option("width of the code, a multiple of 4; 0 picks by device", least=0)
    ] = 0
    layers: Annotated[int, option("layers of the encoder; 0 picks", least=0)] = 0
    attention: Annotated[
        bool | None, option("weigh earlier likes by their match too; None picks")
    ] = None
    dropout: Annotated[
        float | None,
        option("share of the input dropped; None picks", least=0, below=1, static=False),
    ] = None
    kl_weight: KlWeight = 0.003
    negatives: Annotated[int, option("items sampled in a step; 0 picks by device", least=0)] = 0
    reach: Annotated[
        float,
        option("how many likes ahead a target is, on average; 0 picks", least=0, static=False),
    ] = 0.0
    half_life: HalfLife = 3.0
    weight_power: WeightPower = 0.5
    smoothing: Annotated[
        int, option("times that an item's first vector is averaged with its neighbours'", least=0)
    ] = 3
    trend_boost: Annotated[
        float | None,
        option("further weight of the latest trend; None picks on validation", least=0),
    ] = None
    content_width: int = 256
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
        """Attention pays only for the very next item, and where each item has many likes."""
        is_dense = data.likes.nnz > _LIKES_PER_ITEM_FOR_DEEP * data.shape[1]
        picked: dict[str, Any] = {
            "row_updates": data.shape[1] > _MOST_ITEMS_FOR_ADAM and self.can_train_by_rows,
            **(_ON_A_CPU if jax.default_backend() == "cpu" else _ON_AN_ACCELERATOR),
            **(_DEEP if data.aim.is_next and is_dense else _SHALLOW),
        }
        unset = (name for name in picked if self.options[name] == getattr(SequenceVae, name))
        return self.replace(**{name: picked[name] for name in unset})

    @property
    def tables(self) -> tuple[str, ...]:
        return ("items", "bias") if self.row_updates else ()

    def table_rows(self, batch: Windows) -> Tables:
        scored = batch.targets.ravel(), batch.negatives
        return {"items": (batch.items, batch.earlier.items, *scored), "bias": scored}

    def init(self, key: Array, data: TrainingData) -> Params:
        params = _init(self, key, data.shape[1])
        params |= init_prior(jax.random.fold_in(key, 1), data.side.user_attributes, self.latent)
        params |= item_priors.init_item_prior(
            key, data, self.latent, params["bias"], self.content_width
        )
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
        fit = super().fit(data, run, validate)
        if not (validate and self.trend_boost is None and data.aim.is_a_stretch):
            return fit
        # An item's bias learns what its trend could have told, and is stale by the time of a list.
        trend = _log_trends(data, ITEM_PRIOR in fit.state)[..., _BOOSTED_TREND]
        states = {
            boost: fit.state | {"bias": fit.state["bias"] + (boost - _BOOSTS[0]) * trend}
            for boost in _BOOSTS
        }
        boost = max(states, key=lambda boost: validate(states[boost]))
        return fit._replace(model=self.replace(trend_boost=boost), state=states[boost])

    def steps_per_epoch(self, data: TrainingData) -> int:
        return block_count(data.likes.nnz, self.batch_size * self.window)

    def cells_per_step(self, data: TrainingData) -> int:
        return self._windows(data) * self.window * min(self.negatives, data.shape[1])

    def usual_interval(self, data: TrainingData) -> int:
        # The trend alone scores well from the first step, and taste takes a while to add to it.
        return max(100, self.steps_per_epoch(data) // 4)

    def batches(self, data: TrainingData, rng: np.random.Generator) -> Iterator[Windows]:
        sizes = self._windows(data), self.window, self.negatives
        return WindowSampler(*sizes, self.reach, self.half_life, self.weight_power).epoch(data, rng)

    def loss(self, params: Params, batch: Windows, key: Array, step: Array) -> Terms:
        assert self.dropout is not None
        dropout_key, sample_key, item_key = jax.random.split(key, 3)
        if not self.tables:
            params = params | gathered(params, self.table_rows(batch))
        (vectors, earlier, *scored), biases = params["items"], params["bias"]
        kept = jax.random.bernoulli(dropout_key, 1 - self.dropout, vectors.shape)
        vectors *= kept / (1 - self.dropout)
        lasting = mean_vectors(batch, vectors, earlier)
        posterior = self._posterior(
            params, vectors, batch.owners, batch.ages, lasting, batch.habits
        )
        mean, log_var = (part.reshape(-1, self.latent) for part in posterior)
        z = sample_gaussian(sample_key, mean, log_var)
        prior = shifted(prior_of(params, batch.profiles), params, batch.attributes)
        if batch.attributes is not None:  # Some places are decoded from the prior alone.
            by_prior = (jnp.arange(len(z)) + step)[:, None] % _PLACES_PER_PRIOR == 0
            z = jnp.where(by_prior, sample_gaussian(sample_key, *prior), z)
        logits = Pairs.of(z, *scored) + Pairs(*biases) + Pairs.of_trends(batch, params["trend"])
        terms = Terms()
        if ITEM_PRIOR in params:
            added, terms = prior_part(params, batch, z, (scored[1], biases[1]), item_key)
            logits += added
        loss = losses.negative_elbo(
            *logits.against_the_rest(batch), mean, log_var, *prior, kl_weight=self.kl_weight
        )
        kl = jax.lax.stop_gradient(self.kl_weight * losses.gaussian_kl(mean, log_var, *prior))
        weights = batch.weights.ravel()
        return terms | {"nll": jnp.mean(weights * (loss - kl)), "kl": jnp.mean(weights * kl)}

    def export(self, params: Params, data: TrainingData) -> State:
        """Adds the trend to the bias: today's, or for the protocol `last` each period's."""
        trends = _log_trends(data, ITEM_PRIOR in params)
        factors, is_a_stretch = np.array(params["trend"]), data.aim.is_a_stretch
        boost = _BOOSTS[0] * is_a_stretch if self.trend_boost is None else self.trend_boost
        factors[_BOOSTED_TREND] += boost
        items, bias = params["items"], params["bias"]
        if ITEM_PRIOR in params:
            items, bias, content = item_priors.item_vectors_of(params, data, items, bias)
            items = jnp.hstack([items, content])
        own = {name: params[name] for name in ("trend", "axes") if name in params}
        return {name: part for name, part in params.items() if name not in own} | {
            FOR_TRAINING: own | {"bias": bias},
            "items": items,
            "bias": bias + jnp.asarray(trends @ factors),
            "reads_idle": jnp.asarray(is_a_stretch, jnp.float32),
            "returns": jax.device_put(fitted_returns(data.interactions)),
        }

    def restore(self, state: State) -> Params:
        return state | state.get(FOR_TRAINING, {}) | {"items": self.item_vectors(state)}

    def encode(self, state: State, query: Query, key: Array) -> Gaussian:
        assert query.recency
        likes, shape, age = query.history, (len(query.user), self.window), query.recency.age
        place = self.window - 1 - query.recency.position.astype(int)
        is_read = (likes.values > 0) & (place >= 0)
        items, filled, ages = (
            set_cells(jnp.zeros(shape, part.dtype), likes.rows, place, part, is_read)
            for part in (likes.columns, likes.values, age)
        )
        vectors = state["items"][items, : self.latent] * filled[..., None]
        lengths = query.lengths.clip(1)[:, None]
        total = likes.sum_rows(likes.values[:, None] * state["items"][likes.columns, : self.latent])
        habits = Habits(state["reads_idle"] * query.idle[:, None], lengths)
        lasting = (total / lengths)[:, None]
        mean, log_var = self._posterior(state, vectors, filled, ages, lasting, habits)
        return from_prior_to(Gaussian(mean[:, -1], log_var[:, -1]), state, query)

    def item_vectors(self, state: State) -> Array:
        """With item priors, each row of the state's goes on with the item's content."""
        return state["items"][:, : self.latent]

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        """The log of each item's chance: a new one's by the decoder, or that of a return."""
        assert query.recency
        logits, likes = self._logits(state, query, key), query.history
        by_like, of_new = return_chances(state["returns"], likes, query.recency)
        again, log_total = (
            Own(likes.with_values(likes.values * jnp.exp(by_like))),
            logits.log_total(),
        )

        def log_chances(items: Items) -> Array:
            new = logits(items) - log_total(items) + of_new[:, None]
            cells = (returns := items.within(again.likes)).rows, returns.columns
            return new.at[cells].max(jnp.logaddexp(new[cells], jnp.log(returns.values)))

        return Formula(log_chances, [logits, again])

    def signals(self, state: State, query: Query, key: Array) -> list[Scores]:
        """The decoder's logits, and their part that is taste alone."""
        logits = self._logits(state, query, key)
        has_own = overrides(self, ("score", "item_scorer"), since="signals")
        first = scores_of(self, state, query, key) if has_own else logits
        return [first, dataclasses.replace(logits, bias=None)]

    def content_match(self, state: State, query: Query) -> Scores | None:
        if ITEM_PRIOR not in state:
            return None
        return item_priors.match_alone(self._profiles(state, query), state["items"])

    def _profiles(self, state: State, query: Query) -> Array:
        likes = query.weighted(memory=MEMORY)
        return item_priors.user_profiles(state, likes, state["items"][likes.columns, self.latent :])

    def _logits(self, state: State, query: Query, key: Array) -> Products:
        users = self.encode(state, query, key).mean
        if ITEM_PRIOR in state:
            users = jnp.hstack([users, self._profiles(state, query)])
        bias = Stored(state["bias"], period_at(query.idle, len(state["bias"])))
        return Products(users, state["items"], bias)

    def _posterior(
        self,
        params: Params,
        vectors: Array,
        owners: Array,
        ages: Array,
        lasting: Array,
        habits: Habits,
    ) -> Gaussian:
        """At as many of the windows' last places as `lasting` has."""
        encoder, scale = SequenceEncoder(self.layers, bool(self.attention)), self.latent**0.5
        wanted = slice(-lasting.shape[1], None)
        recent, log_var = apply(encoder, params["encoder"], scale * vectors, owners, ages, wanted)
        # The mean of a short history adds nothing to the encoder's sums, but memorises its user.
        lasting *= scale * (1 - _SHORT_HISTORY / habits.likes).clip(0)[..., None]
        mean = apply(LongTermMixer(), params["mixer"], recent, lasting, habits)
        return Gaussian(mean, log_var)

    def _windows(self, data: TrainingData) -> int:
        """Small data gets a power of two, so that validating and refitting compile once."""
        return min(
            self.batch_size, 1 << (block_count(data.likes.nnz, self.window) - 1).bit_length()
        )


def _log_trends(data: TrainingData, ranks_new_items: bool) -> np.ndarray:
    """`[periods, items, trends]`. A new item has had no chance of one, so gets the usual one."""
    trends = item_facts(data.interactions)[0][0 if data.aim.is_next else -1 :, :, :-1]
    if not ranks_new_items:
        return trends
    is_liked = data.likes.sum(axis=0)[:, None] > 0
    return np.where(is_liked, trends, trends.mean(axis=1, keepdims=True, where=is_liked))


@partial(jax.jit, static_argnames="items")
def _init(model: SequenceVae, key: Array, items: int) -> Params:
    item_key, encoder_key, mixer_key = jax.random.split(key, 3)
    vectors, places = jnp.zeros((1, 1, model.latent)), jnp.ones((1, 1))
    encoder = SequenceEncoder(model.layers, bool(model.attention))
    habits = Habits(places, places)
    return {
        "encoder": encoder.init(encoder_key, vectors, places, places)["params"],
        "mixer": LongTermMixer().init(mixer_key, vectors, vectors, habits)["params"],
        "items": 0.02 * jax.random.normal(item_key, (items, model.latent)),
        "bias": jnp.zeros(items),
        "trend": jnp.full(len(TREND_HALF_LIVES), 1 / len(TREND_HALF_LIVES)),
    }
