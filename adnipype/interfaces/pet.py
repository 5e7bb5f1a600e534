"""The steps from a raw FDG-PET scan to a scaled image in template space and its quality."""

from pathlib import Path
from typing import Any

import pandas as pd
from nipype.interfaces.base import BaseInterfaceInputSpec, File, TraitedSpec, traits

from adnipype.choices import Reference
from adnipype.cohort.files import write_json
from adnipype.cohort.images import read_series, read_volume
from adnipype.cohort.tables import write_table
from adnipype.errors import ScanError
from adnipype.imaging import frames, pet, quality
from adnipype.imaging.registration import Target
from adnipype.imaging.targets import fdg_target, register_pet
from adnipype.imaging.volume import Volume
from adnipype.interfaces import handover
from adnipype.interfaces.base import Step, algorithm_version, choice, made_file, required_file
from adnipype.interfaces.series import SeriesInputs
from adnipype.reports.overlays import draw_pet

_STATIC = "a static FDG-PET scan"
_PREPROC = "the scaled scan in template space at 4 mm, with NaN in brain that it did not cover"
_DOUBTS = "reasons to flag the scan"
_DIVISOR = "the scan's own units in 1.0 of the scaled image"


def _reference() -> Any:
    return choice(Reference, "what is scaled to 1: the brightest 0.1%, or a region")


def pet_target_from(template_file: str) -> Target:
    """What to register to: the user's own template, or ours where there is none."""
    try:
        return pet.own_target(read_volume(template_file)) if template_file else fdg_target()
    except ScanError as error:
        raise ScanError(f"The PET template cannot be used. {error}") from error


class AverageFrames(Step):
    """Realign the late frames of a PET scan, and average them by duration. A static scan passes through."""

    class input_spec(SeriesInputs):
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        out_file = made_file(_STATIC)
        doubts = traits.List(traits.Str, desc=_DOUBTS)

    def _compute(self, folder: Path) -> dict[str, Any]:
        late, weights, doubts = frames.late_frames(read_series(self.inputs.in_file))
        static = frames.average(frames.realign(late), weights)
        return {"out_file": handover.save_scan(static, folder / "static.nii"), "doubts": doubts}


class RegisterPET(Step):
    """Register a PET scan to the template: affine, then a cosine-basis warp."""

    class input_spec(BaseInterfaceInputSpec):
        in_file = required_file(_STATIC)
        template = File(exists=True, desc="an FDG template to use in place of ours")
        algorithm_version = algorithm_version(1)

    output_spec = handover.XfmOutputs

    def _compute(self, folder: Path) -> dict[str, Any]:
        warp = register_pet(handover.load_scan(self.inputs.in_file), pet_target_from(self.inputs.template))
        return {"xfm_file": handover.save_warp(warp, folder / "xfm.nii.gz")}


class RegisterPETViaT1(Step):
    """Give a PET scan the warp of the same person's T1, followed by a rigid move."""

    class input_spec(BaseInterfaceInputSpec):
        in_file = required_file(_STATIC)
        t1_xfm = required_file("the displacement field of the same person's T1")
        algorithm_version = algorithm_version(2)

    output_spec = handover.XfmOutputs

    def _compute(self, folder: Path) -> dict[str, Any]:
        warp = pet.register_through_t1(handover.load_scan(self.inputs.in_file), handover.load_warp(self.inputs.t1_xfm))
        return {"xfm_file": handover.save_warp(warp, folder / "xfm.nii.gz")}


class ScalePET(Step):
    """Sample a PET scan on the 4 mm template grid, scale it, and take its regional means."""

    class input_spec(BaseInterfaceInputSpec):
        in_file = required_file(_STATIC)
        xfm_file = required_file(handover.XFM)
        reference = _reference()
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        preproc = made_file(_PREPROC)
        regions = made_file("a table of region and mean")
        divisor = traits.Float(desc=_DIVISOR)

    def _compute(self, folder: Path) -> dict[str, Any]:
        image = pet.in_template_space(handover.load_scan(self.inputs.in_file), handover.load_warp(self.inputs.xfm_file))
        divisor = pet.reference_value(image, self.inputs.reference)
        scaled = Volume(image.data / divisor, image.affine)
        write_table(
            pd.DataFrame(pet.regional_means(scaled).items(), columns=["region", "mean"]), folder / "regions.tsv"
        )
        preproc = handover.save_scan(scaled, folder / "preproc.nii.gz")
        return {"preproc": preproc, "regions": folder / "regions.tsv", "divisor": divisor}


class CheckPET(Step):
    """Judge whether a normalized PET scan can be trusted, and draw it."""

    class input_spec(BaseInterfaceInputSpec):
        in_file = required_file(_STATIC)
        xfm_file = required_file(handover.XFM)
        preproc = required_file(_PREPROC)
        reference = _reference()
        divisor = traits.Float(mandatory=True, desc=_DIVISOR)
        doubts = traits.List(traits.Str, usedefault=True, desc=_DOUBTS)
        algorithm_version = algorithm_version(1)

    class output_spec(TraitedSpec):
        qc = made_file("JSON with the status (ok, flagged or failed), its reasons and the figures behind them")
        overlay = made_file("slices of the scan under the template's outlines")

    def _compute(self, folder: Path) -> dict[str, Any]:
        given, image = self.inputs, handover.load_scan(self.inputs.preproc)
        warp = handover.load_warp(given.xfm_file)
        verdict = quality.check_pet(handover.load_scan(given.in_file), warp, image, given.reference, list(given.doubts))
        write_json(verdict | {"reference": given.reference, "divisor": given.divisor}, folder / "qc.json")
        return {"qc": folder / "qc.json", "overlay": draw_pet(image, folder / "overlay.jpg")}
