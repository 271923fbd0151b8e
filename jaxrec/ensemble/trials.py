"""A member that has been fitted to part of the data, and how it is brought up to more of it."""

import math
from typing import NamedTuple

from jaxrec.base.model import BeforeUpdate, Fit, Model, TrainingData, takes_item_priors
from jaxrec.base.records import best_of
from jaxrec.data.interactions import Interactions
from jaxrec.ensemble.plan import Member
from jaxrec.side import SideFeatures
from jaxrec.training.fitting import fit_once, require_finite
from jaxrec.training.gradient import GradientModel
from jaxrec.training.run import Run


class Trial(NamedTuple):
    member: Member
    fit: Fit
    data: Interactions
    """That which it has been fitted to."""
    seconds: float = 0
    """About what it takes to bring it up to more."""

    @property
    def score(self) -> float:
        curve = self.fit.training.curve
        return best_of(curve).score if curve else math.nan

    def brought_up_to(self, data: TrainingData, run: Run, seconds: float = math.inf) -> Fit:
        """It carries on from its weights if it can, and else is fitted afresh."""
        model, more, run = self.fit.model, data.interactions, run.within(seconds)
        if not carries_on(model, data):
            return fit_member(self.member, data, run)
        new = data._replace(
            side=self.fit.side, new_share=1 - len(self.data.events) / len(more.events)
        )
        earlier = BeforeUpdate(self.fit.state, self.data.shape)
        state = model.update(earlier, new, run.for_steps(self.member.steps))
        require_finite(state)
        return self.fit._replace(state=run.layout(data.shape).for_scoring(state))


def carries_on(model: Model, data: TrainingData) -> bool:
    """Whether a few more steps bring it up to more data as well as a whole fit would.

    They do not over time, as later events bring new items. Nor do they if features are made anew
    from more data, as the weights would no longer match those.
    """
    log, has_priors = data.interactions, data.side.users or data.side.items
    reads_reviews = model.options.get("text_features", "none") != "none"
    has_features = has_priors or log.user_table or log.item_table or reads_reviews
    return isinstance(model, GradientModel) and not (has_features or data.aim.is_ordered)


def priors_for(model: Model, priors: SideFeatures) -> SideFeatures:
    """The caller's priors go to a member that takes them for both users and items."""
    return priors if takes_item_priors(model) else SideFeatures()


def fit_member(member: Member, data: TrainingData, run: Run) -> Fit:
    priors = priors_for(member.model, data.side)
    return fit_once(member.model, data.interactions, priors, run.for_steps(member.steps))
