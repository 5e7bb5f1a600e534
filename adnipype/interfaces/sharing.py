"""Reading a file once for all the nodes of a run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

Content = TypeVar("Content")
_read: ContextVar[dict[Any, Any] | None] = ContextVar("read", default=None)


@contextmanager
def shared_reads() -> Iterator[None]:
    """Within this block, no file that a `read_once` function has read may change, and neither may what it returned."""
    token = _read.set({})
    try:
        yield
    finally:
        _read.reset(token)


def read_once(read: Callable[[str], Content]) -> Callable[[str], Content]:
    """Outside `shared_reads`, as in a user's own workflow, the function reads every time and nothing is held."""

    @wraps(read)
    def shared(path: str) -> Content:
        if (known := _read.get()) is None:
            return read(path)
        if (read, path) not in known:
            known[read, path] = read(path)
        return known[read, path]

    return shared
