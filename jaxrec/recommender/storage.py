"""What a fitted model consists of, and how that is laid out as a manifest and named arrays."""

import dataclasses
import hashlib
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array
from scipy import sparse

from jaxrec.attributes.encoder import Attributes, TableEncoder
from jaxrec.base.histories import UserHistories
from jaxrec.base.model import Model, State
from jaxrec.base.packing import packed, unpacked
from jaxrec.base.paths import flattened, nested
from jaxrec.base.records import Training
from jaxrec.base.registry import MODELS, configure
from jaxrec.data.event_log import EventLog
from jaxrec.data.ids import Ids
from jaxrec.data.interactions import Conventions, Interactions, Source
from jaxrec.data.ratings import LikeRule
from jaxrec.data.side_tables import SideTable, StoredTable
from jaxrec.data.table_reading import TableHint
from jaxrec.data.timeline import Scales
from jaxrec.data.titles import Titles
from jaxrec.ensemble.plan import named_parts
from jaxrec.errors import InputError
from jaxrec.recommender.migrations import migrated
from jaxrec.retrieval.columns import ItemColumns
from jaxrec.retrieval.index import Index
from jaxrec.schema.schema import Schema
from jaxrec.text.profiles import Profiles
from jaxrec.text.reader import TextReader
from jaxrec.training.devices import Layout, device_memory

STOCK = "stock"
"""The table of columns that only rules read, which `with_item_table` gives."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    name: str
    model: Model
    """The model's options."""
    state: State
    training: Training
    conventions: Conventions
    histories: UserHistories
    titles: Titles | None = None
    fallback: Array | None = None
    """`[items]`, the scores for a user with no usable history; None for the model's own guess."""
    inputs: tuple[str, ...] = ()
    """A digest of the path of each file that it was fitted on, so that no output replaces one."""
    log: EventLog | None = None
    """What an update adds to. A folder of a format before 5 has none."""
    side_tables: dict[str, StoredTable] = dataclasses.field(default_factory=dict)
    """The `user` table, the `item` table and the `STOCK`, as far as there are any."""
    encoders: dict[str, TableEncoder] = dataclasses.field(default_factory=dict)
    """For each of those that the model has learned from."""
    index: Index | None = None
    """One with no clusters asks for exact lists."""

    @property
    def added_share(self) -> float:
        """The events that updates have added, as a share of those of the last whole fit."""
        return len(self.log.events) / self.log.fitted - 1 if self.log else 0

    @cached_property
    def new_item_attributes(self) -> Attributes | None:
        """The features of all items, if the model has learned from them and some have no like."""
        if "item" not in self.encoders or self.histories.is_liked.all():
            return None
        return self.encoders["item"].aligned(
            self.side_tables["item"].table, self.histories.item_ids
        )

    @cached_property
    def rankable(self) -> np.ndarray:
        """`[items]`, those that have a like, or features that the model has learned from."""
        attributes, is_liked = self.new_item_attributes, self.histories.is_liked
        return is_liked | (np.diff(attributes.rows.indptr) > 0) if attributes else is_liked

    @cached_property
    def item_columns(self) -> ItemColumns:
        if not self.has_item_table:
            raise InputError("A rule on a column needs an item table. Give one as item_table.")
        return ItemColumns(self._item_tables, self.histories.item_ids)

    @property
    def has_item_table(self) -> bool:
        """Whether it has one of its own, or one that only rules read."""
        return "item" in self.side_tables or STOCK in self.side_tables

    @property
    def _item_tables(self) -> list[SideTable]:
        return [table for table in map(self.table, ("item", STOCK)) if table]

    def table(self, name: str) -> SideTable | None:
        return self.side_tables[name].table if name in self.side_tables else None

    def rule_table_hint(self) -> TableHint:
        """What is known of a table that is to replace some columns of the item table."""
        known = Schema({n: c for t in self._item_tables for n, c in t.schema.columns.items()})
        return TableHint(
            self.histories.item_ids, self.conventions.schema.roles.get("item", ""), known
        )


def stored_tables(
    data: Interactions, encoders: Mapping[str, TableEncoder]
) -> dict[str, StoredTable]:
    """Rules may name any column of the items. Of people, only what the model reads is kept."""
    read = encoders["user"].names if "user" in encoders else ()
    users = data.user_table and data.user_table.emptied(but=read)
    tables = {"user": users, "item": data.item_table}
    return {role: StoredTable(table.to_bytes()) for role, table in tables.items() if table}


def input_digests(*sources: Source | SideTable | None) -> tuple[str, ...]:
    return tuple(path_digest(file) for each in sources if each for file in each.files)


