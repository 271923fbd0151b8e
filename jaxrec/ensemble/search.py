"""Trying members for `auto`, and walking their settings while validation gains and time lasts."""

import dataclasses
import logging
import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import jax

from jaxrec.base.model import Cost, Fit, Model, TrainingData
from jaxrec.base.records import VALIDATION_K, VALIDATION_USERS, Attempt, best_of
from jaxrec.data.interactions import Interactions
from jaxrec.ensemble import plan, starts
from jaxrec.ensemble.budget import Speed
from jaxrec.ensemble.forecast import Forecast, time_left
from jaxrec.ensemble.plan import Member
from jaxrec.errors import InputError
from jaxrec.text.side import SideFeatures
from jaxrec.training.fitting import fit_once, fit_with_validation
from jaxrec.training.gradient import GradientModel
from jaxrec.training.limits import has_room
from jaxrec.training.run import Run
from jaxrec.training.validation import ValidationSplit

_log = logging.getLogger(__name__)

# Learning the blend and saving, beside what the members need.
_CLOSING_SECONDS = 5
# A VAE that gets fewer passes than this adds nothing to the others.
_FEWEST_EPOCHS = 6
# A guess at how long one trains, for the estimate of the time left.
_USUAL_EPOCHS, _USUAL_STEPS, _USUAL_VALIDATIONS = 22, 400, 25
# What a setting must score, as a multiple of the best so far.
_GAIN = 1.001
NO_TIME, _NO_MEMORY = "it needs a larger budget.", "it needs more memory."


class Trial(NamedTuple):
    """A member, fitted without the validation likes."""

    member: Member
    fit: Fit
    seconds: float
    """What fitting it once more would take."""

    @property
    def score(self) -> float:
        curve = self.fit.training.curve
        return best_of(curve).score if curve else math.nan

    @property
    def refit_seconds(self) -> float:
        """A guess that leaves out the steps after its best, where `seconds` is on the safe side."""
        curve = self.fit.training.curve
        return self.seconds * (0.8 * self.member.steps / curve[-1].step if len(curve) > 1 else 1)


def blend_users(run: Run) -> int:
    """The most that the reranker learns from. Over time, each has several times the features."""
    return 24_000 if run.protocol == "interactions" else 10_000


def priors_for(model: Model, priors: SideFeatures) -> SideFeatures:
    """The caller's priors go to a member that takes them for both users and items."""
    return priors if model.takes_item_priors else SideFeatures()


