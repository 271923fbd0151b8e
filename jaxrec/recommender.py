"""A fitted model that speaks the user's own ids: fit, recommend, evaluate, save, load."""

import logging
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxrec import storage
from jaxrec.data import Data, Ids, Interactions, Validation, binary_matrix, read
from jaxrec.errors import InputError, unknown
from jaxrec.evaluation import Evaluation, Queries, evaluate, top_lists
from jaxrec.models import DEFAULT_MODEL, configure
from jaxrec.models.fitting import Plan, fit_model
from jaxrec.options import checked
from jaxrec.saving import Fitted, from_parts, to_parts
from jaxrec.text import Priors, Profiles, Side

_log = logging.getLogger(__name__)

NEW_USER = "new"


class Recommender(Fitted):
    """The result of `fit` or `load`."""

    @property
    def user_ids(self) -> Ids:
        return self.known.user_ids

    @property
    def item_ids(self) -> Ids:
        return self.known.item_ids

    def __repr__(self) -> str:
        return f"<{self.name} for {len(self.user_ids)} users and {len(self.item_ids)} items>"

    def recommend(
        self,
        users: Iterable[object] | str | int | None = None,
        *,
        items: Iterable[object] | str | int | None = None,
        text: Iterable[str] | str | None = None,
        history: "Data | None" = None,
        k: int = 10,
    ) -> pd.DataFrame:
        """The best `k` items that each user has not seen, or as many as there are.

        Give `users`, or `items` and `text` alone or together, or `history`; or none for everyone.

        Args:
            users: ids of users that the model was fitted on.
            items: the likes of one new user, who is called "new" in the result.
            text: that user's words, as one review or several.
            history: the items, the reviews or both of new users, in any form that `read` takes.
            k: the length of a list.

        Returns:
            The columns `user`, `rank` (from 1), `item` and `score`.
        """
        k = checked("k", k, int, least=1)
        one_new_user = items is not None or text is not None
        if one_new_user + (users is not None) + (history is not None) > 1:
            raise InputError("Give only one of: users; items, text or both; history.")
        if one_new_user:
            labels, queries = pd.Index([NEW_USER]), self._new_user(_as_list(items), _as_list(text))
        elif history is not None:
            data = self._read_history(history)
            labels, queries = data.user_ids.values, self._new_users(data)
        else:
            rows = np.arange(len(self.user_ids)) if users is None else self._find(_as_list(users))
            labels, queries = self.user_ids.values[rows], self.known.queries(rows)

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

    def evaluate(
        self, test: Data, k: int = 10, *, history: "Data | None" = None
    ) -> dict[str, float]:
        """Scores lists against the likes in `test`.

        The users are those that the model knows or, given `history`, the new users in it. A liked
        item that the model does not know, or that the user had already seen, is a miss.

        Returns:
            The mean of each of `jaxrec.metrics` under keys such as `ndcg@10`, the catalogue's
            `coverage@10`, the number of `users` scored, and the number of `unknown_users` left out.
        """
        k = checked("k", k, int, least=1)
        result, users, left_out = self._evaluate(test, k, history)
        return result.summary(k) | {"users": len(users), "unknown_users": left_out}

    def evaluate_by_user(
        self, test: Data, k: int | Sequence[int] = 10, *, history: "Data | None" = None
    ) -> pd.DataFrame:
        """The values behind the means of `evaluate`, a row for each user, at one `k` or several."""
        cutoffs = checked("k", k, tuple[int, ...], least=1)
        result, users, _ = self._evaluate(test, max(cutoffs, default=1), history)
        columns = {name: values for k in cutoffs for name, values in result.by_user(k).items()}
        return pd.DataFrame(columns, users.rename("user"))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a model folder. It replaces a model, but never a folder of something else."""
        storage.write(folder, *to_parts(self))

    def _evaluate(
        self, test: Data, k: int, history: "Data | None"
    ) -> tuple[Evaluation, pd.Index, int]:
        data = read(test, conventions=self.conventions)
        task, rows = self.known.task(data, None if history is None else self._read_history(history))
        result = evaluate(self.model.scorer(self.state, self.training.seed), task, k)
        left_out = np.count_nonzero(np.diff(data.likes.indptr)) - len(rows)
        return result, data.user_ids.values[rows], int(left_out)

    def _read_history(self, history: Data) -> Interactions:
        data = read(history, conventions=self.conventions, history=True)
        if data.remarks and not len(data):
            self._require_reader()
        return data

    def _find(self, users: list[object]) -> np.ndarray:
        rows = self.user_ids.find(users)
        if (rows < 0).any():
            error = unknown("user", users[int(rows.argmin())], self.user_ids.values)
            raise InputError(f"{error} For a new user, give their items or history.")
        return pd.unique(rows)

    def _new_user(self, items: list[Any], texts: list[Any]) -> Queries:
        if not items and not texts:
            raise InputError("Give at least one item that the user likes, or some of their words.")
        if texts:
            self._require_reader()
        columns = self.item_ids.find(items)
        known = np.unique(columns[columns >= 0])
        likes = binary_matrix(np.zeros_like(known), known, (1, len(self.item_ids)))
        texts = [text if isinstance(text, str) else "" for text in texts]
        queries = self.known.new_queries(likes, likes, texts, np.zeros(len(texts), int))
        self._report_unknown_items(items, columns, queries)
        if texts and not _has_words(queries).any():
            outcome = "comes from the items alone" if len(known) else "is not personal"
            _log.warning(f"The model knows no word of the text, so the list {outcome}.")
        return queries

    def _new_users(self, history: Interactions) -> Queries:
        queries, items = self.known.history_queries(history), history.item_ids.values
        self._report_unknown_items(items, self.item_ids.find(items), queries)
        if empty := np.sum((np.diff(queries.history.indptr) == 0) & ~_has_words(queries)):
            whom = "like no known item" + " and use no known word" * bool(self.known.reader)
            _log.warning(f"Users who {whom} get a list that is not personal: {empty}.")
        return queries

    def _require_reader(self) -> None:
        if not self.known.reader:
            raise InputError(
                f"This {self.name} model does not read text when it ranks. Give items, or fit "
                "vae_hprior with its defaults on data with reviews."
            )

    def _report_unknown_items(self, items: Any, columns: np.ndarray, queries: Queries) -> None:
        if missing := np.sum(columns < 0):
            error = unknown("item", items[int(columns.argmin())], self.item_ids.values)
            if missing == len(columns) and not _has_words(queries).any():
                raise error
            _log.warning(f"{error} Left out as unknown: {missing} of {len(columns)} items.")


def fit(
    data: Data,
    model: str = DEFAULT_MODEL,
    *,
    seed: int = 0,
    epochs: int | None = None,
    steps: int | None = None,
    validation: Validation = 0.1,
    user_priors: Priors | None = None,
    item_priors: Priors | None = None,
    progress: bool = True,
    **options: Any,
) -> Recommender:
    """Trains a model.

    Args:
        data: the result of `read`, or anything that it takes.
        model: a name that `jaxrec models` lists.
        seed: fixes the result on a given machine.
        epochs: the most passes over the data; with `validation=0`, the exact number.
        steps: the exact number of steps, with no validation, such as `tune` has found.
        validation: the share of likes held out to find how long to train, after which the model
            is trained afresh on all rows; or such a split of `data`, as from `hold_out_latest`.
            Or users from `hold_out_users`, and it is trained once.
        user_priors: your own side information on users, in place of their text.
        item_priors: likewise for items.
        progress: whether to draw a progress bar on stderr.
        **options: the model's own, such as `latent=64`.
    """
    config = configure(model, options)
    plan = Plan(seed, epochs, validation, progress, steps)
    data = read(data)
    priors = Side(
        _arranged(user_priors, data.user_ids, "user"), _arranged(item_priors, data.item_ids, "item")
    )
    _log.info(f"Fitting {model} on {data.summary()}.")
    state, known, training = fit_model(config, data, priors, plan)
    return Recommender(model, config, state, training, data.conventions, known)


def load(folder: str | os.PathLike[str]) -> Recommender:
    """Opens a model folder that `Recommender.save` wrote."""
    parts = storage.read(folder)
    try:
        return Recommender(**vars(from_parts(*parts)))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"The manifest in {folder} is damaged or too new: {error}") from None


def _arranged(priors: Priors | None, ids: Ids, role: str) -> Profiles | None:
    if priors is not None and not isinstance(priors, Priors):
        raise InputError(f"{role}_priors must be jaxrec.Priors(ids, mean, variance).")
    return priors and priors.arranged(ids, role)


def _has_words(queries: Queries) -> np.ndarray:
    return queries.profiles.reviews > 0 if queries.profiles else np.zeros(len(queries), bool)


def _as_list(given: Iterable[object] | str | int | None) -> list[object]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
