"""One model, however it is computed: sparse or dense, on a mesh, in two processes, for a TPU."""

import os
import re
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import jaxrec
from jaxrec.base.model import TrainingData, side_features
from jaxrec.side import SideFeatures
from jaxrec.training.batching import stacked
from jaxrec.training.devices import Layout
from jaxrec.training.steps import advance, directed, objective, start

KEY = jax.random.key(0)
SMALL = {"hidden": 16, "latent": 4}


def total(model):
    return jax.jit(lambda *arguments: objective(model, *arguments)[0])


def first_step(name, data, **options):
    model = jaxrec.configure(name, options)
    examples = TrainingData(data, side_features(model, data, SideFeatures()))
    model = model.sized(examples)
    return model, model.init(KEY, examples), next(model.batches(examples, np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mult_vae", {}),
        ("mult_dae", {"likelihood": "logistic"}),
        ("jova_hinge", {}),
        ("jova_hinge", {"likelihood": "multinomial"}),
        ("vae_hprior", {}),
    ],
)
def test_sparse_and_dense_give_the_same_loss_and_gradients(split, name, options):
    model, params, batch = first_step(name, split[0], batch_size=70, **SMALL, **options)
    run = jax.jit(jax.value_and_grad(total(model)))
    sparse, dense = (run(params, directed(batch, form), KEY, 0) for form in ("sparse", "dense"))
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-4, atol=1e-5), sparse, dense)
    assert not all(map(np.array_equal, jax.tree.leaves(sparse), jax.tree.leaves(dense)))


def test_one_heavy_user_adds_only_their_own_likes_to_a_block():
    light = sparse.random_array((1000, 5000), density=0.002, format="csr", rng=0)
    plain, heavy = (
        len(next(jaxrec.blocks.user_blocks(rows, 100, np.random.default_rng(0))).nonzeros.values)
        for rows in (light, sparse.vstack([light[1:], np.ones((1, 5000))]))
    )
    assert heavy < 1.1 * plain + 5000


def test_bfloat16_rounds_the_products_but_not_the_loss_or_the_weights(split):
    results = {}
    for precision in ("float32", "bfloat16"):
        model, params, batch = first_step("mult_vae", split[0], precision=precision, **SMALL)
        results[precision] = jax.jit(jax.value_and_grad(total(model)))(params, batch, KEY, 0)
        assert {leaf.dtype.name for leaf in jax.tree.leaves(results[precision])} == {"float32"}
    assert abs(results["bfloat16"][0] / results["float32"][0] - 1) < 1e-3
    rounded, exact = (each[1]["decoder"]["output"]["kernel"] for each in reversed(results.values()))
    assert 1e-4 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.05


@pytest.mark.parametrize("name", [n for n, m in jaxrec.MODELS.items() if hasattr(m, "loss")])
@pytest.mark.parametrize(("platform", "form"), [("tpu", "dense"), ("cuda", "sparse")])
@pytest.mark.slow
def test_training_steps_lower_for_accelerators_with_no_call_to_the_host(
    split, name, platform, form
):
    options = jaxrec.MODELS[name].declarations
    rounded = "precision" in options and platform == "tpu"
    settings = {"precision": "bfloat16"} if rounded else {}
    settings |= {"text_features": "tfidf"} if name == "vae_tr" else {}
    model, params, batch = first_step(name, split[0], inputs=form, **settings)
    state = jax.eval_shape(lambda: start(model, Layout(), params))
    leaves, tree = jax.tree.flatten(state)

    def flat(leaves):
        return jax.tree.leaves(
            advance(model, Layout(), tree.unflatten(leaves), stacked([batch]), 1, KEY)
        )

    exported = jax.export.export(jax.jit(flat), platforms=[platform])(leaves)
    text = exported.mlir_module()
    assert exported.platforms == (platform,) and "dot_general" in text and "callback" not in text
    assert bool(re.search(r"dot_general.*bf16", text)) == rounded


def on_devices(count, *arguments):
    flags = os.environ.get("XLA_FLAGS", "") + f" --xla_force_host_platform_device_count={count}"
    env = os.environ | {"XLA_FLAGS": flags, "JAX_PLATFORMS": "cpu"}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)], env=env, stderr=subprocess.PIPE, text=True
    )


