"""What a fitted model consists of, and how that is laid out as a manifest and named arrays."""

import dataclasses
from typing import Any

import jax
import numpy as np
from flax import traverse_util
from scipy import sparse

from jaxrec.base.histories import UserHistories
from jaxrec.base.model import Model, State
from jaxrec.base.records import Training
from jaxrec.base.registry import configure
from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Conventions
from jaxrec.data.ratings import LikeRule
from jaxrec.data.titles import Titles
from jaxrec.text.profiles import Profiles
from jaxrec.text.reader import TextReader


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    name: str
    model: Model
    """The model's options."""
    state: State
    training: Training
    conventions: Conventions
    known: UserHistories
    titles: Titles | None = None
    falls_back: bool = True
    """Whether a user with no usable history gets popularity, not the model's own guess."""


def to_parts(fitted: Fitted) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    known = fitted.known
    fields = {
        "model": fitted.name,
        "options": dataclasses.asdict(fitted.model),
        "conventions": dataclasses.asdict(fitted.conventions),
        "training": dataclasses.asdict(fitted.training),
        "user_ids": known.user_ids.values.tolist(),
        "item_ids": known.item_ids.values.tolist(),
        "titles": fitted.titles and fitted.titles.values.tolist(),
        "falls_back": fitted.falls_back,
    }
    tree = {"state": fitted.state} | {
        name: {"indptr": matrix.indptr, "indices": matrix.indices}
        for name, matrix in [("likes", known.likes), ("seen", known.seen)]
    }
    if known.profiles:
        tree["profiles"] = known.profiles._asdict()
    if known.reader:
        fields["text"], tree["text"] = known.reader.to_parts()
    return fields, traverse_util.flatten_dict(tree, sep="/")


def from_parts(fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Fitted:
    fields = _from_format_1(fields) if fields["jaxrec_format"] == 1 else fields
    tree = traverse_util.unflatten_dict(arrays, sep="/")
    user_ids, item_ids = Ids(fields["user_ids"]), Ids(fields["item_ids"])
    likes, seen = (
        sparse.csr_array(
            (np.ones(len(part["indices"]), np.float32), part["indices"], part["indptr"]),
            shape=(len(user_ids), len(item_ids)),
        )
        for part in (tree["likes"], tree["seen"])
    )
    profiles = Profiles(**tree["profiles"]) if "profiles" in tree else None
    reader = TextReader.from_parts(fields["text"], tree["text"]) if "text" in tree else None
    conventions = fields["conventions"]
    return Fitted(
        fields["model"],
        configure(fields["model"], fields["options"]),
        jax.device_put(tree.get("state", {})),
        Training.from_fields(fields["training"]),
        Conventions(LikeRule(**conventions["rule"]), conventions["choices"]),
        UserHistories(user_ids, item_ids, likes, seen, profiles, reader),
        fields["titles"] and Titles(item_ids, np.array(fields["titles"], object)),
        fields["falls_back"],
    )


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    options = {name: value for name, value in fields["options"].items() if name != "most_items"}
    if fields["model"] in ("jova", "jova_hinge"):
        options = {"averaging": 0, "kl_by_length": False, "user_share": 0.5} | options
    training = fields["training"] | {"bands": [], "attempts": []}
    return fields | {"options": options, "training": training, "titles": None, "falls_back": False}
