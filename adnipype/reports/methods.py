"""A methods text with its citations, from the settings that the scans' records and the evaluation hold."""

from typing import Any, NamedTuple

from adnipype import __version__
from adnipype.imaging.templates import SPACE
from adnipype.reports.contents import Contents
from adnipype.reports.quality import ScanEntry

# By the words with which the text cites each.
REFERENCES = {
    "Ashburner and Friston": "Ashburner J, Friston KJ. Nonlinear spatial normalization using basis functions. "
    "Human Brain Mapping 1999;7:254-266.",
    "Bribiesca": "Bribiesca E. An easy measure of compactness for 2D and 3D shapes. "
    "Pattern Recognition 2008;41:543-554.",
    "Fonov": "Fonov V et al. Unbiased average age-appropriate atlases for pediatric studies. "
    "NeuroImage 2011;54:313-327.",
    "Gorgolewski": "Gorgolewski K et al. Nipype: a flexible, lightweight and extensible neuroimaging data processing "
    "framework in Python. Frontiers in Neuroinformatics 2011;5:13.",
    "Jimenez": "Jimenez JR, Medina V, Yanez O. Data-driven brain MRI segmentation supported on edge confidence and "
    "a priori tissue information. IEEE Transactions on Medical Imaging 2006;25:74-83.",
    "Johnson": "Johnson WE, Li C, Rabinovic A. Adjusting batch effects in microarray expression data using empirical "
    "Bayes methods. Biostatistics 2007;8:118-127.",
    "Manera": "Manera AL et al. CerebrA, registration and manual label correction of Mindboggle-101 atlas for "
    "MNI-ICBM152 template. Scientific Data 2020;7:237.",
    "Perez-Gonzalez": "Perez-Gonzalez JL et al. Description and classification of normal and pathological aging "
    "processes based on brain magnetic resonance imaging morphology measures. "
    "Journal of Medical Imaging 2014;1(3):034002.",
    "Salas-Gonzalez": "Salas-Gonzalez D et al. Feature selection using factor analysis for Alzheimer's diagnosis "
    "using 18F-FDG PET images. Medical Physics 2010.",
}
_WARP = (
    "a twelve-parameter affine map and a cosine-basis warp with a bending-energy penalty (Ashburner and Friston 1999)"
)
_TISSUES = "into grey matter, white matter and CSF"
_MEAN_SHIFT = "by mean-shift filtering with edge confidence, region fusion and warped priors (Jimenez et al. 2006)"
_REFERENCES_FOR_UPTAKE = {"brightest": "its brightest 0.1% of voxels", "brain": "the whole brain"}


class Methods(NamedTuple):
    paragraphs: list[str]
    references: list[str]


def describe_methods(contents: Contents, scans: list[ScanEntry]) -> Methods:
    version, settings = contents.run.get("version", __version__), contents.run.get("settings", {})
    paragraphs = [
        "The data were simulated. " * contents.simulated
        + f"The analysis used adnipype {version}, which is built on Nipype (Gorgolewski et al. 2011)."
    ]
    if releases := {versions["spm"] for versions in contents.run.get("versions", {}).values() if "spm" in versions}:
        paragraphs[0] += f" SPM's release was {' and '.join(sorted(releases))}."
    for modality, describe in (("T1w", _t1), ("pet", _pet)):
        if modality in settings:
            statuses = [scan.status for scan in scans if scan.modality == modality]
            paragraphs.append(f"{describe(settings[modality])} {_quality(statuses)}")
    if not contents.results.empty:
        paragraphs.append(contents.evaluation["methods"])
    text = " ".join(paragraphs)
    return Methods(paragraphs, [reference for cited, reference in REFERENCES.items() if cited in text])


def _t1(settings: dict[str, Any]) -> str:
    spm, mean_shift = settings["engine"] == "spm", settings["segmentation"] == "meanshift"
    if spm and not mean_shift:
        segmented = f"were normalized, corrected for the bias field and segmented {_TISSUES} by SPM's Segment"
    else:
        registered = (
            "normalized by SPM's Segment"
            if spm
            else f"registered to the {SPACE} template (Fonov et al. 2011) by {_WARP}"
        )
        how = _MEAN_SHIFT if mean_shift else "from their intensities and the warped tissue priors"
        cleaned = "corrected for the bias field, denoised by non-local means, brought to a standard sharpness"
        segmented = f"were {registered}, {cleaned}, and segmented {_TISSUES} {how}"
    return (
        f"T1 scans {segmented}. Lobes were grouped from the CerebrA atlas (Manera et al. 2020). Following "
        "Perez-Gonzalez et al. (2014), normalized volume and discrete compactness (Bribiesca 2008) were measured for "
        "grey matter, white matter and the grey matter of eight lobes, on a 1 mm grid rigidly aligned to the template."
    )


def _pet(settings: dict[str, Any]) -> str:
    target = "the study's own template" if settings["template"] else "an FDG template"
    if settings["via_t1"]:
        normalized = "rigidly aligned to the same person's T1 and normalized with that scan's warp"
    elif settings["engine"] == "spm":
        normalized = f"normalized to {target} in {SPACE} space (Fonov et al. 2011) by SPM's Normalize"
    else:
        normalized = f"normalized to {target} in {SPACE} space (Fonov et al. 2011) by {_WARP}"
    reference = _REFERENCES_FOR_UPTAKE.get(settings["reference"], f"the {settings['reference']}")
    return (
        f"FDG-PET scans, with any frames realigned and averaged, were {normalized}. Each was sampled at 4 mm, as in "
        f"Salas-Gonzalez et al. (2010), and divided by the mean of {reference}."
    )


def _quality(statuses: list[str]) -> str:
    failed, flagged = statuses.count("failed"), statuses.count("flagged")
    return (
        f"Automatic quality control passed {statuses.count('ok')}, kept {flagged} with a flag, "
        f"and rejected {failed}, counting any that could not be read."
    )
