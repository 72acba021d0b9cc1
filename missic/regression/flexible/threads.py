"""Sharing independent tasks among the cores."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController
from tqdm.contrib.concurrent import thread_map

Item = TypeVar("Item")
Result = TypeVar("Result")
_libraries = cache(ThreadpoolController)


def in_threads(task: Callable[[Item], Result], items: Sequence[Item], label: str) -> list[Result]:
    """Run a task on each item, with a progress bar if that takes long."""
    # BLAS's own threads would only fight with these.
    with _libraries().limit(limits=1):
        return thread_map(task, items, max_workers=cpu_count(), desc=label, leave=False, delay=2)
