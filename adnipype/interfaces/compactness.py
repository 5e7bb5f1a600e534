"""Volume and discrete compactness of any mask or label image."""

from pathlib import Path
from typing import Any

import pandas as pd
from nipype.interfaces.base import BaseInterfaceInputSpec, TraitedSpec, traits

from adnipype.cohort.images import read_labels
from adnipype.cohort.tables import write_table
from adnipype.imaging.structures import measure
from adnipype.interfaces.base import Step, algorithm_version, made_file, required_file


class MeasureCompactness(Step):
    """Measure volume, normalized volume and discrete compactness on the image's own grid.

    Compactness depends on voxel size and orientation, so compare it only between images on like grids.
    """

    class input_spec(BaseInterfaceInputSpec):
        in_file = required_file("a mask or label image, in which 0 is background")
        structures = traits.Dict(
            traits.Str,
            traits.List(traits.Int),
            desc="the labels that make up each row; by default, a row for each label",
        )
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        out_file = made_file("a table of structure, volume_ml, nv (the share of all labelled voxels) and dc")
        volumes_ml = traits.Dict(traits.Str, traits.Float, desc="the volume of each structure")

    def _compute(self, folder: Path) -> dict[str, Any]:
        measures = measure(read_labels(self.inputs.in_file), self.inputs.structures or None)
        write_table(pd.DataFrame(measures), folder / "morphometry.tsv")
        return {"out_file": folder / "morphometry.tsv", "volumes_ml": {m.structure: m.volume_ml for m in measures}}
