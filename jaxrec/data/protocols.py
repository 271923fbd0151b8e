"""The ways to divide data into what a model trains on, validates on and is tested on."""

from typing import Literal, NamedTuple

import numpy as np

from jaxrec.data.interactions import Interactions
from jaxrec.data.reading import Data, read
from jaxrec.data.splits import Validation, hold_out, hold_out_latest, hold_out_users
from jaxrec.errors import InputError
from jaxrec.options import checked

Protocol = Literal["interactions", "users", "time"]
_TENTH = 0.1
# Of what is left once a tenth has gone.
_ANOTHER_TENTH = 1 / 9


class Split(NamedTuple):
    """The first two are arguments for `fit` or `tune`, and the last two for `evaluate`."""

    train: Interactions
    validation: Validation
    test: Interactions
    history: Interactions | None = None
    """What a model is shown of the test users, if it was not fitted on them."""


def split(
    data: Data, protocol: Protocol | None = None, *, test: "Data | None" = None, seed: int = 0
) -> Split:
    """Divides data 80/10/10, or pairs it with a given test set.

    Args:
        data: the result of `read`, or anything that it takes.
        protocol: what is held out. `interactions`, the default, takes some of each user's likes;
            `users` takes whole users, and asks for a fifth of their likes given the rest; `time`
            takes the latest events.
        test: a test set, in place of a protocol. A tenth of the likes in `data` then validate.
        seed: fixes the split.
    """
    data, seed = read(data), checked("seed", seed, int, least=0)
    if test is not None:
        if protocol:
            raise InputError("Give a protocol or a test set, not both.")
        return Split(data, _TENTH, read(test, conventions=data.conventions))
    match checked("protocol", protocol or "interactions", Protocol):
        case "users":
            if not (users := data.shape[0] // 10):
                raise InputError("Holding out a tenth of the users needs at least 10 of them.")
            rest, test_users = hold_out_users(data, users, seed)
            train, validation = hold_out_users(rest, users, seed + 1)
            return Split(train, validation, test_users.targets, test_users.history)
        case "time":
            past, future = hold_out_latest(data, _TENTH)
            train = past.compact()  # Even the ids of later users and items are the future's.
            earlier, later = latest = hold_out_latest(train, _ANOTHER_TENTH)
            # As in the test part, only users whom the model has met can be scored.
            met = np.isin(later.users, earlier.users)
            return Split(train, latest._replace(held=later.subset(met)), future)
        case _:
            train, held = hold_out(data, _TENTH, seed)
            return Split(train, _ANOTHER_TENTH, held)
