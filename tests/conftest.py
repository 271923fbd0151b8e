import gc
import os
from pathlib import Path

import jax
import pytest

import jaxrec
from jaxrec.cli.main import run

# The tests' data is tiny, so compiling it well would take longer than running it badly.
jax.config.update("jax_disable_most_optimizations", True)
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # For the processes that tests start.


@pytest.fixture(scope="module", autouse=True)
def without_old_programs():
    """Each compiled program holds memory maps, and Linux aborts a process with 65,530 of them."""
    jax.clear_caches()
    gc.collect()


@pytest.fixture(scope="session")
def reviews():
    return jaxrec.synthetic_reviews(users=300)


@pytest.fixture(scope="session")
def split(reviews):
    return jaxrec.hold_out(jaxrec.read(reviews), 0.2)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("JAXREC_DATA"):
        pytest.skip("JAXREC_DATA does not name a folder of real data")
    return Path(os.environ["JAXREC_DATA"])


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
