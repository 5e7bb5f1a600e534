"""The names in the output files, as a reader would say them."""

from typing import Any

from adnipype.imaging.templates import LOBES

UNLABELLED = "No label"
MODALITIES = {"T1w": "T1 MRI", "pet": "FDG-PET", "pet+T1w": "PET + MRI", "table": "Table", "images": "Images", "": ""}
DIAGNOSES = {
    "CN": "cognitively normal",
    "MCI": "mild cognitive impairment",
    "sMCI": "stable MCI",
    "pMCI": "progressive MCI",
    "AD": "Alzheimer's disease",
}
BASELINES = {"covariates": "Covariates alone", "regions-logistic": "Regional logistic", "voxel-svm": "Voxel SVM"}
_SIDES = {"L": "Left", "R": "Right"}
STRUCTURES = {
    "GM": "Grey matter",
    "WM": "White matter",
    **{lobe[0].upper() + code: f"{side} {lobe}" for lobe in LOBES for code, side in _SIDES.items()},
    **{f"{name}_{code}": f"{side} {name}" for name in ("hippocampus", "amygdala") for code, side in _SIDES.items()},
    "ventricles": "Ventricles",
    "CSF": "Cerebrospinal fluid",
    "ICV": "Intracranial",
}
_FEATURES = {
    f"{code}_{measure}": f"{structure} {word}"
    for code, structure in STRUCTURES.items()
    for measure, word in (("nv", "NV"), ("dc", "DC"), ("volume_ml", "volume"))
}
OVERLAY_KEYS = {
    "T1w": "T1 MRI. Upper row: the yellow line should follow the white matter, the red line the brain's surface, and "
    "the blue line the inside of the skull. Lower row: the frontal lobe is orange, the temporal green, the parietal "
    "blue and the occipital pink. The person's left is on the left.",
    "pet": "FDG-PET in template space. The bright cortex should lie between the template's white matter (yellow) "
    "and its brain surface (red). The person's left is on the left.",
}
_QUALITY_FIGURES = {
    "template_fit": ("Template fit", "from 0 to 1, higher is better"),
    "lobe_coverage": ("Lobe coverage", "of the lobe that is cut most"),
    "cerebellum_coverage": ("Cerebellum coverage", "share in the image"),
    "pons_coverage": ("Pons coverage", "share in the image"),
    "brain_coverage": ("Brain coverage", "share in the image"),
    "reference_coverage": ("Reference coverage", "share in the image"),
    "head_ml": ("Head size, mL", "from the affine fit alone"),
    "stretch": ("Stretch", "1 is the template's shape"),
    "turn_degrees": ("Tilt, degrees", "from the template's pose"),
    "voxel_mm": ("Voxel size, mm", "longest side"),
    "contrast_to_noise": ("Contrast to noise", "white minus grey matter, over the noise"),
    "edge_mm": ("Edge width, mm", "FWHM of the grey-white border"),
    "empty_share": ("Empty white matter", "share with no signal"),
    "ventricles_to_grey": ("Ventricles to grey", "ratio of uptake"),
    "grey_share": ("Grey share", "of grey and white matter together"),
    "spm_grey_overlap": ("SPM's grey matter", "Dice against that found from intensities"),
    "spm_white_overlap": ("SPM's white matter", "Dice against that found from intensities"),
    "grey_to_white": ("Grey to white", "ratio of uptake"),
    "brightest_in_brain": ("Brightest 0.1%", "share in the brain"),
}


def quality_figure(name: str) -> tuple[str, str]:
    """A label, and how to read the figure."""
    return _QUALITY_FIGURES.get(name, (name.replace("_", " ").capitalize(), ""))


def modality(name: str) -> str:
    return MODALITIES.get(name, name)


def contrast(name: str) -> str:
    return name.replace("-vs-", " vs ")


def feature(name: str) -> str:
    return _FEATURES.get(name, name)


def structure(name: str) -> str:
    base, _, side = name.rpartition("_")
    spoken = f"{_SIDES[side]} {base}" if side in _SIDES else name
    return STRUCTURES.get(name, spoken.replace("_", " ").capitalize())


def method(row: Any) -> str:
    """A short name for the method in a row of results.tsv."""
    alone = {f"{name} alone, same people": f"{spoken} alone" for name, spoken in MODALITIES.items()}
    return BASELINES.get(row.method, alone.get(row.description, row.description))
