"""From reviews to priors."""

import gzip
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxrec
from jaxrec.text.tokens import tokenize

VECTORS = {"good": [1, 0], "Bad": [0, 2], "café": [3, 5]}
GLOVE = "".join(f"{word} {x} {y}\n" for word, (x, y) in VECTORS.items()).encode()
BINARY = b"3 2\n" + b"".join(
    f"{word} ".encode() + np.float32(vector).tobytes() for word, vector in VECTORS.items()
)
REVIEWS = pd.DataFrame(
    [
        ("ann", "a", "Good, good<br />BAD"),
        ("ann", "b", "cafe and more"),
        ("bob", "a", "bad"),
        ("cy", "a", "nothing known"),
        ("cy", "b", None),
    ],
    columns=["user", "item", "review"],
)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("One<br /><BR>two<br/>three&lt;br&gt;four\\nfive", "one two three four five"),
        ("Crème BRÛLÉE, cre\u0300me; Straße", "creme brulee creme strasse"),
        ("Отличный ΦΙΛΜ فيلم 좋은", "отличныи φιλμ فيلم 좋은"),
        ("अच्छी फिल्म", "अच्छी फिल्म"),
        ("好电影ok", "好 电 影 好电 电影 ok"),
        ("5 < 6 and 7 > 2 \u2764\ufe0f", "5 6 and 7 2"),
    ],
)
def test_tokens(text, words):
    assert tokenize(text) == words.split()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE),
        ("glove.txt.gz", gzip.compress(GLOVE)),
        ("windows.txt", b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b" \r\n") + b"\r\n"),
        ("spaced.txt", GLOVE + b". . . 9 9\nGOOD 9 9\n"),
        ("word2vec.vec", b"3 2\n" + GLOVE),
        ("word2vec.bin", BINARY),
        ("word2vec.bin.gz", gzip.compress(BINARY)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_word2vec_priors_on_worked_values(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    users, items = jaxrec.text_priors(REVIEWS, vectors=tmp_path / name)
    ann, bob = np.array([[2 / 3, 2 / 3], [3, 5]]), np.array([0, 2])
    means = np.array([ann.mean(axis=0), bob])
    centre, scale = means.mean(axis=0), means.std(axis=0)
    assert list(users.ids) == ["cy", "ann", "bob"]
    assert_allclose(users.mean, [[0, 0], *(means - centre) / scale], atol=1e-5)
    assert_allclose(users.variance, [[1, 1], ann.std(axis=0) / scale, [0.5, 0.5]], rtol=1e-4)
    assert_allclose(items.mean[0], ((ann[0] + bob) / 2 - centre) / scale, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", GLOVE + b"short 1\n", "line 4"),
        ("a.txt", b"9 2\n" + GLOVE, "ends after 3 words"),
        ("a.txt", b"", "ends after 0 words"),
        ("a.txt", b"good nan 1\n", "not finite"),
        ("a.txt", b"other 1 2\n", "No word in the column 'review'"),
        ("a.vec", BINARY, r"ends in \.bin"),
        ("a.bin", BINARY[:-3], "Cannot get word vectors"),
        ("a.gz", gzip.compress(GLOVE)[:-9], "Cannot get word vectors"),
    ],
    ids=range(8),
)
def test_a_bad_vector_file_is_explained(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(jaxrec.InputError, match=message):
        jaxrec.text_priors(REVIEWS, vectors=tmp_path / name)


def test_a_name_goes_to_gensims_downloader(monkeypatch, capsys):
    downloader, models = map(pytest.importorskip, ["gensim.downloader", "gensim.models"])

    def load(name):
        print(f"downloading {name}")
        keyed = models.KeyedVectors(2)
        keyed.add_vectors(list(VECTORS), np.float32(list(VECTORS.values())))
        return keyed

    monkeypatch.setattr(downloader, "load", load)
    assert jaxrec.text_priors(REVIEWS, vectors="glove-twitter-25")[0].mean.shape == (3, 2)
    assert capsys.readouterr() == ("", "downloading glove-twitter-25\n")
    with pytest.raises(jaxrec.InputError, match="no such file"):
        jaxrec.text_priors(REVIEWS, vectors="glove.6B.txt")


def test_without_gensim_a_text_file_of_vectors_is_enough(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    (tmp_path / "glove.txt").write_bytes(GLOVE)
    assert jaxrec.text_priors(REVIEWS, vectors=tmp_path / "glove.txt")[0].mean.shape == (3, 2)
    with pytest.raises(jaxrec.InputError, match=r"needs gensim.*text_features=tfidf"):
        jaxrec.text_priors(REVIEWS, "word2vec")


@pytest.mark.parametrize("features", ["tfidf", "word2vec", "lda"])
def test_each_kind_of_feature_finds_the_planted_genres(features, split):
    train = split[0]
    _, items = jaxrec.text_priors(train, features, width=12)
    genres = train.item_ids.values.str.extract(r"\((.*)\)")[0].to_numpy(str)
    distances = np.linalg.norm(items.mean[:, None] - items.mean, axis=-1)
    nearest = np.argsort(distances, axis=1)[:, 1]
    assert np.mean(genres[nearest] == genres) > 0.9


def test_tfidf_vectors_are_ridge_regression_onto_the_likes_axes(split):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import Ridge

    train = split[0]
    fitted = jaxrec.fit(train, "text_knn", text_features="tfidf", text_width=6)
    features = fitted.histories.reader.features
    reviews = pd.Series(train.texts).groupby(train.users).agg(list)
    tfidf = TfidfVectorizer(
        analyzer=lambda texts: [word for text in texts for word in set(tokenize(text))],
        vocabulary=features.words,
        sublinear_tf=True,
    )
    axes, strengths, _ = np.linalg.svd(train.likes.toarray(), full_matrices=False)
    ridge = Ridge(3).fit(tfidf.fit_transform(reviews).toarray(), (axes * strengths)[:, :6])
    expected = (ridge.coef_ * tfidf.idf_).T
    # Products of the vectors do not depend on the signs of the axes.
    assert_allclose(features.table @ features.table.T, expected @ expected.T, rtol=0.02, atol=0.1)


def test_lda_gives_the_topic_mix_of_the_joined_reviews(split):
    reader = jaxrec.fit(split[0], "text_knn", text_features="lda", text_width=12).histories.reader
    texts = ["space robots", "love duel", "space robots love duel"]
    apart, joined = reader.read(texts, np.array([0, 0, 1]), 2).mean
    assert_allclose(apart, joined)
    assert (joined * reader.scale + reader.centre).sum() == pytest.approx(1, abs=0.01)


def test_features_are_fitted_once_for_a_split(reviews, caplog):
    data = jaxrec.read(reviews)
    with caplog.at_level("INFO", "jaxrec"):
        for model, seed in [("vae_tr", 0), ("vae_tr", 1), ("text_knn", 0)]:
            jaxrec.fit(data, model, seed=seed, epochs=1, text_features="tfidf")
    assert caplog.text.count("Fitting tfidf") == 2  # Without the validation rows, and with them.


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (REVIEWS.rename(columns={"review": "opinion"}), "'review', 'text'.*text_column"),
        (REVIEWS.assign(review=" ?! "), "the column 'review' has no words"),
    ],
)
@pytest.mark.parametrize("model", ["vae_hprior", "vae_tr", "text_knn"])
def test_missing_text_names_the_column(model, table, message):
    with pytest.raises(jaxrec.InputError, match=message):
        jaxrec.fit(table, model)
