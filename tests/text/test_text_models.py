"""Fitting with text or priors, and recommending from words."""

import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import jaxrec

SMALL = {"hidden": 16, "latent": 8, "epochs": 20, "validation": 0}


@pytest.fixture(scope="module")
def fitted(reviews):
    return jaxrec.fit(reviews, "vae_hprior")


def genres(lists):
    return set(lists.item.str.extract(r"\((.*)\)")[0])


@pytest.mark.parametrize(
    ("text", "genre"), [("ROBOTS in späce!", "sci-fi"), (["a duel", "horses"], "western")]
)
def test_words_alone_give_a_personal_list(fitted, text, genre):
    assert genres(fitted.recommend(text=text, k=5)) == {genre}


def test_words_and_items_both_count(fitted, reviews):
    item = reviews.item[reviews.item.str.contains("western")].mode()[0]

    def mean_rank(genre, **query):
        lists = fitted.recommend(k=1000, **query)
        return lists["rank"][lists.item.str.contains(genre)].mean()

    both = {"items": item, "text": "space robots"}
    assert mean_rank("sci-fi", **both) < mean_rank("sci-fi", items=item)
    assert mean_rank("western", **both) < mean_rank("western", text="space robots")


@pytest.mark.parametrize("model", ["vae_hprior", "text_knn"])
def test_unknown_words_say_so_and_give_everyone_the_same(model, fitted, reviews, caplog):
    fitted = fitted if model == "vae_hprior" else jaxrec.fit(reviews, model, text_features="tfidf")
    assert_frame_equal(fitted.recommend(text="zzz qqq"), fitted.recommend(text=""))
    assert caplog.text.count("knows no word of the text, so the list is not personal") == 2


def test_a_history_may_have_items_text_or_both(fitted, reviews, cli, tmp_path):
    fitted.save(tmp_path / "model")
    item = reviews.item[0]

    def listed(*flags, history=None):
        if history:
            (tmp_path / "history.csv").write_text(history)
            flags = [f"--history={tmp_path / 'history.csv'}"]
        status, out, err = cli("recommend", tmp_path / "model", *flags)
        assert status == 0, err
        return pd.read_csv(io.StringIO(out)).groupby("user").item.agg(list).to_dict()

    words, items = ["--text=dread, blood"], [f"--items={item}"]
    expected = {"a": listed(*words), "b": listed(*items), "c": listed(*words, *items)}
    expected = {user: lists["new"] for user, lists in expected.items()}
    assert len(set(map(tuple, expected.values()))) == 3
    mixed = f"user,item,review\na,,dread blood\nb,{item},\nc,{item},dread blood\n"
    assert listed(history=mixed) == expected
    assert listed(history="User ID;Review\na;dread blood\n") == {"a": expected["a"]}
    assert listed(history=f"user,item\nb,{item}\n") == {"b": expected["b"]}


@pytest.mark.parametrize(
    "query", [{"text": "space"}, {"history": pd.DataFrame({"user": ["a"], "review": ["space"]})}]
)
def test_a_model_that_cannot_read_text_refuses_it(reviews, query):
    with pytest.raises(jaxrec.InputError, match="does not read text"):
        jaxrec.fit(reviews, "popular").recommend(**query)


@pytest.mark.parametrize("features", ["word2vec", "lda"])
def test_a_loaded_model_reads_text_without_the_vector_file(reviews, tmp_path, features):
    vectors = tmp_path / "vectors.txt"
    vectors.write_text("space 1 0 0\nlove 0 1 0\nduel 0 0 1\nunused 1 0 0\n")
    options = {"vectors": vectors} if features == "word2vec" else {"text_width": 12}
    fitted = jaxrec.fit(reviews, "vae_hprior", text_features=features, **options, **SMALL)
    fitted.save(tmp_path / "model")
    vectors.unlink()
    same_word = "unused" if features == "word2vec" else "space"
    loaded = jaxrec.load(tmp_path / "model").recommend(text=same_word)
    assert_frame_equal(loaded, fitted.recommend(text="space"), check_exact=True)
    assert not loaded.equals(fitted.recommend(text="love"))


