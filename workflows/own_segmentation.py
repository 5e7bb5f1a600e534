"""Volume and discrete compactness of a segmentation that you already have.

    python workflows/own_segmentation.py OUT.tsv c1scan.nii c2scan.nii [c3scan.nii]    SPM's probabilities
    python workflows/own_segmentation.py OUT.tsv aseg.mgz --aseg                       FreeSurfer's labels
    python workflows/own_segmentation.py OUT.tsv labels.nii.gz                         any labels, a row for each

Compactness is counted on the image's own grid: compare it only between images with the same voxel size.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from nipype import Node, Workflow

from adnipype.interfaces import LabelTissues, MeasureCompactness

TISSUES = {"GM": [1], "WM": [2], "CSF": [3]}
# From FreeSurferColorLUT.txt. In aparc+aseg the cortex is split into labels from 1000 and from 2000.
ASEG = {
    "cortex_L": [3, *range(1000, 1036)],
    "cortex_R": [42, *range(2000, 2036)],
    "WM": [2, 41, 77, 251, 252, 253, 254, 255],
    "hippocampus_L": [17],
    "hippocampus_R": [53],
    "amygdala_L": [18],
    "amygdala_R": [54],
    "ventricles": [4, 5, 14, 15, 43, 44],
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("out", type=Path)
parser.add_argument("images", type=Path, nargs="+")
parser.add_argument("--aseg", action="store_true", help="group FreeSurfer's labels by name")
args = parser.parse_args()
if args.out.suffix != ".tsv":
    parser.error("the table comes first, and its name ends in .tsv")
images = [path.resolve() for path in args.images]

workflow = Workflow(name="own_segmentation")
measure = Node(MeasureCompactness(), name="measure")
if len(images) > 1:
    measure.inputs.structures = dict(list(TISSUES.items())[: len(images)])
    workflow.connect(Node(LabelTissues(in_files=images), name="label"), "out_file", measure, "in_file")
else:
    measure.inputs.trait_set(in_file=images[0], structures=ASEG if args.aseg else {})
    workflow.add_nodes([measure])

with tempfile.TemporaryDirectory() as workflow.base_dir:
    results = {node.name: node.result.outputs for node in workflow.run()}
    shutil.copyfile(results["measure"].out_file, args.out)
