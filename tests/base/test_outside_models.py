"""Models written outside the package, as the manual describes."""

from __future__ import annotations

import dataclasses
import re
from pathlib import Path
from typing import Annotated, ClassVar

import jax.numpy as jnp
import pytest
from pandas.testing import assert_frame_equal

import jaxrec
from jaxrec.io import folders

PAGE = Path(__file__).parents[2] / "docs" / "extending.md"
DEFINITION, USE, CONTRACT, VARIANT = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)
MANUAL = {}
with pytest.MonkeyPatch.context() as patch:
    patch.setattr(jaxrec.MODELS, "entries", dict(jaxrec.MODELS.entries))
    exec(compile(DEFINITION + CONTRACT + VARIANT, PAGE, "exec", dont_inherit=True), MANUAL)
TestMixtureVae = MANUAL["TestMixtureVae"]


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(jaxrec.MODELS, "entries", dict(jaxrec.MODELS.entries))


class Damped(jaxrec.DirectModel):
    """Items that are liked together."""

    search_space: ClassVar = {"power": jaxrec.Range(0.1, 1)}

    power: float = 0.5
    note: str = ""
    limit: Annotated[int | None, jaxrec.option("unused", least=1)] = None

    def solve(self, data, key):
        together = (data.likes.T @ data.likes).toarray()
        return {"weights": together / (together.diagonal() + 1) ** self.power}

    def score(self, state, query, key):
        return query.history @ state["weights"] if self.power > 0 else query.history.dense


