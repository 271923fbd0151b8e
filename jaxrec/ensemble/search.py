"""Trying members for `auto`, and walking their settings while validation gains and time lasts."""

import dataclasses
import logging
import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from operator import methodcaller

import jax
import numpy as np

from jaxrec.base.items import is_large
from jaxrec.base.model import Cost, Model, TrainingData
from jaxrec.base.records import VALIDATION_K, Attempt
from jaxrec.ensemble import plan
from jaxrec.ensemble.budget import Speed, time_left
from jaxrec.ensemble.members import TREND, Kind, kinds_for, rounded
from jaxrec.ensemble.plan import Member
from jaxrec.ensemble.trials import Trial, carries_on, fit_member, priors_for
from jaxrec.errors import InputError
from jaxrec.training.fitting import fit_with_validation
from jaxrec.training.gradient import GradientModel
from jaxrec.training.limits import has_room
from jaxrec.training.run import Run
from jaxrec.training.validation import ValidationSplit, validation_users

_log = logging.getLogger(__name__)

# Learning the blend, beside what each member adds to that.
_BLENDING = Cost(device_work=1.2e12, setup_seconds=4)
# A VAE that gets less training than either of these adds nothing to the others.
_FEWEST_EPOCHS, _FEWEST_STEPS = 6, 2000
# With fewer likes, one that reads no text takes most of the time and adds only noise.
_FEWEST_LIKES = 30_000
# A guess at how long one trains, for the estimate of the time left.
_USUAL_EPOCHS, _USUAL_STEPS, _USUAL_VALIDATIONS = 8, 400, 8
# What a setting must score, as a multiple of the best so far.
_GAIN = 1.002
_USERS_FOR_ONE_STRETCH, _BUDGET_FOR_TWO_STRETCHES = 4000, 120
_NO_TIME, _NO_MEMORY = "it needs a larger budget.", "it needs more memory."


def blend_users(run: Run, catalogue: int) -> int:
    """The most that the reranker learns from. Over time, each has several times the features."""
    if is_large(catalogue):
        return 5000
    return 10_000 if run.aim.is_ordered else 24_000


