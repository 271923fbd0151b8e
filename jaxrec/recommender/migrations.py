"""Bringing a folder of an earlier format up to the present one."""

import re
from typing import Any

import numpy as np

from jaxrec.data.ratings import scale_top

Parts = tuple[dict[str, Any], dict[str, np.ndarray]]
"""The manifest and the arrays."""


def migrated(fields: dict[str, Any], arrays: dict[str, np.ndarray]) -> Parts:
    for step in (_from_1, _from_2, _from_3, _from_4)[fields["jaxrec_format"] - 1 :]:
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
