"""Showing how the scans are getting on."""

import time
from types import TracebackType

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from adnipype.cli.options import printable, say
from adnipype.cohort.records import Record
from adnipype.cohort.scan import Scan
from adnipype.workflows.participant import Observer

_LOG_INTERVAL_S = 10


class ScanProgress(Observer):
    """A bar on a terminal, and a line now and then in a log. Scans that are not ok are named as they end."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        columns = TextColumn("Measuring"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn()
        self._bar = Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=2)
        self._task = self._bar.add_task("", total=0, visible=False)
        self._total = self._done = 0
        self._logged = time.monotonic()
        self.named: set[str] = set()

    def __enter__(self) -> "ScanProgress":
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def planned(self, to_measure: int, finished: int) -> None:
        self._total += to_measure
        self._bar.update(self._task, total=self._total, visible=bool(self._total))
        say([f"Scans to measure: {to_measure}. Already finished: {finished}."])

    def measured(self, scan: Scan, record: Record) -> None:
        self._done += 1
        self._bar.advance(self._task)
        if record.status != "ok":
            self.named.add(scan.prefix)
            self._bar.console.out(printable(describe(scan, record)), highlight=False)
        if self._bar.disable and time.monotonic() - self._logged > _LOG_INTERVAL_S:
            self._logged = time.monotonic()
            say([f"Measured {self._done} of {self._total}."])


def describe(scan: Scan, record: Record) -> str:
    return f"{record.status}: {scan.path}: {'; '.join(record.reasons)}"
