"""The SPM12 peer, with SPM's defaults: Segment for a T1, or Old Normalise for a PET.

    python benchmarks/spm_peer.py t1 SCAN OUT_DSEG
    python benchmarks/spm_peer.py pet SCAN OUT_IMAGE TEMPLATE

TEMPLATE is an FDG template, such as that of Della Rosa et al. SPM is found as docs/spm.md says. It gets an unzipped
copy of the scan with its origin at the head's centre of mass, which is not timed. Prints the CPU seconds of SPM's
process and its children, start-up included.
"""

import resource
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage

from adnipype.interfaces import LabelTissues, NewSegment, Normalize

kind, scan_file, out_file, *template_file = sys.argv[1:]
scan = nib.load(scan_file)
data, affine = np.asanyarray(scan.dataobj), scan.affine.copy()
affine[:3, 3] = -affine[:3, :3] @ ndimage.center_of_mass(data > np.nanmean(data))

with tempfile.TemporaryDirectory() as folder:
    source, template = Path(folder, "scan.nii"), Path(folder, "template.nii")
    nib.save(nib.Nifti1Image(data, affine), source)
    if kind == "pet":
        nib.save(nib.load(*template_file), template)
    job = {"t1": lambda: NewSegment(channel_files=source), "pet": lambda: Normalize(source=source, template=template)}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    outputs = job[kind]().run(cwd=folder).outputs
    after = resource.getrusage(resource.RUSAGE_CHILDREN)

    if kind == "pet":
        nib.save(nib.load(outputs.normalized_source), out_file)
    else:
        tissues = LabelTissues(in_files=[files[0] for files in outputs.native_class_images[:3]]).run(cwd=folder)
        nib.save(nib.Nifti1Image(np.asanyarray(nib.load(tissues.outputs.out_file).dataobj), scan.affine), out_file)
print(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
