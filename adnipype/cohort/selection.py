"""One scan for each visit and modality, and a T1 for each PET."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from adnipype.cohort.adni import PET_LEVELS
from adnipype.cohort.labels import moment_of
from adnipype.cohort.names import PET, T1, names_fdg, names_t1, natural_order
from adnipype.cohort.scan import Scan

SAME_VISIT_DAYS = 45  # half the time between ADNI's closest visits
_LEVELS = [*PET_LEVELS, "corrected", "averaged", "", "raw", "t88", "t88masked"]
_SECOND_BEST = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (r"repeat|rescan|mpr-r", r"accel|grappa|sense|_p2", r"_nd(?![a-z])", r"scaled_2", r"_nac(?![a-z])")
]


def choose(scans: Sequence[Scan], prefer: Sequence[str]) -> None:
    """Exclude all but the preferred scan of each visit and modality."""

    def wished(scan: Scan) -> list[bool]:
        return [text.lower() not in f"{scan.path} {scan.level}".lower() for text in prefer]

    def rank(scan: Scan) -> tuple[object, ...]:
        level = _LEVELS.index(scan.level) if scan.level in _LEVELS else len(_LEVELS)
        unstated = not (names_fdg if scan.modality == PET else names_t1)(scan.path)
        flaws = [unstated] + [bool(pattern.search(scan.path)) for pattern in _SECOND_BEST]
        corrections = len(re.findall("gradwarp|b1|n3|scaled", scan.path.rpartition("/")[2].lower()))
        unreadable = bool(scan.error) or bool(re.search(r"\.i(\.hdr)?$", scan.path))
        return wished(scan), unreadable, level, flaws, -corrections, scan.format != "image", natural_order(scan.path)

    for scan in scans:
        if scan.doubtful and not all(wished(scan)):
            scan.excluded = ""
    for visit in _visits([scan for scan in scans if not scan.excluded]):
        best = min(visit, key=rank)
        for scan in visit:
            if scan is not best:
                scan.excluded = f"{best.path} is preferred for this visit (see --prefer)"


def pair(scans: Sequence[Scan], window_days: int) -> None:
    """Give each PET the T1 of its session, or else the nearest in time within the window."""
    t1s = defaultdict(list)
    for scan in scans:
        if scan.modality == T1 and not scan.excluded:
            t1s[scan.occasion.person].append(scan)
    for pet in scans:
        if pet.modality != PET or pet.excluded:
            continue
        ranked = []
        for t1 in t1s[pet.occasion.person]:
            gap = moment_of(pet.occasion).days_until(moment_of(t1.occasion))
            same = t1.occasion.session_id == pet.occasion.session_id
            if same if gap is None else abs(gap) <= window_days:
                ranked.append((not same, abs(gap or 0), gap or 0, t1.prefix))
        pet.paired_t1 = min(ranked)[-1] if ranked else ""


def mixed_levels(scans: Sequence[Scan]) -> list[str]:
    """A notice for each modality whose scans were not all processed alike."""
    notices = []
    for modality in (T1, PET):
        levels = Counter(scan.level or "unstated" for scan in scans if scan.modality == modality and not scan.excluded)
        if len(levels) > 1:
            counts = ", ".join(f"{count} {level}" for level, count in sorted(levels.items()))
            notices.append(
                f"Warning: the {modality} scans mix processing levels ({counts}), which differ in resolution or "
                "correction and can pass for disease. --level keeps one."
            )
    return notices


def _visits(scans: Sequence[Scan]) -> Iterator[list[Scan]]:
    """Scans share a visit when they share a session, or when sessions that are named by date lie close."""
    sessions = defaultdict(list)
    for scan in scans:
        sessions[scan.occasion.person, scan.modality, scan.occasion.session_id.lower()].append(scan)
    dated = defaultdict(list)
    for (person, modality, _), members in sessions.items():
        moment = moment_of(members[0].occasion)
        if moment.date and not moment.visit and person.startswith("adni"):
            dated[person, modality].append((moment.date, members))
        else:
            yield members
    for series in dated.values():
        series.sort(key=lambda session: session[0])
        start = series[0][0]
        visit: list[Scan] = []
        for date, members in series:
            if (date - start).days > SAME_VISIT_DAYS:
                yield visit
                start, visit = date, []
            visit += members
        yield visit
