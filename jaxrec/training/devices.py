"""Where a fit runs: on one device, on a mesh of them, or in several processes."""

import dataclasses
import os
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from jaxrec.errors import InputError
from jaxrec.options import checked

_AXIS = "devices"
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# Facts about this whole process. On a TPU, `jax.process_index` is not the number that was given.
_process = types.SimpleNamespace(number=0, first_user=None)


def join_cluster(
    coordinator: str, processes: int, process: int, local_devices: Sequence[int] | None = None
) -> None:
    """Joins other processes, which must then all make the same `fit` on the same data.

    Call it before anything else that uses JAX. Process 0 is the one that writes files.

    Args:
        coordinator: `host:port` of process 0, which listens there.
        processes: how many there are.
        process: this one's number, from 0.
        local_devices: which of this machine's GPUs it takes, if it shares them with others.
    """
    processes = checked("processes", processes, int, least=1)
    process = checked("process", process, int, least=0, below=processes)
    if not coordinator.rpartition(":")[2].isdigit():
        raise InputError(f"coordinator must be HOST:PORT, not {coordinator!r}.")
    # That service would swallow SIGTERM, at which a fit must write a checkpoint and stop.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        coordinator,
        processes,
        process,
        local_device_ids=None
        if local_devices is None
        else checked("local_devices", local_devices, tuple[int, ...], least=0),
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,
    )
    _process.number = process


def is_writer() -> bool:
    """Whether this is the one process that writes files."""
    return _process.number == 0


def require_own_process() -> None:
    """Refuses to use JAX in a fork of a process that has used it, where it would hang."""
    _process.first_user = _process.first_user or os.getpid()
    if _process.first_user != os.getpid():
        raise InputError(
            "JAX cannot run in a worker that was forked after its first use. Start workers with "
            "multiprocessing.get_context('spawn'), and load the model in each."
        )


def on_first_process(value: float) -> float:
    """Process 0's value, so that all processes take the same turn."""
    if jax.process_count() == 1:
        return value
    return float(multihost_utils.broadcast_one_to_all(np.float32(value), is_source=is_writer()))


def max_over_processes(number: int) -> int:
    """The highest that any process has."""
    if jax.process_count() == 1:
        return number
    return int(multihost_utils.process_allgather(np.int32(number)).max())


def host_memory() -> float:
    """The bytes that this machine has, or that a container or a scheduler allows of them."""
    if not hasattr(os, "sysconf"):
        return np.inf
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.is_file() else ():
        _, controllers, group = line.split(":", 2)
        for folder in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
            file = (
                _CGROUPS
                / controllers
                / folder
                / ("memory.limit_in_bytes" if controllers else "memory.max")
            )
            if file.is_file() and (limit := file.read_text().strip()).isdigit():
                limits.append(int(limit))
    return min(limits)


def device_memory() -> float:
    """The bytes that one device has."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit") or host_memory()


@dataclasses.dataclass(frozen=True)
class Layout:
    """How a training step is spread. XLA works out the traffic between devices."""

    mesh: Mesh | None = None
    """None for one device."""
    split_widths: tuple[int, ...] = ()
    """An array of the state that has a side of one of these lengths is split, not copied."""

    @classmethod
    def over(cls, count: int | None, split_widths: tuple[int, ...] = ()) -> Self:
        """Over the first `count` devices, or else all of them."""
        devices = jax.devices()
        if count is not None and count > len(devices):
            raise InputError(f"devices is {count}, but JAX sees only {len(devices)}.")
        if jax.process_count() > 1 and count not in (None, len(devices)):
            raise InputError("Several processes use all their devices. Leave devices out.")
        if len(devices := devices[:count]) == 1:
            return cls()
        return cls(Mesh(devices, _AXIS, axis_types=(AxisType.Auto,)), split_widths)

    def __len__(self) -> int:
        return self.mesh.size if self.mesh else 1

    def __str__(self) -> str:
        device, processes = jax.devices()[0], jax.process_count()
        kind = "CPU" if device.platform == "cpu" else device.device_kind
        if len(self) == 1:
            return f"the {kind}"
        return f"{len(self)} {kind} devices" + f" in {processes} processes" * (processes > 1)

    @property
    def by_rows(self) -> NamedSharding | None:
        """For an array with a row for each member of a batch."""
        return NamedSharding(self.mesh, PartitionSpec(_AXIS)) if self.mesh else None

    @property
    def splits_for_scoring(self) -> bool:
        """Several processes do not, as each ranks by itself."""
        return bool(self.split_widths) and jax.process_count() == 1

    def made(self, make: Callable[[], Any]) -> Any:
        """`place(make())`, but with no split array ever whole on one device."""
        return (
            jax.jit(lambda: self.keep(make()))() if self.splits_for_scoring else self.place(make())
        )

    def place(self, tree: Any) -> Any:
        """Puts on the mesh a tree that every process holds whole."""
        if not self.mesh:
            return jax.device_put(tree)

        def placed(leaf: Any) -> jax.Array:
            if jax.process_count() == 1:
                return jax.device_put(leaf, self._sharding(leaf.shape))
            whole = np.asarray(leaf)
            return jax.make_array_from_callback(
                whole.shape, self._sharding(whole.shape), whole.__getitem__
            )

        return jax.tree.map(placed, tree)

    def keep(self, tree: Any) -> Any:
        """Holds a tree, under `jit`, to the places that `place` gave it."""
        if not self.mesh:
            return tree
        shardings = jax.tree.map(lambda leaf: self._sharding(leaf.shape), tree)
        return jax.lax.with_sharding_constraint(tree, shardings)

    def to_host(self, tree: Any) -> Any:
        """The tree whole, in NumPy arrays. Every process must call it."""
        if jax.process_count() > 1:
            return multihost_utils.process_allgather(tree, tiled=True)
        return jax.tree.map(np.asarray, tree)

    def for_scoring(self, tree: Any) -> Any:
        """Split, if this process's devices split the layers, and else whole on its first device."""
        if self.splits_for_scoring:
            return self.place(tree)
        arrays = (leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array))
        is_spread = any(len(array.sharding.device_set) > 1 for array in arrays)
        return jax.device_put(jax.tree.map(np.array, self.to_host(tree)) if is_spread else tree)

    def _sharding(self, shape: tuple[int, ...]) -> NamedSharding:
        assert self.mesh
        even = [axis for axis, length in enumerate(shape) if length % len(self) == 0]
        if not even or not set(shape) & set(self.split_widths):
            return NamedSharding(self.mesh, PartitionSpec())
        longest = max(even, key=shape.__getitem__)
        return NamedSharding(self.mesh, PartitionSpec(*[None] * longest, _AXIS))
