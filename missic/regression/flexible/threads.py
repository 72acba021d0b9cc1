"""Sharing independent tasks among the cores."""

from collections.abc import Callable, Sequence
from functools import cache

from joblib import cpu_count
from threadpoolctl import ThreadpoolController
from tqdm.contrib.concurrent import thread_map

_libraries = cache(ThreadpoolController)


def in_threads[In, Out](task: Callable[[In], Out], items: Sequence[In], label: str) -> list[Out]:
    """Run a task on each item, with a progress bar if that takes long."""
    # BLAS's own threads would only fight with these.
    with _libraries().limit(limits=1):
        return thread_map(task, items, max_workers=cpu_count(), desc=label, leave=False, delay=2)
