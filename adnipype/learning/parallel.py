"""Independent fits on several cores. Threads share the images, and the compiled loops and BLAS release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Task = TypeVar("Task")
Result = TypeVar("Result")


def parallel_map(function: Callable[[Task], Result], tasks: Iterable[Task], n_threads: int) -> list[Result]:
    """Results are the same for any number of threads, since BLAS always runs on one."""
    pool = ThreadPoolExecutor(n_threads)
    try:
        with threadpool_limits(1):
            return list(pool.map(function, tasks))
    finally:
        pool.shutdown(cancel_futures=True)
