"""The estimators, and each workflow and interface as Nipype's Linear plugin runs it in a user's script, on one thread.

    python benchmarks/nodes.py FOLDER [--modality pet T1w]

The SPM engine is included where SPM is set up. Memory is the peak of this whole process during the step, and leaves
out that of SPM.
"""

import logging
import re
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from nipype import Node, Workflow
from threadpoolctl import threadpool_limits
from timing import arguments, cohort, measured_cohort

from adnipype import FactorLoadings, InputError, TTestSelector, discrete_compactness, interfaces, workflows
from adnipype.cohort.features.stack import read_stack
from adnipype.cohort.images import read_labels
from adnipype.cohort.tables import read_table
from adnipype.interfaces.spm.session import require_spm
from adnipype.learning.settings import Settings

timed_interfaces = set()


def start():
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    return time.perf_counter()


def spent(since):
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return f"{time.perf_counter() - since:.3f} s, {peak_kb / 2**20:.2f} GB"


@contextmanager
def timed(name):
    since = start()
    yield
    print(f"{name}: {spent(since)}", flush=True)


def run(name, workflow, folder, quiet=False, **inputs):
    """Returns each node's outputs."""
    lines, starts = [], {}

    def on_status(node, status):
        if status == "start":
            starts[node] = start()
        else:
            timed_interfaces.add(type(node.interface).__name__)
            lines.append(f"  {type(node.interface).__name__}: {spent(starts[node])}")

    workflow.base_dir = tempfile.mkdtemp(dir=folder)
    if inputs:
        workflow.get_node("inputnode").inputs.trait_set(**{field: str(path) for field, path in inputs.items()})
    since = time.perf_counter()
    nodes = workflow.run(plugin="Linear", plugin_args={"status_callback": on_status})
    if not quiet:
        print(f"{name}: {time.perf_counter() - since:.2f} s", *lines, sep="\n", flush=True)
    return {node.name: node.result.outputs for node in nodes}


def alone(interface, folder):
    workflow = Workflow("alone")
    workflow.add_nodes([Node(interface, "node")])
    run("alone", workflow, folder)


def engines():
    yield "native"
    try:
        require_spm()
        yield "spm"
    except InputError:
        print("SPM is not set up")


def estimators(out):
    scans = read_table(out / "group/scans.tsv")
    X = read_stack([next(out.glob(f"{prefix}_space-*_pet.nii.gz")) for prefix in scans["prefix"]], scale=False).X
    y, random = (scans["diagnosis"] != "CN").to_numpy(), np.random.default_rng(0)
    FactorLoadings(2).fit(TTestSelector(100).fit_transform(X[:30], y[:30]))
    for copies in (1, 10):
        images = np.vstack([X * np.float32(random.normal(1, 0.02, X.shape)) for _ in range(copies)])
        with timed(f"TTestSelector, {images.shape[0]} images of {images.shape[1]} voxels"):
            selected = TTestSelector().fit_transform(images, np.tile(y, copies))
        with timed(f"FactorLoadings, {len(selected)} images"):
            FactorLoadings().fit_transform(selected)


def time_modality(modality, study, out, folder):
    warm_up, scan = sorted(study.glob("sub-*/*/*.nii.gz"))[:2]
    factory = workflows.init_pet_wf if modality == "pet" else workflows.init_t1_wf
    made = run("", factory(), folder, quiet=True, in_file=warm_up)
    for engine in engines():
        run(f"{factory.__name__}, {engine}", factory(engine=engine), folder, in_file=scan)
    if modality == "T1w":
        run("init_t1_wf, mean shift", factory(segmentation="meanshift"), folder, in_file=scan)
        t1 = {"t1_file": warm_up, "t1_xfm": made["register"].xfm_file}
        pet = min(cohort(study.parent, "pet").glob("sub-*/*/*.nii.gz"))  # of another person, which takes as long
        for engine in engines():
            run(
                f"init_pet_wf via T1, {engine}",
                workflows.init_pet_wf(engine=engine, via_t1=True),
                folder,
                in_file=pet,
                **t1,
            )
        alone(interfaces.LabelTissues(in_files=[made["export"].gm, made["export"].wm]), folder)
        alone(interfaces.SaveOutputs({"gm": "gm.nii.gz"}, gm=made["export"].gm, prefix=str(folder / "saved")), folder)
        mask = read_labels(made["export"].dseg).data == 1
        with timed("discrete_compactness, a T1's grey matter"):
            discrete_compactness(mask)
    group = workflows.init_cohort_wf(settings=Settings(replicate=modality == "T1w"))
    run(f"init_cohort_wf, {modality}", group, folder, features=out, out_dir=folder / "evaluated")
    alone(interfaces.WriteReport(out_dir=out), folder)
    model = out / f"group/models/CN-vs-AD_{modality}.adnipype"
    run(
        f"init_predict_wf, {modality}",
        workflows.init_predict_wf(),
        folder,
        model_file=model,
        input=scan,
        out_dir=folder / "new",
    )
    if modality == "pet":
        estimators(out)


args = arguments(__doc__)
logging.getLogger("nipype.workflow").setLevel(logging.WARNING)
for modality in args.modality:
    study, out = cohort(args.folder, modality), measured_cohort(args.folder, modality)
    with tempfile.TemporaryDirectory(dir=args.folder) as name, threadpool_limits(1):
        time_modality(modality, study, out, Path(name))
print("Not timed:", ", ".join(sorted(set(interfaces.__all__) - timed_interfaces)) or "none")
