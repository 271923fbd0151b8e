"""Three ways to turn reviews into numbers. Each is a vocabulary and a row for each word."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from jaxrec.data.interactions import binary_matrix
from jaxrec.text.tokens import tokenize
from jaxrec.text.vectors import load_vectors, train_vectors

FeatureKind = Literal["tfidf", "word2vec", "lda"]

_USUAL_WIDTHS = {"tfidf": 128, "word2vec": 300, "lda": 300}
_RIDGE_PENALTY = 3.0
_MOST_WORDS, _MOST_TOPIC_WORDS = 30_000, 10_000
# Below this many reviews, too few words repeat to leave out the rare or the common ones.
_FEW_REVIEWS = 1000
_TOPIC_REVIEWS, _TOPIC_BATCH = 50_000, 1000


class Recipe(NamedTuple):
    """Which features to fit."""

    kind: FeatureKind
    width: int = 0
    """0 for the usual width of the kind."""
    vectors: str = ""
    """A file or a gensim download, for `word2vec`; empty to train them."""


class Reviews(NamedTuple):
    """Reviews as numbers, one a row."""

    rows: Any
    """Vectors, or for `lda` sparse word counts."""
    usable: np.ndarray
    """Whether the review has a known word."""


@dataclasses.dataclass(frozen=True, eq=False)
class Features:
    """Fitted text features."""

    kind: FeatureKind
    words: list[str]
    table: np.ndarray
    """`[words, width]`: word vectors, or each word's weight in each topic."""

    def encode(self, texts: Sequence[str]) -> Reviews:
        counts = self._counter.transform(texts)
        lengths = np.asarray(counts.sum(axis=1))
        if self.kind == "lda":
            return Reviews(sparse.csr_array(counts), lengths[:, 0] > 0)
        if self.kind == "word2vec":
            rows, scale = counts @ self.table, lengths
        else:
            rows = counts.log1p() @ self.table
            scale = np.linalg.norm(rows, axis=1, keepdims=True)
        rows /= np.maximum(scale, 1e-12)
        return Reviews(rows, lengths[:, 0] > 0)

    def mean(self, reviews: Reviews, groups: sparse.csr_array) -> np.ndarray:
        """The mean vector, or the joint topic mix, of each row's reviews in `groups`."""
        total = groups @ reviews.rows
        if self.kind == "lda":
            return self._topic_model.transform(total.astype(float)).astype(np.float32)
        return total / np.maximum(groups.sum(axis=1), 1)[:, None]

    def spread(self, reviews: Reviews, groups: sparse.csr_array, mean: np.ndarray) -> np.ndarray:
        """The standard deviation of each row's review vectors about `mean`."""
        used = np.unique(groups.indices)
        squares = groups[:, used] @ np.square(reviews.rows[used])
        variance = squares / np.maximum(groups.sum(axis=1), 1)[:, None] - mean**2
        return np.sqrt(np.maximum(variance, 0))

    @cached_property
    def _counter(self) -> Any:
        return _counter(vocabulary=self.words).fit([""])

    @cached_property
    def _topic_model(self) -> Any:
        from scipy import special

        model = _topic_model(self.table.shape[1])
        topics = model.components_ = np.ascontiguousarray(self.table.T, float)
        expected_log = special.digamma(topics) - special.digamma(topics.sum(1, keepdims=True))
        model.exp_dirichlet_component_ = np.exp(expected_log)
        model.doc_topic_prior_, model.n_features_in_ = 1 / len(topics), len(self.words)
        return model


def fit_features(
    recipe: Recipe, texts: Sequence[str], writers: np.ndarray, likes: sparse.csr_array
) -> Features:
    """Learns features from reviews. `writers` is the row in `likes` of each one's user."""
    width = recipe.width or _USUAL_WIDTHS[recipe.kind]
    counter = _counter()
    counts = sparse.csr_array(counter.fit_transform(texts))
    uses = np.bincount(counts.indices)
    order = np.argsort(-uses, kind="stable")
    if len(texts) >= _FEW_REVIEWS:
        most_uses = 0.1 * len(texts) if recipe.kind == "lda" else len(texts)
        telling = order[(uses[order] > 1) & (uses[order] <= most_uses)]
        order = telling if len(telling) else order
    order = order[: _MOST_TOPIC_WORDS if recipe.kind == "lda" else _MOST_WORDS]
    every_word = counter.get_feature_names_out()
    words = every_word[order].tolist()
    if recipe.kind == "tfidf":
        by_user = binary_matrix(writers, np.arange(len(texts)), (likes.shape[0], len(texts)))
        table = _taste_regression(by_user @ counts[:, order].sign(), likes, width)
    elif recipe.kind == "lda":
        table = _topics(counts[:, order], width)
    elif recipe.vectors:
        words, table = load_vectors(recipe.vectors, set(every_word))
    else:
        words, table = train_vectors(texts, set(words), width)
    return Features(recipe.kind, words, np.ascontiguousarray(table, np.float32))


def _taste_regression(counts: sparse.csr_array, likes: sparse.csr_array, width: int) -> np.ndarray:
    """Ridge regression from each user's TF-IDF to their place on the main axes of `likes`.

    Words are then near each other when the people who use them like the same things.
    """
    from scipy.sparse.linalg import LinearOperator, cg
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.utils.extmath import randomized_svd

    writes = np.diff(counts.indptr) > 0
    tfidf = TfidfTransformer(sublinear_tf=True)
    documents = tfidf.fit_transform(counts[writes])
    axes, strengths, _ = randomized_svd(likes, min(width, *likes.shape), random_state=0)
    tastes = (axes * strengths)[writes][:, strengths > 1e-4 * strengths[0]]

    def centred(rows: np.ndarray) -> np.ndarray:
        return rows - rows.mean(axis=0)

    def gram(duals: np.ndarray) -> np.ndarray:
        duals = duals.reshape(tastes.shape)
        explained = centred(documents @ (documents.T @ centred(duals)))
        return (explained + _RIDGE_PENALTY * duals).ravel()

    # All the axes in one solve: scikit-learn's sparse solvers take them one at a time.
    operator = LinearOperator((tastes.size, tastes.size), gram, dtype=np.float32)
    duals, _ = cg(operator, centred(tastes).ravel(), rtol=1e-3, maxiter=100)
    return documents.T @ centred(duals.reshape(tastes.shape)) * tfidf.idf_[:, None]


def _topics(counts: sparse.csr_array, width: int) -> np.ndarray:
    """Online LDA, which sees at most a fixed number of reviews however many there are."""
    model = _topic_model(width).set_params(total_samples=counts.shape[0])
    rng = np.random.default_rng(0)
    size = min(_TOPIC_BATCH, counts.shape[0])
    for _ in range(min(_TOPIC_REVIEWS, 10 * counts.shape[0]) // size):
        model.partial_fit(counts[rng.choice(counts.shape[0], size, replace=False)].astype(float))
    return model.components_.T


def _topic_model(width: int) -> Any:
    from sklearn.decomposition import LatentDirichletAllocation

    return LatentDirichletAllocation(
        width, batch_size=_TOPIC_BATCH, learning_offset=1, max_doc_update_iter=30, random_state=0
    )


def _counter(**settings: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(analyzer=tokenize, dtype=np.float32, **settings)
