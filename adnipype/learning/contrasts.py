"""Which diagnoses are set against which."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from urllib.parse import quote

import numpy as np

from adnipype.errors import InputError

CONTROL = "CN"
_BY_SEVERITY = (CONTROL, "SMC", "EMCI", "sMCI", "MCI", "LMCI", "pMCI", "AD")


@dataclass(frozen=True)
class Contrast:
    """Classes, each of one or more diagnoses. The last class is the positive one."""

    groups: tuple[tuple[str, ...], ...]

    @property
    def classes(self) -> list[str]:
        return ["+".join(group) for group in self.groups]

    @property
    def name(self) -> str:
        return "-vs-".join(self.classes)

    @property
    def file_name(self) -> str:
        """The name, with whatever a path could misread percent-encoded."""
        return quote(self.name, safe="+")

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.groups)), 2))

    def encode(self, diagnoses: Iterable[str]) -> np.ndarray:
        """Each diagnosis's class, or -1."""
        codes = {diagnosis: k for k, group in enumerate(self.groups) for diagnosis in group}
        return np.array([codes.get(diagnosis, -1) for diagnosis in diagnoses], dtype=int)


def by_severity(diagnoses: Iterable[str]) -> list[str]:
    present = set(diagnoses) - {""}
    return [name for name in _BY_SEVERITY if name in present] + sorted(present - set(_BY_SEVERITY))


def default_contrasts(diagnoses: Iterable[str]) -> list[Contrast]:
    """Every pair, the controls against all patients, and all the diagnoses at once."""
    present = by_severity(diagnoses)
    contrasts = [Contrast(((first,), (second,))) for first, second in combinations(present, 2)]
    if len(present) > 2:
        if CONTROL in present:
            contrasts.append(Contrast(((CONTROL,), tuple(present[1:]))))
        contrasts.append(Contrast(tuple((name,) for name in present)))
    return contrasts


def split_contrast(text: str) -> list[list[str]]:
    """The diagnoses of each class, in lower case."""
    groups = [[word.strip().lower() for word in side.split("+")] for side in re.split("(?i)-vs-", text)]
    words = [word for group in groups for word in group]
    if len(groups) < 2 or len(set(words)) < len(words):
        raise InputError(f"--contrast {text!r}: name each diagnosis once, as in CN-vs-AD or CN-vs-MCI+AD")
    return groups


def parse_contrast(text: str, diagnoses: Iterable[str]) -> Contrast:
    present, groups = {name.lower(): name for name in by_severity(diagnoses)}, split_contrast(text)
    if unknown := [word for group in groups for word in group if word not in present]:
        raise InputError(
            f"--contrast {text!r}: nobody usable has the diagnosis {unknown[0]!r}. "
            f"The diagnoses are: {', '.join(present.values()) or 'none'}"
        )
    return Contrast(tuple(tuple(present[word] for word in group) for group in groups))
