"""The cache of compiled programs that the command line keeps."""

import os
import subprocess
import sys

import pytest

import jaxrec
from jaxrec.cli import startup


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    (tmp_path / "jaxrec").mkdir()
    return tmp_path / "jaxrec"


def test_a_folder_that_a_download_made_is_used_but_not_one_that_others_could_fill(home):
    home.chmod(0o775)
    folder = startup.private_cache()
    assert folder.parent == home and not home.stat().st_mode & 0o022
    folder.chmod(0o770)
    assert startup.private_cache() is None


def test_the_limit_on_size_holds_across_machines(home, monkeypatch):
    monkeypatch.setattr(startup, "_MOST_CACHED_BYTES", 500)
    for machine in range(5):
        (entry := home / f"compiled-{machine}" / "a-cache").parent.mkdir()
        entry.write_bytes(bytes(100))
        os.utime(entry, (machine, machine))
    assert startup._trim_other_machines(startup.private_cache()) == 200
    assert {entry.parent.name[-1] for entry in home.glob("*/*-cache")} == {"3", "4"}


@pytest.mark.slow
def test_an_entry_that_was_cut_short_is_replaced_in_silence(home, reviews, tmp_path):
    jaxrec.fit(reviews, "item_knn", out=tmp_path / "model")
    command = [sys.executable, "-m", "jaxrec", "recommend", tmp_path / "model", "--user=u1"]
    first = subprocess.run(command, capture_output=True, check=True)
    entries = list(home.glob("*/*-cache"))
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:20])
    again = subprocess.run(command, capture_output=True, check=True)
    assert entries and (again.stdout, again.stderr) == (first.stdout, b"")
    assert all(entry.stat().st_size > 20 for entry in entries)
