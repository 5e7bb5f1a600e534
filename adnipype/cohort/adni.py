"""Images as ADNI's archive names them: PTID/description/date/image/ADNI_PTID_kind_description_..._Sseries_Iimage."""

import re

from adnipype.cohort.ids import Occasion, known_participant
from adnipype.cohort.names import PET, T1, date_in, modality_in, names_fdg, names_t1, tracer_objection
from adnipype.cohort.scan import Scan
from adnipype.cohort.walk import Found

_FILE = re.compile(
    r"ADNI_\d{3}_S_\d{4,5}_(?P<kind>PT|PET|MR)_(?P<description>.*?)_*(?:br_raw|br|raw)?_\d{14,17}(?:_\d+)?"
    r"_S(?P<series>\d+)_I(?P<image>\d+)",
    re.IGNORECASE,
)
# Clinica's names for the levels of PET processing, by a word of the description, in order of preference.
PET_LEVELS = {
    "coregiso": "uniformresolution",
    "coregiso6mm": "uniform6mm",
    "coregstd": "standardized",
    "coregavg": "averaged",
    "coregdyn": "registereddynamic",
}
_NOT_A_HEAD = re.compile(r"mask|hippocamp|harp|b1.?calibration|localizer|spatially.?normalized", re.IGNORECASE)


def adni_scan(found: Found, shown: str) -> Scan | None:
    """The scan, if its file or its folders are named as in a download."""
    file = found.files[0] if found.files else found.path / "unlisted"
    named = _FILE.search(file.name)
    *_, person, series, day, image = ["", "", "", "", *file.parent.parts]
    date = date_in(day) if re.fullmatch(r"[IS]\d+", image) and known_participant(person) else None
    participant = known_participant(named[0] if named else person)
    if not (named or date) or not participant.startswith("sub-ADNI"):
        return None
    description = series if date else named["description"] if named else ""
    # All levels made from one acquisition share its series number.
    session = f"ses-{date:%Y%m%d}" if date else f"ses-S{named['series']}" if named else ""
    occasion = Occasion(participant, session, date, named["image"] if named else image.removeprefix("I"))
    scan = Scan(occasion, "", shown, found.files, found.format, error=found.error)
    words = re.sub(r"[\W_]+", "", description.partition("<-")[0].lower())
    level = next((name for name, word in PET_LEVELS.items() if word in words), "raw")
    if named["kind"].upper() != "MR" if named else level != "raw" or modality_in([description])[0] == PET:
        scan.modality, scan.level = PET, level
        scan.excluded = tracer_objection([description]) or tracer_objection([file.name])
        # Processed FDG is the one tracer that has no word before its level.
        if not scan.excluded and not (names_fdg(words) or words.startswith("coreg") or words == "adnibrainpetraw"):
            scan.excluded, scan.doubtful = "the description does not say that the tracer is FDG", True
    elif _NOT_A_HEAD.search(description) or not names_t1(description):
        scan.excluded = "the description is not that of a T1 of the head"
        scan.modality, scan.doubtful = ("", False) if modality_in([description])[1] else (T1, True)
    else:
        scan.modality, scan.level = T1, "corrected" if re.search("n3|gradwarp", words) else "raw"
    if named and (prefix := file.name[: named.start()]):  # such as the w of SPM's normalized copy
        if derived := modality_in([f"{prefix}ADNI"])[1]:
            scan.modality, scan.excluded, scan.doubtful = "", derived, False
        scan.level += f"+{prefix}"
    return scan
