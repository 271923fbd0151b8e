"""Ridge regression on the features of items and of users: the usual baseline for cold start.

With F the items' features, a user's likes x give item j the score

    (x + spread x G) F (F^T F + regularization I)^-1 f_j

G is the item-item table of `item_knn`, which spreads a history to the items that are liked with it.
The inverse is exact along the main axes of F and one number for all the others, so the model grows
with the table and not with its square. No item's own likes enter its score, so new and old items
are on one scale. A user with no likes is scored by a regression of likes on users' features.
"""

import functools
from collections.abc import Callable
from typing import Annotated, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.attributes.encoder import Attributes
from jaxrec.base.config import Range, Space, option
from jaxrec.base.items import ALL, Candidates, Items, is_large, sample_of
from jaxrec.base.model import Cost, DirectModel, State, TrainingData
from jaxrec.base.query import Query
from jaxrec.base.retrievable import Retrievable, scores_of
from jaxrec.base.scores import Formula, Products, Scanned, Scores, for_everyone, times_table
from jaxrec.blocks import Nonzeros
from jaxrec.data.timeline import positions_within, weighted_likes
from jaxrec.errors import InputError
from jaxrec.models.linear.item_knn import ItemKnn
from jaxrec.ranking import top_k

_MOST_TERMS, _TERMS_AT_ONCE = 48, 8
_NEIGHBOURS, _SPREAD_TO = 100, 100
_PROBES, _PROBES_AT_ONCE = 512, 128
_SAMPLED_ITEMS = 2048
_USER_PENALTIES = np.geomspace(1, 1e5, 21)
_HALF_LIFE_FOR_NEW_USERS = 0.3


class FeatureRidge(Retrievable, DirectModel):
    """A ridge regression on the columns of an item table, a user table or both."""

    reads_tables = True
    needs_a_table = True
    deterministic = True
    search_space: ClassVar[Space] = {"regularization": Range(2, 100), "spread": [0.0, 0.5, 1.0]}

    regularization: Annotated[
        float, option("weight of the squared weights", above=0, static=False)
    ] = 15.0
    spread: Annotated[
        float, option("weight of the items liked with the user's; 0 for plain ridge", least=0)
    ] = 0.5
    evenness: Annotated[
        float,
        option("a score is divided by this power of its usual size", least=0, most=1, static=False),
    ] = 0.75

    def cost(self, data: TrainingData) -> Cost:
        graph = ItemKnn(neighbours=_NEIGHBOURS).cost(data) if self.spread else Cost()
        return graph._replace(setup_seconds=4)

    def solve(self, data: TrainingData, key: Array) -> State:
        users, items = data.side.user_attributes, data.side.item_attributes
        if not (users or items):
            raise InputError("feature_ridge needs an item_table or a user_table with features.")
        state = {"users": _by_user_features(users, data)} if users else {}
        return state | {"items": self.item_part(items, data, key)} if items else state

    def item_part(self, attributes: Attributes, data: TrainingData, key: Array) -> State:
        """The regression on the items' features, which `by_items` takes."""
        rows, (axes, powers) = attributes.rows, (attributes.encoder.axes, attributes.encoder.powers)
        is_dense = rows.count_nonzero(axis=0) > rows.shape[0] / 2
        terms, values = _strongest(rows[:, ~is_dense])
        # The sum of squares along the other axes is at most that along the last of the main ones.
        rest = 1 / (self.regularization + powers[-1] / 2)
        part = {
            "terms": terms,
            "values": values * rest**0.5,
            "vocabulary": np.zeros(max(1, np.sum(~is_dense))),
            "vectors": np.hstack([rows @ axes, rows[:, is_dense].toarray()]),
            "weights": np.append(
                1 / (powers + self.regularization) - rest, [rest] * is_dense.sum()
            ),
        }
        part = {name: a if name == "terms" else a.astype(np.float32) for name, a in part.items()}
        part["own"] = np.sum(part["values"] ** 2, 0) + part["vectors"] ** 2 @ part["weights"]
        sizes = _usual_sizes(part, data.likes.sum(axis=0) > 0)
        part["scales"] = (sizes + 0.1 * sizes.mean() + 1e-12) ** -self.evenness
        graph = ItemKnn(neighbours=_NEIGHBOURS, weight_power=0)
        return part | {"graph": graph.solve(data, key)} if self.spread else part

    def by_items(self, part: State, likes: Nonzeros) -> Scanned:
        """The formula above."""
        profiles = [_Profile.of(part, likes, 1)]
        if self.spread:
            items, values = top_k(
                likes.mask_seen(times_table(likes, part["graph"])(ALL)), _SPREAD_TO
            )
            rows = jnp.repeat(jnp.arange(len(items)), items.shape[1])
            near = Nonzeros(rows, items.clip(0).ravel(), values.clip(0).ravel(), likes.shape)
            profiles.append(_Profile.of(part, near, self.spread))
        by_term = functools.reduce(jnp.add, (each.by_term for each in profiles))
        users = part["weights"] * sum(each.vectors for each in profiles)

        def scores(items: Items) -> Array:
            own = items(part["own"], 0) * sum(items.within(each.likes).dense for each in profiles)
            total = _by_terms(part, by_term, items) + Products(users, part["vectors"])(items)
            return (total - own) * items(part["scales"], 0)

        return Scanned(scores)

    def item_scorer(self, state: State, query: Query, key: Array) -> Scores:
        parts = self._parts(state, query, query.history)
        if len(parts) == 1:
            return parts[0]
        has_likes, (by_items, by_users) = query.lengths[:, None] > 0, parts
        return Formula(lambda items: jnp.where(has_likes, by_items(items), by_users(items)), parts)

    def signals(self, state: State, query: Query, key: Array) -> list[Scores]:
        own = scores_of(self, state, query, key)
        if "items" not in state:
            return [own]
        return [own, *self._parts(state, query, query.weighted(memory=2))]

    def _parts(self, state: State, query: Query, likes: Nonzeros) -> list[Scores]:
        """The scores by the items' features and by the users', as far as there are any."""
        parts: list[Scores] = [self.by_items(state["items"], likes)] if "items" in state else []
        if users := state.get("users"):
            assert query.attributes is not None
            base = for_everyone(users["base"], len(query.user))
            parts.append(Products(query.attributes, users["weights"], base, axis=1))
        return parts


