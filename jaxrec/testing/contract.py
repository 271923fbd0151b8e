"""What every model promises."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from jaxrec.base.model import EmbedsItems, EncodesUsers, Model
from jaxrec.base.registry import MODELS, ModelLike, configure
from jaxrec.data.ids import Ids
from jaxrec.data.reading import read
from jaxrec.data.splits import HeldOutLikes, hold_out
from jaxrec.datasets.synthetic import synthetic_reviews
from jaxrec.errors import InputError
from jaxrec.recommender.fitting import fit
from jaxrec.recommender.recommender import Recommender, load


class ModelContract:
    """Subclass it under a name that pytest collects, and set `model`.

        class TestMine(jaxrec.testing.ModelContract):
            model = Mine(temperature=2.0)

    The model is fitted to synthetic reviews by users who each favour one genre.
    """

    model: ClassVar[ModelLike]

    @pytest.fixture(scope="class")
    @classmethod
    def config(cls) -> Model:
        return configure(cls.model, {})

    @pytest.fixture(scope="session")
    @classmethod
    def contract_reviews(cls) -> pd.DataFrame:
        return synthetic_reviews(users=300)

    @pytest.fixture(scope="session")
    @classmethod
    def parts(cls, contract_reviews: pd.DataFrame) -> HeldOutLikes:
        return hold_out(read(contract_reviews), 0.2)

    @pytest.fixture(scope="class")
    @classmethod
    def fitted(cls, config: Model, parts: HeldOutLikes) -> Recommender:
        return fit(parts.rest, config, progress=False, **_needed_tables(config, parts))

    def test_learns_planted_structure_if_personal(
        self, fitted: Recommender, parts: HeldOutLikes
    ) -> None:
        ours, popular = (
            each.evaluate(parts.held)["ndcg@10"] for each in (fitted, fit(parts.rest, "popular"))
        )
        assert ours > 2 * popular if fitted.model.personal else ours <= popular

    def test_serves_a_new_user(self, fitted: Recommender, contract_reviews: pd.DataFrame) -> None:
        westerns = _westerns(contract_reviews)
        items = fitted.recommend(items=westerns[:8], k=5)["item"]
        assert len(items) == 5 and not items.isin(westerns[:8]).any()
        assert items.isin(westerns).all() == fitted.model.personal

    def test_new_users_are_served_about_as_well_as_known_ones(
        self, fitted: Recommender, parts: HeldOutLikes
    ) -> None:
        strangers = Ids("new " + parts.rest.user_ids.values)
        history, targets = (dataclasses.replace(part, user_ids=strangers) for part in parts)
        known, new = (
            fitted.evaluate(parts.held)["ndcg@10"],
            fitted.evaluate(targets, history=history)["ndcg@10"],
        )
        assert new > 0.85 * known or not fitted.model.personal

    def test_the_search_space_holds_valid_values(self, config: Model) -> None:
        for name, values in config.search_space.items():
            for value in values:
                assert getattr(configure(config, {name: value}), name) == value

    def test_k_above_the_catalogue_gives_each_unseen_item_once(
        self, fitted: Recommender, parts: HeldOutLikes
    ) -> None:
        train, lists = parts.rest, fitted.recommend(k=10**9)
        listed = np.zeros(train.shape)
        np.add.at(listed, (train.user_ids.find(lists.user), train.item_ids.find(lists["item"])), 1)
        assert (listed == 1 - train.seen.toarray()).all()
        assert (lists["rank"] == lists.groupby("user").cumcount() + 1).all()
        assert np.isfinite(lists.score).all() and lists.groupby("user").score.diff().max() <= 0

    def test_a_list_does_not_depend_on_the_others_asked_for(
        self, fitted: Recommender, contract_reviews: pd.DataFrame
    ) -> None:
        few = contract_reviews[contract_reviews.user.isin(["u16", "u17"])]
        for among_others, alone in [
            (fitted.recommend(), fitted.recommend("u17")),
            (
                fitted.recommend(history=few.assign(user="new " + few.user)),
                fitted.recommend(history=few[few.user == "u17"].assign(user="new u17")),
            ),
        ]:
            expected = among_others[among_others.user.isin(alone.user)].reset_index(drop=True)
            assert_frame_equal(alone, expected, rtol=1e-4, atol=1e-6)

    def test_one_list_is_the_table_s(self, fitted: Recommender) -> None:
        table = fitted.recommend("u17", k=3)
        assert fitted.recommend_one("u17", k=3) == list(
            zip(table["item"], table.score, strict=True)
        )

    def test_filters_pick_from_the_unfiltered_order(self, fitted: Recommender) -> None:
        everything = fitted.recommend("u17", k=1000, allow_seen=True)["item"]
        unseen = fitted.recommend("u17", k=1000)["item"]
        disliked = fitted.histories.rejected[fitted.user_ids.find(["u17"])].indices
        assert len(fitted.item_ids) - len(disliked) == len(everything) > len(unseen)
        assert everything[everything.isin(unseen)].tolist() == unseen.tolist()
        chosen = fitted.recommend("u17", k=1000, only=unseen[::2], exclude=unseen[:3])
        assert chosen["item"].tolist() == unseen[4::2].tolist()

    def test_scoring_some_items_gives_their_scores_in_a_list(self, fitted: Recommender) -> None:
        lists = fitted.recommend("u17")[::-1]
        assert_allclose(fitted.scores("u17", lists["item"])[0], lists.score, rtol=1e-4, atol=1e-6)

    def test_embeddings_have_a_row_for_each_user_and_item(self, fitted: Recommender) -> None:
        if not isinstance(fitted.model, EncodesUsers):
            with pytest.raises(InputError, match="no embeddings"):
                fitted.encode("u17")
            return
        mean, variance = fitted.encode("u17")
        assert mean.shape == variance.shape and len(mean) == 1
        assert np.isfinite(mean).all() and (variance >= 0).all()
        if isinstance(fitted.model, EmbedsItems):
            assert len(fitted.item_vectors()) == len(fitted.item_ids)

    def test_a_user_with_no_usable_history_gets_popular_items(
        self, fitted: Recommender, parts: HeldOutLikes
    ) -> None:
        lists, counts = fitted.recommend(items=["no such film"]), parts.rest.likes.sum(axis=0)
        assert counts[fitted.item_ids.find(lists["item"])].tolist() == sorted(counts)[:-11:-1]

    def test_same_lists_after_save_and_load(
        self,
        fitted: Recommender,
        contract_reviews: pd.DataFrame,
        tmp_path: Path,
        monkeypatch: pytest.MonkeyPatch,
    ) -> None:
        monkeypatch.setitem(MODELS.entries, fitted.name, type(fitted.model))
        fitted.save(tmp_path)
        loaded = load(tmp_path)
        for history in (None, contract_reviews.head(20)):
            lists = [each.recommend(history=history) for each in (loaded, fitted)]
            assert_frame_equal(*lists, check_exact=True)
        assert (loaded.model, loaded.training) == (fitted.model, fitted.training)

    @pytest.fixture(scope="class")
    @classmethod
    def updated(cls, fitted: Recommender, contract_reviews: pd.DataFrame) -> Recommender | str:
        """After a new user has liked westerns, one of them new; or why that was refused."""
        films = [*_westerns(contract_reviews)[:8], "A New Film (western)"]
        rows = {"user": "newcomer", "item": films, "rating": 5, "review": "Loved the horses."}
        try:
            return fitted.update(pd.DataFrame(rows), _films([films[-1], "Unseen (western)"]))
        except InputError as error:
            return str(error)

    def test_an_update_adds_users_and_items_or_is_refused(
        self, fitted: Recommender, updated: Recommender | str, parts: HeldOutLikes
    ) -> None:
        if isinstance(updated, str):
            assert "cannot be updated" in updated
            return
        assert updated.user_ids.values.tolist() == [*fitted.user_ids.values, "newcomer"]
        assert updated.item_ids.values[:-2].equals(fitted.item_ids.values)
        before, after = (each.evaluate(parts.held)["ndcg@10"] for each in (fitted, updated))
        assert after > 0.85 * before or not fitted.model.personal
        lists = updated.recommend(k=10)
        westerns = lists[lists.user == "newcomer"]["item"].str.contains("western")
        assert (westerns.mean() > 0.7) == fitted.model.personal

    def test_ranks_new_items_by_their_features_or_refuses(
        self, config: Model, updated: Recommender | str, parts: HeldOutLikes
    ) -> None:
        if not config.reads_tables:
            if config.personal and not isinstance(updated, str):
                with pytest.raises(InputError, match="To rank new items"):
                    updated.recommend(only=["Unseen (western)"])
            return
        films = parts.rest.item_ids.values
        new = films[::5]
        train = parts.rest.subset(parts.rest.items % 5 > 0).compact()
        fitted = fit(train, config, item_table=_films(films), progress=False)
        lists = fitted.recommend(only=new, k=3)
        favourites = fitted.recommend(exclude=new, k=1).set_index("user")["item"]
        assert np.mean(_genres(lists["item"]) == _genres(favourites[lists.user])) > 0.7
        assert (_genres(fitted.similar(new[0], k=3)["item"]) == _genres(new[:1])).all()

    @pytest.fixture(scope="class")
    @classmethod
    def seeded_lists(cls, config: Model, parts: HeldOutLikes) -> list[pd.DataFrame]:
        """From short fits: two with one seed, and one with another."""
        tables = _needed_tables(config, parts)
        return [
            fit(parts.rest, config, seed=seed, epochs=2, progress=False, **tables).recommend()
            for seed in (1, 1, 2)
        ]

    def test_a_seed_fixes_the_result(self, config: Model, seeded_lists: list[pd.DataFrame]) -> None:
        first, again, other = seeded_lists
        assert_frame_equal(first, again, check_exact=True)
        assert first.equals(other) or not config.deterministic


def _westerns(reviews: pd.DataFrame) -> pd.Index:
    """The most reviewed first."""
    return reviews["item"][reviews["item"].str.contains("western")].value_counts().index


def _genres(films: Iterable[str]) -> np.ndarray:
    return np.array([film.partition("(")[2][:-1] for film in films])


def _films(films: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame({"item": films, "genre": _genres(films)})


def _needed_tables(config: Model, parts: HeldOutLikes) -> dict[str, Any]:
    table = _films(parts.rest.item_ids.values).assign(fame=parts.rest.likes.sum(axis=0))
    return {"item_table": table} if config.needs_a_table else {}
