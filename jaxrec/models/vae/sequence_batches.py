"""What `sequence_vae` trains on: windows of the timeline, with a later like for each place.

Over a stretch of time, a list is asked for at some moment after a user's latest like, and is judged
on all that they like in the tenth of the log that follows. Each place draws such a moment.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxrec.base.model import TrainingData
from jaxrec.data.interactions import Interactions
from jaxrec.data.item_sets import runs
from jaxrec.data.timeline import halved, has_times, period_at, timeline_of, trend, trends_by_period
from jaxrec.models.vae.item_features import Described
from jaxrec.models.vae.item_priors import features_of
from jaxrec.text.profiles import Profiles

TREND_HALF_LIVES = 0.012, 0.08, 0.5, 3.0
_SMOOTHING = 0.3
_HORIZON, _USUAL_REACH = 1.0, 8
# A list is seldom asked for in the middle of a visit, but such places show what goes together.
_LEAST_GAP, _GAP_POWER = 0.003, 0.25
_SHARE_ASKED_AT_ONCE = 0.1  # As for a visitor, whose likes are all of now.
_EARLIER_LIKES = 24


class Habits(NamedTuple):
    """What is known of a user besides their items."""

    idle: Any
    """The age of their latest like."""
    likes: Any


class Earlier(NamedTuple):
    """The likes that each window's first user had before it."""

    items: Any
    """`[windows, some]`, a sample."""
    has_negative: Any
    """`[windows, negatives]`."""


class Windows(NamedTuple):
    """Stretches of the timeline, each `[windows, length]`, and the items set against them."""

    items: Any
    owners: Any
    ages: Any
    habits: Habits
    earlier: Earlier
    targets: Any
    weights: Any
    """0 where a place has no later like to predict."""
    target_facts: Any
    """The log of each of the target's trends and of its chance of being sampled, on a last axis."""
    periods: Any
    negatives: Any
    """`[negatives]`."""
    negative_facts: Any
    """`[periods, negatives, facts]`."""
    size: Any
    """`[2]`, the numbers of likes and of items in the data."""
    profiles: Profiles | None
    attributes: Any
    described: Described | None
    """Its places are those of the items, the targets and the negatives."""