def finished(*processes):
    try:
        notes = [process.communicate(timeout=240)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert not any(process.returncode for process in processes), notes
    return notes


@pytest.mark.slow
def test_one_device_four_devices_and_two_processes_train_alike(reviews, tmp_path):
    reviews.to_csv(data := tmp_path / "a.csv", index=False)
    # Blocks of 75 users do not divide among four devices.
    options = SMALL | {"batch_size": 75, "validate_every": 2, "inputs": "sparse"}
    fit = ["-m", "jaxrec", "fit", data, "--model=jova_hinge", "--epochs=2"]
    fit += [f"--set={name}={value}" for name, value in options.items()]
    with socket.create_server(("127.0.0.1", 0)) as free:
        cluster = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--processes=2"]

    (note,) = finished(on_devices(4, *fit, f"--out={tmp_path / 'four'}"))
    assert "runs on 4 CPU devices." in note
    notes = finished(
        *(
            on_devices(
                2, *fit, *cluster, "--split_layers", f"--process={n}", f"--out={tmp_path / str(n)}"
            )
            for n in range(2)
        )
    )
    assert "4 CPU devices in 2 processes" in notes[1] and not (tmp_path / "1").exists()
    with jax.default_device(jax.devices("cpu")[0]):
        one = jaxrec.fit(data, "jova_hinge", epochs=2, devices=1, **options)
        for spread in (jaxrec.load(tmp_path / name) for name in ("four", "0")):
            losses = [[point.loss for point in each.training.curve] for each in (spread, one)]
            assert len(losses[0]) == 4
            assert_allclose(*losses, rtol=1e-5)
            assert_allclose(spread.recommend().score, one.recommend().score, rtol=1e-3)


@pytest.mark.slow
def test_a_mesh_splits_the_batch_and_when_asked_the_wide_layers():
    script = """
import jax, numpy as np, jaxrec
from scipy import sparse
from jaxrec import TrainingData
from jaxrec.training.batching import stacked
from jaxrec.training.devices import Layout
from jaxrec.training.steps import advance, start

examples = TrainingData(jaxrec.read(sparse.eye_array(80, 400)))
model, key = jaxrec.configure("mult_vae", {"hidden": 6, "latent": 2}), jax.random.key(0)
batches = stacked([next(model.batches(examples, np.random.default_rng(0)))])
for widths, shard in [((), (6, 400)), ((400,), (6, 100))]:
    layout = Layout.over(4, widths)
    state = start(model, layout, layout.place(model.init(key, examples)))
    program = advance.lower(model, layout, state, batches, 1, key).compile()
    assert widths or ("f32[20,400]" in program.as_text() and "f32[80,400]" not in program.as_text())
    state, _ = program(model, state, batches, 1, key)
    for tree in (state.params, state.optimiser[0].nu):
        assert tree["decoder"]["output"]["kernel"].addressable_shards[0].data.shape == shard
"""
    finished(on_devices(4, "-c", script))


@pytest.mark.slow
def test_split_weights_stay_split_through_validating_scoring_saving_and_loading(tmp_path):
    script = """
import sys, jax, numpy as np, jaxrec
from scipy import sparse

likes = sparse.random_array((200, 400), density=0.05, rng=0) > 0

def assert_split(tree):
    wide = [leaf for leaf in jax.tree.leaves(tree) if {200, 400} & set(leaf.shape)]
    assert wide and all(4 * leaf.addressable_shards[0].data.size == leaf.size for leaf in wide)

for name, options in [("jova_hinge", {"sampled_items": 64, "epochs": 3}), ("ials", {})]:
    one = jaxrec.fit(likes, name, latent=6, devices=1, **options)
    split = jaxrec.fit(likes, name, latent=6, split_layers=True, out=sys.argv[1], **options)
    loaded = jaxrec.load(sys.argv[1], split_layers=True)
    assert_split((split.state, loaded.state))
    for each in (split, loaded, jaxrec.load(sys.argv[1])):
        np.testing.assert_allclose(each.recommend().score, one.recommend().score, rtol=1e-3)
"""
    finished(on_devices(4, "-c", script, tmp_path))


@pytest.mark.slow
def test_sigterm_to_any_process_stops_them_all_at_a_checkpoint(reviews, tmp_path):
    reviews.to_csv(data := tmp_path / "a.csv", index=False)
    fit = ["-m", "jaxrec", "fit", data, "--model=mult_vae", "--set=hidden=8", "--set=latent=2"]
    fit += ["--epochs=1000000", "--validation=0", f"--out={tmp_path / 'model'}", "--processes=2"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        fit.append(f"--coordinator=127.0.0.1:{free.getsockname()[1]}")
    processes = [on_devices(1, *fit, f"--process={number}") for number in range(2)]
    try:
        seen = b""  # A progress bar has no line end.
        while not re.search(rb" [1-9]\d*/\d+", seen):
            seen += os.read(processes[1].stderr.fileno(), 4096)
            assert processes[1].poll() is None, seen
        processes[1].terminate()
        notes = [process.communicate(timeout=120)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [143, 143], notes
    assert any('"done"' in path.read_text() for path in tmp_path.glob("model/*/*/model.json"))
