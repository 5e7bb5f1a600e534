"""A study as it will be run: its scans, chosen, paired and labelled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from adnipype import progress
from adnipype.choices import Modality
from adnipype.cohort.columns import LabelOptions
from adnipype.cohort.discovery import find_scans
from adnipype.cohort.files import PathLike
from adnipype.cohort.ids import identify, loose_keys
from adnipype.cohort.labels import find_all, read_label_tables
from adnipype.cohort.names import PET, T1, natural_order
from adnipype.cohort.outputs import comes_from_simulation
from adnipype.cohort.scan import Scan
from adnipype.cohort.selection import choose, mixed_levels, pair
from adnipype.errors import InputError


@dataclass(frozen=True)
class StudyOptions:
    """Which scans to use, and with which diagnoses."""

    labels: Sequence[Path] = ()
    label_options: LabelOptions = field(default_factory=LabelOptions)
    participant_label: Sequence[str] = ()
    modality: Modality | None = None  # use only this one, and assume it where a name states none
    prefer: Sequence[str] = ()
    level: Sequence[str] = ()


@dataclass(frozen=True)
class Study:
    scans: list[Scan]  # all that were found
    notices: list[str]
    simulated: bool

    @property
    def kept(self) -> list[Scan]:
        return [scan for scan in self.scans if not scan.excluded]


def require_usable(exclusions: Sequence[str]) -> None:
    """Raise InputError with the commonest reasons, unless some scan has none."""
    if all(exclusions):
        causes = "; ".join(f"{reason} ({count})" for reason, count in Counter(exclusions).most_common(3))
        raise InputError(f"none of the {len(exclusions)} images found can be used: {causes}")


@progress.task("Finding scans and their labels")
def read_study(source: PathLike, options: StudyOptions | None = None) -> Study:
    options = options or StudyOptions()
    source = Path(source).resolve() if Path(source).is_dir() else Path(source).absolute()
    scans, own_tables = find_scans(source, options.modality or "", options.label_options)
    if not scans:
        raise InputError(f"{source} holds no NIfTI, Analyze, MGZ, DICOM or ECAT image. Unpack any archives first")
    labels = read_label_tables(options.labels, options.label_options, own_tables=own_tables)
    labels.check_distinct(scan.occasion.person for scan in scans)
    spelling: dict[str, str] = {}
    for scan in scans:
        participant_id = spelling.setdefault(scan.occasion.person, scan.occasion.participant_id)
        scan.occasion = replace(scan.occasion, participant_id=participant_id, date=labels.date_of(scan.occasion))
    _restrict(scans, options)
    choose(scans, options.prefer)
    pair(scans, options.label_options.window_days)
    for scan, label in zip(scans, find_all(labels, [scan.occasion for scan in scans]), strict=True):
        scan.label = label
    if options.labels and not any(scan.label.diagnosis for scan in scans):
        raise InputError(
            f"the label table gives no scan a diagnosis. For {scans[0].occasion.participant_id}: "
            f"{scans[0].label.note or 'the diagnosis is blank'}. See --id-column, --label-column and --window-days"
        )
    scans = _of_participants(scans, options.participant_label)
    scans.sort(key=lambda scan: [natural_order(text) for text in (scan.prefix.split("/")[0], scan.prefix, scan.path)])
    notices = [*labels.notices, *_counts(scans), *mixed_levels(scans)]
    return Study(scans, notices, comes_from_simulation(source))


def _restrict(scans: list[Scan], options: StudyOptions) -> None:
    """Apply --modality and --level. A level restricts the modality that has it."""
    for level in options.level:
        if not any(scan.level == level for scan in scans):
            found = ", ".join(sorted({scan.level for scan in scans} - {""})) or "none"
            raise InputError(f"no scan has the processing level {level!r}. The levels found are: {found}")
    restricted = {scan.modality for scan in scans if scan.level in options.level}
    for scan in scans:
        if scan.excluded and not scan.doubtful:
            continue
        if options.modality and scan.modality not in (options.modality, ""):
            scan.excluded, scan.doubtful = f"only {options.modality} scans are asked for", False
        elif scan.modality in restricted and scan.level not in options.level:
            scan.excluded, scan.doubtful = "its processing level is not asked for", False


def _of_participants(scans: list[Scan], names: Sequence[str]) -> list[Scan]:
    if not names:
        return scans
    present = {scan.occasion.person for scan in scans}
    wanted = set()
    for name in names:
        person = identify(name).person
        fits = {person} & present or {other for other in present if set(loose_keys(other)) & set(loose_keys(person))}
        if len(fits) != 1:
            raise InputError(f"--participant-label: no scan belongs to {name!r}")
        wanted |= fits
    return [scan for scan in scans if scan.occasion.person in wanted]


def _counts(scans: list[Scan]) -> list[str]:
    lines = []
    for modality in (T1, PET):
        if kept := [scan for scan in scans if scan.modality == modality and not scan.excluded]:
            classes = Counter(scan.label.diagnosis or "unlabelled" for scan in kept)
            people = len({scan.occasion.person for scan in kept})
            counts = ", ".join(f"{count} {name}" for name, count in sorted(classes.items()))
            lines.append(f"{modality}: {len(kept)} scans of {people} people ({counts}).")
    if excluded := sum(bool(scan.excluded) for scan in scans):
        lines.append(f"{excluded} other images are not used; the table of scans gives each reason.")
    return lines
