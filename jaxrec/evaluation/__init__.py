"""Ranking the whole catalogue with any scoring function, and measuring the lists."""

from jaxrec.evaluation.evaluator import Evaluation, Task, evaluate
from jaxrec.evaluation.lists import Queries, Scorer, in_batches, top_lists
from jaxrec.evaluation.protocols import Known
from jaxrec.evaluation.reasons import effects, similar

__all__ = [
    "Evaluation",
    "Known",
    "Queries",
    "Scorer",
    "Task",
    "effects",
    "evaluate",
    "in_batches",
    "similar",
    "top_lists",
]
