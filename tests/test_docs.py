import contextlib
import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxrec

DOCS = Path(__file__).parents[1] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)


@pytest.mark.parametrize(
    "page",
    [
        "python.md",
        "text.md",
        "jax.md",
        "comparing.md",
        "cold-start.md",
        "updates.md",
        "research.md",
        "scale.md",
    ],
)
@pytest.mark.slow
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jaxrec.MODELS, "entries", dict(jaxrec.MODELS.entries))
    names = {"__name__": __name__}
    exec("\n".join(examples(page, "python")), names)
    if page == "jax.md":
        likes = names["block"].dense.sum() / names["block"].mask.sum()
        uniform_guess = likes * names["np"].log(names["likes"].shape[1])
        assert names["loss"](names["params"], names["block"], names["key"]) < uniform_guess
    elif page == "research.md":
        assert "item_heavy" in jaxrec.MODELS
    else:
        assert isinstance(names["rec"].recommend(k=1), pd.DataFrame)


@pytest.mark.parametrize(
    "page", ["cli.md", "future.md", "models.md", "text.md", "comparing.md", "speed.md"]
)
@pytest.mark.slow
def test_command_examples_run(page, reviews, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    numbers, titles = pd.factorize(reviews.item)
    table = reviews.assign(item=numbers).sample(frac=1, random_state=0)
    table["time"] = range(len(table))
    for name in ("reviews", "new_users"):
        table.to_csv(f"{name}.csv", index=False)
    ratings = table.drop(columns="review")
    ratings.to_csv("ratings.csv", index=False)
    ratings.assign(item=np.roll(ratings.item, 1)).to_csv("test.csv", index=False)
    for name in ("movies", "in_stock"):
        titles.to_series(range(len(titles)), "title").to_csv(f"{name}.csv", index_label="item")
    # tests/test_devices.py starts real clusters.
    lines = re.findall(r"^jaxrec (?!.*--coordinator)(.*)", "".join(examples(page, "sh")), re.M)
    assert lines
    for line in lines:
        # A search fills whatever budget it has.
        command, _, file = line.replace("--budget=20", "--budget=6").partition(" > ")
        status, out, err = cli(*shlex.split(command, comments=True))
        assert status == 0 and "Unknown" not in err, (line, err)
        if file:
            Path(file).write_text(out)


@pytest.mark.parametrize(
    "page", ["serving.md", "cold-start.md", "updates.md", "research.md", "schema.md"]
)
@pytest.mark.slow
def test_a_guide_works_in_an_empty_folder(page, cli, tmp_path, monkeypatch):
    if page == "serving.md" and not shutil.which("curl"):
        pytest.skip("curl is not on the PATH")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "localhost")
    with socket.create_server(("127.0.0.1", 0)) as free:
        script = "".join(examples(page, "sh")).replace("8000", port := str(free.getsockname()[1]))
    outputs = []
    with contextlib.ExitStack() as stack:
        for line in script.replace("\\\n", "").splitlines():
            program, *words = shlex.split(line)
            if words[-1] == "&":
                server = subprocess.Popen([sys.executable, "-m", program, *words[:-1]])
                stack.enter_context(server)
                stack.callback(server.terminate)
            elif program == "curl":
                outputs.append(json.loads(subprocess.check_output([program, *words])))
            elif program == "jaxrec":
                status, out, err = cli(*words)
                assert status == 0 and "Unknown" not in err, (line, err)
        if page == "serving.md":
            assert [len(answer["items"]) for answer in outputs[1:]] == [5, 5]
            health = ["curl", "--silent", f"localhost:{port}/health"]
            swaps = (
                time.sleep(0.5) or json.loads(subprocess.check_output(health))["swaps"]
                for _ in range(240)
            )
            assert any(swaps)
    if page == "research.md":
        assert re.search(r"jova\\_hinge & 0\.\d+ \$\\pm\$", out) and "3 seeds" in out


def test_the_reference_has_every_public_function():
    listed = set(re.findall(r"^::: .*\.(\w+)$", (DOCS / "api.md").read_text(), re.M))
    assert {name for name in jaxrec.__all__ if name[0].islower()} <= listed


@pytest.mark.parametrize(
    "page", [DOCS.parent / "README.md", *DOCS.glob("*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
