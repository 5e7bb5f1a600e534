"""The choices that a user makes about an evaluation. The command line's options have the same names."""

from collections.abc import Sequence
from dataclasses import dataclass

from adnipype.choices import Scaling
from adnipype.errors import InputError, require_at_least
from adnipype.learning.contrasts import split_contrast

FEATURE_CHOICES = ("columns", "exclude_columns", "pattern", "scaling")  # not for a run, which measures its own
_LARGE_COHORT = 500


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    folds: int | None = None  # None: as `splits` chooses, and likewise the repeats
    repeats: int | None = None
    permutations: int = 0
    all_visits: bool = False
    contrasts: tuple[str, ...] = ()  # such as "CN-vs-MCI+AD"
    age_range: tuple[float, float] | None = None
    covariates: tuple[str, ...] | None = None  # None: age, sex and head size, where they are known
    harmonize: bool = False
    leave_site_out: bool = False
    n_voxels: int = 2000
    n_factors: int | None = None  # None: chosen in the inner folds
    replicate: bool = False
    replicate_voxels: tuple[int, ...] = (2000, 1500, 1000, 500)
    columns: tuple[str, ...] = ()  # of a table of measures: names or patterns
    exclude_columns: tuple[str, ...] = ()
    pattern: str = "*"  # of a folder of images: the file names to use
    scaling: Scaling | None = None  # of a folder of images; None goes by the file names

    def __post_init__(self) -> None:
        require_at_least(self, seed=0, folds=2, repeats=1, permutations=0, n_voxels=3, n_factors=1)
        for contrast in self.contrasts:  # a slip must not wait until every scan is measured
            split_contrast(contrast)
        if min(self.replicate_voxels, default=0) < 3:
            raise InputError("--replicate-voxels must be at least 3")
        if self.age_range and not self.age_range[0] <= self.age_range[1]:
            raise InputError("--age-range takes the youngest age, then the oldest")

    def splits(self, class_sizes: Sequence[int]) -> tuple[int, int]:
        """The number of folds, and of random splits into them.

        Training on four fifths understates how a model of everyone does, so ten folds are better where the groups
        allow. In a large cohort that no longer matters, and neither does the split.
        """
        large = sum(class_sizes) > _LARGE_COHORT
        folds = self.folds or (5 if large or min(class_sizes) < 10 else 10)
        return folds, self.repeats or (1 if large else max(1, 20 // folds))
