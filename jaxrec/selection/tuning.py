"""Searching a model's declared space of hyperparameters, on validation only."""

import dataclasses
import logging
import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from jaxrec.base.config import Range, Space
from jaxrec.base.model import side_features
from jaxrec.base.records import VALIDATION_K, best_of
from jaxrec.base.registry import ModelLike, configure, name_of, preset_options
from jaxrec.data.reading import Data, read, reading_options
from jaxrec.data.splits import Validation
from jaxrec.ensemble.auto import Auto
from jaxrec.errors import Diverged, InputError
from jaxrec.options import as_text, checked
from jaxrec.side import SideFeatures
from jaxrec.training.fitting import fit_with_validation
from jaxrec.training.run import Budget, Clock, Run
from jaxrec.training.validation import settled_protocol, validation_split

_log = logging.getLogger(__name__)

_USUAL_TRIALS = 20
# Budgets are short, so the search starts to follow the scores early.
_RANDOM_TRIALS = 4


class Trial(NamedTuple):
    options: dict[str, Any]
    score: float
    """The best validation NDCG@100; minus infinity if training diverged."""
    steps: int | None
    """How long training took to reach it, for a model trained by gradient descent."""


@dataclasses.dataclass(frozen=True)
class Tuning:
    """The result of `tune`. Use it as `jaxrec.fit(data, model, **tuning.best.options)`."""

    trials: tuple[Trial, ...]
    """In order. The first has the model's defaults."""

    @property
    def best(self) -> Trial:
        return max(self.trials, key=lambda trial: trial.score)


def tune(
    data: Data,
    model: ModelLike = "jova_hinge",
    *,
    trials: int | None = None,
    budget: float | None = None,
    seed: int = 0,
    epochs: int | None = None,
    validation: Validation = 0.1,
    protocol: str | None = None,
    clock: Clock = time.monotonic,
    **fixed: Any,
) -> Tuning:
    """Searches for the options with the best validation NDCG@100, with Optuna.

    Args:
        data: the training data alone.
        model: a name that `jaxrec models` lists, or a model object, whose changed options stay.
        trials: the most settings to try; 20 if there is no budget either.
        budget: seconds, not counting text features. The defaults are always tried in full. Any
            later trial ends at its first validation after the budget, with its best score so far.
        seed: fixes the search and each fit, though a budget also depends on the machine's speed.
        epochs: as in `fit`.
        validation: as in `fit`.
        protocol: as in `fit`.
        clock: as in `fit`.
        **fixed: options that are kept as given and not searched; and any of `read`'s.
    """
    reading = reading_options(fixed)
    fixed = {**preset_options(model, fixed.pop("preset", None)), **fixed}
    defaults, name = configure(model, fixed), name_of(model)
    if isinstance(defaults, Auto):
        raise InputError("auto tunes itself when it is fitted. To tune, name another model.")
    run = Run(seed, epochs, validation, budget=Budget(clock=clock))
    most, seconds = limits(trials, budget)
    kept = defaults.changed_options | {option: getattr(defaults, option) for option in fixed}
    space = {
        option: values for option, values in defaults.search_space.items() if option not in kept
    }
    search = _Search(space, defaults.options, run.seed)
    data = read(data, **reading)
    run.protocol = settled_protocol(data, protocol, run.validation)
    split = validation_split(data, run)
    if split is None:
        raise InputError("Tuning needs likes to validate on. Raise validation, or use more data.")
    side_features(defaults, split.rest, SideFeatures())  # Fitted once, before the clock starts.

    limited, done = run.within(seconds), list[Trial]()
    while not done or (len(done) < most and limited.budget.left() > 0):
        if (searched := search.ask()) is None:
            break
        options, config = kept | searched, defaults.replace(**searched)
        try:
            fit = fit_with_validation(config, split, SideFeatures(), limited if done else run)
            step, _, score = best_of(fit.training.curve)
            del fit  # The next trial needs the memory.
        except Diverged:
            step, score = 0, -math.inf
        search.tell(score)
        done.append(Trial(options, score, step or None))
        shown = " ".join(f"{option}={as_text(value)}" for option, value in searched.items())
        _log.info(f"{name}, trial {len(done)}: NDCG@{VALIDATION_K} {score:.4f} {shown}")
    if all(trial.score == -math.inf for trial in done):
        raise Diverged(f"Every trial of {name} diverged. Try a lower learning_rate.")
    return Tuning(tuple(done))


def limits(trials: int | None, budget: float | None) -> tuple[float, float]:
    """The most trials and the most seconds."""
    seconds = math.inf if budget is None else checked("budget", budget, float, above=0)
    most = _USUAL_TRIALS if budget is None else math.inf
    return most if trials is None else checked("trials", trials, int, least=1), seconds


class _Search:
    """Optuna's suggestions, starting from the defaults, rounded for people and never repeated."""

    def __init__(self, space: Space, defaults: Mapping[str, Any], seed: int) -> None:
        try:
            import optuna
        except ImportError:
            raise InputError("Tuning needs Optuna: pip install 'jaxrec[tune]'.") from None
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        self._space = {name: _including(values, defaults[name]) for name, values in space.items()}
        self._study.enqueue_trial(
            {
                name: defaults[name] if isinstance(values, Range) else values.index(defaults[name])
                for name, values in self._space.items()
            }
        )
        self._defaults, self._scores = {name: defaults[name] for name in space}, dict[str, float]()

    def ask(self) -> dict[str, Any] | None:
        """The next settings, or None if only old ones keep coming up."""
        for _ in range(50):
            self._trial = self._study.ask()
            options = {name: self._suggest(name, values) for name, values in self._space.items()}
            options = options if self._scores else self._defaults  # Those are not rounded.
            self._asked = repr(options)
            if self._asked not in self._scores:
                return options
            self.tell(self._scores[self._asked])
        return None

    def tell(self, score: float) -> None:
        self._scores[self._asked] = score
        self._study.tell(self._trial, max(score, 0))

    def _suggest(self, name: str, values: Range | list[Any]) -> Any:
        if isinstance(values, Range):
            value = float(f"{self._trial.suggest_float(name, *values, log=True):.2g}")
            return round(value) if isinstance(self._defaults[name], int) else value
        return values[self._trial.suggest_categorical(name, range(len(values)))]


def _including(values: Range | list[Any], default: Any) -> Range | list[Any]:
    """A subclass may have moved a default outside the space that it inherited."""
    if not isinstance(values, Range):
        return values if default in values else [default, *values]
    return Range(min(values.low, default), max(values.high, default)) if default > 0 else values
