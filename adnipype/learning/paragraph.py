"""What an evaluation did, in words for a paper."""

from adnipype.learning.evaluation import Evaluation
from adnipype.learning.methods import FACTOR_COUNTS


def methods_paragraph(evaluation: Evaluation) -> str:
    if not evaluation.primaries:
        return ""
    settings, samples = evaluation.settings, evaluation.plan.samples
    designs = sorted({(done.outcome.folds.max() + 1, len(done.outcome.folds)) for done in evaluation.primaries})
    design = " or ".join(f"{n_repeats} x {n_folds}-fold" for n_folds, n_repeats in designs)
    folds = "leave-one-site-out cross-validation"
    if not settings.leave_site_out:
        folds = f"{design} cross-validation stratified by diagnosis"
    sentences = [
        "All of a person's scans with their first diagnosis were used, with one weight and one mean score per person."
        if settings.all_visits
        else "Each person contributed their earliest usable scan.",
        f"Performance was estimated by {folds}, with every step fitted on the training people alone and with the "
        "classes weighted equally.",
    ]
    if any(source.voxels is not None for source in samples):
        count = f"{settings.n_factors} factors"
        if not settings.n_factors:
            count = f"up to {FACTOR_COUNTS[-1]} factors, their number chosen by inner cross-validation"
        sentences.append(
            f"For images, the primary method took the {settings.n_voxels} voxels with the largest |t| among those with "
            f"a mean relative intensity of 0.35 or more, described each image by its varimax-rotated loadings on "
            f"{count}, and classified these with a linear SVM (Salas-Gonzalez et al., 2010)."
        )
    if any(source.voxels is None for source in samples):
        sentences.append(
            "For measures, the primary method was an RBF SVM whose features (by forward selection), C and gamma were "
            "chosen by inner cross-validation (Perez-Gonzalez et al., 2014)."
        )
    if any(len(done.experiment.contrast.groups) > 2 for done in evaluation.primaries):
        sentences.append("With more than two classes, each class was scored by its narrowest pairwise margin.")
    if any(len(done.experiment.sources) > 1 for done in evaluation.primaries):
        sentences.append("The modalities were fused by averaging their SVM scores.")
    if settings.harmonize:
        sentences.append("Sites were harmonized by ComBat (Johnson et al., 2007), without using diagnoses.")
    sentences.append("The 95% intervals are score intervals, widened for the variance of refitting.")
    if settings.permutations:
        sentences.append(f"P-values come from {settings.permutations} permutations of the diagnoses between people.")
    return " ".join(sentences)
