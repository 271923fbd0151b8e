"""An approximate index of item vectors: clusters, of which a search reads only the best few."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxrec.retrieval.batches import Batch
from jaxrec.retrieval.retrievers import VectorSlices, with_spares
from jaxrec.retrieval.rules import Lists

SHORT, LONG = 10, 100
"""The lengths of list that an index is tuned for. A longer one reads more in proportion."""
_NOISE = 0.02
"""That of a measured recall."""
_POINTS_PER_CLUSTER, _ITEMS_AT_ONCE = 40, 1 << 16


class Index(NamedTuple):
    """What a model's folder keeps of its index."""

    clusters: Mapping[str, np.ndarray]
    """Each item's, for each part of the scores that has vectors, under the part's number."""
    probes: np.ndarray
    """How many clusters to read for a short list, and for a long or an unusual one."""
    aim: np.ndarray
    """The share of the exact lists that it should find."""
    recall: np.ndarray
    """The share that it found, for users whom it was not tuned on."""

    @property
    def most_clusters(self) -> int:
        return max(int(each.max()) + 1 for each in self.clusters.values())

    @property
    def is_worthwhile(self) -> bool:
        """Whether it is about as good as it should be, and reads little enough to save time."""
        return bool(self.recall >= self.aim - _NOISE and self.probes[0] < self.most_clusters / 2)

    def probes_for(self, length: int, is_unusual: bool) -> int:
        if length <= SHORT and not is_unusual:
            return int(self.probes[0])
        return math.ceil(self.probes[1] * max(1, length / LONG))


def has_faiss() -> bool:
    return find_spec("faiss") is not None


def _faiss() -> Any:
    import faiss

    return faiss


def clusters_of(items: VectorSlices, request: Any) -> np.ndarray:
    """Each item's cluster, by k-means. Items are near if the users of `request` score them so."""
    faiss = _faiss()

    users, catalogue = _user_vectors(items, request), items.catalogue
    powers, axes = np.linalg.eigh(users.T @ users / len(users))
    basis = (axes * np.sqrt(powers.clip(0))).astype(np.float32)
    points = np.vstack([_item_vectors(items, some) @ basis for some in _in_chunks(catalogue)])
    points -= points.mean(axis=0)
    count = max(1, min(int(2 * catalogue**0.5), catalogue // _POINTS_PER_CLUSTER))
    # Lists are made of the items that stand out, so those get smaller clusters.
    odds = np.einsum("ij,ij->i", points, points).astype(float) + 1e-12
    sample = np.random.default_rng(0).choice(
        catalogue, count * _POINTS_PER_CLUSTER, p=odds / odds.sum()
    )
    means = faiss.Kmeans(points.shape[1], count, niter=8, min_points_per_centroid=1)
    means.train(points[sample])
    return np.unique(means.assign(points)[1], return_inverse=True)[1].astype(np.int32)


class ClusteredVectors:
    def __init__(self, items: VectorSlices, clusters: np.ndarray) -> None:
        faiss = _faiss()

        self.items, self.clusters, self.sizes = items, clusters, np.bincount(clusters)
        count, width = len(self.sizes), _item_vectors(items, np.arange(1)).shape[1]
        self.centres, by_centre = np.zeros((count, width), np.float32), faiss.IndexFlatIP(width)
        self.lists = faiss.IndexIVFScalarQuantizer(
            by_centre,
            width,
            count,
            faiss.ScalarQuantizer.QT_fp16,
            faiss.METRIC_INNER_PRODUCT,
            False,
        )
        self.lists.is_trained = True
        for some in _in_chunks(len(clusters)):
            vectors, own = _item_vectors(items, some), clusters[some].astype(np.int64)
            shares = (1 / self.sizes[own]).astype(np.float32), (own, np.arange(len(own)))
            self.centres += sparse.csr_array(shares, (count, len(own))) @ vectors
            self.lists.add_core(len(some), *map(faiss.swig_ptr, (vectors, some, own)))
        by_centre.add(self.centres)

    def probes_among(self, allowed: np.ndarray, users: np.ndarray, probes: int) -> np.ndarray:
        """For each user, the clusters that hold as many allowed items as `probes` hold in all."""
        order = np.argsort(-users @ self.centres.T)
        usual = self.sizes[order[:, :probes]].sum(axis=1, keepdims=True)
        sampled = np.bincount(self.clusters[self._sample], allowed[self._sample], len(self.sizes))
        reached = (sampled * len(allowed) / len(self._sample))[order].cumsum(axis=1)
        needed = np.maximum((reached < usual).sum(axis=1) + 1, probes)
        return 1 << np.ceil(np.log2(needed)).astype(int)  # So that a batch takes few searches.

    @cached_property
    def _sample(self) -> np.ndarray:
        return np.sort(np.random.default_rng(0).permutation(len(self.clusters))[:_ITEMS_AT_ONCE])


@dataclasses.dataclass(frozen=True)
class ClusterSearch:
    """The `Retriever` that reads each user's best few clusters."""

    vectors: ClusteredVectors
    probes: int

    def retrieve(
        self, request: Any, batch: Batch, count: int, allowed: np.ndarray | None
    ) -> np.ndarray:
        faiss = _faiss()

        vectors, wanted = self.vectors, with_spares(count, batch)
        users = _user_vectors(vectors.items, request)[: len(batch.queries)]
        probes, chosen = np.full(len(users), self.probes), None
        if allowed is not None:
            if np.count_nonzero(allowed) < self.probes * vectors.sizes.mean():
                items = np.flatnonzero(allowed)
                places = Lists.best_of(users @ _item_vectors(vectors.items, items).T, wanted).items
                return np.append(items, -1)[places]
            chosen = faiss.IDSelectorBitmap(np.packbits(allowed, bitorder="little"))
            probes = vectors.probes_among(allowed, users, self.probes)
        found = np.empty((len(users), wanted), int)
        for each in set(probes.tolist()):
            settings, rows = faiss.SearchParametersIVF(nprobe=each, sel=chosen), probes == each
            found[rows] = vectors.lists.search(users[rows], wanted, params=settings)[1]
        return found


def _item_vectors(items: VectorSlices, some: np.ndarray) -> np.ndarray:
    """With their scales multiplied in, and their biases as further entries."""
    vectors = np.moveaxis(np.asarray(items.vectors).take(some, items.axis), items.axis, 0)
    if items.scales is not None:
        vectors = vectors * np.asarray(items.scales)[some, None]
    return _joined(
        vectors, None if items.biases is None else np.atleast_2d(items.biases)[:, some].T
    )


def _user_vectors(items: VectorSlices, request: Any) -> np.ndarray:
    users, lists = request
    if items.biases is None:
        return _joined(users, None)
    return _joined(users, lists[:, None] == np.arange(len(np.atleast_2d(items.biases))))


def _joined(vectors: np.ndarray, further: np.ndarray | None) -> np.ndarray:
    """faiss is several times faster if the width is a multiple of 16."""
    parts = [vectors] if further is None else [vectors, further]
    padding = np.zeros((len(vectors), -sum(part.shape[1] for part in parts) % 16))
    return np.ascontiguousarray(np.hstack([*parts, padding], dtype=np.float32))


def _in_chunks(catalogue: int) -> Iterator[np.ndarray]:
    for start in range(0, catalogue, _ITEMS_AT_ONCE):
        yield np.arange(start, min(start + _ITEMS_AT_ONCE, catalogue))
