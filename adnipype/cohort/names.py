"""What a file's name and folders say of it: the kind of image, the tracer, the person and the visit."""

import datetime
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from adnipype.cohort.files import stem
from adnipype.cohort.ids import known_session, label

T1, PET = "T1w", "pet"


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.IGNORECASE)


_T1 = _words(r"t1w?(?!\d)|mp[_-]?rage|mpr|(?:ir[_-]?)?f?spgr|mt1")
_ANY_MRI = _words(r"s?mri?|anat")
_PET = _words(r"pet|(?:18f)?fdg(?:pet)?")
_FDG = re.compile(r"fdg|flu(?:oro)?.{0,4}deoxy.{0,3}glucose", re.IGNORECASE)
_OTHER_TRACER = _words(
    r"(?:18f|11c)?(?:av[_-]?45|av[_-]?1451|fbb|fbp|pib|ftp|fmm|florbeta(?:pir|ben)|flute(?:metamol)?|flortaucipir|"
    r"mk[_-]?6240|pi[_-]?2620|nav[_-]?4694|azd[_-]?4694|t807|thk[_-]?\d+|ro[_-]?948|gtp1|ucb[_-]?j|amyloid|amyvid|tau|"
    r"f?dopa|raclopride|pittsburgh)(?:pet)?"
)
_OTHER_IMAGE = _words(
    r"t2w?(?!\d)|t2star|flair|pdw?|dwi|dti|bold|fmri|rsfmri|asl|swi|ct|localizer|scout|calibration|field_?map(?:ping)?|"
    r"b1map|t1map|mu_?map"
)
_PERSON_CODE = re.compile(r"^(?:ct|pd)[_-]?\d+", re.IGNORECASE)  # a control, or a person with Parkinson's disease
_DERIVED = re.compile(
    _words(r"(?:brain)?mask|[adf]?seg|probseg|segmentation|aparc|labels?|lobes|tissues|atlas|spm\d*|xfm|warp").pattern
    + r"|^(?:m?wr?|sm?wr?)c[1-6]|^r?c[1-6](?=[a-z]{3})|^i?y_",  # SPM's tissue maps and fields
    re.IGNORECASE,
)
VISIT_WORDS = r"(?:visit|session|timepoint|tp|wave|month|year)[_ -]?\d+|baseline|bl|screening|follow[_-]?up\d*"
_VISIT = _words(rf"{VISIT_WORDS}|(?<=[_ -])(?:m\d\d\d?|v\d\d?)(?!\d)")
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)-(\d\d)-(\d\d)(?:_\d\d_\d\d_\d\d(?:\.\d)?)?(?!\d)")
FRAME = _words(r"(?:frame|frm)[_ -]?\d+")
_FILLER = _words(
    r"sess?-[a-z\d]+|(?:run|acq|rec|trc)-[a-z\d]+|(?<=[_ -])(?:run\d+|repeat|rescan)|"
    r"(?:scans?|images?|data|raw|orig|nifti|nii|dicom|dcm|brain|head|sag|iso|3d)(?![_ -]?\d)"
)


class NameParts(NamedTuple):
    """A path's words, less those that describe the image."""

    own: str  # of the file's name
    folder: str  # of the nearest folder that has any
    outer: str  # of the folders above that one
    session_id: str
    date: datetime.date | None


def modality_in(names: Sequence[str]) -> tuple[str, str]:
    """The modality that the first telling name states, and why the image is of no use, if so.

    `names` runs from the file's name outwards.
    """
    if names and _DERIVED.search(names[0]):
        return "", "a mask, segmentation or other derived image"
    for name in names:
        described = _PERSON_CODE.sub("", name) if _T1.search(name) else name
        if other := _OTHER_IMAGE.search(described) if not _PET.search(name) else None:
            return "", f"{other[0]} is neither T1 nor PET"
        # The last word counts, as a BIDS suffix does: fdg_study_01_T1 is a T1.
        kinds = {_T1: T1, _PET: PET, _OTHER_TRACER: PET}
        if words := [(word.start(), kind) for pattern, kind in kinds.items() for word in pattern.finditer(name)]:
            return max(words)[1], ""
        if _ANY_MRI.search(name):
            return T1, ""
    return "", ""


def names_t1(name: str) -> bool:
    return bool(_T1.search(name))


def names_fdg(name: str) -> bool:
    return bool(_FDG.search(name))


def tracer_objection(names: Sequence[str], stated: str = "") -> str:
    """Why a PET scan is not FDG, or "". A `stated` tracer must be FDG, and no name may tell of another."""
    if stated and not names_fdg(stated):
        return f"the tracer is {stated}, not FDG"
    for name in names[:1] if stated else names:
        if other := _OTHER_TRACER.search(name):
            return f"the tracer is {other[0]}, not FDG"
        if names_fdg(name):
            break
    return ""


def name_in_path(path: Path) -> NameParts:
    # A short code such as m06 is a visit only after something else. At the start of a path it may be a person.
    folders = [f"_{name}" if depth else name for depth, name in enumerate(path.parent.parts)]
    names = [stem(path), *reversed(folders)]
    date = next(filter(None, map(date_in, names)), None)
    visit = next((match[0] for name in names if (match := _VISIT.search(name))), "")
    visit = label(visit) or (f"{date:%Y%m%d}" if date else "")
    session_id = known_session(path.as_posix()) or (f"ses-{visit}" if visit else "")
    own, *outer = map(_residue, names)
    folder, *above = [*filter(None, outer), ""]
    return NameParts(own, folder, "".join(reversed(above)), session_id, date)


def date_in(name: str) -> datetime.date | None:
    try:
        return datetime.date(*map(int, match.groups())) if (match := _DATE.search(name)) else None
    except ValueError:
        return None


def natural_order(text: str) -> list[str | int]:
    """A sort key under which run-2 comes before run-10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", text))]


def _residue(name: str) -> str:
    for pattern in (_DATE, _VISIT, FRAME, _T1, _PET, _OTHER_TRACER, _ANY_MRI, _FILLER):
        name = pattern.sub(" ", name)
    return label(name)
