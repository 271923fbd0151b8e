from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_colab_notebook_runs_and_learns(reviews, tmp_path):
    nbclient, nbformat = map(pytest.importorskip, ("nbclient", "nbformat"))
    checkout = Path(__file__).parents[2]
    notebook = nbformat.read(checkout / "notebooks" / "colab.ipynb", 4)
    # Where jaxrec is not installed, as in .ci/versions, the notebook installs it from here.
    (install,) = (cell for cell in notebook.cells if 'SOURCE = ""' in cell.source)
    install.source = install.source.replace('SOURCE = ""', f"SOURCE = {str(checkout)!r}")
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
