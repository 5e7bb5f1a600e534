"""One scan on disk."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from adnipype.cohort.ids import Occasion
from adnipype.cohort.labels import Label
from adnipype.cohort.names import PET


@dataclass
class Scan:
    occasion: Occasion
    modality: str  # T1w, pet, or "" for any other image
    path: str  # as shown to the user: from the input folder
    files: list[Path]  # one image, one for each frame, or DICOM slices
    format: str = "image"  # which nibabel reads; or dicom or ecat, which dcm2niix converts
    entities: str = ""  # of a BIDS name, between the session and the suffix
    level: str = ""  # of processing
    timing: dict[str, Any] = field(default_factory=dict)  # the sidecars' frame times
    excluded: str = ""  # why the scan is not used
    doubtful: bool = False  # excluded only for want of evidence, which --prefer supplies
    error: str = ""  # why the scan will fail, if that is plain already
    label: Label = field(default_factory=Label)
    paired_t1: str = ""  # the prefix of a PET scan's T1

    @property
    def prefix(self) -> str:
        """What the scan's outputs begin with, from the output folder. It is unique among the scans that are used."""
        who = [part for part in (self.occasion.participant_id, self.occasion.session_id) if part]
        name = "_".join([*who, self.entities] if self.entities else who)
        return "/".join([*who, "pet" if self.modality == PET else "anat", name])
