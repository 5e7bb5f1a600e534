"""The steps from a raw T1 to labelled structures and their quality."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import BaseInterfaceInputSpec, TraitedSpec, traits

from adnipype.choices import Segmentation
from adnipype.cohort.files import write_json
from adnipype.cohort.images import open_image, write_volume
from adnipype.cohort.orientation import world_affine
from adnipype.imaging import export, meanshift, quality, tissues
from adnipype.imaging.correction import correct
from adnipype.imaging.priors import Priors
from adnipype.imaging.structures import label_structures
from adnipype.imaging.targets import register_t1
from adnipype.imaging.templates import lobe_numbers
from adnipype.imaging.volume import Grid, Volume
from adnipype.interfaces import handover
from adnipype.interfaces.base import Step, algorithm_version, choice, file_list, made_file, required_file
from adnipype.reports.overlays import draw_t1

_SCAN = "a T1-weighted scan, whole-head or skull-stripped"
_PRIORS = "the template's images on the scan's working grid"
_CORRECTED = "the denoised, bias-corrected scan on the working grid"
_FRACTIONS = "the shares of GM, WM and CSF on the working grid"
_LOBES = "the nearest lobe, 1..8, at every voxel of the working grid"


def _fraction_files(**options: bool) -> Any:
    return file_list(_FRACTIONS, minlen=3, maxlen=3, **options)


class RegisterT1(Step):
    """Register a T1 to the template: affine, then a cosine-basis warp."""

    class input_spec(BaseInterfaceInputSpec):
        in_file = required_file(_SCAN)
        algorithm_version = algorithm_version(1)

    output_spec = handover.XfmOutputs

    def _compute(self, folder: Path) -> dict[str, Any]:
        return {
            "xfm_file": handover.save_warp(register_t1(handover.load_scan(self.inputs.in_file)), folder / "xfm.nii.gz")
        }


class WarpPriors(Step):
    """Carry the tissue priors and the atlas to the working grid: 1 mm, rigidly aligned to the template."""

    class input_spec(BaseInterfaceInputSpec):
        xfm_file = required_file(handover.XFM)
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        priors_file = made_file(_PRIORS)

    def _compute(self, folder: Path) -> dict[str, Any]:
        priors = Priors.through(handover.load_warp(self.inputs.xfm_file))
        return {"priors_file": handover.save_priors(priors, folder / "priors.npz")}


class CorrectBias(Step):
    """Denoise a T1, resample it to the working grid and divide out its bias field."""

    class input_spec(BaseInterfaceInputSpec):
        in_file = required_file(_SCAN)
        priors_file = required_file(_PRIORS)
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        corrected_file = made_file(_CORRECTED)

    def _compute(self, folder: Path) -> dict[str, Any]:
        corrected = correct(handover.load_scan(self.inputs.in_file), handover.load_priors(self.inputs.priors_file))
        return {"corrected_file": handover.save_corrected(corrected, folder / "corrected.nii")}


class SegmentTissues(Step):
    """Find the intracranial space, and split it into GM, WM and CSF."""

    class input_spec(BaseInterfaceInputSpec):
        corrected_file = required_file(_CORRECTED)
        priors_file = required_file(_PRIORS)
        method = choice(Segmentation, "voxel by voxel, or by mean-shift regions")
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        fraction_files = _fraction_files()

    def _compute(self, folder: Path) -> dict[str, Any]:
        corrected = handover.load_corrected(self.inputs.corrected_file)
        evidence = tissues.weigh(corrected, handover.load_priors(self.inputs.priors_file))
        if self.inputs.method == "meanshift":
            evidence = meanshift.by_regions(corrected, evidence)
        return {"fraction_files": handover.save_fractions(evidence.fractions(), corrected.image.affine, folder)}


class LabelStructures(Step):
    """Divide the tissues into lobes, hippocampi, amygdalae and ventricles."""

    class input_spec(BaseInterfaceInputSpec):
        fraction_files = _fraction_files(mandatory=True)
        priors_file = required_file(_PRIORS)
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        structures_file = made_file("the labels of `adnipype.imaging.structures.STRUCTURES` on the working grid")
        lobes_file = made_file(_LOBES)

    def _compute(self, folder: Path) -> dict[str, Any]:
        priors = handover.load_priors(self.inputs.priors_file)
        labels = tissues.hard_labels([handover.load_volume(file).data for file in self.inputs.fraction_files])
        return {
            "structures_file": write_volume(label_structures(labels, priors), folder / "structures.nii"),
            "lobes_file": write_volume(Volume(lobe_numbers()[priors.parcels], priors.affine), folder / "lobes.nii"),
        }


class ExportTissues(Step):
    """Resample a segmentation to the scan's own grid, and its grey matter to template space."""

    class input_spec(BaseInterfaceInputSpec):
        in_file = required_file(_SCAN)
        xfm_file = required_file(handover.XFM)
        fraction_files = _fraction_files(mandatory=True)
        lobes_file = required_file(_LOBES)
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        dseg = made_file("1 GM, 2 WM, 3 CSF")
        lobes = made_file("grey matter as 1..8: frontal, temporal, parietal, occipital, left before right")
        gm = made_file("the share of grey matter")
        wm = made_file("the share of white matter")
        csf = made_file("the share of CSF")
        modulated_gm = made_file("grey matter in template space at 2 mm, scaled to keep its volume")

    def _compute(self, folder: Path) -> dict[str, Any]:
        header = open_image(self.inputs.in_file)
        grid = Grid(tuple(map(int, header.shape[:3])), world_affine(header, Path(self.inputs.in_file)).affine)
        fractions = [handover.load_volume(file) for file in self.inputs.fraction_files]
        native = export.on_scan_grid(fractions, handover.load_labels(self.inputs.lobes_file), grid)
        names = ("dseg", "lobes", "gm", "wm", "csf")
        files = {
            name: write_volume(image, folder / f"{name}.nii.gz") for name, image in zip(names, native, strict=True)
        }
        modulated = export.modulated(fractions[0], handover.load_warp(self.inputs.xfm_file))
        return files | {"modulated_gm": write_volume(modulated, folder / "modulated_gm.nii.gz")}


class CheckT1(Step):
    """Judge whether a T1's measures can be trusted, and draw its segmentation."""

    class input_spec(BaseInterfaceInputSpec):
        in_file = required_file(_SCAN)
        xfm_file = required_file(handover.XFM)
        corrected_file = required_file(_CORRECTED)
        fraction_files = _fraction_files(mandatory=True)
        lobes_file = required_file(_LOBES)
        volumes_ml = traits.Dict(traits.Str, traits.Float, mandatory=True, desc="the volumes of GM, WM and ICV")
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        qc = made_file("JSON with the status (ok, flagged or failed), its reasons and the figures behind them")
        overlay = made_file("slices with the tissues' borders and the lobes")

    def _compute(self, folder: Path) -> dict[str, Any]:
        warp, corrected = handover.load_warp(self.inputs.xfm_file), handover.load_corrected(self.inputs.corrected_file)
        verdict = quality.check_t1(handover.load_scan(self.inputs.in_file), warp, corrected, self.inputs.volumes_ml)
        write_json(verdict, folder / "qc.json")
        fractions = [handover.load_volume(file) for file in self.inputs.fraction_files]
        lobes = handover.load_labels(self.inputs.lobes_file)
        overlay = draw_t1(corrected.image, fractions, lobes, warp.matrix, folder / "overlay.jpg")
        return {"qc": folder / "qc.json", "overlay": overlay}
