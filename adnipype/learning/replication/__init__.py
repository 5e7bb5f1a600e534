"""Both papers' experiments, each by the paper's own protocol and nested.

The paper protocol fits everything but the last classifier on everyone, so its figures are optimistic. Both protocols
use one scan a person, the same folds and no class weights: the gap between them is the leak alone.
"""

from adnipype.learning.contrasts import CONTROL
from adnipype.learning.evaluation import Evaluation
from adnipype.learning.replication.mri import replicate_mri
from adnipype.learning.replication.pet import replicate_pet
from adnipype.learning.replication.tables import Replication


def replicate(evaluation: Evaluation, n_threads: int = 1) -> list[Replication]:
    """The PET paper's experiments on images, and the MRI paper's on measures.

    Each takes its paper's contrasts from among those that were evaluated, or else all those of two classes.
    """
    replications, settings = [], evaluation.settings
    for samples in evaluation.plan.samples:
        experiments = [done.experiment for done in evaluation.primaries if done.experiment.modality == samples.modality]
        contrasts = [experiment.contrast for experiment in experiments if len(experiment.contrast.groups) == 2]
        if samples.voxels is None:
            run, own = replicate_mri, [contrast for contrast in contrasts if max(map(len, contrast.groups)) == 1]
        else:
            run, own = replicate_pet, [contrast for contrast in contrasts if contrast.groups[0] == (CONTROL,)]
        if contrasts:
            replications.append(run(samples, own if own and not settings.contrasts else contrasts, settings, n_threads))
    return replications
