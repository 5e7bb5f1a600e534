"""T1 MRI by the method of Perez-Gonzalez et al. 2014: mean shift, volume and compactness, an RBF SVM.

Copy this file and edit it. Run it as: python mri_compactness.py BIDS OUT
"""

import sys
from pathlib import Path

from nipype import Node

from adnipype.cohort.outputs import claim_output
from adnipype.cohort.study import StudyOptions, read_study
from adnipype.interfaces import WriteReport
from adnipype.learning.settings import Settings as Evaluation
from adnipype.reports.graph import record_workflow
from adnipype.workflows import init_cohort_wf
from adnipype.workflows.group import update_group
from adnipype.workflows.participant import measure_scans
from adnipype.workflows.recipes import Settings as Measurement

# Diagnoses come from participants.tsv, or from label_tables=[Path(...)].
SCANS = StudyOptions(modality="T1w")
# The paper segments by mean shift. "mixture" is faster, and is the default of `adnipype run`.
MEASUREMENT = Measurement(segmentation="meanshift")
# Features, C and gamma are chosen in the inner folds. replicate=True adds the paper's tables.
EVALUATION = Evaluation(seed=0, replicate=False)

if __name__ == "__main__":  # worker processes import this file, and must not run it
    dataset, out = (Path(argument).absolute() for argument in sys.argv[1:])
    study = read_study(dataset, SCANS)
    study.require_scans()
    claim_output(out, inputs=[dataset], simulated=study.simulated)

    # Each scan that is not yet finished goes through init_t1_wf. One that fails stops no other.
    records = measure_scans(study.scans, out, MEASUREMENT)

    # An ordinary Nipype workflow: connect nodes of your own to its outputnode, as the report is here.
    workflow = init_cohort_wf(settings=EVALUATION, n_procs=2)
    workflow.base_dir = str(out / ".adnipype" / "work")
    workflow.inputs.inputnode.features = str(out / "group" / "scans.tsv")
    workflow.inputs.inputnode.out_dir = str(out)
    workflow.connect(workflow.get_node("outputnode"), "out_dir", Node(WriteReport(), "report"), "out_dir")
    record_workflow(workflow, out)

    # It runs again only when the scans, their labels or this file have changed.
    update_group(study, records, out, evaluation=Path(__file__).read_text(), evaluate=workflow.run)
    print(f"Report: {out / 'report.html'}")
    sys.exit(any(record.status == "failed" for record in records.values()))
