"""Telling the user how a job goes: bars on a terminal, and a line now and then in a log.

Any code may count its work here. The counts are displayed only within `shown`, so that a user's own pipeline is quiet.
"""

import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar

COMPILING = "The first run after installing also compiles its loops, for about half a minute."
_BARS_AFTER_S, _LOG_INTERVAL_S, _WAVE_S = 0.7, 10, 1
Item = TypeVar("Item")


@dataclass(eq=False)
class Task:
    what: str
    total: int = 0  # 0 where the work cannot be counted
    slow_start: str = ""  # why the first item may take long
    done: int = 0
    _started_at: float = field(default_factory=time.monotonic)
    # The pace is timed from the end of the first wave of items, which leaves out the start-up.
    _wave_ends_at: float = 0
    _in_wave: int = 0

    def advance(self) -> None:
        self.done += 1
        self._wave_ends_at = self._wave_ends_at or time.monotonic() + _WAVE_S
        if time.monotonic() <= self._wave_ends_at:
            self._in_wave = self.done

    def counting(self, function: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: Any) -> None:
            function(*arguments)
            self.advance()

        return call

    def __str__(self) -> str:
        text = f"{self.what}: {self.done} of {self.total}" if self.total else self.what
        timed, now = self.done - self._in_wave, time.monotonic()
        if timed >= 3 and (left := (now - self._wave_ends_at) * (self.total - self.done) / timed) > 10:
            return f"{text}, about {f'{left / 60:.0f} min' if left > 90 else f'{round(left, -1):.0f} s'} left."
        if self.slow_start and not self.done and now - self._started_at > _LOG_INTERVAL_S / 2:
            return f"{text}. {self.slow_start}"
        return f"{text}."


_tasks: list[Task] = []


@contextmanager
def task(what: str, total: int = 0, slow_start: str = "") -> Iterator[Task]:
    _tasks.append(opened := Task(what, total, slow_start))
    try:
        yield opened
    finally:
        _tasks.remove(opened)


def counted(items: Collection[Item], what: str) -> Iterator[Item]:
    with task(what, len(items)) as counter:
        for item in items:
            yield item
            counter.advance()


@contextmanager
def shown() -> Iterator[None]:
    """Display the open tasks on the standard error. It also serves as a decorator."""
    ended = threading.Event()
    watcher = threading.Thread(target=_draw_bars if sys.stderr.isatty() else _log, args=[ended], daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def say(*lines: str) -> None:
    """Tell the user something, apart from any table on the standard output."""
    for line in lines:
        sys.stderr.write(f"{printable(line)}\n")


def printable(text: str) -> str:
    """A name from a file or a table must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _open_tasks() -> list[Task]:
    return list(_tasks) or [Task("Working")]


def _log(ended: threading.Event) -> None:
    start = time.monotonic()
    while not ended.wait(_LOG_INTERVAL_S):
        say(f"[{timedelta(seconds=round(time.monotonic() - start))}] {' '.join(map(str, _open_tasks()))}")


def _draw_bars(ended: threading.Event) -> None:
    if ended.wait(_BARS_AFTER_S):
        return
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def bars() -> Any:
        rows = Table.grid(padding=(0, 1))
        for each in _open_tasks():
            rows.add_row(ProgressBar(each.total or None, each.done, width=24), Text(printable(str(each))))
        return rows

    console = Console(stderr=True, soft_wrap=True)  # a path in a message stays in one piece
    with Live(console=console, get_renderable=bars, transient=True, redirect_stdout=False):
        ended.wait()
