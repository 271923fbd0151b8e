import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

DOCS = Path(__file__).parents[1] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)


@pytest.mark.parametrize("page", ["python.md", "text.md", "jax.md", "comparing.md"])
@pytest.mark.slow
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(examples(page, "python")), names)
    if page == "jax.md":
        likes = names["block"].dense.sum() / names["block"].mask.sum()
        uniform_guess = likes * names["np"].log(names["likes"].shape[1])
        assert names["loss"](names["params"], names["block"], names["key"]) < uniform_guess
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
    for name in ("ratings", "test"):
        table.drop(columns="review").to_csv(f"{name}.csv", index=False)
    for name in ("movies", "in_stock"):
        titles.to_series(range(len(titles)), "title").to_csv(f"{name}.csv", index_label="item")
    # tests/test_devices.py starts real clusters.
    lines = re.findall(r"^jaxrec (?!.*--coordinator)(.*)", "".join(examples(page, "sh")), re.M)
    assert lines
    for line in lines:
        command, _, file = line.partition(" > ")
        status, out, err = cli(*shlex.split(command, comments=True))
        assert status == 0 and "Unknown" not in err, (line, err)
        if file:
            Path(file).write_text(out)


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
