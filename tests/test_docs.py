import re
from pathlib import Path

import pandas as pd
import pytest

import jaxrec

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("page", ["usage.md", "text.md", "jax.md", "comparing.md"])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.S)), names)
    if page == "jax.md":
        likes = names["block"].dense.sum() / names["block"].mask.sum()
        uniform_guess = likes * names["np"].log(names["likes"].shape[1])
        assert names["loss"](names["params"], names["block"], names["key"]) < uniform_guess
    else:
        assert isinstance(names["rec"].recommend(k=1), pd.DataFrame)


def test_the_papers_settings_are_valid_options():
    table = (DOCS / "models.md").read_text().split("## The papers' settings")[1]
    rows = re.findall(r"\| `(\w+)` \| (.*)", table)
    assert len(rows) == 3
    for model, cell in rows:
        options = dict(re.findall(r"`(\w+)=([^`]+)`", cell))
        assert jaxrec.configure(model, options) != jaxrec.configure(model, {})
