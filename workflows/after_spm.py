"""The three feature interfaces wired by hand after SPM's nodes: fitted on training people, applied to the others.

    python workflows/after_spm.py PEOPLE.tsv OUT [--n-factors 17]

PEOPLE.tsv has a row for each person: participant_id, diagnosis (two groups), set (train or test), pet (a static FDG
scan) and, if there is one, t1. Paths start from the table's folder. OUT gets loadings.tsv and compactness.tsv.
This has no quality control, so look at SPM's images in OUT/work. docs/spm.md says how SPM is found.
"""

import argparse
from pathlib import Path

import pandas as pd
from nipype import MapNode, Node, Workflow

from adnipype.cohort.tables import read_table, write_table
from adnipype.interfaces import (
    ExtractFactorLoadings,
    LabelTissues,
    MeasureCompactness,
    NewSegment,
    Normalize,
    PrepareForSPM,
    SelectVoxels,
    WriteFDGTemplate,
)


def first_three(scans):
    """Each scan's c1, c2 and c3, from NewSegment's lists by class."""
    return [[images[0] for images in classes[:3]] for classes in scans]


def add_normalize(workflow, template, files, name):
    prepare = MapNode(PrepareForSPM(modality="pet"), iterfield="in_file", name=f"prepare_{name}")
    prepare.inputs.in_file = files
    settings = {"template_image_smoothing": 8, "write_voxel_sizes": [4, 4, 4]}
    normalize = MapNode(Normalize(**settings), iterfield="source", name=f"normalize_{name}")
    workflow.connect(prepare, "out_file", normalize, "source")
    workflow.connect(template, "template_file", normalize, "template")
    return normalize


def add_pet(workflow, train_files, labels, test_files, n_factors):
    template = Node(WriteFDGTemplate(), name="template")
    select, select_test = Node(SelectVoxels(labels=labels), name="select"), Node(SelectVoxels(), name="select_test")
    extract = Node(ExtractFactorLoadings(n_factors=n_factors), name="extract_train")
    extract_test = Node(ExtractFactorLoadings(), name="extract_test")
    workflow.connect(add_normalize(workflow, template, train_files, "train"), "normalized_source", select, "in_files")
    workflow.connect(select, "out_file", extract, "in_file")
    # All that the test people get from the training people is the two fitted states.
    normalize_test = add_normalize(workflow, template, test_files, "test")
    workflow.connect(normalize_test, "normalized_source", select_test, "in_files")
    workflow.connect(select, "state_file", select_test, "state_file")
    workflow.connect(select_test, "out_file", extract_test, "in_file")
    workflow.connect(extract, "state_file", extract_test, "state_file")


def add_t1(workflow, files):
    prepare = MapNode(PrepareForSPM(modality="T1w"), iterfield="in_file", name="prepare_t1")
    prepare.inputs.in_file = files
    segment = MapNode(NewSegment(), iterfield="channel_files", name="segment")
    label = MapNode(LabelTissues(), iterfield="in_files", name="label")
    # On each scan's own grid, so the T1s must share a voxel size. init_t1_wf has no such limit.
    measure = MapNode(MeasureCompactness(structures={"GM": [1], "WM": [2]}), iterfield="in_file", name="measure")
    workflow.connect(prepare, "out_file", segment, "channel_files")
    workflow.connect(segment, ("native_class_images", first_three), label, "in_files")
    workflow.connect(label, "out_file", measure, "in_file")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("people", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--n-factors", type=int, default=17)
    args = parser.parse_args()

    people = read_table(args.people).set_index("participant_id")
    if not people.index.is_unique or set(people["set"]) != {"train", "test"}:
        parser.error("the table needs one row for each person, some in the set train and the rest in test")
    train, test = (people[people["set"] == name] for name in ("train", "test"))
    t1s = people["t1"][people["t1"] != ""] if "t1" in people else []

    def paths(column):
        return [str(args.people.resolve().parent / path) for path in column]

    workflow = Workflow(name="work", base_dir=str(args.out.resolve()))
    workflow.config["execution"] = {"remove_unnecessary_outputs": False}
    add_pet(workflow, paths(train["pet"]), list(train["diagnosis"]), paths(test["pet"]), args.n_factors)
    if len(t1s):
        add_t1(workflow, paths(t1s))
    results = {node.name: node.result.outputs for node in workflow.run()}

    loadings = pd.concat(read_table(results[f"extract_{name}"].out_file) for name in ("train", "test")).astype(float)
    described = pd.concat([train, test])[["set", "diagnosis"]].reset_index()
    write_table(described.join(loadings.reset_index(drop=True)), args.out / "loadings.tsv")
    if len(t1s):
        tables = [pd.read_csv(file, sep="\t") for file in results["measure"].out_file]
        write_table(pd.concat(tables, keys=t1s.index).reset_index(0), args.out / "compactness.tsv")


if __name__ == "__main__":
    main()