class WindowSampler(NamedTuple):
    """The options are `sequence_vae`'s."""

    windows: int
    length: int
    negatives: int
    reach: float
    half_life: float
    weight_power: float

    def epoch(self, data: TrainingData, rng: np.random.Generator) -> Iterator[Windows]:
        users, items, ages, amounts = timeline_of(data.interactions)
        (facts, periods, chances), starts = item_facts(data.interactions), data.likes.indptr
        features, attributes = features_of(data), data.side.user_attributes
        describe = features and features.describer(data.likes.sum(axis=0))
        gaps, ends = _gaps(data.interactions), np.cumsum(chances)
        for rows, owners, weights in self._steps(data, rng):
            drawn = rng.random(min(self.negatives, len(ends))) * ends[-1]
            negatives = np.searchsorted(ends, drawn).astype(np.int32)
            # The moment is at most a horizon before the user's next like.
            lead = rng.random(rows.shape, np.float32) * np.minimum(gaps[rows], _HORIZON)
            is_later = data.aim.is_a_stretch & (rng.random(rows.shape) >= _SHARE_ASKED_AT_ONCE)
            idle = (gaps[rows] - lead) * is_later
            wanted, firsts = self._targets(data, rows, ages[rows] - idle, rng), starts[users[rows]]
            when, targets = periods[wanted].astype(np.int32), items[wanted]
            yield Windows(
                items[rows],
                owners,
                ages[rows],
                Habits(idle, (rows - firsts + 1).astype(np.float32)),
                _earlier(items, firsts[:, 0], rows[:, 0], negatives, rng),
                targets,
                (weights * amounts[wanted] ** self.weight_power).astype(np.float32),
                facts[when, targets],
                when,
                negatives,
                facts[:, negatives],
                np.array([len(items), len(ends)], np.float32),
                data.side.users and data.side.users.take(users[rows].ravel()),
                attributes.dense[users[rows].ravel()] if attributes else None,
                describe(items[rows], targets, negatives) if describe else None,
            )

    def _steps(
        self, data: TrainingData, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each step's places, their owners and their weights. Weighty windows come more often."""
        users, chosen = timeline_of(data.interactions).users, _places_to_train_on(data, rng)
        steps = math.ceil(len(chosen) / (self.windows * self.length))
        # The timeline is cut into windows at a new offset in each epoch, and wraps round.
        stream = rng.integers(len(chosen)) + np.arange(steps * self.windows * self.length)
        stream = stream.reshape(-1, self.length)
        weights = self._weights(data)[chosen][stream % len(chosen)]
        means = weights.mean(axis=1) + 1e-12
        ends = np.cumsum(means, dtype=float)
        drawn = np.searchsorted(ends, (np.arange(len(ends)) + rng.random()) / len(ends) * ends[-1])
        for some in rng.permutation(drawn).reshape(steps, self.windows):
            laps, places = np.divmod(stream[some], len(chosen))
            owners = (users[chosen[places]] + laps * data.shape[0]).astype(np.int32)
            yield chosen[places], owners, weights[some] / means[some, None]

    def _weights(self, data: TrainingData) -> np.ndarray:
        (users, _, ages, _), gaps = timeline_of(data.interactions), _gaps(data.interactions)
        has_later = np.diff(users, append=-1) == 0
        if not data.aim.is_a_stretch:
            return has_later.astype(np.float32)
        by_gap = (_LEAST_GAP + np.minimum(gaps, _HORIZON)) ** _GAP_POWER
        return has_later * by_gap * halved(ages - gaps, self.half_life)

    def _targets(
        self, data: TrainingData, rows: np.ndarray, moments: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Over a stretch, any like within the horizon. Else one of the next few."""
        users = timeline_of(data.interactions).users[rows]
        later = data.likes.indptr[users + 1] - rows - 1
        if data.aim.is_a_stretch and not self.reach:
            last = _sort_key(users, np.maximum(moments - _HORIZON, 0))
            within = np.searchsorted(_sort_keys(data.interactions), last, "right") - rows - 1
            ahead = rng.integers(np.maximum(within, 1))
        else:
            reach = max(self.reach or (1 if data.aim.is_next else _USUAL_REACH), 1)
            ahead = (rng.geometric(1 / reach, rows.shape) - 1) % np.maximum(later, 1)
        return rows + np.minimum(ahead + 1, later)


def item_facts(data: Interactions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`[periods, items, facts]` as in `Windows`, each like's period, and each item's chance."""

    def compute() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        trends = np.stack([trends_by_period(data, each) for each in TREND_HALF_LIVES], -1)
        chances = (trend(data, 0).astype(float) + 1) ** 0.6
        chances /= chances.sum()
        expected = np.broadcast_to(np.log(chances * len(chances))[:, None], (*trends.shape[:2], 1))
        periods = period_at(timeline_of(data).ages, len(trends), before=True)
        facts = np.concatenate([np.log(_SMOOTHING + trends), expected], axis=-1, dtype=np.float32)
        return facts, periods, chances

    return data.derived("item facts", compute)


def _gaps(data: Interactions) -> np.ndarray:
    """From each like to its user's next, or 0."""
    users, _, ages, _ = timeline_of(data)
    return data.derived(
        "gaps", lambda: np.where(np.diff(users, append=-1), 0, ages - np.roll(ages, -1))
    )


def _sort_key(users: np.ndarray, ages: np.ndarray) -> np.ndarray:
    """It rises along the timeline, as no age is above 10."""
    return 16.0 * users - ages


def _sort_keys(data: Interactions) -> np.ndarray:
    users, _, ages, _ = timeline_of(data)
    return data.derived("sort keys", lambda: _sort_key(users, ages))


def _earlier(
    items: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    negatives: np.ndarray,
    rng: np.random.Generator,
) -> Earlier:
    counts = ends - starts
    sample = starts[:, None] + rng.integers(
        counts.clip(1)[:, None], size=(len(ends), _EARLIER_LIKES)
    )
    windows = np.repeat(np.arange(len(ends)), counts)
    own = items[runs(starts, counts)]
    distinct, places = np.unique(negatives, return_inverse=True)
    found = np.searchsorted(distinct, own).clip(max=len(distinct) - 1)
    marks, is_found = np.zeros((len(ends), len(distinct)), bool), distinct[found] == own
    marks[windows[is_found], found[is_found]] = True
    return Earlier(items[sample], marks[:, places])


def _places_to_train_on(data: TrainingData, rng: np.random.Generator) -> np.ndarray:
    """The whole timeline or, in an update, that of the users with new likes and of a few others."""
    users, _, ages, _ = timeline_of(data.interactions)
    if not (data.new_share and has_times(data.interactions)):
        return np.arange(len(users))
    is_chosen = rng.random(data.shape[0]) < data.new_share
    is_chosen[users[ages <= max(10 * data.new_share, ages.min())]] = True
    return np.flatnonzero(is_chosen[users])
