"""Long-lived, single-threaded worker processes. One that dies costs only the job that it held.

Nipype's MultiProc hangs when a worker is killed, and starts each node in a different process. Here a worker takes whole
scans, so that it imports and loads its compiled code once.
"""

import os
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, TypeVar

Job = TypeVar("Job")

# One thread each also makes the sums, and so the results, the same for any number of workers.
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
# glibc would hand each large array back to the system, and fault its pages in again: 7% of a T1's time.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}
WORKER_ENVIRONMENT = _ONE_THREAD | _KEEP_FREED_MEMORY | {"NIPYPE_NO_ET": "1"}


class WorkerDiedError(Exception):
    def __init__(self, status: int) -> None:
        cause = f"signal {-status}" if status < 0 else f"status {status}"
        killed = "was killed, probably for lack of memory (see --nprocs and --mem-gb)"
        super().__init__(f"its process {killed if status == -signal.SIGKILL else f'ended with {cause}'}")


_early: list["_Worker"] = []


@contextmanager
def head_start(workers: int, module: str, *, verbose: bool) -> Iterator[None]:
    """Start workers now, and have them import `module`, for a `run_jobs` later in the block."""
    try:
        _early.extend(_Worker(verbose, module) for _ in range(workers))
        yield
    finally:
        while _early:
            _early.pop().stop()


def run_jobs(
    function: Callable[[Job], Any], jobs: Iterable[Job], workers: int, *, verbose: bool = False
) -> Generator[tuple[Job, Any], None, None]:
    """Yield each job with what `function` returned or raised, or with a WorkerDiedError, as it ends."""
    waiting = deque(jobs)
    busy: dict[Any, tuple[_Worker, Job]] = {}
    started: list[_Worker] = []

    def assign(worker: _Worker | None) -> None:
        if worker is None or worker.process.poll() is not None:
            worker = _early.pop() if _early else _Worker(verbose)
            started.append(worker)
        job = waiting.popleft()
        busy[worker.connection] = worker, job
        worker.send((function, job))

    try:
        for _ in range(min(workers, len(waiting))):
            assign(None)
        while busy:
            for connection in wait(list(busy)):
                worker, job = busy.pop(connection)
                outcome = worker.receive()
                if waiting:
                    assign(worker)
                else:
                    worker.stop()  # frees its memory for the scans that remain
                yield job, outcome
    finally:
        for worker in started:
            worker.stop()


def serve() -> None:
    """A worker's life. It ends when the pipe closes, so it does not long outlive a parent that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    connection = Connection(int(sys.argv[1]))
    import_module(sys.argv[2])
    while True:
        try:
            function, job = connection.recv()
            try:
                outcome = function(job)
            except Exception as error:
                outcome = error
            connection.send(outcome)
        except (EOFError, ConnectionError):
            return


class _Worker:
    """A fresh interpreter: a fork would inherit thread pools, and multiprocessing would run the caller's script."""

    def __init__(self, verbose: bool, module: str = __name__) -> None:
        self.connection, theirs = Pipe()
        environment = os.environ | WORKER_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)}
        output = 2 if verbose else subprocess.DEVNULL
        with theirs:  # -u, since a worker ends by being killed, which would lose what it had buffered
            self.process = subprocess.Popen(
                [sys.executable, "-Pu", "-c", f"from {__name__} import serve; serve()", str(theirs.fileno()), module],
                pass_fds=[theirs.fileno()],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def send(self, message: object) -> None:
        with suppress(ConnectionError):  # it has died, which `receive` will tell
            self.connection.send(message)

    def receive(self) -> Any:
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            return WorkerDiedError(self.process.wait())

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()
