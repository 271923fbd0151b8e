from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_colab_notebook_runs_and_learns(tmp_path):
    nbclient, nbformat = map(pytest.importorskip, ("nbclient", "nbformat"))
    notebook = nbformat.read(Path(__file__).parents[2] / "notebooks" / "colab.ipynb", 4)
    checks = """
assert (scores.loc["ndcg@10", list(models)] > 2 * scores.loc["ndcg@10", "popular"]).all()
assert losses[-1] < 0.9 * losses[0]
"""
    notebook.cells.append(nbformat.v4.new_code_cell(checks))
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
