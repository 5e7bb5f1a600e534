"""Independent tasks on several cores. Threads share the images, and the compiled loops and BLAS release the GIL."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

from adnipype import progress
from adnipype.learning.samples import Samples

_BASE_GB = 0.5
Task = TypeVar("Task")
Result = TypeVar("Result")


def parallel_map(function: Callable[[Task], Result], tasks: Iterable[Task], n_threads: int) -> list[Result]:
    """Results are the same for any number of threads, since BLAS always runs on one."""
    pool, tasks, results = ThreadPoolExecutor(n_threads), list(tasks), []
    try:
        with threadpool_limits(1), progress.task("Fitting", len(tasks), progress.COMPILING) as counter:
            for result in pool.map(function, tasks):
                results.append(result)
                counter.advance()
        return results
    finally:
        pool.shutdown(cancel_futures=True)


def affordable_threads(offered: Sequence[Samples], n_threads: int, mem_gb: float) -> int:
    """Each thread holds a copy of its training images, and at times a standardized copy of that."""
    sizes = [X.nbytes / 1024**3 for samples in offered for X in (samples.X, samples.maps) if X is not None]
    return int(max(1, min(n_threads, (mem_gb - _BASE_GB - sum(sizes)) / (1.8 * max(sizes, default=0) + 0.05))))
