"""The experiment binaries, end to end on small data."""

import re
import subprocess
import sys
from pathlib import Path


def run(binary, *flags):
    command = [sys.executable, "-m", f"experiments.{binary}", *flags]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert result.returncode == 0, result.stderr
    return result


def test_text_experiment_prints_its_table_and_carries_on(reviews, tmp_path):
    reviews.to_csv(tmp_path / "reviews.csv", index=False)
    flags = f"--data={tmp_path / 'reviews.csv'}", f"--out={tmp_path}", "--seeds=1", "--epochs=40"
    first = run("text", *flags, "--runs=mult_vae,popular,ours_tfidf")
    rows = {
        name: [float(cell.split()[0]) for cell in cells.split("|") if cell.strip()]
        for name, cells in re.findall(r"`(\w+)` \|(.*)", first.stdout)
    }
    assert [len(row) for row in rows.values()] == [2, 2, 5]
    assert min(rows["ours_tfidf"]) > rows["popular"][0]
    again = run("text", *flags, "--runs=mult_vae")
    assert again.stdout == first.stdout and "Fitting" in first.stderr
    assert "Fitting" not in again.stderr
