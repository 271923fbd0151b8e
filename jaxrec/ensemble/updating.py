"""Updating `auto`: its members learn from the new events, and its reranker stays as it is."""

from collections.abc import Sequence

from jaxrec.base.model import BeforeUpdate, State, TrainingData, UpdatesQuickly
from jaxrec.ensemble.features import item_statistics
from jaxrec.ensemble.fitting import compact
from jaxrec.ensemble.new_items import launches
from jaxrec.ensemble.plan import Member
from jaxrec.side import SideFeatures
from jaxrec.training.run import Run


def update_ensemble(
    members: Sequence[Member], earlier: BeforeUpdate, data: TrainingData, run: Run
) -> State:
    old = earlier.state
    state = {"blend": old["blend"]} | item_statistics(data, old, "is_new" in old)
    state |= launches(old, state["is_new"]) if "is_new" in old else {}
    for number, (_, model, steps) in enumerate(members):
        name, side = f"member_{number}", data.side if model.reads_text else SideFeatures()
        own = data._replace(side=side.with_attributes_in([data.side] if model.reads_tables else []))
        before = earlier._replace(state=old.get(name, {}))
        update = model.update_quickly if isinstance(model, UpdatesQuickly) else model.update
        state[name] = update(before, own, run.for_steps(steps))
    return compact(state)
