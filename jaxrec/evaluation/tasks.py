"""From test data in its own numbering to the queries and the targets of a model."""

import dataclasses
from typing import Self

import numpy as np
from scipy import sparse

from jaxrec.base.histories import UserHistories
from jaxrec.base.query import Queries
from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Interactions
from jaxrec.errors import InputError

_FEW_PAIRS, _FEWEST_KNOWN = 20, 0.02


@dataclasses.dataclass(frozen=True)
class Task:
    """Queries, and for each the items that its list should find."""

    queries: Queries
    targets: sparse.csr_array
    """Columns past the model's catalogue are items it does not know, and so misses."""
    allowed: np.ndarray | None = None
    """`[items]`, the only ones to rank; None for all."""

    def counts(self) -> dict[str, int]:
        """The number of targets, and of those that no list can hold."""
        return {
            "targets": self.targets.nnz,
            "unknown_targets": self.targets[:, self.queries.exclude.catalogue :].nnz,
            "seen_targets": int(self.seen_targets().sum()),
        }

    def seen_targets(self) -> np.ndarray:
        """For each query, how many of its targets it excludes."""
        known = self.targets[:, : self.queries.exclude.catalogue]
        return known.multiply(self.queries.exclude.matrix).sum(axis=1).astype(int)

    def without_seen_targets(self) -> Self:
        seen = self.queries.exclude.matrix
        seen.resize(self.targets.shape)
        return dataclasses.replace(self, targets=self.targets - self.targets.multiply(seen))

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.queries[rows], self.targets[rows], self.allowed)

    def sample(self, size: int, rng: np.random.Generator) -> Self:
        """At most `size` of the queries."""
        return self[np.sort(rng.permutation(len(self.queries))[:size])]


def check_ids(histories: UserHistories, test: Interactions, history: Interactions | None) -> None:
    """Refuses test data whose ids are not the model's, which would score about 0 in silence."""
    users, items = (histories if history is None else history).user_ids, histories.item_ids
    if test.source.is_matrix and test.shape[::-1] == (len(users), len(items)) != test.shape:
        raise InputError(
            f"The test matrix is {test.shape[0]} x {test.shape[1]}, but the model has "
            f"{len(users)} users and {len(items)} items. Transpose it."
        )

    def known(ids: Ids, theirs: Ids, rows: np.ndarray) -> np.ndarray:
        return (ids.find(theirs) >= 0)[rows]

    by_user, by_item = (
        known(users, test.user_ids, test.users),
        known(items, test.item_ids, test.items),
    )
    swapped = known(items, test.user_ids, test.users) & known(users, test.item_ids, test.items)
    hint = ""
    if len(test) > _FEW_PAIRS and swapped.mean() > 0.99 and (by_user & by_item).mean() < 0.9:
        hint = " The users and the items seem to be swapped."
    for role, ours, theirs, rows, found in [
        ("user", users, test.user_ids, test.users, by_user),
        ("item", items, test.item_ids, test.items, by_item),
    ]:
        too_few = not found.any() or (role == "item" and found.mean() < _FEWEST_KNOWN)
        if not found.all() and (too_few or hint):
            start = (
                f"Too few {role}s of the test data are"
                if found.any()
                else f"No {role} of the test data is"
            )
            raise InputError(
                f"{start} known to the model. It has ids like "
                f"{str(theirs.values[rows[found.argmin()]])!r}, and the model has ids like "
                f"{str(ours.values[0])!r}.{hint}"
            )


def check_listable(task: Task) -> None:
    """Refuses test data that the model has already learned, on which any model would score 0."""
    targets, unknown, seen = task.counts().values()
    if seen and seen + unknown == targets:
        raise InputError(
            "Every like in the test data is of an item that the model has already seen with that "
            "user, or does not know, so no list can hold one. Test on events that it was neither "
            "fitted on nor updated with; or, if these are repeats, give allow_seen."
        )


def about_targets(seen: int, allow_seen: bool) -> str:
    """Which definition of a target some scores use, when `seen` targets cannot be listed."""
    if allow_seen:
        return "A user's own items may be listed, and coming back to one is a target."
    if not seen:
        return "Each target is an item that is new to its user. Repeats are left out."
    return (
        f"Repeats count as misses: {seen} targets are items that their user had already seen. A "
        "split by time leaves such repeats out, and so scores fewer users, higher."
    )


def build_task(
    histories: UserHistories,
    test: Interactions,
    history: Interactions | None = None,
    allow_seen: bool = False,
    new_items: bool = False,
) -> tuple[Task, np.ndarray]:
    """Asks for the likes in `test`, of known users or else of the new users in `history`.

    With `new_items`, only the items that have no event are ranked and asked for.
    Returns the task, and the number in `test` of each of its users.
    """
    users = (histories if history is None else history).user_ids.find(test.user_ids)
    allowed, wanted = None, test.liked
    if new_items:
        allowed = histories.seen.sum(axis=0) == 0
        wanted = (
            wanted & np.append(allowed, False)[histories.item_ids.find(test.item_ids)][test.items]
        )
        if not wanted.any():
            raise InputError("No test like is of an item that the model knows only from its table.")
    rows = np.flatnonzero(
        (np.bincount(test.users[wanted], minlength=len(users)) > 0) & (users >= 0)
    )
    if not len(rows):
        whom = "that the model knows" if history is None else "of the history"
        raise InputError(f"No user {whom} has a like to find: {test.rule}.")
    users = users[rows]
    queries = (
        histories.everyone[users] if history is None else histories.history_queries(history)[users]
    )
    queries = queries.allowing_seen() if allow_seen else queries
    return Task(queries, histories.renumber(test, wanted)[rows], allowed), rows
