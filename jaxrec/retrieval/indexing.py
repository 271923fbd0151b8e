"""Building a model's index, and finding how much of it a search must read for a given recall."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from jaxrec.base.query import Queries
from jaxrec.base.scores import Products
from jaxrec.retrieval.batches import in_batches
from jaxrec.retrieval.index import LONG, SHORT, Index, clusters_of
from jaxrec.retrieval.ranker import Ranker
from jaxrec.retrieval.retrievers import VectorSlices

_USERS = 512
# For each number of probes. The longest reaches past a reranker's candidates.
_LENGTHS = (SHORT,), (LONG, 4 * LONG)
# The number of clusters to read is chosen on some users, and must hold on others.
_MARGIN = 0.4


def build_index(ranker: Ranker, everyone: Queries, recall: float) -> Index:
    """One that finds that share of the exact lists, or as nearly as reading all of it does."""
    active = np.random.default_rng(0).permutation(np.flatnonzero(~everyone.blank))
    queries = everyone[np.resize(active, _USERS)]
    requests = in_batches(ranker.proposers.requests, queries, ranker.cells)
    clusters = {
        str(number): clusters_of(VectorSlices.of(part), requests[number])
        for number, part in enumerate(ranker.parts.scores)
        if isinstance(part, Products)
    }
    exact = dataclasses.replace(ranker, is_exact=True).lists(queries, _LENGTHS[-1][-1]).items
    index = Index(clusters, probes := np.ones(2, np.int32), np.array(recall), np.array(math.nan))
    indexed, most = dataclasses.replace(ranker, index=index), index.most_clusters

    def measured(rows: slice, lengths: Sequence[int]) -> float:
        def share(length: int) -> float:
            found, wanted = indexed.lists(queries[rows], length).items, exact[rows, :length]
            return float(np.array(list(map(np.isin, wanted, found)))[wanted >= 0].mean())

        return min(map(share, lengths))

    tuned, others = slice(_USERS // 2), slice(_USERS // 2, None)
    for place, lengths in enumerate(_LENGTHS):
        while probes[place] < most and measured(tuned, lengths) < recall + _MARGIN * (1 - recall):
            probes[place:] = math.ceil(1.5 * probes[place])
    return index._replace(recall=np.array(min(measured(others, each) for each in _LENGTHS)))
