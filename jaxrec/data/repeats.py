"""Events that overlapping exports give more than once."""

import numpy as np
import pandas as pd

from jaxrec.data.events import Events
from jaxrec.data.kinds import VOID
from jaxrec.data.ratings import EVENTS, LikeRule


def repeats(events: Events, exports: np.ndarray, rule: LikeRule) -> np.ndarray:
    """Marks the events that an earlier export has too. Two equal rows of one are two events.

    Args:
        events: with times, and with those of each export together.
        exports: the number of the one that each event is from.
        rule: that for their likes.
    """
    assert events.times is not None
    spans = pd.Series(events.times).groupby(exports).agg(["min", "max"]).dropna()
    begun = np.searchsorted(np.sort(spans["min"]), events.times, "right")
    ended = np.searchsorted(np.sort(spans["max"]), events.times)
    rows = np.flatnonzero((begun - ended > 1) | np.isnan(events.times))
    facts = _as_given(events.take(rows), rule)
    copy = facts.groupby([exports[rows], *facts], dropna=False).cumcount()
    found = np.zeros(len(events), bool)
    found[rows] = facts.assign(copy=copy).duplicated()
    return found


def _as_given(events: Events, rule: LikeRule) -> pd.DataFrame:
    """What each row said, without what `settled` has worked out from other rows."""
    facts = pd.DataFrame(
        {n: part for n, part in vars(events).items() if part is not None and n != "texts"}
    )
    if rule == EVENTS:
        # The kinds tell events apart even if their weights have been changed since.
        weights = facts.weights if events.kinds is None else facts.weights > 0
        return facts.assign(ratings=facts.ratings.mask(facts.weights > 0), weights=weights)
    if events.kinds is not None:
        return facts.assign(weights=facts.weights.mask(events.kinds == VOID))
    return facts
