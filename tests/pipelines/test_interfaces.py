"""Every public interface, as someone else's pipeline would use it."""

import json
import os
import shutil
from pathlib import Path

import pytest
from nipype import MapNode, Node
from nipype.interfaces.base import Undefined, isdefined, traits

from adnipype import interfaces
from adnipype.learning.settings import Settings
from adnipype.workflows import init_cohort_wf, init_pet_wf, init_t1_wf
from adnipype.workflows.predict import init_predict_wf

# These read or write folders, into which Nipype's cache cannot see.
ALWAYS_RUN = {
    "BuildModels",
    "PublishPredictions",
    "PublishResults",
    "Replicate",
    "SaveOutputs",
    "Validate",
    "WriteReport",
}


def build(name, **inputs):
    arguments = [{"qc": "qc.json"}] if name == "SaveOutputs" else []
    return getattr(interfaces, name)(*arguments, **inputs)


@pytest.mark.parametrize("name", interfaces.__all__)
def test_it_is_described(no_spm, name):
    interface = build(name)
    assert type(interface).__doc__
    for spec in (interface.input_spec(), interface.output_spec()):
        assert [field for field, trait in spec.traits(transient=None).items() if not trait.desc] == []
    assert interface.always_run == (name in ALWAYS_RUN)
    assert interface.always_run or interface.inputs.algorithm_version >= 1


@pytest.fixture(scope="module")
def examples(heads, normalized, run, stand_in_command, tmp_path_factory):
    """Real inputs for each interface, taken from the nodes of workflows that ran."""
    folder, found = tmp_path_factory.mktemp("examples"), {}
    labels = folder / "labels.csv"
    labels.write_text("id,diagnosis\n" + "".join(f"{Path(file).name},{dx}\n" for file, dx in normalized.items()))
    t1 = {"t1_file": heads.t1, "t1_xfm": heads.true_t1_xfm(folder / "xfm.nii.gz")}
    images = str(Path(next(iter(normalized))).parent)
    cohort = {"features": images, "labels": [str(labels)], "out_dir": str(folder)}
    model = str(folder / "group" / "models" / "CN-vs-AD_images.adnipype")
    jobs = [
        (init_t1_wf(), {"in_file": heads.t1}),
        (init_t1_wf(engine="spm"), {"in_file": heads.t1}),
        (init_pet_wf(), {"in_file": heads.frames}),
        (init_pet_wf(via_t1=True), {"in_file": heads.pet, **t1}),
        (init_pet_wf(engine="spm"), {"in_file": heads.frames}),
        (init_pet_wf(engine="spm", via_t1=True), {"in_file": heads.pet, **t1}),
        (init_cohort_wf(settings=Settings(repeats=1, n_factors=2, n_voxels=200)), cohort),
        (init_predict_wf(), {"model_file": model, "input": images, "out_dir": str(folder / "predicted")}),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPMMCRCMD", stand_in_command)
        for number, (workflow, inputs) in enumerate(jobs):
            for node in run(workflow, folder / str(number), **inputs).values():
                given = {field: value for field, value in node.result.inputs.items() if isdefined(value)}
                found.setdefault(type(node.interface).__name__, given)
    return found | {
        "LabelTissues": {"in_files": found["LabelStructures"]["fraction_files"]},
        "Replicate": {"state": found["BuildModels"]["state"]},
        "SaveOutputs": {"qc": found["CheckSPM"]["qc"], "prefix": str(folder / "saved")},
        "WriteReport": {"out_dir": str(folder)},
    }


def filled(outputs):
    return {field for field, value in outputs.items() if isdefined(value) and value not in (None, [Undefined], [None])}


@pytest.mark.slow
@pytest.mark.parametrize("name", interfaces.__all__)
def test_it_works_alone_in_a_node_and_in_a_map_node(stand_in, examples, name, tmp_path):
    inputs = dict(examples[name])
    alone = filled(build(name, **inputs).run(cwd=str(tmp_path)).outputs.get())
    assert alone

    node = Node(build(name, **inputs), name="node", base_dir=str(tmp_path))
    first = node.run()
    assert filled(first.outputs.get()) == alone
    if name not in ALWAYS_RUN:
        again = Node(build(name, **inputs), name="node", base_dir=str(tmp_path))
        assert again.run().runtime.startTime == first.runtime.startTime
        again = Node(build(name, **inputs), name="node", base_dir=str(tmp_path))
        again.config = node.config
        again.inputs.add_trait("algorithm_version", traits.Int)
        again.inputs.algorithm_version = inputs.get("algorithm_version", 1) + 1
        assert again.is_cached() == (True, False)

    # Over its main input; WriteFDGTemplate needs none.
    field = next((field for field, trait in node.inputs.traits().items() if trait.mandatory and field in inputs), None)
    field = field or "algorithm_version"
    value = inputs.pop(field)
    mapped = MapNode(build(name, **inputs), iterfield=field, name="mapped", base_dir=str(tmp_path))
    setattr(mapped.inputs, field, [value])
    assert alone <= filled(dict(mapped.run().outputs.items()))


def test_a_changed_file_or_setting_reruns_a_node(normalized, tmp_path):
    files = [shutil.copy(file, tmp_path) for file in normalized]

    def started(n_voxels=50):
        select = interfaces.SelectVoxels(in_files=files, labels=list(normalized.values()), n_voxels=n_voxels)
        return Node(select, name="select", base_dir=str(tmp_path)).run().runtime.startTime

    first = started()
    assert started() == first
    shutil.copy(files[2], files[0])
    os.utime(files[0], (1, 1))
    assert len({first, started(), started(60)}) == 3


@pytest.mark.parametrize("name", ["AverageFrames", "SplitFrames"])
def test_corrected_frame_times_rerun_a_node(heads, tmp_path, name):
    scan = shutil.copy(heads.frames, tmp_path / "pet.nii.gz")

    def key(durations):
        (tmp_path / "pet.json").write_text(json.dumps({"FrameDuration": durations}))
        return build(name, in_file=scan).inputs.get_hashval()[1]

    assert key([300, 300]) == key([300, 300]) != key([300, 900])
