"""Updating an item-item table that is too slow to solve afresh every night."""

import dataclasses

import numpy as np
from jax import Array

from jaxrec.base.model import DirectModel, State, TrainingData
from jaxrec.data.ids import Ids
from jaxrec.data.timeline import trend

# About five seconds of two cores.
_MOST_WORK = 6e11
_HALF_LIFE = 0.5


def with_active_rows_solved(
    model: DirectModel, old: State, data: TrainingData, key: Array
) -> State:
    """Solves among the items that are most liked lately. The others keep their old rows."""
    share = (_MOST_WORK / model.cost(data).host_work) ** (1 / 3)
    if share >= 1 or "neighbours" not in old:
        return model.solve(data, key)
    whole, items, width = data.interactions, data.shape[1], old["weights"].shape[1]
    count = min(items, max(int(share * items), 2 * width + 1))
    active = np.sort(np.argsort(-trend(whole, _HALF_LIFE), kind="stable")[:count])
    events = whole.events.take(np.isin(whole.events.items, active))
    events = dataclasses.replace(events, items=np.searchsorted(active, events.items).astype("i4"))
    among = dataclasses.replace(whole, item_ids=Ids(range(count)), events=events, item_table=None)
    new = model.solve(data._replace(interactions=among), key)
    if count == items:
        return new
    state = {name: np.pad(table, ((0, items - len(table)), (0, 0))) for name, table in old.items()}
    state["weights"][active], state["neighbours"][active] = (
        new["weights"],
        active[new["neighbours"]],
    )
    return state
