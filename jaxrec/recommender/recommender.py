"""`Recommender`: lists, similar items, reasons and scores, in the user's own ids."""

import dataclasses
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, Unpack

import numpy as np
import pandas as pd

from jaxrec.base.model import item_vectors
from jaxrec.data.ids import Ids
from jaxrec.data.reading import Data, read
from jaxrec.data.side_tables import StoredTable
from jaxrec.data.table_reading import TableSource, read_side_table
from jaxrec.data.titles import Titles, TitleSource
from jaxrec.errors import InputError, blaming, without_suggestions
from jaxrec.evaluation.evaluator import evaluate
from jaxrec.evaluation.tasks import Task, about_targets, build_task, check_ids, check_listable
from jaxrec.io import folders
from jaxrec.options import checked
from jaxrec.recommender.engine import USUAL_RECALL, Engine
from jaxrec.recommender.listing import lines, recommendations
from jaxrec.recommender.notes import note
from jaxrec.recommender.queries import (
    NEW_USER,
    Names,
    build_query,
    item_numbers,
    one_item,
    one_query,
    read_history,
    require_rankable,
    user_numbers,
)
from jaxrec.recommender.rules import FilterArguments, Request, RuleArguments
from jaxrec.recommender.storage import STOCK, Fitted, from_parts, path_digest, to_parts
from jaxrec.reporting import figures, page
from jaxrec.retrieval.batches import in_batches
from jaxrec.retrieval.index import has_faiss
from jaxrec.retrieval.reasons import effects
from jaxrec.training.devices import is_writer, require_own_process

_log = logging.getLogger(__name__)

_REFIT_AT = 0.25
_R = TypeVar("_R", bound="Recommender")


class Embeddings(NamedTuple):
    """Each `[rows, latent]`."""

    mean: np.ndarray
    variance: np.ndarray


