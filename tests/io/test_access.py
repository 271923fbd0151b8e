"""What a save does to the files, the groups and the disk around it."""

import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from jaxrec.io import folders
from jaxrec.io.atomic import replacing

ARRAYS = {"a": np.arange(3)}
as_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can act as other accounts")
# The two accounts share the group 5000, and neither lets its group write what it makes.
TWO_ACCOUNTS = """
import os, sys, numpy as np
from pathlib import Path
from jaxrec.io import folders
from jaxrec.training.checkpoints import Checkpoints

folders.write("warm", {}, {"a": np.arange(3)})
os.setgroups([5000])
os.umask(0o022)
for account in (5001, 5002, 5001):
    os.seteuid(0)
    os.setegid(account)
    os.seteuid(account)
    Checkpoints.open(Path(sys.argv[1]), {}, False, 0)  # A fit that was stopped leaves these.
    folders.write(sys.argv[1], {"by": account}, {"a": np.arange(account)})
    assert folders.read(sys.argv[1])[0]["by"] == account
"""


def test_an_open_file_that_is_named_by_its_number_is_added_to(tmp_path):
    (log := tmp_path / "log.txt").write_text("earlier\n")
    with log.open("a") as file:
        (link := tmp_path / "stdout").symlink_to(f"/dev/fd/{file.fileno()}")
        with replacing(link) as partial:
            partial.write_text("later\n")
    assert log.read_text() == "earlier\nlater\n"


@as_root
def test_a_save_keeps_the_owner_the_group_and_the_mode(tmp_path):
    folders.write(tmp_path, {}, ARRAYS, b"picture")
    for path in tmp_path.glob("[!.]*"):
        os.chown(path, 5001, 5000)
        path.chmod(0o640)
    folders.write(tmp_path, {}, {"a": np.arange(4)}, b"another")
    found = [path.stat() for path in tmp_path.glob("[!.]*")]
    assert [(s.st_uid, s.st_gid, stat.S_IMODE(s.st_mode)) for s in found] == [
        (5001, 5000, 0o640)
    ] * 3


@as_root
@pytest.mark.slow
def test_two_accounts_take_turns_in_their_groups_folder(tmp_path):
    with tempfile.TemporaryDirectory() as shared:
        os.chown(shared, 0, 5000)
        Path(shared).chmod(0o2775)
        subprocess.run([sys.executable, "-c", TWO_ACCOUNTS, shared], cwd=tmp_path, check=True)


def test_the_folder_is_synced_after_each_file_gets_its_name(tmp_path, monkeypatch):
    folder, synced = tmp_path / "model", []

    def record(file):
        if isinstance(file, int):
            is_ours = os.path.samestat(os.fstat(file), folder.stat())
            synced.append(sorted(p.suffix for p in folder.glob("[!.]*")) if is_ours else "parent")

    monkeypatch.setattr(os, "fsync", record)
    folders.write(folder, {}, ARRAYS)
    assert synced == ["parent", [".safetensors"], [".json", ".safetensors"]]
