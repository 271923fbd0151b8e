"""Real processes, stopped while they train and while they save."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest
from pandas.testing import assert_frame_equal

import jaxrec
from jaxrec.training.checkpoints import Checkpoints

pytestmark = pytest.mark.slow
OPTIONS = {"hidden": 16, "latent": 4, "batch_size": 70, "kl_anneal_steps": 900, "averaging": 0.9}
OPTIONS |= {"validate_every": 33, "patience": 99}
FIT = ["fit", "a.csv", "--out=model", "--model=mult_vae", "--epochs=150"]
FIT += [f"--set={name}={value}" for name, value in OPTIONS.items()]
# A background job, as the tests may be, inherits an ignored Ctrl-C.
AS_IN_A_TERMINAL = """
import signal, jaxrec.cli.main
signal.signal(signal.SIGINT, signal.default_int_handler)
jaxrec.cli.main.main()
"""


@pytest.fixture(autouse=True)
def folder(reviews, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reviews.to_csv("a.csv", index=False)


@pytest.fixture(scope="module")
def unbroken(reviews):
    return jaxrec.fit(reviews, "mult_vae", epochs=150, **OPTIONS)


def progress(folder):
    """The steps done in each stage that has a checkpoint and is not finished."""
    parts = [json.loads(path.read_text()) for path in folder.glob("model/*/*/model.json")]
    return [part["done"] for part in parts if part.get("finished") is False]


@pytest.mark.parametrize(
    ("how", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_stopped_fit_keeps_the_old_model_and_resumes_exactly(
    reviews, unbroken, tmp_path, cli, how, status
):
    old = jaxrec.fit(reviews, "popular", out="model")
    # Ctrl-C or SIGTERM must make a checkpoint of its own, so it gets no others.
    every = 0 if how == signal.SIGKILL else 10**6
    process = subprocess.Popen(
        [sys.executable, "-c", AS_IN_A_TERMINAL, *FIT, f"--checkpoint_seconds={every}"],
        stderr=subprocess.PIPE,
        text=True,
    )
    if how != signal.SIGKILL:
        seen = b""  # A progress bar has no line end.
        while b"Training with early stopping" not in seen:
            seen += os.read(process.stderr.fileno(), 4096)
            assert process.poll() is None
        time.sleep(0.2)
    while how == signal.SIGKILL and max(progress(tmp_path), default=0) < 70:
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(how)
    notes = process.communicate()[1]
    assert process.returncode == status and "Traceback" not in notes and progress(tmp_path)
    assert_frame_equal(jaxrec.load("model").recommend(), old.recommend())

    reviews[1:].to_csv("b.csv", index=False)
    for other, named in [
        ([*FIT, "--seed=1"], "seed 0, not 1"),
        (["fit", "b.csv", *FIT[2:]], "data"),
    ]:
        status, _, message = cli(*other, "--resume")
        assert status == 2 and f"The unfinished fit in model has {named}" in message
    (done,) = progress(tmp_path)
    assert re.search(rf"(stopping: {done} steps \[00:00, \?| {done}/)", cli(*FIT, "--resume")[2])
    resumed = jaxrec.load("model")
    assert (
        resumed.training == unbroken.training and not (tmp_path / "model/unfinished-fit").exists()
    )
    assert_frame_equal(resumed.recommend(), unbroken.recommend(), check_exact=True)


def test_auto_resumes_after_any_of_its_checkpoints(reviews, monkeypatch):
    settings = {"plan": "item_knn + mult_dae(latent=8 validate_every=10)", "epochs": 20}
    save, saves = Checkpoints.save, []

    def save_then_stop(self, name, *contents):
        save(self, name, *contents)
        if name != "job":
            saves.append(name)
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "save", save_then_stop)
    resumed = None
    while not resumed and len(saves) < 20:
        try:
            resumed = jaxrec.fit(
                reviews, out="model", resume=True, checkpoint_seconds=0, **settings
            )
        except KeyboardInterrupt:
            continue
    assert len(set(saves)) == 3  # The validated fit, the choice and the refit.
    expected = jaxrec.fit(reviews, **settings)
    assert_frame_equal(resumed.recommend(), expected.recommend(), check_exact=True)


# Saves in a child, which is killed at the first file operation, then at the second, and so on.
SAVE = """
import itertools, os, signal, sys
from jaxrec.io import folders

fields, arrays = folders.read("new")
for fatal in itertools.count():
    if not os.fork():
        operations = itertools.count()

        def watch(event, arguments):
            touches = arguments and str(arguments[0]).startswith("model")
            if touches and next(operations) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(watch)
        folders.write("model", fields, arrays)
        os._exit(0)
    killed = os.WIFSIGNALED(os.wait()[1])
    print(folders.read("model")[0]["model"])
    if not killed:
        break
"""


def test_a_kill_at_any_point_of_a_save_leaves_the_old_model_or_the_new(reviews):
    jaxrec.fit(reviews, "popular", out="model")
    jaxrec.fit(reviews, "ease", out="new")
    result = subprocess.run(
        [sys.executable, "-c", SAVE], capture_output=True, text=True, timeout=120
    )
    found = result.stdout.split()
    assert result.returncode == 0, result.stderr
    assert (
        found == sorted(found, reverse=True)
        and found.count("popular") > 4
        and found.count("ease") > 1
    )


def test_a_write_that_the_disk_refuses_leaves_the_old_model(reviews, tmp_path):
    old = jaxrec.fit(reviews, "popular", out="model")
    before = sorted(path.name for path in (tmp_path / "model").glob("*.*"))
    limited = ["sh", "-c", 'ulimit -f 100; exec "$@"', "sh", sys.executable, "-m", "jaxrec"]
    result = subprocess.run([*limited, *FIT[:3], "--model=ease"], capture_output=True, text=True)
    assert result.returncode == 2 and "Cannot write in model" in result.stderr
    assert sorted(path.name for path in (tmp_path / "model").glob("*.*")) == before
    assert_frame_equal(jaxrec.load("model").recommend(), old.recommend())
