"""The rows of the text tables. Every tuned value was chosen on the validation users."""

from typing import Any, NamedTuple


class Run(NamedTuple):
    model: str
    options: dict[str, Any]
    shuffled: bool = False
    """Whether each user is trained with another user's prior, as a control."""


_PAPER = {"hidden": 600, "latent": 300, "learning_rate": 1e-3}
_PLAIN = _PAPER | {"learn_prior": False, "read_text": False}
_WORD2VEC, _LDA = ({"text_features": kind} for kind in ("word2vec", "lda"))

_HPRIOR = {
    "mult_vae": Run("mult_vae", _PAPER | {"kl_weight": 0.2}),
    "mult_vae_kl1": Run("mult_vae", _PAPER | {"kl_weight": 1}),
    "mult_vae_shallow": Run("mult_vae", {"hidden": (), "learning_rate": 3e-3, "kl_weight": 0.1}),
    "popular": Run("popular", {}),
    "text_knn": Run("text_knn", _WORD2VEC),
    "vae_rp": Run("vae_rp", {}),
    "vae_tr_word2vec": Run("vae_tr", _WORD2VEC),
    "vae_tr_lda": Run("vae_tr", _LDA),
    "plain_word2vec_kl1": Run("vae_hprior", _PLAIN | _WORD2VEC | {"kl_weight": 1}),
    "plain_word2vec_kl1_shuffled": Run("vae_hprior", _PLAIN | _WORD2VEC | {"kl_weight": 1}, True),
    "plain_word2vec": Run("vae_hprior", _PLAIN | _WORD2VEC | {"kl_weight": 0.05}),
    "plain_word2vec_shuffled": Run("vae_hprior", _PLAIN | _WORD2VEC | {"kl_weight": 0.05}, True),
    "plain_lda": Run("vae_hprior", _PLAIN | _LDA | {"kl_weight": 0.2}),
    "ours_word2vec": Run("vae_hprior", _WORD2VEC),
    "ours_lda": Run("vae_hprior", _LDA),
    "ours_tfidf": Run("vae_hprior", {}),
    "ours_tfidf_shuffled": Run("vae_hprior", {"text_features": "tfidf"}, True),
}
_JOVA = {
    "jova_hinge": Run("jova_hinge", {}),
    "jova_hinge_word2vec": Run("jova_hinge", _WORD2VEC),
    "jova_hinge_tfidf": Run("jova_hinge", {"text_features": "tfidf"}),
}
RUNS = _HPRIOR | _JOVA
TABLES = list(_HPRIOR), list(_JOVA)
"""Differences are from the first row of each table."""
