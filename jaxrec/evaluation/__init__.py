"""Ranking the whole catalogue with any scoring function, and measuring the lists."""

from jaxrec.evaluation.evaluator import Evaluation, Task, evaluate
from jaxrec.evaluation.lists import Queries, Scorer, top_lists
from jaxrec.evaluation.protocols import Known

__all__ = ["Evaluation", "Known", "Queries", "Scorer", "Task", "evaluate", "top_lists"]
