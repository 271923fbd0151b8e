"""Refusing, before it starts, a fit that the memory cannot hold."""

from jaxrec.base.model import Cost, Model, TrainingData
from jaxrec.base.registry import configure
from jaxrec.errors import InputError
from jaxrec.training.devices import Layout, device_memory, host_memory, on_first_process

GIB = 2**30


def check_memory(model: Model, data: TrainingData, layout: Layout) -> None:
    needed, available = _tightest(model.cost(data), layout)
    if needed <= available:
        return
    users, items = data.shape
    widths = (w for w in (256, 64, 16) if has_room(configure("ials", {"latent": w}).cost(data)))
    remedy = next((f"ials with latent={width}" for width in widths), "popular")
    if len(layout) > 1 and not layout.split_widths and model.stops_early:
        needed_if_split, _ = _tightest(model.cost(data), Layout(layout.mesh, data.shape))
        remedy = "split_layers" if needed_if_split <= available else remedy
    raise InputError(
        f"This model needs about {needed / GIB:,.0f} GiB for {users:,} users and {items:,} items, "
        f"and there are {available / GIB:,.0f}. Try {remedy}, which would fit."
    )


def has_room(cost: Cost, held: int = 0) -> bool:
    """Whether a fit leaves half the memory free, when other models hold `held` bytes."""
    needed, available = _tightest(cost._replace(memory=cost.memory + 2 * held), Layout())
    return bool(on_first_process(needed < available / 2))


def _tightest(cost: Cost, layout: Layout) -> tuple[float, float]:
    """The bytes needed and those available, on the host or on a device, whichever is fuller."""
    layers = cost.layer_memory / (len(layout) if layout.split_widths else 1)
    if layout.split_widths and not layout.splits_for_scoring:
        layers += 0.4 * cost.layer_memory  # The weights and their best are gathered.
    on_device = cost.memory + layers + cost.batch_memory / len(layout)
    places = [(on_device, device_memory()), (cost.host_memory, host_memory())]
    return max(places, key=lambda place: place[0] / place[1])