@dataclasses.dataclass
class Search:
    data: TrainingData
    run: Run
    split: ValidationSplit
    reserved: float = 0
    """Seconds that are needed afterwards, whatever the members."""
    kept: list[Trial] = dataclasses.field(default_factory=list)
    attempts: list[Attempt] = dataclasses.field(default_factory=list)
    _to_come: list[Member] = dataclasses.field(default_factory=list)

    @cached_property
    def takes_earlier_stretch(self) -> bool:
        """A stretch with few users is a poor sample, so the blend has the one before too."""
        users = np.count_nonzero(np.diff(self.split.targets.likes.indptr))
        has_time = self.run.budget.seconds >= _BUDGET_FOR_TWO_STRETCHES
        return self.run.aim.is_a_stretch and has_time and bool(users < _USERS_FOR_ONE_STRETCH)

    @property
    def refits(self) -> int:
        return 1 + self.takes_earlier_stretch

    @property
    def blending(self) -> float:
        return self._blending(len(self.kept))

    def follow(self, members: Sequence[Member]) -> None:
        """Keeps exactly these members."""
        for number, member in enumerate(members, 1):
            self._to_come = list(members[number:])
            self.kept.append(self._try(member))

    def explore(self) -> None:
        """Keeps the best setting of each kind of member that there is time and memory for."""
        has_many = self.data.likes.nnz >= _FEWEST_LIKES or self.run.epochs or self.run.steps
        kinds = [
            (kind, starts)
            for kind in kinds_for(self.run.aim)
            if (has_many or not kind.needs_many_likes) and (starts := kind.starts(self.data))
        ]
        stand_ins: dict[str, Kind] = {}
        for number, (kind, starts) in enumerate(kinds, 1):
            self._to_come = [
                s[0] for later, s in kinds[number:] if not self._skip_reason(later, s[0])
            ]
            if self._add(kind, starts) and kind.gives_way_to:
                stand_ins[starts[0].name] = kind
            names = {tried.member.name for tried in self.kept}
            for name, each in stand_ins.items():
                if all(names.intersection(group) for group in each.gives_way_to):
                    self.kept = [tried for tried in self.kept if tried.member.name != name]
        if len(self.kept) == 1 and self.run.aim.is_ordered:
            self._add(TREND, TREND.starts(self.data))

    def _add(self, kind: Kind, starts: Sequence[Member]) -> bool:
        """Tries and keeps the first that nothing is in the way of."""
        member = next((each for each in starts if not self._skip_reason(kind, each)), starts[-1])
        if reason := self._skip_reason(kind, member):
            _log.info(f"Skipped {member.text()}: {reason}")
            return False
        seconds = math.inf
        if member.model.stops_early:  # It ends with a validation, after the deadline.
            seconds = self._allowance(kind, member) - self._validating
        if tried := self._attempt(member, seconds):
            self.kept.append(tried)
            self._tune(kind)
        return bool(tried)

    def _skip_reason(self, kind: Kind, member: Member) -> str:
        if kind.is_needed:
            return ""
        steps = min(self._steps(member, _FEWEST_EPOCHS), _FEWEST_STEPS)
        if self.speed.fit_seconds(cost := self._cost(member.model), steps) > self._allowance(
            kind, member
        ):
            return _NO_TIME
        held = sum(leaf.nbytes for tried in self.kept for leaf in jax.tree.leaves(tried.fit.state))
        return "" if has_room(cost, held) else _NO_MEMORY

    def _allowance(self, kind: Kind, member: Member) -> float:
        """The seconds for one fit, which leave time to blend it and to bring it up to date."""
        blending = self._blending(len(self.kept) + 1) - self.blending
        seconds = (self._spare() - blending) / (1 + self.refits * self._refit_share(member.model))
        if member.model.stops_early:
            return kind.share * seconds
        return min(seconds, kind.share * self.run.budget.seconds)

    def _spare(self) -> float:
        return self.run.budget.left() - 1.1 * self._closing(self.kept)

    def _closing(self, kept: Sequence[Trial]) -> float:
        refitting = self.refits * sum(tried.seconds for tried in kept)
        return self.reserved + refitting + self._blending(len(kept))

    def _blending(self, members: int) -> float:
        if members < 2:
            return 0
        scoring = (
            self.refits * members * self._scoring(blend_users(self.run, self.data.shape[1])) / 2
        )
        return self.speed.fit_seconds(_BLENDING) + scoring

    def _refit_share(self, model: Model) -> float:
        """The time to bring it up to more data, as a share of its first fit's."""
        if isinstance(model, GradientModel) and carries_on(model, self.data):
            return model.update_steps * 0.1
        return 1

    def _scoring(self, users: int) -> float:
        return self.speed.scoring_seconds(min(users, self.data.shape[0]), self.data.shape[1])

    @property
    def _validating(self) -> float:
        return self._scoring(validation_users(self.data.shape[1]))

    def _steps(self, member: Member, epochs: int) -> int:
        model = member.model
        return epochs * model.steps_per_epoch(self.data) if isinstance(model, GradientModel) else 0

    def _tune(self, kind: Kind) -> None:
        """A coordinate search from the latest member."""
        budget, best = self.run.budget, self.kept[-1]
        until = budget.spent() + min(kind.tuning_share * budget.seconds, self._spare() / 2)
        for names in kind.moves:
            for scale in (kind.factor, 1 / kind.factor):
                origin = best
                while budget.spent() + best.seconds < until:
                    new = {name: _scaled(best.member.model, name, scale) for name in names}
                    tried = self._attempt(plan.member(best.member.model, **new))
                    if not tried or tried.score <= best.score * _GAIN:
                        break
                    self.kept[-1] = best = tried
                if best is not origin:
                    break

    def _attempt(self, member: Member, seconds: float = math.inf) -> Trial | None:
        try:
            return self._try(member, seconds)
        except InputError as error:
            _log.info(f"Skipped {member.text()}: {error}")
            return None

    def _try(self, member: Member, seconds: float = math.inf) -> Trial:
        model, rest = member.model, self.split.rest
        run = self.run.within(seconds).for_steps(member.steps)
        if model.stops_early and run.steps:
            fit = fit_member(member, self.data._replace(interactions=rest), run)
        else:
            fit = fit_with_validation(model, self.split, priors_for(model, self.data.side), run)
        taken, member = run.budget.spent(), Member(member.name, fit.model, fit.training.steps)
        curve = fit.training.curve
        needed = member.steps / curve[-1].step if len(curve) > 1 else 1  # None after its best.
        tried = Trial(member, fit, rest, taken * needed * self._refit_share(model))
        if not model.stops_early:
            self.speed.observe(self._guess(member), taken)
        if curve:
            self.attempts.append(Attempt(member.text(), tried.score))
            result = f"NDCG@{VALIDATION_K} {tried.score:.4f} in {taken:3.0f} s: {member.text()}."
            _log.info(f"{result} {time_left(self._seconds_left(tried), self.run)}")
        return tried

    def _guess(self, member: Member) -> float:
        """At the seconds of a trial."""
        steps = member.steps or max(self._steps(member, _USUAL_EPOCHS), _USUAL_STEPS)
        validations = _USUAL_VALIDATIONS if member.model.stops_early else 1
        fitting = self.speed.fit_seconds(self._cost(member.model), steps)
        return fitting + validations * self._validating

    def _seconds_left(self, latest: Trial) -> float:
        kept = [each for each in self.kept if each.member.name != latest.member.name]
        return self._closing([*kept, latest]) + sum(
            self._guess(each) * (1 + self.refits * self._refit_share(each.model))
            for each in self._to_come
        )

    @cached_property
    def _cost(self) -> Callable[[Model], Cost]:
        return cache(methodcaller("cost", self.data))

    @cached_property
    def speed(self) -> Speed:
        return Speed.measure(self.run.budget.clock)


def _scaled(model: Model, name: str, scale: float) -> float:
    least = model.declarations[name][1].bounds[0]
    return max(least or 0, rounded(scale * model.options[name]))
