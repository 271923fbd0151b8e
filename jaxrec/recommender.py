"""A fitted model that speaks the user's own ids: fit, recommend, evaluate, save, load."""

import dataclasses
import logging
import os
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
import pandas as pd
from flax import traverse_util
from scipy import sparse

from jaxrec import storage
from jaxrec.data import Conventions, Data, Ids, Interactions, LikeRule, binary_matrix, read
from jaxrec.errors import InputError, unknown
from jaxrec.evaluation import Queries, Task, evaluate, top_lists
from jaxrec.models import DEFAULT_MODEL, Model, State, configure
from jaxrec.models.fitting import Training, fit_model
from jaxrec.options import checked
from jaxrec.training import Checkpoint

_log = logging.getLogger(__name__)

NEW_USER = "new"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    """The result of `fit` or `load`."""

    name: str
    model: Model
    """The model's options."""
    state: State
    training: Training
    conventions: Conventions
    user_ids: Ids
    item_ids: Ids
    likes: sparse.csr_array
    seen: sparse.csr_array

    def __repr__(self) -> str:
        return f"<{self.name} for {len(self.user_ids)} users and {len(self.item_ids)} items>"

    def recommend(
        self,
        users: Iterable[object] | str | int | None = None,
        *,
        items: Iterable[object] | str | int | None = None,
        history: "Data | None" = None,
        k: int = 10,
    ) -> pd.DataFrame:
        """The best `k` items that each user has not seen, or as many as there are.

        Give one of `users`, `items` and `history`, or none for every user.

        Args:
            users: ids of users that the model was fitted on.
            items: the likes of one new user, who is called "new" in the result.
            history: the interactions of new users, in any form that `read` takes.
            k: the length of a list.

        Returns:
            The columns `user`, `rank` (from 1), `item` and `score`.
        """
        k = checked("k", k, int, least=1)
        if sum(given is not None for given in (users, items, history)) > 1:
            raise InputError("Give only one of users, items and history.")
        if items is not None:
            labels, queries = pd.Index([NEW_USER]), self._queries_from_items(_as_list(items))
        elif history is not None:
            data = read(history, conventions=self.conventions)
            labels, queries = data.user_ids.values, self._queries_from_history(data)
        else:
            rows = np.arange(len(self.user_ids)) if users is None else self._find(_as_list(users))
            labels, queries = self.user_ids.values[rows], self._known_queries(rows)

        ranked, scores = top_lists(self.model.scorer(self.state, self.training.seed), queries, k)
        rows, places = np.nonzero(ranked >= 0)
        return pd.DataFrame(
            {
                "user": labels[rows],
                "rank": places + 1,
                "item": self.item_ids.values[ranked[rows, places]],
                "score": scores[rows, places],
            }
        )

    def evaluate(self, test: Data, k: int = 10) -> dict[str, float]:
        """Scores the lists of the users that the model knows against their likes in `test`.

        A liked item that the model does not know, or that the user had already seen, is a miss.

        Returns:
            The mean of each of `jaxrec.metrics` under keys such as `ndcg@10`, the number of
            `users` scored, and the number of `unknown_users` left out.
        """
        k = checked("k", k, int, least=1)
        data = read(test, conventions=self.conventions)
        users = self.user_ids.find(data.user_ids.values)
        has_likes = np.diff(data.likes.indptr) > 0
        rows = np.flatnonzero(has_likes & (users >= 0))
        if not len(rows):
            raise InputError(f"No user that the model knows has a like to find: {data.rule}.")
        task = Task(self._known_queries(users[rows]), self._renumber(data, data.liked)[rows])
        result = evaluate(self.model.scorer(self.state, self.training.seed), task, k)
        counts = {"users": len(rows), "unknown_users": int(np.sum(has_likes & (users < 0)))}
        return result.summary(k) | counts

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a model folder. It replaces a model, but never a folder of something else."""
        fields = {
            "model": self.name,
            "options": dataclasses.asdict(self.model),
            "conventions": dataclasses.asdict(self.conventions),
            "training": dataclasses.asdict(self.training),
            "user_ids": self.user_ids.values.tolist(),
            "item_ids": self.item_ids.values.tolist(),
        }
        tree = {"state": self.state} | {
            name: {"indptr": matrix.indptr, "indices": matrix.indices}
            for name, matrix in [("likes", self.likes), ("seen", self.seen)]
        }
        storage.write(folder, fields, traverse_util.flatten_dict(tree, sep="/"))

    def _find(self, users: list[object]) -> np.ndarray:
        rows = self.user_ids.find(users)
        if (rows < 0).any():
            error = unknown("user", users[int(rows.argmin())], self.user_ids.values)
            raise InputError(f"{error} For a new user, give their items or history.")
        return pd.unique(rows)

    def _known_queries(self, users: np.ndarray) -> Queries:
        return Queries(users, self.likes[users], self.seen[users])

    def _queries_from_items(self, items: list[object]) -> Queries:
        if not items:
            raise InputError("Give at least one item that the user likes.")
        columns = self.item_ids.find(items)
        self._report_unknown_items(items, columns)
        columns = np.unique(columns[columns >= 0])
        likes = binary_matrix(np.zeros_like(columns), columns, (1, len(self.item_ids)))
        return Queries(np.array([-1]), likes, likes)

    def _queries_from_history(self, data: Interactions) -> Queries:
        self._report_unknown_items(data.item_ids.values, self.item_ids.find(data.item_ids.values))
        known = slice(len(self.item_ids))
        likes = self._renumber(data, data.liked)[:, known]
        if empty := np.sum(np.diff(likes.indptr) == 0):
            _log.warning(f"Users who like no known item get a list that is not personal: {empty}.")
        seen = self._renumber(data, np.ones(len(data), bool))[:, known]
        return Queries(np.full(data.shape[0], -1), likes, seen)

    def _report_unknown_items(self, items: Any, columns: np.ndarray) -> None:
        if missing := np.sum(columns < 0):
            error = unknown("item", items[int(columns.argmin())], self.item_ids.values)
            if missing == len(columns):
                raise error
            _log.warning(f"{error} Left out as unknown: {missing} of {len(columns)} items.")

    def _renumber(self, data: Interactions, keep: np.ndarray) -> sparse.csr_array:
        """Some of `data`'s pairs in the model's item numbers, with unknown items after the rest."""
        columns = self.item_ids.find(data.item_ids.values)
        new = columns < 0
        columns[new] = len(self.item_ids) + np.arange(new.sum())
        shape = data.shape[0], len(self.item_ids) + int(new.sum())
        return binary_matrix(data.users[keep], columns[data.items[keep]], shape)


def fit(
    data: Data,
    model: str = DEFAULT_MODEL,
    *,
    seed: int = 0,
    epochs: int | None = None,
    validation: float = 0.1,
    progress: bool = True,
    **options: Any,
) -> Recommender:
    """Trains a model.

    Args:
        data: the result of `read`, or anything that it takes.
        model: a name that `jaxrec models` lists.
        seed: fixes the result on a given machine.
        epochs: the most passes over the data; with `validation=0`, the exact number.
        validation: the share of likes held out to find how long to train, after which the model
            is trained afresh on all rows.
        progress: whether to draw a progress bar on stderr.
        **options: the model's own, such as `latent=64`.
    """
    config = configure(model, options)
    seed = checked("seed", seed, int, least=0, below=2**32)
    epochs = None if epochs is None else checked("epochs", epochs, int, least=1)
    validation = checked("validation", validation, float, least=0, below=1)
    data = read(data)
    if not data.liked.any():
        raise InputError(f"Nothing is liked, as only {data.rule}. Set a lower min_rating.")
    _log.info(f"Fitting {model} on {data.summary()}.")
    state, training = fit_model(
        config, data, seed=seed, epochs=epochs, validation=validation, progress=progress
    )
    ids = data.user_ids, data.item_ids
    return Recommender(
        model, config, state, training, data.conventions, *ids, data.likes, data.seen
    )


def load(folder: str | os.PathLike[str]) -> Recommender:
    """Opens a model folder that `Recommender.save` wrote."""
    fields, arrays = storage.read(folder)
    tree = traverse_util.unflatten_dict(arrays, sep="/")
    try:
        user_ids, item_ids = Ids(fields["user_ids"]), Ids(fields["item_ids"])
        likes, seen = (
            sparse.csr_array(
                (np.ones(len(part["indices"]), np.float32), part["indices"], part["indptr"]),
                shape=(len(user_ids), len(item_ids)),
            )
            for part in (tree["likes"], tree["seen"])
        )
        training, conventions = fields["training"], fields["conventions"]
        curve = tuple(Checkpoint(*point) for point in training["curve"])
        return Recommender(
            fields["model"],
            configure(fields["model"], fields["options"]),
            jax.device_put(tree["state"]),
            Training(training["seed"], training["steps"], curve),
            Conventions(LikeRule(**conventions["rule"]), conventions["choices"]),
            user_ids,
            item_ids,
            likes,
            seen,
        )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"The manifest in {folder} is damaged or too new: {error}") from None


def _as_list(ids: Iterable[object] | str | int) -> list[object]:
    return list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
