"""Reading a file at most once for all the nodes of a run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Generic, TypeVar

Content = TypeVar("Content")
_known: ContextVar[dict[Any, Any]] = ContextVar("known")


@contextmanager
def shared_reads() -> Iterator[None]:
    """Within this block, no file that a `SharedReader` knows may change, and neither may its content in memory."""
    token = _known.set({})
    try:
        yield
    finally:
        _known.reset(token)


class SharedReader(Generic[Content]):
    """Outside `shared_reads`, as in a user's own workflow, it reads every time and holds nothing."""

    def __init__(self, read: Callable[[str], Content]) -> None:
        self._read = read

    def __call__(self, path: str) -> Content:
        known = _known.get({})
        if (self, path) not in known:
            known[self, path] = self._read(path)
        return known[self, path]

    def written(self, path: Path, content: Content) -> Path:
        """Note what reading `path` would give, bit for bit."""
        _known.get({})[self, str(path)] = content
        return path
