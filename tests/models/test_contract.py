"""Registering a model is enough to put it through the public contract."""

import pytest

import jaxrec
from jaxrec.testing import ModelContract

# Without a plan, what `auto` chooses would depend on the machine's speed.
PLAN = "ials(latent=16 regularization=15) + item_knn + svd(latent=8) + mult_dae(latent=8 steps=40)"
# Narrow models keep this quick. Other tests fit the default sizes.
OPTIONS = {
    "auto": {"plan": PLAN},
    "jova_ridge": {"jova": "jova(hidden=24 latent=8 learning_rate=0.02 patience=2)"},
    "ials": {"latent": 16},
    "sequence_vae": {"latent": 8, "window": 12, "learning_rate": 0.02, "patience": 2},
    "jca": {"latent": 16, "learning_rate": 0.02, "patience": 2},
    "vae_tr": {"text_width": 8},
    "text_knn": {"text_width": 32},
} | {name: {"latent": 16, "patience": 1} for name in ("bpr", "ncf", "cdae", "mf")}


class TestBuiltIn(ModelContract):
    @pytest.fixture(scope="class", params=list(jaxrec.MODELS))
    @classmethod
    def config(cls, request):
        name, options = request.param, {}
        if "likelihood" in jaxrec.MODELS[name].declarations:
            options = {"hidden": 24, "latent": 8, "learning_rate": 0.02, "patience": 2}
        return jaxrec.configure(name, options | OPTIONS.get(name, {}))

    def test_the_search_space_holds_the_defaults(self, config):
        for option, values in config.search_space.items():
            default = getattr(type(config)(), option)
            assert (
                default in values if isinstance(values, list) else values[0] <= default <= values[1]
            )

    def test_the_seed_matters_unless_it_is_said_not_to(self, config, seeded_lists):
        assert seeded_lists[0].equals(seeded_lists[2]) == config.deterministic
