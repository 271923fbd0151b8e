"""Searching a model's declared space of settings, on validation only."""

import dataclasses
import logging
import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from jaxrec.base.records import VALIDATION_K
from jaxrec.base.registry import configure
from jaxrec.data.reading import Data, read
from jaxrec.data.splits import Validation
from jaxrec.errors import Diverged, InputError
from jaxrec.options import Range, Space, as_text, checked
from jaxrec.text.side import SideFeatures
from jaxrec.training.fitting import Run, fit_with_validation, validation_split
from jaxrec.training.loop import best_of

_log = logging.getLogger(__name__)

_USUAL_TRIALS = 20
# Budgets are short, so the search starts to follow the scores early.
_RANDOM_TRIALS = 4


class Trial(NamedTuple):
    options: dict[str, Any]
    score: float
    """The best validation NDCG@100; minus infinity if training diverged."""
    steps: int | None
    """How long training took to reach it, for a model that takes steps."""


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
    model: str = "jova_hinge",
    *,
    trials: int | None = None,
    budget: float | None = None,
    seed: int = 0,
    epochs: int | None = None,
    validation: Validation = 0.1,
    **fixed: Any,
) -> Tuning:
    """Searches for the options with the best validation NDCG@100, with Optuna.

    Args:
        data: the training data alone.
        model: a name that `jaxrec models` lists.
        trials: the most settings to try; 20 if there is no budget either.
        budget: seconds, not counting text features. The defaults are always tried in full. Any
            later trial ends at its first validation after the budget, with its best score so far.
        seed: fixes the search and each fit, though a budget also depends on the machine's speed.
        epochs: as in `fit`.
        validation: as in `fit`.
        **fixed: options that are kept as given and not searched.
    """
    if model == "auto":
        raise InputError("auto tunes itself when it is fitted. To tune, name another model.")
    defaults, run = configure(model, fixed), Run(seed, epochs, validation, progress=False)
    most, seconds = limits(trials, budget)
    space = {name: values for name, values in defaults.search_space.items() if name not in fixed}
    search = _Search(space, {name: getattr(defaults, name) for name in space}, run.seed)
    held = validation_split(defaults, read(data), SideFeatures(), run.validation)
    if held is None:
        raise InputError("Tuning needs likes to validate on. Raise validation, or use more data.")

    deadline, done = time.monotonic() + seconds, list[Trial]()
    while not done or (len(done) < most and time.monotonic() < deadline):
        if (searched := search.ask()) is None:
            break
        options = {name: getattr(defaults, name) for name in fixed} | searched
        try:
            config = configure(model, options)
            curve = fit_with_validation(config, held, run, deadline if done else math.inf)[0].curve
            step, _, score = best_of(curve)
        except Diverged:
            step, score = 0, -math.inf
        search.tell(score)
        done.append(Trial(options, score, step or None))
        shown = " ".join(f"{name}={as_text(value)}" for name, value in searched.items())
        _log.info(f"{model}, trial {len(done)}: NDCG@{VALIDATION_K} {score:.4f} {shown}")
    if all(trial.score == -math.inf for trial in done):
        raise Diverged(f"Every trial of {model} diverged. Try a lower learning_rate.")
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
        self._study.enqueue_trial(
            {
                name: value if isinstance(space[name], Range) else space[name].index(value)
                for name, value in defaults.items()
            }
        )
        self._space, self._scores = space, dict[str, float]()

    def ask(self) -> dict[str, Any] | None:
        """The next settings, or None if only old ones keep coming up."""
        for _ in range(50):
            self._trial = self._study.ask()
            options = {name: self._suggest(name, values) for name, values in self._space.items()}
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
            return float(f"{self._trial.suggest_float(name, *values, log=True):.2g}")
        return values[self._trial.suggest_categorical(name, range(len(values)))]
