"""Labels from another program's tissue probabilities."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import BaseInterfaceInputSpec, File, TraitedSpec, traits

from adnipype.cohort.images import read_volume, write_volume
from adnipype.errors import ScanError
from adnipype.imaging.tissues import hard_labels
from adnipype.imaging.volume import Volume
from adnipype.interfaces.base import Step, algorithm_version, made_file

_ROUNDING = 1.05


class LabelTissues(Step):
    """Label a voxel GM or WM where the two together are more likely than not, and else CSF where all three are."""

    class input_spec(BaseInterfaceInputSpec):
        in_files = traits.List(
            File(exists=True), minlen=2, maxlen=3, mandatory=True, desc="GM, WM and optionally CSF, as SPM's c1 to c3"
        )
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        out_file = made_file("1 GM, 2 WM, 3 CSF, on the same grid")

    def _compute(self, folder: Path) -> dict[str, Any]:
        images = [read_volume(file) for file in self.inputs.in_files]
        names, grid = " and ".join(Path(file).name for file in self.inputs.in_files), images[0].grid
        if any(image.data.shape != grid.shape or abs(image.affine - grid.affine).max() > 1e-3 for image in images):
            raise ScanError(f"{names} lie on different grids")
        shares = [np.nan_to_num(image.data) for image in images]
        if np.max(sum(shares)) > _ROUNDING:
            raise ScanError(f"{names} add up to more than 1, so they are not one scan's tissue probabilities")
        labels = hard_labels([*shares, np.zeros_like(shares[0])][:3])
        return {"out_file": write_volume(Volume(labels, grid.affine), folder / "tissues.nii.gz")}