@dataclasses.dataclass
class Search:
    data: Interactions
    priors: SideFeatures
    run: Run
    split: ValidationSplit
    kept: list[Trial] = dataclasses.field(default_factory=list)
    attempts: list[Attempt] = dataclasses.field(default_factory=list)

    forecast: Forecast = dataclasses.field(default_factory=Forecast)

    def expect(self, members: Sequence[Member]) -> None:
        """Notes trials to come, for the estimate of the time left."""
        for member in members:
            cost = self.cost(member)
            steps = member.steps or self._steps(member, _USUAL_EPOCHS, _USUAL_STEPS)
            fitting = self.speed.fit_seconds(cost._replace(setup_seconds=0), steps)
            validations = _USUAL_VALIDATIONS if member.model.stops_early else 1
            validating = validations * self._scoring(VALIDATION_USERS)
            self.forecast.expect(member.name, cost.setup_seconds, fitting, validating)

    def _time_left(self, latest: Trial) -> str:
        self.forecast.finished(latest.member.name, latest.refit_seconds)
        return time_left(
            self.forecast.seconds(self._refits, self._blending) + _CLOSING_SECONDS, self.run
        )

    @property
    def _blending(self) -> float:
        """The seconds that each member adds to learning the blend."""
        return self._scoring(blend_users(self.run))

    def _steps(self, member: Member, epochs: int, least: int = 0) -> int:
        if not isinstance(member.model, GradientModel):
            return 0
        return max(epochs * member.model.steps_per_epoch(TrainingData(self.data)), least)

    def follow(self, members: Sequence[Member]) -> None:
        """Keeps exactly these members."""
        self.expect(members)
        self.kept += [self._try(member) for member in members]

    def spare(self) -> float:
        """The seconds that are not needed to blend and refit what has been kept."""
        reserved = self._refits * sum(1.1 * tried.seconds + self._blending for tried in self.kept)
        return self.run.budget.left() - reserved - _CLOSING_SECONDS

    def add(
        self, member: Member, obstacle: str | None = None, seconds: float = math.inf
    ) -> Trial | None:
        """Tries and keeps the member, unless something is in the way."""
        obstacle = self.obstacle(member) if obstacle is None else obstacle
        if obstacle:
            _log.info(f"Skipped {member.text()}: {obstacle}")
            self.forecast.cancel(member.name)
        elif tried := self._attempt(member, seconds):
            self.kept.append(tried)
            return tried
        return None

    def _attempt(self, member: Member, seconds: float = math.inf) -> Trial | None:
        try:
            return self._try(member, seconds)
        except InputError as error:
            _log.info(f"Skipped {member.text()}: {error}")
            return None

    def add_vae(self, member: Member, share: float) -> None:
        # Some of its share is for training again.
        seconds = share * (self.spare() - self._blending) / (1 + 1.1 * self._refits)
        needed = self.speed.fit_seconds(self.cost(member), self._steps(member, _FEWEST_EPOCHS))
        obstacle = NO_TIME if needed > seconds else self._crowding(member)
        # It ends with a validation, after the deadline.
        self.add(member, obstacle, seconds - self._scoring(VALIDATION_USERS))

    def obstacle(self, member: Member) -> str:
        needed = (1 + self._refits) * self.speed.fit_seconds(self.cost(member))
        needed += self._scoring(VALIDATION_USERS) + self._blending
        return NO_TIME if needed > self.spare() else self._crowding(member)

    def _crowding(self, member: Member) -> str:
        held = sum(leaf.nbytes for tried in self.kept for leaf in jax.tree.leaves(tried.fit.state))
        return "" if has_room(self.cost(member), held) else _NO_MEMORY

    def _scoring(self, users: int) -> float:
        return self.speed.scoring_seconds(min(users, self.data.shape[0]), self.data.shape[1])

    def climb(self, best: Trial, moves: list[list[str]], factor: float, share: float) -> None:
        """Scales each move's options up or else down by `factor`, for as long as that gains."""
        place = next(number for number, tried in enumerate(self.kept) if tried is best)
        until = self.run.budget.spent() + min(share * self.run.budget.seconds, self.spare() / 2)
        for names in moves:
            for scale in (factor, 1 / factor):
                origin = best
                while self.run.budget.spent() + best.seconds < until:
                    old = best.member.model.options
                    new = {name: _scaled(best.member.model, name, scale) for name in names}
                    tried = self._attempt(plan.member(best.member.name, **old | new))
                    if not tried or tried.score <= best.score * _GAIN:
                        break
                    self.kept[place] = best = tried
                if best is not origin:
                    break
        self.forecast.cancel(best.member.name)

    def _try(self, member: Member, seconds: float = math.inf) -> Trial:
        model, run = member.model, self.run.within(seconds).for_steps(member.steps)
        priors = priors_for(model, self.priors)
        if model.stops_early and run.steps:
            fit = fit_once(model, self.split.rest, priors, run)
        else:
            fit = fit_with_validation(model, self.split, priors, run)
        tried = Trial(Member(member.name, fit.model, fit.training.steps), fit, run.budget.spent())
        if fit.training.curve:
            text = tried.member.text()
            self.attempts.append(Attempt(text, tried.score))
            result = f"NDCG@{VALIDATION_K} {tried.score:.4f} in {tried.seconds:3.0f} s"
            _log.info(f"{result}: {text}. {self._time_left(tried)}")
        return tried

    @property
    def _refits(self) -> int:
        """A member is fitted again on all rows and, over time, on an earlier part too."""
        return 2 if self.run.protocol == "time" else 1

    def cost(self, member: Member) -> Cost:
        return member.model.cost(TrainingData(self.data))

    @cached_property
    def speed(self) -> Speed:
        return Speed.measure(self.run.budget.clock)


def _scaled(model: Model, name: str, scale: float) -> float:
    least = model.declarations[name][1].bounds[0]
    return max(least or 0, starts.rounded(scale * model.options[name]))


def fit_member(
    member: Member, data: Interactions, priors: SideFeatures, run: Run, seconds: float = math.inf
) -> Fit:
    its_run = run.within(seconds).for_steps(member.steps)
    return fit_once(member.model, data, priors_for(member.model, priors), its_run)
