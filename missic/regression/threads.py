"""Sharing independent tasks among the cores."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import cpu_count
from tqdm.contrib.concurrent import thread_map

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(task: Callable[[Item], Result], items: Sequence[Item], label: str) -> list[Result]:
    """Run a task on each item, with a progress bar if that takes long."""
    return thread_map(task, items, max_workers=cpu_count(), desc=label, leave=False, delay=2)
