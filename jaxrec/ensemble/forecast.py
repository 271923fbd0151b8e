"""How long `auto` still has to run. Guesses give way to measured times as trials finish."""

import dataclasses
import math

from jaxrec.training.run import Run


@dataclasses.dataclass
class Forecast:
    trials: dict[str, list[float]] = dataclasses.field(default_factory=dict)
    """For each kind of member, the seconds of its trials to come."""
    refits: dict[str, float] = dataclasses.field(default_factory=dict)
    """The seconds of its refit, however many of its settings are tried."""
    measured: set[str] = dataclasses.field(default_factory=set)

    def expect(self, name: str, compiling: float, fitting: float, validating: float) -> None:
        trials = self.trials.setdefault(name, [])
        trials.append(fitting + validating + compiling * (not trials))
        self.refits[name] = fitting

    def finished(self, name: str, refit_seconds: float) -> None:
        self.trials[name] = self.trials.get(name, [])[1:]
        self.refits[name] = refit_seconds
        self.measured.add(name)

    def cancel(self, name: str) -> None:
        """No more settings of this kind will be tried."""
        self.trials.pop(name, None)
        if name not in self.measured:
            self.refits.pop(name, None)

    def seconds(self, refits: int, blending: float) -> float:
        """If each member is refitted so many times, and adds `blending` seconds to each."""
        closing = sum(seconds + blending for seconds in self.refits.values())
        return sum(map(sum, self.trials.values())) + refits * closing


def time_left(seconds: float, run: Run) -> str:
    """A sentence for the user, rounded so that it claims no more than a guess can."""
    seconds = max(min(seconds, run.budget.left()), 1)
    if seconds < 90:
        return f"About {5 * math.ceil(seconds / 5)} s left."
    return f"About {round(seconds / 60)} min left."
