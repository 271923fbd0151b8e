"""Bringing a folder of an earlier format up to the present one."""

import re
from typing import Any

import numpy as np
from scipy import sparse

from jaxrec.base.paths import flattened, nested
from jaxrec.data.events import Events
from jaxrec.data.interactions import binary_matrix
from jaxrec.data.ratings import CHOSEN, LikeRule, scale_top
from jaxrec.ensemble.plan import Member, member, members_of, plan_text
from jaxrec.models.returns import usual_returns
from jaxrec.schema.column import Column
from jaxrec.schema.missing import DOUBTFUL_IDS, unrated_codes
from jaxrec.schema.schema import Schema

Parts = tuple[dict[str, Any], dict[str, np.ndarray]]
"""The manifest and the arrays."""


def migrated(fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Parts:
    steps = _from_1, _from_2, _from_3, _from_4, _from_5, _from_6
    for step in steps[fields["jaxrec_format"] - 1 :]:
        fields, arrays = step(fields, arrays)
    return fields, arrays


def _from_1(fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Parts:
    options = {name: value for name, value in fields["options"].items() if name != "most_items"}
    if fields["model"] in ("jova", "jova_hinge"):
        options = {"averaging": 0, "kl_by_length": False, "user_share": 0.5} | options
    training = fields["training"] | {"bands": [], "attempts": []}
    changed = {"options": options, "training": training, "titles": None, "falls_back": False}
    return fields | changed, arrays


def _from_2(fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Parts:
    rule = fields["conventions"]["rule"]
    scale = re.fullmatch(r".*scale.* to (\S+)", rule["reason"])
    rule = rule | {
        "top": scale_top(float(scale[1])) if scale else 1 if rule["reason"] == "yes or no" else None
    }
    fields = fields | {
        "conventions": fields["conventions"] | {"rule": rule, "event_weights": {}},
        "inputs": [],
    }
    if fields["model"] in ("ease", "ials", "item_knn"):
        fields["options"] = fields["options"] | {"weight_power": 0}
    elif fields["model"] == "auto":
        plan = re.sub(r"\b(ease|ials|item_knn)\(", r"\1(weight_power=0 ", fields["options"]["plan"])
        fields["options"] = {"plan": plan}
    if fields["falls_back"]:
        likes = np.bincount(arrays["likes/indices"], minlength=len(fields["item_ids"]))
        return fields, arrays | {"fallback": likes.astype(np.float32)}
    # Some models of format 1 had a fallback of their own.
    return fields, arrays | (
        {"fallback": arrays["state/shares"]} if "state/shares" in arrays else {}
    )


def _from_3(fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Parts:
    """Every step was exact, and must be again if a plan is repeated."""
    vaes = "jova", "jova_hinge", "mult_vae", "vae_hprior", "vae_rp", "vae_tr"
    options = dict(fields["options"])
    for name, option in (
        dict.fromkeys(vaes, "sampled_items") | {"sequence_vae": "row_updates"}
    ).items():
        if fields["model"] == name:
            options[option] = 0
        elif fields["model"] == "auto":
            options["plan"] = re.sub(rf"\b{name}\(", f"{name}({option}=0 ", options["plan"])
    return fields | {"options": options}, arrays


def _from_4(fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Parts:
    """It kept no events and no tables."""
    conventions = fields["conventions"] | {"day_first": None}
    return fields | {"conventions": conventions, "log": None, "encoders": {}}, arrays


def _from_5(fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Parts:
    """It had no schema, read no statuses, and did not tell what was rejected from what was seen."""
    conventions, log = dict(fields["conventions"]), fields["log"]
    day_first, rule = conventions.pop("day_first"), LikeRule(**conventions["rule"])
    shape = len(fields["user_ids"]), len(fields["item_ids"])
    likes, seen = (
        sparse.csr_array(
            (np.ones(len(indices := arrays[f"{n}/indices"])), indices, arrays[f"{n}/indptr"]), shape
        )
        for n in ("likes", "seen")
    )
    rejected, schema = seen - likes, Schema()
    if log:
        events = Events(**{n[4:]: part for n, part in arrays.items() if n.startswith("log/")})
        pairs = events.merged() if rejected.nnz else None
        if pairs and pairs.ratings is not None:
            keep = ~np.isnan(pairs.ratings) & ~rule.likes(pairs.ratings)
            rejected = binary_matrix(pairs.users[keep], pairs.items[keep], shape)
        schema = _schema_of_5(fields, events, rule, day_first)
        log = {"protocol": log["protocol"], "fitted": log["fitted"], "times_are_used": True}
        log["has_ambiguous_dates"] = False
        conventions["choices"] = {"status": ""} | conventions["choices"]
    conventions["schema"] = schema.to_json()
    added = {"rejected/indices": rejected.indices, "rejected/indptr": rejected.indptr}
    return fields | {"conventions": conventions, "log": log}, arrays | added


def _schema_of_5(
    fields: dict[str, Any], events: Events, rule: LikeRule, day_first: bool | None
) -> Schema:
    """What its events show of how their columns were read."""
    columns = {
        role: Column("id", real=tuple(sorted(set(DOUBTFUL_IDS[role]) & set(fields[f"{role}_ids"]))))
        for role in ("user", "item")
    }
    columns |= {"rating": Column("number"), "weight": Column("number"), "clock": Column("clock")}
    columns |= {"event": Column("tags"), "text": Column("text")}
    if events.ratings is not None and rule.reason != CHOSEN:
        # Zeros that stood for "unrated" have left gaps, and no zero.
        had_zeros = np.isnan(events.ratings).any() and not (events.ratings == 0).any()
        codes = unrated_codes(events.ratings)
        columns["rating"] = Column(
            "number", missing=("0", *codes) if codes and had_zeros else codes
        )
    if events.times is not None:
        are_dates = 1e8 < np.median(events.times) < 1e10
        columns["time"] = Column("time", day_first=day_first) if are_dates else Column("counter")
    names = fields["log"]["columns"]
    return Schema({n: columns[role].but(role=role) for role, n in names.items() if role in columns})


def _from_6(fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Parts:
    """It had no item priors."""
    if not any("ridge/" in name or name.endswith("repeat_share") for name in arrays):
        return fields, arrays
    tree = nested(arrays)
    if fields["model"] != "auto":
        lone = member(fields["model"], **fields["options"])
        lone, tree["state"] = _member_from_6(lone, tree["state"])
        return fields | {"model": lone.name, "options": lone.model.options}, flattened(tree)
    members, state = list(members_of(fields["options"]["plan"])), tree["state"]
    for number, each in enumerate(members):
        if (name := f"member_{number}") in state:
            members[number], state[name] = _member_from_6(each, state[name])
    return fields | {"options": {"plan": plan_text(members, in_full=True)}}, flattened(tree)


def _member_from_6(old: Member, state: dict[str, Any]) -> tuple[Member, dict[str, Any]]:
    if {"ridge", "newness"} <= state.keys():  # JoVA had a ridge regression inside.
        jova, weight = member(old.model, feature_weight=0), old.model.options["feature_weight"]
        beside = member("jova_ridge", jova=jova.text(in_full=True), feature_weight=weight)
        ridge = {name: state.pop(name) for name in ("ridge", "newness")}
        return beside._replace(steps=old.steps), {"jova": state} | ridge
    if "repeat_share" not in state:
        return old, state
    # sequence_vae had no mixer, which zeros stand for, and its returns followed a fixed rule.
    (items, width), share = state["items"].shape, float(state.pop("repeat_share"))
    layers = {"habits": (3, 32), "gates": (32, 3 * width), "lasting": (width, width)}
    added = {
        "mixer": {
            name: {"kernel": np.zeros(shape, np.float32), "bias": np.zeros(shape[1], np.float32)}
            for name, shape in layers.items()
        },
        "reads_idle": np.zeros((), np.float32),
        "returns": usual_returns(share, items),
    }
    return old._replace(model=old.model.replace(trend_boost=0)), state | added
