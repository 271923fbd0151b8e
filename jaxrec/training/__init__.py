"""The one gradient loop, for any model."""

from jaxrec.training.loop import Loop, Point, Trained, best_of, train
from jaxrec.training.trainable import Batch, Examples, Params, Trainable

__all__ = [
    "Batch",
    "Examples",
    "Loop",
    "Params",
    "Point",
    "Trainable",
    "Trained",
    "best_of",
    "train",
]