def standardized_scores(catalogue: int, *scores: Scores) -> Callable[[Items], Array]:
    """The mean of their standardised rows, with a short tail that is about linear in log-odds."""
    sample = sample_of(catalogue, _SAMPLED_ITEMS) if is_large(catalogue) else ALL
    usual = jnp.stack([each(sample) for each in scores])
    mean, spread = usual.mean(2, keepdims=True), jnp.sqrt(usual.var(2, keepdims=True) + 1e-24)

    def standardized(items: Items) -> Array:
        rows = (jnp.stack([each(items) for each in scores]) - mean) / spread
        return jnp.arcsinh(rows.mean(axis=0))

    return standardized


def _strongest(rows: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each row's largest entries, as columns and values that are both `[width, rows]`."""
    entries = rows.tocoo()
    width = int(np.clip(np.quantile(np.diff(rows.indptr), 0.98), _TERMS_AT_ONCE + 1, _MOST_TERMS))
    width += -width % _TERMS_AT_ONCE
    places = positions_within(entries.row, -abs(entries.data)).astype(int)
    terms, values = (np.zeros((width, rows.shape[0]), kind) for kind in (np.int32, np.float32))
    cells = places[kept := places < width], entries.row[kept]
    terms[cells], values[cells] = entries.col[kept], entries.data[kept]
    return terms, values


class _Profile(NamedTuple):
    """The sums of some liked items' terms and vectors."""

    by_term: Array
    """`[vocabulary, batch]`, so that whole rows are gathered."""
    vectors: Array
    likes: Nonzeros

    @classmethod
    def of(cls, part: State, likes: Nonzeros, length: float) -> Self:
        """Scaled to one length, so that a long history and a short one weigh the same."""
        values = likes.values * part["values"][:, likes.columns]
        by_term = jnp.zeros((len(part["vocabulary"]), likes.shape[0]))
        by_term = by_term.at[part["terms"][:, likes.columns], likes.rows].add(values)
        vectors = likes @ part["vectors"]
        squares = jnp.sum(by_term**2, axis=0) + vectors**2 @ part["weights"]
        scale = length * jax.lax.rsqrt(abs(squares) + 1e-12)
        scaled = likes.with_values(likes.values * scale[likes.rows])
        return cls(by_term * scale, vectors * scale[:, None], scaled)


def _by_terms(part: State, by_term: Array, items: Items) -> Array:
    terms, values = (items(part[name], 1) for name in ("terms", "values"))
    if isinstance(items, Candidates):
        return jnp.sum(values * by_term[terms, jnp.arange(by_term.shape[1])[:, None]], axis=0)

    def add(total: Array, some: tuple[Array, Array]) -> tuple[Array, None]:
        return total + sum(v[:, None] * by_term[t] for t, v in zip(*some, strict=True)), None

    count = terms.shape[1]
    groups = terms.reshape(-1, _TERMS_AT_ONCE, count), values.reshape(-1, _TERMS_AT_ONCE, count)
    return jax.lax.scan(add, jnp.zeros((count, by_term.shape[1])), groups)[0].T


def _usual_sizes(part: State, is_liked: np.ndarray) -> np.ndarray:
    """`[items]`, the length of each item's regression weights, from random signs as histories."""
    width, items = part["terms"].shape
    entries = part["values"].T.ravel(), part["terms"].T.ravel(), width * np.arange(items + 1)
    rows, vectors = sparse.csr_array(entries, (items, len(part["vocabulary"]))), part["vectors"]
    rng, squares = np.random.default_rng(0), np.zeros(items, np.float32)
    for _ in range(_PROBES // _PROBES_AT_ONCE):
        signs = rng.choice(np.array([-1, 1], "f4"), (items, _PROBES_AT_ONCE)) * is_liked[:, None]
        scores = rows @ (rows.T @ signs) + vectors * part["weights"] @ (vectors.T @ signs)
        squares += np.sum((scores - part["own"][:, None] * signs) ** 2, axis=1)
    return np.sqrt(squares / _PROBES)


def _by_user_features(attributes: Attributes, data: TrainingData) -> State:
    """Its penalty is chosen by generalised cross-validation, so useless features give no weight."""
    half_life = _HALF_LIFE_FOR_NEW_USERS * (data.aim.is_a_stretch)
    likes = weighted_likes(data.interactions, 0, half_life)
    active = np.diff(likes.indptr) > 0
    likes, features = likes[active], attributes.dense[active].astype(float)
    base, centre, users = likes.mean(axis=0), features.mean(axis=0), len(features)
    powers, axes = np.linalg.eigh((features - centre).T @ (features - centre))
    pulls = (likes.T @ ((features - centre) @ axes)).T
    shrunk = 1 / (powers + _USER_PENALTIES[:, None])
    errors = likes.power(2).sum() - users * base @ base
    errors -= (2 * shrunk - powers * shrunk**2) @ np.sum(pulls**2, axis=1)
    best = np.argmin(errors / np.maximum(users - 1 - shrunk @ powers, 1e-6) ** 2)
    weights = axes * shrunk[best] @ pulls
    return {"weights": weights.astype(np.float32), "base": (base - centre @ weights).astype("f4")}
