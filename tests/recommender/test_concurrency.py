"""Several processes that write and read one place at once."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from jaxrec.io import folders

SAVER = """
import sys, numpy as np
from pathlib import Path
from jaxrec.io import atomic, folders

name = int(sys.argv[1])
for turn in range(60):
    mark = 2 * turn + name
    folders.write("model", {"mark": mark}, {"a": np.full(50_000, mark)}, str(mark).encode())
    with atomic.replacing(Path("lists.csv")) as partial, partial.open("w", buffering=1) as file:
        file.writelines([f"{mark}\\n"] * 200)
"""


def test_two_savers_and_a_loader_never_see_a_broken_or_mixed_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders.write("model", {"mark": -1}, {"a": np.full(50_000, -1)})
    Path("lists.csv").write_text("-1\n" * 200)
    savers = [subprocess.Popen([sys.executable, "-c", SAVER, name]) for name in "01"]
    marks = set()
    try:
        while any(saver.poll() is None for saver in savers):
            fields, arrays = folders.read("model")
            lines = Path("lists.csv").read_text().split()
            assert (arrays["a"] == fields["mark"]).all() and lines == lines[:1] * 200
            marks.add(fields["mark"])
    finally:
        for saver in savers:
            saver.kill()
    assert [saver.returncode for saver in savers] == [0, 0] and len(marks) > 5
    assert Path("model/report.png").read_text() == str(folders.read("model")[0]["mark"])
    assert len(list(Path("model").glob("[!.]*"))) == 3
