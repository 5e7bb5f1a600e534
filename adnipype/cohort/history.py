"""One person's clinical visits, and what they say of the day of a scan."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from adnipype.cohort.ids import DAYS_PER_MONTH, days_from_baseline

_SCHEDULE_SLACK_DAYS = 90  # a month-36 visit is seldom on the day
_ONLY_BASELINE = "only the baseline diagnosis is known, and this scan is later"


@dataclass(frozen=True)
class Moment:
    """A time, in as many of three ways as are known."""

    visit: str = ""  # a visit_key
    date: datetime.date | None = None
    day: float | None = None  # from baseline

    @classmethod
    def at(cls, visit: str, date: datetime.date | None, day: float | None = None) -> "Moment":
        return cls(visit, date, days_from_baseline(visit) if day is None else day)

    def __bool__(self) -> bool:
        return bool(self.visit or self.date) or self.day is not None

    def days_until(self, other: "Moment") -> float | None:
        if self.date and other.date:
            return (other.date - self.date).days
        if self.day is not None and other.day is not None:
            return other.day - self.day
        return 0 if self.visit and self.visit == other.visit else None


@dataclass(frozen=True)
class Entry:
    """One row of a label table. With an empty `moment` it describes the person at all times."""

    where: str
    moment: Moment
    diagnosis: str | None  # None when the table has no diagnoses, and "" when this row's is blank
    subtype: str = ""
    baseline_only: bool = False
    image_id: str = ""
    age: float | None = None
    age_at_baseline: bool = False
    sex: str = ""
    site: str = ""


def nearest(entries: Sequence[Entry], moment: Moment, window_days: float) -> Entry | None:
    """The entry for this very visit, or else the nearest in time within the window. The earlier wins a tie."""
    ranked = []
    for entry in entries:
        gap = moment.days_until(entry.moment)
        if gap is not None and abs(gap) <= window_days:
            ranked.append(((not moment.visit or entry.moment.visit != moment.visit, abs(gap), gap), entry))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None


def diagnosis_at(
    entries: Sequence[Entry], moment: Moment, window_days: float, *, first_scan: bool
) -> tuple[Entry | None, str]:
    """The entry whose diagnosis holds at `moment`, or why there is none."""
    rated = [entry for entry in entries if entry.diagnosis is not None]
    if visits := [entry for entry in rated if entry.moment and not entry.baseline_only]:
        return _at_a_visit(visits, moment, window_days, first_scan=first_scan)
    known = [entry for entry in rated if entry.diagnosis]
    if lasting := [entry for entry in known if not entry.baseline_only]:
        return lasting[0], ""
    if not known:
        return None, "the diagnosis is blank"
    dates = [entry.moment.date for entry in known if entry.moment.date]
    elapsed = Moment("m0", min(dates, default=None), 0).days_until(moment)
    if first_scan if elapsed is None else elapsed <= window_days:
        return known[0], ""
    return None, _ONLY_BASELINE


def progression(entries: Sequence[Entry], moment: Moment, months: int) -> str:
    """What became of MCI at `moment`.

    It is pMCI when lasting dementia began within `months`, and sMCI when it stayed MCI at every later visit for at
    least that long. A short follow-up, a late conversion or a recovery is neither.
    """
    gaps = [
        (moment.days_until(entry.moment), entry) for entry in entries if entry.diagnosis and not entry.baseline_only
    ]
    later = sorted((gap, entry.diagnosis) for gap, entry in gaps if gap is not None and gap > 0)
    horizon = months * DAYS_PER_MONTH
    onset = next((gap for gap, diagnosis in later if diagnosis == "AD"), None)
    if onset is not None:
        return "pMCI" if onset <= horizon + _SCHEDULE_SLACK_DAYS and later[-1][1] == "AD" else ""
    followed = bool(later) and later[-1][0] >= horizon - _SCHEDULE_SLACK_DAYS
    return "sMCI" if followed and all(diagnosis == "MCI" for _, diagnosis in later) else ""


def age_at(entries: Sequence[Entry], moment: Moment) -> float | None:
    """The age in the nearest entry, moved on by the time between the two where that is known."""
    dates = [entry.moment.date for entry in entries if entry.moment.date and entry.age_at_baseline]
    baseline = Moment("m0", min(dates, default=None), 0)
    ages = []
    for entry in entries:
        if entry.age is not None:
            gap = (baseline if entry.age_at_baseline else entry.moment).days_until(moment)
            ages.append(((gap is None, abs(gap or 0)), entry.age + (gap or 0) / 365.25))
    return round(min(ages, key=lambda pair: pair[0])[1], 1) if ages else None


def _at_a_visit(
    visits: list[Entry], moment: Moment, window_days: float, *, first_scan: bool
) -> tuple[Entry | None, str]:
    known = [entry for entry in visits if entry.diagnosis]
    own = [entry for entry in visits if moment.days_until(entry.moment) == 0]
    if not known or (own and not any(entry.diagnosis for entry in own)):
        return None, "the diagnosis is blank"
    if entry := nearest(known, moment, window_days):
        return entry, ""
    if any(moment.days_until(entry.moment) is not None for entry in visits):
        return None, f"no diagnosis within {window_days:g} days of the scan"
    if moment.visit and any(entry.moment.visit for entry in visits):
        return None, "the table has no row for this session"
    if moment.date and not first_scan and all(entry.moment.day == 0 for entry in known):
        return None, _ONLY_BASELINE
    if len({entry.diagnosis for entry in known}) == 1:
        return known[0], ""
    return None, "the diagnosis changes over time, and the scan cannot be placed among the visits"