@pytest.mark.slow
def test_the_manuals_model_is_short_and_does_everything(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jaxrec.register("mixture_vae", MANUAL["MixtureVae"])
    exec(USE, names := dict(MANUAL))
    assert len(DEFINITION.splitlines()) <= 60
    assert names["rec"].model == MANUAL["MixtureVae"](**names["best"].options)
    assert names["rec"].model.latent == 16 and "mixture_vae(" in names["ensemble"].plan


def test_plain_fields_are_options_that_are_converted_and_checked():
    @dataclasses.dataclass(frozen=True)
    class Narrow(jaxrec.MODELS["mult_vae"]):
        latent = 8
        shares: tuple[float, ...] = (0.5,)

    assert Narrow().latent == 8 and Narrow(shares="0.1,0.9").shares == (0.1, 0.9)
    assert Damped(power="2", limit="3") == Damped(2.0, "", 3)
    for make, message in [
        (lambda: Narrow(latent=0), "at least 1"),
        (lambda: Damped("x"), "a number"),
    ]:
        with pytest.raises(jaxrec.InputError, match=message):
            make()
    with pytest.raises(dataclasses.FrozenInstanceError):
        Damped().power = 1


def test_objects_are_compared_under_labels_that_tell_them_apart(reviews):
    table = jaxrec.compare(reviews, [Damped(), Damped(power=2), "popular"]).table
    assert set(table.index) == {"Damped", "Damped(power=2)", "popular"}
    assert table.options["Damped(power=2)"] == {"power": 2} and table.index[0] == "Damped"


@pytest.mark.parametrize("as_member", [False, True])
def test_loading_says_what_to_register(reviews, tmp_path, as_member):
    model = Damped(power=0.3, note="a (b) 5%,")
    fitted = jaxrec.fit(reviews, plan=[model, "ease"]) if as_member else jaxrec.fit(reviews, model)
    fitted.save(tmp_path)
    with pytest.raises(jaxrec.InputError, match=r"jaxrec.register\('Damped'"):
        jaxrec.load(tmp_path)
    jaxrec.register("Damped", Damped)
    assert jaxrec.load(tmp_path).model == fitted.model
    assert_frame_equal(jaxrec.load(tmp_path).recommend(), fitted.recommend())


def test_loading_never_imports_a_module_that_the_folder_names(reviews, tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    jaxrec.fit(reviews, "popular").save(folder := tmp_path / "model")
    fields, arrays = folders.read(folder)
    for name in ("trap", "trap:Model", "trap.Model"):
        folders.write(folder, fields | {"model": name}, arrays)
        with pytest.raises(jaxrec.InputError, match="not registered"):
            jaxrec.load(folder)


def test_an_installed_package_adds_its_model_to_the_command_line(
    reviews, tmp_path, monkeypatch, cli
):
    (tmp_path / "plugged.py").write_text(
        "import jaxrec\nclass Few(jaxrec.MODELS['item_knn']):\n    neighbours = 5\n"
    )
    (info := tmp_path / "plugged-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugged\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[jaxrec.models]\nfew = plugged:Few\nease = plugged:Few\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    del jaxrec.MODELS.entries
    reviews.to_csv(tmp_path / "a.csv", index=False)
    assert cli("fit", tmp_path / "a.csv", "--model=few", f"--out={tmp_path / 'm'}")[0] == 0
    assert jaxrec.load(tmp_path / "m").state["weights"].shape[1] == 5
    assert jaxrec.MODELS["ease"].__name__ == "Ease"


@pytest.mark.parametrize(
    ("name", "model", "message"),
    [
        ("ease", Damped, "jaxrec's own"),
        ("a b", Damped, "underscores"),
        ("mine", Damped(), "not a model class"),
        ("mine", jaxrec.DirectModel, "all its methods"),
    ],
)
def test_a_bad_registration_is_explained(name, model, message):
    with pytest.raises(jaxrec.InputError, match=message):
        jaxrec.register(name, model)


def test_a_search_over_options_that_are_not_static_compiles_once(reviews, compilations):
    fixed = {"hidden": 12, "latent": 3, "epochs": 2}
    tuning = jaxrec.tune(reviews, MANUAL["Warm"](), trials=3, **fixed)
    jaxrec.tune(reviews, MANUAL["Warm"](temperature=2, patience=2), trials=1, **fixed)
    assert len({trial.options["kl_weight"] for trial in tuning.trials}) > 1
    assert compilations.count("jit(advance)") == compilations.count("jit(_init)") == 1


def first_losses(model, reviews):
    terms = []
    jaxrec.fit(reviews, model, steps=1, callback=lambda _, metrics: terms.append(metrics))
    return terms[0]


def test_jova_takes_a_variants_prior_for_both_sides_or_another_vae_for_one(reviews):
    def far_off(self, params, profiles):
        return jaxrec.Gaussian(jnp.full((), 5.0), jnp.zeros(()))

    class FarVae(jaxrec.MODELS["mult_vae"]):
        prior = far_off

    class Both(jaxrec.MODELS["jova_hinge"]):
        prior = far_off

    class ItemsOnly(jaxrec.MODELS["jova_hinge"]):
        item_vae = property(FarVae.sharing)

    plain, both, one = (
        first_losses(each(hidden=(), latent=4), reviews)
        for each in (jaxrec.MODELS["jova_hinge"], Both, ItemsOnly)
    )
    assert both["user_kl"] > 10 * plain["user_kl"] and both["item_kl"] > 10 * plain["item_kl"]
    assert (one["user_kl"], one["item_kl"]) == pytest.approx((plain["user_kl"], both["item_kl"]))


def test_an_item_scorer_may_be_a_plain_function_and_yields_to_a_later_score(reviews):
    class Sliced(Damped):
        def item_scorer(self, state, query, key):
            return lambda take: query.history @ take(state["weights"], 1)

    class Negated(Sliced):
        def score(self, state, query, key):
            return -super().score(state, query, key)

    plain, sliced, negated = (jaxrec.fit(reviews, each()) for each in (Damped, Sliced, Negated))
    assert_frame_equal(sliced.recommend(), plain.recommend())
    assert (negated.scores() == -plain.scores()).all()
    blends = (jaxrec.fit(reviews, plan=["ease", each()], validation=0) for each in (Damped, Sliced))
    assert_frame_equal(*(each.recommend() for each in blends), atol=1e-5)
