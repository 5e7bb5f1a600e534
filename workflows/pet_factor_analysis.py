"""FDG-PET by the method of Salas-Gonzalez et al. 2010: voxels by t-test, factor loadings, a linear SVM.

Copy this file and edit it. Run it as: python pet_factor_analysis.py BIDS OUT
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
SCANS = StudyOptions(modality="pet")
# The other references are "pons", "cerebellum" and "brain".
MEASUREMENT = Measurement(pet_reference="brightest")
# The inner folds choose the number of factors unless n_factors fixes it. replicate=True adds the paper's tables.
EVALUATION = Evaluation(n_voxels=2000, n_factors=None, replicate=False)

if __name__ == "__main__":  # worker processes import this file, and must not run it
    dataset, out = (Path(argument).absolute() for argument in sys.argv[1:])
    study = read_study(dataset, SCANS)
    study.require_scans()
    claim_output(out, inputs=[dataset], simulated=study.simulated)

    # Each scan that is not yet finished goes through init_pet_wf. One that fails stops no other.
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
