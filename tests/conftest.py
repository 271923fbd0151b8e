import contextlib
import gc
import os
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
import threadpoolctl

import jaxrec
from jaxrec.cli.main import run

# The tests' data is tiny, so compiling it well would take longer than running it badly.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # For the processes that tests start.
QUICK = "--xla_backend_optimization_level=1 --xla_cpu_parallel_codegen_split_count=1"
if jax.__version_info__ < (0, 11):  # XLA aborts on a flag that it has dropped.
    os.environ["XLA_FLAGS"] = f"{QUICK} --xla_cpu_use_fusion_emitters=false"
# A GPU would add in an order that changes from run to run, and spend most of its time on tuning.
ON_A_GPU = "--xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=0"
os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {ON_A_GPU}"
threadpoolctl.threadpool_limits(1)  # Each worker has one core.


@pytest.fixture(scope="module", autouse=True)
def fresh_compiler(request):
    jax.config.update(
        "jax_disable_most_optimizations", not request.node.get_closest_marker("optimised")
    )
    # Each compiled program holds memory maps, and Linux aborts a process with 65,530 of them.
    jax.clear_caches()
    gc.collect()


@pytest.fixture(scope="session", autouse=True)
def gensim_or_skip():
    """Python 3.14 has no gensim, so there a test is skipped when it comes to need it."""
    with pytest.MonkeyPatch.context() as patch:
        if sys.version_info >= (3, 14):
            patch.setattr(
                "jaxrec.text.vectors._gensim", lambda name: pytest.importorskip(f"gensim.{name}")
            )
        yield


@pytest.fixture(scope="session")
def reviews():
    return jaxrec.synthetic_reviews(users=300)


@pytest.fixture(scope="session")
def split(reviews):
    return jaxrec.hold_out(jaxrec.read(reviews), 0.2)


@pytest.fixture(scope="session")
def log():
    """A made-up shop's log. Users go through one of four series in order, follow the latest
    craze, and come back to a staple of their own."""
    rng, rows = np.random.default_rng(0), []
    for user in range(300):
        series, part, staple = user % 4, rng.integers(20), f"staple {rng.integers(30)}"
        for day in np.sort(rng.choice(300, 16, replace=False)):
            kind = rng.choice(3, p=[0.55, 0.2, 0.25])
            part += kind == 0
            rows.append(
                (
                    user,
                    [f"series {series}.{part % 20}", f"craze {(day + 10) // 40}", staple][kind],
                    day,
                )
            )
    return pd.DataFrame(rows, columns=["user", "item", "time"])


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("JAXREC_DATA"):
        pytest.skip("JAXREC_DATA does not name a folder of real data")
    return Path(os.environ["JAXREC_DATA"])


@pytest.fixture(scope="session")
def as_if_large():
    """A context in which `auto` searches the tests' tiny data as fully as it would large data."""

    @contextlib.contextmanager
    def context():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("jaxrec.ensemble.members._SMALL_LIKES", 0)
            patch.setattr("jaxrec.ensemble.search._FEWEST_LIKES", 0)
            yield

    return context


@pytest.fixture
def cli(capfd):
    """Runs a command line and returns its exit status, stdout and stderr."""

    def run_captured(*arguments):
        capfd.readouterr()
        return run([str(argument) for argument in arguments]), *capfd.readouterr()

    return run_captured


@pytest.fixture
def compilations():
    """The names of the functions that XLA has compiled during the test."""
    names = []

    def listen(event, seconds, fun_name=None, **_):
        if event == "/jax/core/compile/backend_compile_duration":
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)
