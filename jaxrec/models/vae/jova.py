"""JoVA, from Askari, Szlichta and Salehi-Abari (2020), Joint Variational Autoencoders.

A user VAE rebuilds the rows of the matrix R, and an item VAE its columns.

    loss = - ELBO_user(R) - ELBO_item(R^T)                 (equation 6)
    R^   = s R^_user + (1 - s) R^_item                     (equation 5, where s is 1/2)

    alpha  kl_weight
    d      latent
    s      user_share, our addition, as are averaging, kl_by_length and all the priors
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.base.config import Space, option
from jaxrec.base.items import Items
from jaxrec.base.model import FOR_TRAINING, Gaussian, Params, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Retrievable, overrides, scores_of
from jaxrec.base.scores import Formula, Products, Scores, for_everyone
from jaxrec.blocks import Block, JointBlock, item_blocks
from jaxrec.errors import InputError
from jaxrec.models.joint import JointModel
from jaxrec.models.vae.block_priors import describer
from jaxrec.models.vae.feature_priors import init_prior
from jaxrec.models.vae.item_priors import (
    ITEM_PRIOR,
    ItemPriorOptions,
    has_telling_table,
)
from jaxrec.models.vae.mult_vae import MultVae, Reconstruction
from jaxrec.models.vae.options import (
    Dropout,
    Hidden,
    KlAnnealSteps,
    KlByLength,
    KlWeight,
    Latent,
    Likelihood,
    Normalize,
    PopularityBias,
    Precision,
    SampledItems,
    SampleZ,
)
from jaxrec.models.vae.priors import prior_of
from jaxrec.models.vae.sampled_steps import (
    TABLES,
    rate_factor,
    rows_of,
    sampled_cells,
    sized_vae,
    sized_with_item_priors,
)
from jaxrec.text.profiles import Profiles
from jaxrec.training.batching import with_side
from jaxrec.training.tables import Tables, joined, separated
from jaxrec.training.trainable import Terms

_HIDDEN = (400,)


def jova_loss(
    vaes: tuple[MultVae, MultVae],
    params: Params,
    batch: JointBlock,
    keys: Array,
    step: Array,
    item_weight: float,
) -> tuple[Terms, Reconstruction, Reconstruction]:
    """The terms of equation 6 for any user VAE and item VAE, and what each rebuilt."""
    users = vaes[0].reconstruct(params["user"], batch.users, keys[0], step)
    items = vaes[1].reconstruct(params["item"], batch.items, keys[1], step)
    terms = {f"user_{name}": term for name, term in users.terms.items()}
    return (
        terms | {f"item_{n}": item_weight * term for n, term in items.terms.items()},
        users,
        items,
    )


class Jova(ItemPriorOptions, Retrievable, JointModel):
    """A user VAE and an item VAE, trained together and averaged."""

    takes_item_priors = True
    reads_tables = True
    paper: ClassVar[Mapping[str, Any]] = {
        "hidden": (320, 320),
        "latent": 80,
        "batch_size": 1500,
        "item_batch_size": 1500,
        "every_cell": True,
        "learning_rate": 0.003,
        "kl_weight": 0.01,
        "kl_by_length": False,
        "averaging": 0,
        "user_share": 0.5,
        "dropout": 0,
        "normalize": False,
        "popularity_bias": False,
        "sampled_items": 0,
        "feature_weight": 0,
    }
    search_space: ClassVar[Space] = {
        **MultVae.search_space,
        "hidden": [(), None, (600,)],
        "user_share": [0.35, 0.5, 0.65],
        "kl_by_length": [True, False],
    }

    learning_rate: float = 4e-3
    averaging: float = 0.98
    patience: int = 3
    hidden: Hidden = None
    latent: Latent = 128
    dropout: Dropout = 0.5
    normalize: Normalize = True
    likelihood: Likelihood = "logistic"
    popularity_bias: PopularityBias = True
    precision: Precision = "float32"
    kl_weight: KlWeight = 0.2
    kl_by_length: KlByLength = True
    kl_anneal_steps: KlAnnealSteps = 0
    sample_z: SampleZ = False
    sampled_items: SampledItems = None
    user_share: Annotated[
        float,
        option(
            "the user VAE's share of a score; the item VAE has the rest",
            least=0,
            most=1,
            static=False,
        ),
    ] = 0.65
    loss_scale: Annotated[
        Literal["paper", "released"],
        option("paper sums every term; released averages each VAE's over its batch"),
    ] = "paper"
    feature_weight: Annotated[
        float,
        option("with item features, first weight of their match; 0 for no item priors", least=0),
    ] = 1.0

    @property
    def user_vae(self) -> MultVae:
        """A variant may give any other. Its weights are `params["user"]`."""
        return MultVae.sharing(self)

    @property
    def item_vae(self) -> MultVae:
        """Likewise, if its logits are those of its decoder. Its weights are `params["item"]`."""
        return MultVae.sharing(self)

    def prior(self, params: Params, profiles: Profiles | None) -> Gaussian:
        """p(z) for each row. If a variant has its own, both VAEs take it."""
        return prior_of(params, profiles)

    @property
    def can_train_by_rows(self) -> bool:
        vaes = self.user_vae, self.item_vae
        return super().can_train_by_rows and all(vae.can_train_by_rows for vae in vaes)

    def sized(self, data: TrainingData) -> Self:
        if self.feature_weight and has_telling_table(data):
            return sized_with_item_priors(self, _wide(data), _HIDDEN)
        # Its exact steps, whose weights are averaged, rank better for longer than Mult-VAE's.
        return sized_vae(self, _wide(data), _HIDDEN, fewest_cells=3e8)

    def cells_per_step(self, data: TrainingData) -> int:
        return sampled_cells(super().cells_per_step(data), self.sampled_items, _wide(data))

    def table_rate(self, path: str) -> float:
        return super().table_rate(path) * rate_factor(path)

    @property
    def tables(self) -> tuple[str, ...]:
        sides = {"user": self.user_vae, "item": self.item_vae}
        return tuple(f"{side}/{path}" for side, vae in sides.items() for path in vae.tables)

    def table_rows(self, batch: JointBlock) -> Tables:
        return {
            f"{side}/{path}": rows
            for side, (own, other) in {"user": batch, "item": batch[::-1]}.items()
            for path, rows in rows_of(own.nonzeros, own.nonzeros, other.numbers).items()
        }

    def batches(self, data: TrainingData, rng: np.random.Generator) -> Iterator[JointBlock]:
        of_users, of_items = (
            self.user_vae.sampler(data.likes, rng),
            self.item_vae.sampler(data.likes.T, rng),
        )
        described = describer(data) if self.feature_weight else lambda block: block
        for users, items in super().batches(data, rng):
            yield JointBlock(described(of_users(users)), of_items(items))

    def init(self, key: Array, data: TrainingData) -> Params:
        if overrides(self.item_vae, self.item_vae.scoring_methods, since="item_scorer"):
            raise InputError("JoVA's item VAE cannot have its own decode or score.")
        user_key, item_key = jax.random.split(key)
        side, prior_key = data.side, jax.random.fold_in(key, 1)
        user = self.user_vae.init_for_rows(user_key, data.likes, side.users)
        user |= init_prior(prior_key, side.user_attributes, self.user_vae.latent)
        return {
            "user": self.user_vae.with_item_prior(
                user, key, data, self.content_width, self.feature_weight
            ),
            "item": self.item_vae.init_for_rows(item_key, data.likes.T, side.items)
            | init_prior(prior_key, side.item_attributes, self.item_vae.latent),
        }

    def loss(self, params: Params, batch: JointBlock, key: Array, step: Array) -> Terms:
        """An estimate of equation 6 over the number of users, with any ranking terms."""
        vaes, keys = (self.user_vae, self.item_vae), jax.random.split(key, 3)
        if type(self).prior is not Jova.prior:
            vaes = vaes[0].unchecked(prior=self.prior), vaes[1].unchecked(prior=self.prior)
        items_per_user = batch.users.nonzeros.shape[1] / batch.items.nonzeros.shape[1]
        item_weight = items_per_user if self.loss_scale == "paper" else 1
        terms, users, items = jova_loss(vaes, params, batch, keys, step, item_weight)
        return terms | self.ranking_terms(params, batch, users, items, keys[2])

    def ranking_terms(
        self,
        params: Params,
        batch: JointBlock,
        users: Reconstruction,
        items: Reconstruction,
        key: Array,
    ) -> Terms:
        return {}

    def average(self, by_user: Array, by_item: Array) -> Array:
        """Equation 5."""
        return self.user_share * by_user + (1 - self.user_share) * by_item

    def export(self, params: Params, data: TrainingData) -> State:
        """Runs the item VAE up to its last layer, which leaves one dot product for each score."""
        likes, attributes, item = (
            data.likes,
            data.side.item_attributes,
            self.item_vae.transposed(params["item"]),
        )
        blocks = item_blocks(likes, self.block_shape(likes)[1])
        parts = [
            _item_features(self.item_vae, item, with_side(b, None, attributes)) for b in blocks
        ]
        features, offsets = (
            np.concatenate(part)[: likes.shape[1]] for part in zip(*parts, strict=True)
        )
        rest, output = separated(item, TABLES[1:])
        kernel, bias = output.values()
        by_item = {"features": features, "offsets": offsets, "kernel": kernel, "bias": bias}
        if ITEM_PRIOR in params["user"]:
            by_item["is_liked"] = (likes.sum(axis=0) > 0).astype(np.float32)
        user = self.user_vae.export(params["user"], data)
        return {"user": user, "item": by_item, FOR_TRAINING: rest}

    def restore(self, state: State) -> Params:
        output = {path: state["item"][path.rpartition("/")[2]] for path in TABLES[1:]}
        item = joined(state.get(FOR_TRAINING, {}), output)
        return {
            "user": self.user_vae.transposed(state["user"]),
            "item": self.item_vae.transposed(item),
        }

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        """The item VAE has no output for a new user, who gets the user VAE's."""
        by_user = scores_of(self.user_vae, state["user"], query, key)
        item, users = state["item"], query.user
        offsets = for_everyone(item["offsets"], len(users))
        logits = Products(item["kernel"][:, users].T, item["features"], offsets)
        is_known = (users >= 0) & ((query.lengths > 0) | ~query.has_attributes)

        def averaged(items: Items) -> Array:
            own, by_item = (
                by_user(items),
                self.item_vae.probability(logits(items), item["bias"][users, None]),
            )
            # The user VAE's prior of a new item says far more than the item VAE's.
            is_liked = items(item["is_liked"], 0) > 0 if "is_liked" in item else True
            return jnp.where(is_known[:, None] & is_liked, self.average(own, by_item), own)

        return Formula(averaged, [by_user, logits])

    def content_match(self, state: State, query: Query) -> Scores | None:
        return self.user_vae.content_match(state["user"], query)

    def encode(self, state: State, query: Query, key: Array) -> Gaussian:
        return self.user_vae.encode(state["user"], query, key)

    def item_vectors(self, state: State) -> Array:
        return self.user_vae.item_vectors(state["user"])


@jax.jit
def _item_features(vae: MultVae, params: Params, columns: Block) -> tuple[Array, Array]:
    query = Query(columns.numbers, columns.nonzeros, attributes=columns.attributes)
    z = vae.code(params, query, jax.random.key(0))
    features = vae.features(params, z)
    return features, vae.offset(vae.logits(params, features).sliced_log_total(), columns.lengths)


def _wide(data: TrainingData) -> sparse.sparray:
    """The matrix with its longer side as the columns."""
    return data.likes if data.shape[1] >= data.shape[0] else data.likes.T
