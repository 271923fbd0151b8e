import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import jaxrec
from jaxrec.scores import Products

SAVED = Path(__file__).parents[1] / "saved"


def table(rows, columns=("user", "item", "rating")):
    return pd.DataFrame(rows, columns=columns)


@pytest.fixture
def popular():
    """Ranks a, b, c, d, on a scale to 10. User 4 dislikes a."""
    likes = [(user, item, 10) for user in (1, 2, 3) for item in "abc"[:user]]
    return jaxrec.fit(table([*likes, (4, "a", 2), (1, "d", 1)]), "popular")


def test_a_disliked_item_is_not_recommended_back(popular):
    assert popular.recommend(4).item.tolist() == ["b", "c", "d"]


def test_ids_come_back_as_they_went_in(popular):
    assert popular.recommend(["4", 1, 4], k=1).user.tolist() == [4, 1]
    assert popular.recommend([]).empty


def test_history_is_read_by_the_models_rule(popular, caplog):
    lists = popular.recommend(history=table([("x", "a", 5), ("y", "b", 6), ("y", "z", 6)]), k=2)
    assert lists.groupby("user").item.agg(list).to_dict() == {"x": ["b", "c"], "y": ["a", "c"]}
    assert "get popular items: 1, such as 'x'" in caplog.text and "Unknown item 'z'" in caplog.text


def test_evaluation_on_worked_values(popular):
    # User 1 is shown b, c. Of their likes, c is found, a was seen and z is unknown; 5 is no like.
    test = table([(1, "c", 6), (1, "a", 6), (1, "z", 6), (1, "b", 5), (2, "c", 5), (9, "a", 9)])
    scores = popular.evaluate(test, k=2)
    assert (scores["users"], scores["unknown_users"]) == (1, 1)
    assert scores["precision@2"] == scores["capped_recall@2"] == 0.5
    assert scores["recall@2"] == pytest.approx(1 / 3)
    assert scores["ndcg@2"] == pytest.approx(1 / (1 + np.log2(3)))


def test_chosen_columns_and_threshold_are_saved_for_later_files(tmp_path):
    columns = "who", "what", "mark"
    chosen = dict(zip(["user_column", "item_column", "rating_column"], columns, strict=True))
    data = jaxrec.read(table([(1, "a", 5), (2, "b", 5)], columns), min_rating=2, **chosen)
    jaxrec.fit(data, "popular").save(tmp_path)
    scores = jaxrec.load(tmp_path).evaluate(table([(1, "b", 2), (2, "a", 1)], columns))
    assert scores["users"] == 1


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"users": [44]}, "Unknown user '44'. The nearest is '4'"),
        ({"only": ["aa"]}, "Unknown item 'aa'. The nearest is 'a'"),
        ({"explain": True}, "does not look at what a user likes"),
        ({"users": [1], "items": ["a"]}, "only one"),
        ({"k": 0}, "k must be at least 1"),
    ],
)
def test_bad_queries_are_explained(popular, query, message):
    with pytest.raises(jaxrec.InputError, match=message):
        popular.recommend(**query)


def test_saving_replaces_a_model_but_nothing_else(popular, split, tmp_path):
    popular.save(tmp_path / "model")
    (tmp_path / "model" / "notes.txt").write_text("mine")
    jaxrec.fit(split[0], "popular").save(tmp_path / "model")
    assert sorted(p.suffix for p in (tmp_path / "model").glob("[!.]*")) == [
        ".json",
        ".safetensors",
        ".txt",
    ]
    assert len(jaxrec.load(tmp_path / "model").user_ids) == 300
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(jaxrec.InputError, match="another folder"):
        popular.save(tmp_path)
    assert (tmp_path / "model.json").read_text() == "{}"


def test_a_failed_save_leaves_the_earlier_model(popular, split, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    popular.save(tmp_path)
    monkeypatch.setattr(Path, "write_text", full_disk)
    with pytest.raises(OSError):
        jaxrec.fit(split[0], "popular").save(tmp_path)
    assert_frame_equal(jaxrec.load(tmp_path).recommend(), popular.recommend())


@pytest.mark.parametrize(
    ("pattern", "content", "message"),
    [
        ("*.safetensors", "cut", "safetensors is missing or damaged"),
        ("model.json", "{", "model.json is damaged"),
        ("model.json", json.dumps({"jaxrec_format": 99}), "newer jaxrec"),
    ],
)
def test_a_damaged_folder_is_refused(popular, tmp_path, pattern, content, message):
    popular.save(tmp_path)
    next(tmp_path.glob(pattern)).write_text(content)
    with pytest.raises(jaxrec.InputError, match=message):
        jaxrec.load(tmp_path)


def test_an_edited_manifest_is_refused_but_a_reindented_one_is_not(popular, tmp_path):
    popular.save(tmp_path)
    manifest = json.loads((path := tmp_path / "model.json").read_text())
    path.write_text(json.dumps(manifest, indent=4), newline="\r\n")
    assert_frame_equal(jaxrec.load(tmp_path).recommend(), popular.recommend())
    path.write_text(json.dumps(manifest | {"item_ids": manifest["item_ids"][::-1]}))
    with pytest.raises(jaxrec.InputError, match=r"model.json has been altered"):
        jaxrec.load(tmp_path)


def test_format_1_keeps_the_options_that_it_was_fitted_with(tmp_path):
    jaxrec.load(SAVED / "1" / "jova_hinge").save(tmp_path)
    model = jaxrec.load(tmp_path).model
    assert (model.averaging, model.kl_by_length, model.user_share) == (0, False, 0.5)


@pytest.mark.parametrize(
    "file", sorted(SAVED.glob("*/*/*.csv")), ids=lambda file: str(file.relative_to(SAVED))
)
def test_models_saved_in_each_format_still_give_their_lists(file):
    query = {"text": "Loved the space robots"} if file.stem == "text" else {}
    expected, lists = pd.read_csv(file), jaxrec.load(file.parent).recommend(k=1000, **query)
    # By item and by rank in turn, as tied items may swap places on another machine.
    for key in ("item", "rank"):
        both = expected.merge(lists, "left", on=["user", key])
        np.testing.assert_allclose(both.score_y, both.score_x, rtol=1e-3, atol=1e-5)


@pytest.mark.slow
def test_a_saved_index_still_belongs_to_the_vectors_that_it_was_built_for():
    pytest.importorskip("faiss")
    saved = jaxrec.load(SAVED / "6" / "indexed")
    parts = saved._engine.ranker.parts.scores
    with_vectors = [str(n) for n, part in enumerate(parts) if isinstance(part, Products)]
    assert sorted(saved.index.clusters) == with_vectors and saved.index_recall > 0.9


def test_a_plan_of_format_3_keeps_its_exact_steps():
    assert jaxrec.load(SAVED / "3" / "auto").model.members[0].model.row_updates is False
    assert jaxrec.load(SAVED / "1" / "jova_hinge").model.sampled_items == 0