@pytest.mark.parametrize("width", [3, 8, 20])
def test_your_own_priors_of_any_width_stand_in_for_text(width):
    # Users 0 and 1 like only what everyone does, so only their priors tell them apart.
    rows = [(user, "x") for user in range(60)] + [(user, "ab"[user % 2]) for user in range(2, 60)]
    camps = np.where(np.arange(60) % 2, 1.0, -1.0)[:, None] * np.ones(width)
    priors = jaxrec.Priors([str(user) for user in range(60)][::-1], camps[::-1], 0.1)
    options = SMALL | {"epochs": 200, "learning_rate": 0.01, "learn_prior": width == 3}
    table = pd.DataFrame(rows, columns=["user", "item"])
    fitted = jaxrec.fit(table, "vae_hprior", user_priors=priors, **options)
    assert fitted.recommend([0, 1], k=1).item.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("model", "priors", "message"),
    [
        ("jova", {"user_priors": jaxrec.Priors(["u1"], [[0], [1]])}, "a row of means for each"),
        ("jova", {"user_priors": jaxrec.Priors(["u1"], [[0]], 0)}, "above 0"),
        ("jova", {"user_priors": jaxrec.Priors(["u1"], [[0]], [1, 2])}, "matching shapes"),
        ("jova", {"user_priors": jaxrec.Priors(["u1", "u1"], [[0], [1]])}, "'u1' twice"),
        ("jova", {"item_priors": jaxrec.Priors(["u1"], [[0]])}, "No id in item_priors"),
        ("jova", {"user_priors": np.eye(2)}, "must be jaxrec.Priors"),
        ("mult_vae", {"user_priors": jaxrec.Priors(["u1"], [[0]])}, "takes no priors"),
    ],
)
def test_bad_priors_are_explained(reviews, model, priors, message):
    with pytest.raises(jaxrec.InputError, match=message):
        jaxrec.fit(reviews, model, **priors)


def test_jova_takes_the_same_priors_from_text_as_from_arrays(split):
    train = split[0]
    users, items = jaxrec.text_priors(train, "tfidf")

    def scores(**options):
        return jaxrec.fit(train, "jova_hinge", **SMALL, **options).recommend().score

    from_text = scores(text_features="tfidf")
    assert np.allclose(scores(user_priors=users, item_priors=items), from_text, atol=1e-5)
    assert not np.allclose(scores(user_priors=users), from_text, atol=1e-5)


def rewritten(reviews, held):
    """The reviews, with those of the pairs in `held` replaced by others."""
    pairs = set(
        zip(held.user_ids.values[held.users], held.item_ids.values[held.items], strict=True)
    )
    changed = [pair in pairs for pair in zip(reviews.user, reviews.item, strict=True)]
    assert sum(changed) == len(held) > 0
    return reviews.assign(review=reviews.review.mask(changed, "spoiler space love " + reviews.item))


@pytest.mark.parametrize("features", ["tfidf", "word2vec", "lda"])
def test_held_out_users_target_reviews_change_nothing(reviews, features):
    def experiment(table):
        train, held = jaxrec.hold_out_users(jaxrec.read(table), 60)
        options = SMALL | {"validation": held, "text_features": features, "text_width": 6}
        fitted = jaxrec.fit(train, "vae_hprior", **options)
        return fitted, fitted.evaluate_by_user(held.targets, history=held.history), held.targets

    first, scores, targets = experiment(reviews)
    second, scores_again, _ = experiment(rewritten(reviews, targets))
    np.testing.assert_equal(first.histories.reader.to_parts(), second.histories.reader.to_parts())
    np.testing.assert_equal(first.histories.profiles, second.histories.profiles)
    assert_frame_equal(scores, scores_again, check_exact=True)
    assert first.training == second.training


@pytest.mark.parametrize("model", ["vae_hprior", "jova_hinge"])
def test_validation_inside_fit_does_not_see_its_own_reviews(reviews, model):
    held = jaxrec.hold_out(jaxrec.read(reviews), 0.1)[1]
    options = SMALL | {"validation": 0.1, "text_features": "tfidf", "text_width": 6}
    first, second = (jaxrec.fit(t, model, **options) for t in (reviews, rewritten(reviews, held)))
    assert first.training.curve == second.training.curve != ()
    # The refit does use them, which shows that the rewriting would have been noticed.
    assert not first.recommend().equals(second.recommend())