class Recommender(Fitted):
    """The result of `fit` or `load`. Where it has titles, one stands for an item's id anywhere."""

    @property
    def user_ids(self) -> Ids:
        return self.histories.user_ids

    @property
    def item_ids(self) -> Ids:
        return self.histories.item_ids

    @property
    def plan(self) -> str:
        """What `auto` chose. `fit(data, plan=...)` repeats it, whatever the machine's speed."""
        if self.name != "auto":
            raise InputError(f"Only auto has a plan, and this model is {self.name}.")
        return self.model.options["plan"]

    def __repr__(self) -> str:
        return f"<{self.name} for {len(self.user_ids)} users and {len(self.item_ids)} items>"

    def with_titles(self, titles: TitleSource) -> Self:
        """The same model with names for its items, in any form that `read_titles` takes."""
        return self._changed(titles=Titles.of(titles, self.item_ids))

    def with_item_table(self, table: TableSource, encoding: str = "utf-8") -> Self:
        """The same model with these columns for `where` and `max_per`, such as today's stock.

        A column replaces any of its name, and is empty for an item that the table lacks. Nothing
        is learned from it; for that there is `update`.
        """
        given = read_side_table(table, "item", self.rule_table_hint(), encoding, "rules")
        stock = kept.replaced(given) if (kept := self.table(STOCK)) else given
        return self._changed(
            side_tables=self.side_tables | {STOCK: StoredTable(stock.to_bytes())},
            titles=Titles.first_of(
                self.item_ids, Titles.in_table(given, self.item_ids), self.titles
            ),
        )

    def with_index(self, recall: float = USUAL_RECALL) -> Self:
        """The same model, with an index that finds this share of each exact list; 1 for no index.

        `fit` builds one for a large catalogue, if the extra `index` is installed. It is for models
        with embeddings, and is saved with them. `index_recall` is what it was measured to find.
        """
        index = self._engine.index(checked("recall", recall, float, above=0, most=1))
        return dataclasses.replace(self, index=index)

    @property
    def index_recall(self) -> float | None:
        """That of the index, if one is in use."""
        return float(index.recall) if (index := self._engine.ranker.index) else None

    def update(
        self,
        events: "Data | None" = None,
        item_table: "TableSource | None" = None,
        user_table: "TableSource | None" = None,
        *,
        titles: "TitleSource | None" = None,
        replace: bool = False,
        **reading: Any,
    ) -> Self:
        """A new recommender that also knows these events, users and items. This one is unchanged.

        Ids keep their numbers. An event with a time that the model already has is not counted
        again. It warns when `refit_is_due`.

        Args:
            events: new rows with the columns of the training data, in any form that `read` takes.
            item_table: rows for new items, or new cells for known ones.
            user_table: the same for users.
            titles: names for some items, in any form that `read_titles` takes.
            replace: whether the rows correct any events of the same user, item and time, in place
                of adding to them.
            **reading: as in `read`.
        """
        from jaxrec.recommender.updating import updated  # Ranking needs none of training.

        require_own_process()
        tables = {"user": user_table, "item": item_table}
        result = updated(self, events, tables, titles, replace, reading)
        if not result.index:
            result = self._indexed_likewise(result)
        if result.refit_is_due:
            _log.warning(
                f"A refit is due: updates have added {result.added_share:.0%} to the events of "
                "the last one. Run fit on all the events."
            )
        return result

    @property
    def refit_is_due(self) -> bool:
        """Whether updates have added so many events that a whole fit would rank better."""
        return self.added_share >= _REFIT_AT

    def recommend(
        self,
        users: Names = None,
        *,
        items: Names = None,
        text: Names = None,
        profile: Mapping[str, Any] | None = None,
        history: "Data | None" = None,
        k: int = 10,
        explain: bool = False,
        **rules: Unpack[RuleArguments],
    ) -> pd.DataFrame:
        """The best `k` items for each user.

        Give `users`; or any of `items`, `text` and `profile`; or `history`; or none for everyone.
        A user with no like and no word that the model knows gets popular items, with a warning.

        Args:
            users: ids of users that the model was fitted on.
            items: the likes of one new user, oldest first, who is called "new" in the result.
            text: that user's words, as one review or several.
            profile: that user's features, by the columns of the user table.
            history: the items, the reviews or both of some users, in any form that `read` takes.
                The rows of a user whom the model knows add to their past.
            k: the length of a list, if that many items are left.
            explain: whether to name the main cause of each line, as `Recommender.explain` does.
            **rules: `only`, `exclude`, `where`, `max_per` and `allow_seen`, as in `RuleArguments`.

        Returns:
            The columns `user`, `rank` (from 1), `item` and `score`, then `title` and `because` if
            there are titles or `explain` is set.
        """
        whom: dict[str, Any] = {"users": users, "items": items, "text": text, "history": history}
        parts = self.recommend_in_parts(**whom, profile=profile, k=k, explain=explain, **rules)
        return pd.concat(parts, ignore_index=True)

    def recommend_one(
        self,
        user: object = None,
        items: Names = None,
        text: Names = None,
        k: int = 10,
        *,
        profile: Mapping[str, Any] | None = None,
        **rules: Unpack[RuleArguments],
    ) -> list[tuple[Any, float]]:
        """One list, as `(item, score)` pairs, in about a millisecond. It is safe from any thread.

        It is the list that `recommend` gives for a known `user`, or for the visitor whom `items`,
        `text` and `profile` describe. The first call compiles the model.
        """
        with blaming("k"):
            k = checked("k", k, int, least=1)
        with without_suggestions():
            query = one_query(self, user, items, text, profile)
            label = NEW_USER if user is None else self.user_ids.listed[query.users[0]]
            request = Request(self, query, [label]).under(rules)
        (engine := self._engine).compile()
        lists = engine.ranker.lists(request.queries, k, request.rules)
        is_anyone = any(each is not None for each in (user, items, text, profile))
        if is_anyone and engine.are_popular(lists)[0]:
            note("There is no usable history, so the list is of popular items.")
        ids, pairs = self.item_ids.listed, zip(*(part[0].tolist() for part in lists), strict=True)
        return [(ids[item], score) for item, score in pairs if item >= 0]

    def recommend_in_parts(
        self, *, k: int = 10, explain: bool = False, **request: Any
    ) -> Iterator[pd.DataFrame]:
        """`recommend`, for some users at a time, so that the lists need not all fit in memory."""
        k = min(checked("k", k, int, least=1), len(self.item_ids))
        whom = (
            request.pop(name, None) for name in ("users", "items", "text", "history", "profile")
        )
        labels, queries = build_query(self, *whom)
        _, queries, _, rules = Request(self, queries, labels).under(request)
        if explain:
            self._require_personal()
        return recommendations(self, self._engine, labels, queries, k, rules, explain)

    def similar(
        self,
        item: object = None,
        k: int = 10,
        **filters: Unpack[FilterArguments],
    ) -> pd.DataFrame:
        """The items that the model treats most like `item`: `rank`, `item` and a `score` up to 1.

        With no `item` it gives the neighbours of every item, which is named in the column `source`.
        """
        self._require_personal()
        k = min(checked("k", k, int, least=1), len(self.item_ids))
        allowed = (
            Request(self, self.histories.everyone, None)
            .under(filters, FilterArguments)
            .rules.allowed
        )
        allowed = self.rankable if allowed is None else allowed & self.rankable
        if item is None:
            lists = self._engine.neighbours(items := np.flatnonzero(self.rankable), k, allowed)
            return lines(self, *lists, ("source", self.item_ids.values[items]))
        with blaming("item"):
            require_rankable(self, items := np.array([one_item(self, item)]))
        return lines(self, *self._engine.neighbours(items, k, allowed))

    def explain(
        self,
        item: object,
        user: Names = None,
        *,
        items: Names = None,
        text: Names = None,
        profile: Mapping[str, Any] | None = None,
        k: int = 3,
    ) -> pd.DataFrame:
        """The `k` likes of one user, known or new, that do most to raise the score of `item`.

        The model scores the history as a new user's, whole and then without each like in turn.

        Returns:
            The columns `rank`, `item` and `effect`, which is how far the score falls.
        """
        self._require_personal()
        k, number = checked("k", k, int, least=1), one_item(self, item)
        if all(each is None for each in (user, items, text, profile)):
            raise InputError("Give one user, or the items of one new user.")
        query = one_query(self, user, items, text, profile)
        likes, falls = effects(self._engine.scorer, self.histories, query, np.array([number]))
        order = np.argsort(-falls[:, 0], kind="stable")[:k]
        return lines(self, likes[order][None], falls[order].T).rename(columns={"score": "effect"})

    def scores(self, users: Names = None, items: Names = None) -> np.ndarray:
        """`[users, items]`, the scores that lists are ranked by, seen items included.

        Rows and columns come in the order given, or else in that of `user_ids` and `item_ids`.
        """
        queries = self.histories.everyone[user_numbers(self, users)]
        columns = None if items is None else item_numbers(self, items)
        return self._engine.ranker.scores(queries, columns)

    def encode(
        self,
        users: Names = None,
        *,
        items: Names = None,
        text: Names = None,
        profile: Mapping[str, Any] | None = None,
        history: "Data | None" = None,
    ) -> Embeddings:
        """The embedding of each user, known or new, whom the arguments of `recommend` describe.

        For a VAE it is the Gaussian q(z | user). A model that is not variational gives variance 0.
        """
        _, queries = build_query(self, users, items, text, history, profile, distinct=False)
        encode = self._engine.scorer.encode
        mean, log_var = in_batches(lambda batch: encode(batch.query), queries, len(self.item_ids))
        return Embeddings(mean, np.exp(log_var))

    def item_vectors(self) -> np.ndarray:
        """`[items, width]`, each item's embedding, in the order of `item_ids`."""
        return np.array(item_vectors(self.model, self.state))

    def evaluate(
        self,
        test: Data,
        k: int = 10,
        *,
        history: "Data | None" = None,
        allow_seen: bool = False,
        new_items: bool = False,
        **reading: Any,
    ) -> dict[str, float]:
        """Scores lists against the likes in `test`.

        The users are those that the model knows or, given `history`, the new users in it. A liked
        item that the model does not know is a miss, as is one that the user had already seen
        unless `allow_seen` is set. With `new_items`, only the items that had no event when the
        model was fitted are ranked, and only likes of those are targets.

        Returns:
            The mean of each of `jaxrec.metrics` under keys such as `ndcg@10`, the catalogue's
            `coverage@10`, the number of `users` scored, and the number of `unknown_users` left out;
            the number of their `targets`, with the
            `unknown_targets` and `seen_targets` among them.
        """
        k = checked("k", k, int, least=1)
        task, users, unknown_users = self._task(test, history, allow_seen, new_items, reading)
        counts = {"users": len(users), "unknown_users": unknown_users} | task.counts()
        if counts["seen_targets"]:
            _log.info(about_targets(counts["seen_targets"], allow_seen))
        return evaluate(self._engine.ranker, task, k).summary(k) | counts

    def evaluate_by_user(
        self,
        test: Data,
        k: int | Sequence[int] = 10,
        *,
        history: "Data | None" = None,
        allow_seen: bool = False,
        new_items: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """The values behind the means of `evaluate`, a row for each user, at one `k` or several."""
        cutoffs = checked("k", k, tuple[int, ...], least=1)
        task, users, _ = self._task(test, history, allow_seen, new_items, reading)
        result = evaluate(self._engine.ranker, task, max(cutoffs, default=1))
        columns = {name: values for k in cutoffs for name, values in result.by_user(k).items()}
        return pd.DataFrame(columns, users.rename("user"))

    def report(
        self, path: str | os.PathLike[str], test: "Data | None" = None, k: int = 10, **reading: Any
    ) -> None:
        """Writes one HTML file about the model, with scores on `test` if that is given.

        It has the learning curves, scores against the simple lists, coverage, popularity bias and
        a few users' lists.
        """
        from jaxrec.recommender.reports import sections  # SciPy's statistics are slow to import.

        k = checked("k", k, int, least=1)
        task = None if test is None else self._task(test, None, False, False, reading)[0]
        page.write(path, f"A fit of {self.name}", sections(self, self._engine.ranker, task, k))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a model folder. It replaces a model, but never a folder of something else."""
        if is_writer():
            parts, report = to_parts(self), figures.of_fit(self.name, self.training)
            folders.write(folder, *parts, report, is_update=bool(self.log and self.log.updates))

    def was_fitted_on(self, path: str | os.PathLike[str]) -> bool:
        """Whether that file held some of its training data."""
        return path_digest(Path(path)) in self.inputs

    @property
    def _engine(self) -> Engine:
        require_own_process()
        return self._prepared

    @cached_property
    def _prepared(self) -> Engine:
        # Not `self`, or the two would keep each other, and the weights, in memory.
        return Engine(Fitted(**self.__getstate__()))

    def _changed(self, **fields: Any) -> Self:
        """A copy that shares what has been compiled, so the fields must not affect a score."""
        changed = dataclasses.replace(self, **fields)
        vars(changed)["_prepared"] = self._engine
        return changed

    def _indexed_likewise(self, later: Self) -> Self:
        """`later`, with the kind of index that was asked of this model, or that `fit` gives."""
        aim = float(self.index.aim) if self.index else None
        is_large = self._engine.gains_by_an_index
        if aim is None and is_large:  # The fit found that none is of use.
            return later
        if aim is None or (aim == USUAL_RECALL and is_large):
            return indexed_if_large(later)
        return later.with_index(aim) if has_faiss() or aim == 1 else later

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def _require_personal(self) -> None:
        if not self.model.personal:
            raise InputError(f"{self.name} does not look at what a user likes. Fit another model.")

    def _task(
        self,
        test: Data,
        history: "Data | None",
        allow_seen: bool,
        new_items: bool,
        reading: dict[str, Any],
    ) -> tuple[Task, pd.Index, int]:
        """The task, its users' ids, and the number of test users who are unknown."""
        data = read(test, conventions=self.conventions, **reading)
        data = self.titles.identified(data) if self.titles else data
        shown = None if history is None else read_history(self, history)
        check_ids(self.histories, data, shown)
        task, rows = build_task(self.histories, data, shown, allow_seen, new_items)
        check_listable(task)
        if task.allowed is not None and self.model.personal:
            require_rankable(self, np.flatnonzero(task.allowed))
        is_unknown = (self.histories if shown is None else shown).user_ids.find(data.user_ids) < 0
        return (
            task,
            data.user_ids.values[rows],
            int(np.sum(is_unknown & (data.likes.sum(axis=1) > 0))),
        )


def indexed_if_large(fitted: _R) -> _R:
    """With an index, if its lists would be slow without one."""
    index = fitted._engine.worthwhile_index()
    return dataclasses.replace(fitted, index=index) if index else fitted


def load(folder: str | os.PathLike[str], *, split_layers: bool | None = None) -> Recommender:
    """Opens a model folder that `Recommender.save` wrote.

    Args:
        folder: its path.
        split_layers: whether to split its weights among JAX's devices. By default they are split
            if they would take over half of one device's memory.
    """
    require_own_process()
    parts = folders.read(folder)
    try:
        return Recommender(**vars(from_parts(*parts, split_layers)))
    except InputError as error:
        raise InputError(f"{folder}: {error}") from None
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"The manifest in {folder} is damaged or too new: {error}") from None
