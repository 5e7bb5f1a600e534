"""People and visits, whichever way a file name or a table spells them."""

import datetime
import re
import unicodedata
import zlib
from dataclasses import dataclass

DAYS_PER_MONTH = 365.25 / 12

_ADNI = re.compile(r"(?<!\d)(\d{3})[_ -]?S[_ -]?(\d{4,5})(?!\d)", re.IGNORECASE)
_OASIS = re.compile(r"OAS(?:IS)?([123])[_-]?(\d{4})(?!\d)", re.IGNORECASE)
_OASIS_VISIT = re.compile(r"_(MR\d|d\d{4})(?![a-z\d])", re.IGNORECASE)
_SUBJECT = re.compile(r"(?<![a-z\d])sub-([^_/\\.\s]+)", re.IGNORECASE)
_SESSION = re.compile(r"(?<![a-z\d])sess?-([^_/\\.\s]+)", re.IGNORECASE)
_VISIT_NAMES = {"bl": "m0", "baseline": "m0", "screening": "sc", "scmri": "sc", "uns1": "", "nv": ""}
# Only people new to a phase have these. The others (init, v06, v11, y1) count from a phase's start, not from baseline.
_ADNI_VISITS = {"v1": "sc", "v2": "sc", "v3": "m0", "v4": "m3", "v5": "m6", "4sc": "sc", "4bl": "m0"}


@dataclass(frozen=True)
class Occasion:
    """Whose a scan or a table row is, and when."""

    participant_id: str
    session_id: str = ""
    date: datetime.date | None = None
    image_id: str = ""  # ADNI's

    @property
    def person(self) -> str:
        return person_key(self.participant_id)


def identify(text: str) -> Occasion:
    """The person and the session in an ID, or in a file name that holds a BIDS, ADNI or OASIS ID."""
    image = re.search(r"_I(\d+)(?:\.|$)", text) if _ADNI.search(text) else None
    return Occasion(
        known_participant(text) or f"sub-{label(text)}", known_session(text), None, image[1] if image else ""
    )


def known_participant(text: str) -> str:
    """The BIDS name of the person whom `text` names in a known scheme, or ""."""
    subject = _SUBJECT.search(text)
    if study := _study_id(text):
        return f"sub-{label(subject[1])}" if subject and _study_id(subject[1]) else f"sub-{study}"
    if not subject:
        return ""
    # In an ID such as sub-AD_01, what follows the underscore is no BIDS entity, and tells people apart.
    rest = re.match(r"(_\d+)*(?![^_/\\.])", text[subject.end() :])
    return f"sub-{label(subject[1] + (rest[0] if rest else ''))}"


def known_session(text: str) -> str:
    if session := _SESSION.search(text):
        return f"ses-{label(session[1])}"
    if _OASIS.search(text) and (visit := _OASIS_VISIT.search(text)):
        return f"ses-{visit[1].upper().replace('D', 'd')}"
    return ""


def label(text: str) -> str:
    """`text` in the letters and digits that BIDS allows. An x keeps 1_12 apart from 11_2."""
    text = re.sub(r"(?<=\d)[\W_]+(?=\d)", "x", unicodedata.normalize("NFKD", text))
    name = "".join(c if c.isascii() else f"u{ord(c):x}" for c in text if c.isalnum())
    # A file's name has room for 255 bytes.
    return name if len(name) <= 64 else f"{name[:56]}{zlib.crc32(name.lower().encode()):08x}"


def person_key(participant_id: str) -> str:
    """Equal for all spellings of one person."""
    return (_study_id(participant_id) or participant_id.removeprefix("sub-")).lower()


def loose_keys(person: str) -> list[str]:
    """What else a table may call a person: a number without its zeros, as a spreadsheet saves it, or an RID."""
    if person.isdigit():
        return [f"#{int(person)}"]
    adni = re.fullmatch(r"adni\d{3}s(\d+)", person)
    return [f"#{int(adni[1])}"] if adni else []


def visit_key(text: str, *, adni: bool = False) -> str:
    """Equal for all spellings of one visit: `bl` and `ses-M000` are m0, and `ses-01` and `MR1` are 1."""
    code = label(re.sub(r"^sess?-", "", text.strip().lower()))
    code = re.sub(r"(?<!\d)0+(?=\d)", "", code)
    if adni:
        if named := re.fullmatch(r"adni.*?(baseline|screening|month\d+)(mri)?(newpt)?", code):
            code = named[1]
        code = _ADNI_VISITS.get(code, code)
    code = re.sub(r"^(?:mr|visit)(?=\d+$)", "", re.sub(r"^month(?=\d+$)", "m", code))
    return _VISIT_NAMES.get(code, code)


def days_from_baseline(visit: str) -> float | None:
    """When a `visit_key` took place, where the code itself says so."""
    if visit == "sc":
        return 0
    timed = re.fullmatch(r"([md])(\d+)", visit)
    return int(timed[2]) * (DAYS_PER_MONTH if timed[1] == "m" else 1) if timed else None


def _study_id(text: str) -> str:
    if adni := _ADNI.search(text):
        return f"ADNI{adni[1]}S{adni[2]}"
    if oasis := _OASIS.search(text):
        return f"{'OAS' if oasis[1] == '3' else 'OASIS'}{oasis[1]}{oasis[2]}"  # as Clinica names them
    return ""
