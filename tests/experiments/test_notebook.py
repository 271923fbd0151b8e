from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_colab_notebook_runs_and_learns(reviews, tmp_path):
    nbclient, nbformat = map(pytest.importorskip, ("nbclient", "nbformat"))
    notebook = nbformat.read(Path(__file__).parents[2] / "notebooks" / "colab.ipynb", 4)
    # The tests have no network, so files stand in for the data sets.
    reviews.to_csv(tmp_path / "r.csv")
    reviews[["item"]].assign(title=reviews.item.str.upper()).to_csv(tmp_path / "t.csv", index=False)
    (sources,) = (cell for cell in notebook.cells if cell.source.startswith("RATINGS ="))
    sources.source += """
assert {RATINGS, TITLES, REVIEWS} <= jaxrec.DATASETS.keys()
RATINGS, TITLES, REVIEWS = "r.csv", "t.csv", "r.csv"
"""
    checks = """
assert (scores.iloc[0] > 2 * scores.iloc[1]).all()
assert losses[-1] < 0.9 * losses[0]
"""
    notebook.cells.append(nbformat.v4.new_code_cell(checks))
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
    assert "This notebook runs on" in str(outputs) and "THE " in str(outputs)
