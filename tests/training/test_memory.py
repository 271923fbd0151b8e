"""Limits on memory, and what happens when it runs out all the same."""

import itertools

import jax
import numpy as np
import pytest
from scipy import sparse

import jaxrec
from jaxrec.training import devices, limits


@pytest.mark.parametrize(
    ("own", "file"),
    [
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("4:memory:/a", "memory/a/memory.limit_in_bytes"),
    ],
)
def test_a_nested_or_older_cgroups_limit_counts(tmp_path, monkeypatch, own, file):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("12345\n")
    (tmp_path / "own").write_text(own)
    monkeypatch.setattr(devices, "_CGROUPS", tmp_path)
    monkeypatch.setattr(devices, "_OWN_CGROUPS", tmp_path / "own")
    assert devices.host_memory() == 12345


def test_a_model_fitted_on_the_host_is_held_to_the_hosts_memory(monkeypatch):
    monkeypatch.setattr(limits, "device_memory", lambda: 5e6)
    assert jaxrec.fit(sparse.eye_array(1000), "ease").name == "ease"
    monkeypatch.setattr(limits, "host_memory", lambda: 5e6)
    with pytest.raises(jaxrec.InputError, match="This model needs"):
        jaxrec.fit(sparse.eye_array(1000), "ease")


def test_a_device_that_runs_out_gets_a_message_and_auto_goes_on(
    reviews, cli, tmp_path, monkeypatch
):
    def exhausted(*_):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")

    for name in jaxrec.MODELS.keys() - {"auto", "popular", "item_knn"}:
        monkeypatch.setattr(jaxrec.MODELS[name], "fit", exhausted)
    reviews.drop(columns="review").to_csv(data := tmp_path / "a.csv", index=False)
    status, _, message = cli("fit", data, "--model=ials", f"--out={tmp_path / 'm'}")
    assert status == 2 and "The memory ran out" in message
    assert [member.name for member in jaxrec.fit(data).model.members] == ["item_knn"]


def test_ials_stops_at_its_budget(reviews, caplog):
    late = jaxrec.fit(reviews, "ials", latent=4, budget=1.5, clock=itertools.count().__next__)
    assert np.array_equal(
        late.state["items"], jaxrec.fit(reviews, "ials", latent=4, sweeps=2).state["items"]
    )
    assert "after 2 of 6 sweeps" in caplog.text


@pytest.mark.slow
def test_every_model_fits_in_64_bit_mode(reviews):
    few = reviews[reviews.user.isin(reviews.user.unique()[:80])]
    with jax.enable_x64():
        for name, model in jaxrec.MODELS.items():
            options = (
                {"plan": "ials(latent=4) + svd + mult_dae(latent=4)"} if name == "auto" else {}
            )
            options |= {k: 4 for k in ("latent", "hidden", "text_width") if k in model.declarations}
            if model.reads_tables is True:
                films = few[["item"]].assign(genre=few.item.str[-6:])
                options["item_table"] = films
            fitted = jaxrec.fit(few, name, epochs=1, validation=0.3, **options)
            assert np.isfinite(fitted.recommend(items=few.item[:3]).score).all()
