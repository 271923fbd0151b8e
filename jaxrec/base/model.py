"""What every model provides. A model is a frozen set of options whose methods are pure."""

import abc
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import jax
import jax.numpy as jnp
from jax import Array
from scipy import sparse

from jaxrec.base.config import Config, Space
from jaxrec.base.query import Query
from jaxrec.base.records import Point, Training
from jaxrec.base.scores import Scores
from jaxrec.data.aims import AIMS, Aim
from jaxrec.data.interactions import Interactions
from jaxrec.errors import InputError
from jaxrec.side import SideFeatures

if TYPE_CHECKING:
    from jaxrec.training.run import Run

State = dict[str, Any]
"""Nested dicts of arrays: all that scoring needs, and what a model folder holds."""
Params = Any
"""What gradient descent trains."""
FOR_TRAINING = "for_training"
"""The key, in a state, of any weights that only an update needs."""
Validate = Callable[[State], float]
"""Gives a state's validation score."""
_NO_EMBEDDINGS = "This model has no embeddings. Fit one that does, such as mult_vae or ials."


class TrainingData(NamedTuple):
    """What a model learns from."""

    interactions: Interactions
    side: SideFeatures = SideFeatures()
    protocol: str = "interactions"
    """What to aim at: the coming `time`, each user's `last` item, or any missing `interactions`."""
    new_share: float = 0
    """In an update, the share of the events that is new."""

    @property
    def aim(self) -> Aim:
        return AIMS[self.protocol]

    @property
    def likes(self) -> sparse.csr_array:
        return self.interactions.likes

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of users and of items."""
        return self.interactions.shape


class BeforeUpdate(NamedTuple):
    """A model as it stood before an update. Its users and its items are the first of the new."""

    state: State
    shape: tuple[int, int]


class Fit(NamedTuple):
    model: "Model"
    """With any options that fitting chose."""
    state: State
    training: Training
    side: SideFeatures
    """The features that it was fitted with."""


class Gaussian(NamedTuple):
    """A diagonal Gaussian for each row."""

    mean: Array
    log_var: Array

    @classmethod
    def point(cls, mean: Array) -> Self:
        """One with no variance."""
        return cls(mean, jnp.full_like(mean, -jnp.inf))


class Cost(NamedTuple):
    """A guess at what one fit takes. Work is counted in the operations of a dense product."""

    memory: float = 0
    """Bytes on each device."""
    batch_memory: float = 0
    """Further bytes, which several devices share."""
    layer_memory: float = 0
    """Further bytes, which several devices share if the layers are split."""
    host_memory: float = 0
    host_work: float = 0
    device_work: float = 0
    step_work: float = 0
    """On the device, for each step of gradient descent."""
    setup_seconds: float = 0
    """For compiling and importing."""


class Model(Config, abc.ABC):
    """A way to score items. The first line of a model's docstring describes it to users.

    It need only define `fit` and `score`. It opts into more by having the method of a protocol.
    """

    personal: ClassVar[bool] = True
    deterministic: ClassVar[bool] = False
    """Whether the seed makes no difference."""
    stops_early: ClassVar[bool] = False
    """Whether validation decides how long it trains."""
    reads_tables: ClassVar[bool] = False
    """Whether it learns from tables of features, and so can rank items that have no event."""
    needs_a_table: ClassVar[bool] = False
    search_space: ClassVar[Space] = {}
    paper: ClassVar[Mapping[str, Any] | None] = None
    """The options that give the model as its paper states it. A subclass does not inherit them."""

    @classmethod
    def paper_options(cls) -> Mapping[str, Any] | None:
        return vars(cls).get("paper")

    @abc.abstractmethod
    def fit(self, data: TrainingData, run: "Run", validate: Validate | None = None) -> Fit:
        """Learns from all of `data`. Given `validate`, it records the scores in its curve."""

    def update(self, earlier: BeforeUpdate, data: TrainingData, run: "Run") -> State:
        """The state for `data`, which has all the events. By default it is fitted afresh."""
        return self.fit(data._replace(new_share=0), run).state

    @abc.abstractmethod
    def score(self, state: State, query: Query, key: Array) -> Array:
        """`[batch, items]` scores. It runs under `jit`, and no row may depend on another."""

    def cost(self, data: TrainingData) -> Cost:
        return Cost()

    def reads_recency(self, data: TrainingData) -> bool:
        """Whether, when fitted to `data`, its queries should have their `recency`."""
        return False

    @property
    def reads_text(self) -> bool:
        """Whether `score` uses the features of its query."""
        return False


class DirectModel(Model):
    """A model that is fitted in one go. A subclass defines `solve` and `score`."""

    @abc.abstractmethod
    def solve(self, data: TrainingData, key: Array) -> State:
        """The arrays that `score` needs."""

    def fit(self, data: TrainingData, run: "Run", validate: Validate | None = None) -> Fit:
        return self.solved(self.solve(data, jax.random.key(run.seed)), data, run, validate)

    def solved(
        self, state: State, data: TrainingData, run: "Run", validate: Validate | None
    ) -> Fit:
        state = run.layout(data.shape).for_scoring(state)
        curve = (Point(0, math.nan, validate(state)),) if validate else ()
        return Fit(self, state, Training(run.seed, 0, curve), data.side)


@runtime_checkable
class EncodesUsers(Protocol):
    def encode(self, state: State, query: Query, key: Array) -> Gaussian:
        """Each user's embedding, `[batch, latent]`."""


@runtime_checkable
class EmbedsItems(Protocol):
    def item_vectors(self, state: State) -> Array:
        """Each item's embedding, `[items, width]`."""


@runtime_checkable
class UpdatesQuickly(Protocol):
    def update_quickly(self, earlier: BeforeUpdate, data: TrainingData, run: "Run") -> State:
        """`update` for a member of an ensemble, which may give up some accuracy to save time."""


@runtime_checkable
class OffersSignals(Protocol):
    def signals(self, state: State, query: Query, key: Array) -> Sequence[Scores | Array]:
        """Its scores, and then any variants of them that an ensemble over time could learn from."""


@runtime_checkable
class MatchesContent(Protocol):
    def content_match(self, state: State, query: Query) -> Scores | None:
        """How well items fit each user by their features alone; None if it has learned none."""


@runtime_checkable
class SizesItself(Protocol):
    def sized(self, data: TrainingData) -> Model:
        """The model that is fitted to `data`, with any options that follow from its size."""


@runtime_checkable
class TakesPriors(Protocol):
    """It takes the users'. For the items' too, it sets `takes_item_priors`."""

    def side_features(self, data: Interactions, given: SideFeatures) -> SideFeatures:
        """The profiles to train with. `given` holds the caller's own."""


def sized(model: Model, data: TrainingData) -> Model:
    return model.sized(data) if isinstance(model, SizesItself) else model


def side_features(model: Model, data: Interactions, given: SideFeatures) -> SideFeatures:
    if isinstance(model, TakesPriors):
        return model.side_features(data, given)
    if given.users or given.items:
        raise InputError("This model takes no priors. Try vae_hprior or jova_hinge.")
    return given


def takes_item_priors(model: Model) -> bool:
    return getattr(model, "takes_item_priors", False)


def encode(model: Model, state: State, query: Query, key: Array) -> Gaussian:
    if not isinstance(model, EncodesUsers):
        raise InputError(_NO_EMBEDDINGS)
    return model.encode(state, query, key)


def item_vectors(model: Model, state: State) -> Array:
    if not isinstance(model, EmbedsItems):
        raise InputError(_NO_EMBEDDINGS)
    return model.item_vectors(state)
