"""The values that options can take. The command line reads them here, so nothing heavy may be imported."""

from typing import Literal

Engine = Literal["native", "spm"]
Segmentation = Literal["mixture", "meanshift"]
Reference = Literal["brightest", "pons", "cerebellum", "brain"]
Scaling = Literal["brightest", "none"]
Modality = Literal["T1w", "pet"]
Stage = Literal["participant", "group"]
OnConflict = Literal["stop", "first", "last", "unlabelled"]
DateOrder = Literal["dmy", "mdy"]
