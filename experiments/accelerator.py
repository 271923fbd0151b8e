"""Runs the wide benchmark and the tests on the GPU or TPU that is present, and writes a report.

python -m experiments.accelerator --out=DIR
"""

import os
import subprocess
import sys
from pathlib import Path

from absl import flags

import jaxrec
from experiments import binary, wide

_TESTS = flags.DEFINE_bool("tests", True, "whether to run the tests after the benchmark")
_MOST_WORKERS = 16
_DESCRIBE = "import jax; d = jax.devices()[0]; print(d.platform, jax.__version__, d.device_kind)"


def main() -> None:
    # In a process of its own, as one that has seen a TPU keeps it from all others.
    described = subprocess.check_output([sys.executable, "-c", _DESCRIBE], text=True)
    platform, version, kind = described.strip().split(maxsplit=2)
    if platform == "cpu":
        raise jaxrec.InputError("JAX sees no GPU or TPU. Install the extra cuda, cuda13 or tpu.")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # So that processes can share a GPU.
    report, status = [f"Measured on: {kind}, with jax {version}.", *wide.report()], 0
    if _TESTS.value:
        binary.write("tables.md", "\n\n".join(report))  # The tests take longer, and may be stopped.
        status, summary = _tests(min(os.cpu_count() or 1, _MOST_WORKERS) * (platform == "gpu"))
        report.append(f"### Tests\n\n```\n{summary}\n```")
    binary.publish(report)
    sys.exit(status)


def _tests(workers: int) -> tuple[int, str]:
    """The exit status, and the lines that name what failed and count what passed."""
    binary.write("tests.log", "")
    command = [sys.executable, "-m", "pytest", "-q", "-m", "not slow", f"--numprocesses={workers}"]
    with (path := Path(binary.OUT.value, "tests.log")).open("w") as log:
        status = subprocess.run([*command, "--dist=worksteal"], stdout=log).returncode
    *lines, counts = path.read_text().splitlines() or ["pytest did not start."]
    failures = [line for line in lines if line.startswith(("FAILED", "ERROR"))]
    return status, "\n".join([*failures, counts])


if __name__ == "__main__":
    flags.FLAGS.set_default("sizes", "100000x100000x2000000")
    flags.FLAGS.set_default("models", "mult_vae,jova_hinge,sequence_vae,ials")
    flags.FLAGS.set_default("cold", False)
    binary.start(main, needs_data=False)