def to_parts(fitted: Fitted) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    histories = fitted.histories
    fields: dict[str, Any] = {
        "model": fitted.name,
        "options": fitted.model.options,
        "conventions": dataclasses.asdict(fitted.conventions)
        | {"schema": fitted.conventions.schema.to_json()},
        "training": dataclasses.asdict(fitted.training),
        "user_ids": histories.user_ids.values.tolist(),
        "item_ids": histories.item_ids.values.tolist(),
        "inputs": fitted.inputs,
        "log": None,
        "encoders": {},
        "titles": fitted.titles and fitted.titles.values.tolist(),
    }
    tree: dict[str, Any] = {"state": fitted.state} | {
        name: {"indptr": matrix.indptr, "indices": matrix.indices}
        for name, matrix in [
            ("likes", histories.likes),
            ("seen", histories.seen),
            ("rejected", histories.rejected),
        ]
    }
    if fitted.fallback is not None:
        tree["fallback"] = fitted.fallback
    if histories.scales:
        tree["recency"], tree["scales"] = histories.recency, histories.scales._asdict()
    if histories.profiles:
        tree["profiles"] = histories.profiles._asdict()
    if histories.reader:
        fields["text"], tree["text"] = histories.reader.to_parts()
    if histories.attributes is not None:
        tree["attributes"] = histories.attributes
    if fitted.log:
        fields["log"], tree["log"] = fitted.log.to_parts()
    for role, encoder in fitted.encoders.items():
        fields["encoders"][role], tree[f"{role}_encoder"] = encoder.to_parts()
    if fitted.index:
        tree["index"] = fitted.index._asdict()
    tree["tables"] = {role: table.parquet for role, table in fitted.side_tables.items()}
    return fields, packed(flattened(tree))


def from_parts(
    fields: dict[str, Any], arrays: dict[str, np.ndarray], split_layers: bool | None
) -> Fitted:
    _require_registered(fields)
    fields, arrays = migrated(fields, unpacked(arrays))
    tree = nested(arrays)
    user_ids, item_ids = Ids(fields["user_ids"]), Ids(fields["item_ids"])
    likes, seen, rejected = (
        sparse.csr_array(
            (np.ones(len(part["indices"]), np.float32), part["indices"], part["indptr"]),
            shape=(len(user_ids), len(item_ids)),
        )
        for part in (tree["likes"], tree["seen"], tree["rejected"])
    )
    profiles = Profiles(**tree["profiles"]) if "profiles" in tree else None
    reader = TextReader.from_parts(fields["text"], tree["text"]) if "text" in tree else None
    scales = Scales(**tree["scales"]) if "scales" in tree else None
    conventions = fields["conventions"]
    rule, schema = LikeRule(**conventions["rule"]), Schema.from_json(conventions["schema"])
    return Fitted(
        fields["model"],
        configure(fields["model"], fields["options"]),
        _placed(tree.get("state", {}), likes.shape, split_layers),
        Training.from_fields(fields["training"]),
        Conventions(**conventions | {"rule": rule, "schema": schema}),
        UserHistories(
            user_ids,
            item_ids,
            likes,
            seen,
            rejected,
            profiles,
            reader,
            tree.get("recency"),
            scales,
            tree.get("attributes"),
        ),
        fields["titles"] and Titles(item_ids, np.array(fields["titles"], object)),
        jax.device_put(tree.get("fallback")),
        tuple(fields["inputs"]),
        fields["log"] and EventLog.from_parts(fields["log"], tree["log"]),
        {role: StoredTable(parquet) for role, parquet in tree.get("tables", {}).items()},
        {
            role: TableEncoder.from_parts(columns, tree[f"{role}_encoder"])
            for role, columns in fields["encoders"].items()
        },
        Index(**{"clusters": {}} | tree["index"]) if "index" in tree else None,
    )


def _placed(state: State, shape: tuple[int, int], split_layers: bool | None) -> State:
    if split_layers is None:
        split_layers = sum(leaf.nbytes for leaf in jax.tree.leaves(state)) > device_memory() / 2
    return Layout.over(None, shape if split_layers else ()).for_scoring(state)


def _require_registered(fields: dict[str, Any]) -> None:
    names = [fields["model"]]
    if names == ["auto"]:
        names = [name for name, _ in named_parts(fields["options"]["plan"])]
    if name := next((name for name in names if name not in MODELS), None):
        raise InputError(
            f"The model {name!r} is not registered, and loading never imports code by itself. "
            f"Import its class and call jaxrec.register({name!r}, TheClass) first, or install "
            "the package that provides it."
        )


def path_digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.expanduser().resolve())).hexdigest()[:16]
