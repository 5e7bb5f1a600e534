"""The ANTs peer for a T1: N4, SyN to the template, then Atropos with the warped priors.

    PEER_PYTHON benchmarks/ants_peer.py T1 OUT_DSEG

ANTsPy holds numpy and scipy back, so it runs in an environment of its own. Prints the CPU seconds used.
"""

import os
import sys
import time
from pathlib import Path

os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"
os.environ["ANTS_RANDOM_SEED"] = "1"

import ants

TEMPLATES = Path(__file__).parents[1] / "adnipype" / "data"

start = time.process_time()
t1, brain, gm, wm = (ants.image_read(str(TEMPLATES / f"{name}.nii.gz")) for name in ("t1", "brain", "gm", "wm"))
scan = ants.image_read(sys.argv[1])
mask = ants.threshold_image(scan, 1e-6)  # the scan is skull-stripped
scan = ants.n4_bias_field_correction(scan, mask)
transforms = ants.registration(scan, t1 * brain, "SyN")["fwdtransforms"]
csf = brain.new_image_like((brain - gm - wm).numpy().clip(0, 1))
priors = [ants.apply_transforms(scan, prior, transforms) for prior in (gm, wm, csf)]
tissues = ants.atropos(a=scan, x=mask, i=priors, m="[0.1,1x1x1]", c="[5,0]", priorweight=0.25)["segmentation"]
ants.image_write(tissues, sys.argv[2])
print(time.process_time() - start)
