from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from nipype import IdentityInterface, Node, Workflow
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, roc_auc_score

from adnipype.cohort.files import write_json
from adnipype.cohort.tables import write_table
from adnipype.imaging.resample import grid_points
from adnipype.imaging.templates import PET_GRID
from adnipype.imaging.volume import Volume
from adnipype.reports import graph, plots
from adnipype.reports.brain_maps import Layer, map_slices
from adnipype.reports.contents import read_contents
from adnipype.reports.methods import describe_methods


@pytest.fixture
def predictions():
    truth = np.tile(["CN"] * 90 + ["AD"] * 30, 2)
    score = np.random.default_rng(0).normal(np.where(truth == "AD", 1, -1), 1.5)
    columns = {"truth": truth, "score": score, "predicted": np.where(score > 0, "AD", "CN")}
    return pd.DataFrame(columns | {"p_AD": 1 / (1 + np.exp(-score)), "repeat": np.repeat([1, 2], 120)})


def test_the_roc_curve_and_confusion_match_scikit_learn(predictions):
    roc, confusion, _ = plots.prediction_plots(predictions, {}, ["CN", "AD"]).axes
    x, y = roc.lines[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(roc_auc_score(predictions.truth == "AD", predictions.score))
    expected = confusion_matrix(predictions.truth, predictions.predicted, labels=["CN", "AD"], normalize="true")
    assert np.allclose(confusion.images[0].get_array(), expected)
    assert [label.get_text() for label in confusion.get_yticklabels()] == ["CN\nn = 90", "AD\nn = 30"]


def test_calibration_is_that_of_groups_made_equal(predictions):
    equal = pd.concat([predictions, *[predictions[predictions.truth == "AD"]] * 2])
    observed, stated = calibration_curve(equal.truth == "AD", equal.p_AD, n_bins=plots.CALIBRATION_BINS)
    assert np.allclose(plots.calibration_points(predictions, "AD")[:2], [stated, observed])


@pytest.mark.parametrize("flipped", [False, True])
def test_a_left_lesion_is_drawn_on_the_left(flipped):
    data = (np.linalg.norm(grid_points(PET_GRID) - (-45, -50, 26), axis=-1) < 10).astype(np.float32)
    affine = PET_GRID.affine.copy()
    if flipped:
        data, affine[0] = data[::-1], -affine[0]
    axes = map_slices([Layer("", Volume(data, affine))], on_template=True).axes[0]
    picture = axes.images[0].get_array()
    rows, columns = np.nonzero(picture[..., 0] != picture[..., 2])  # all else is grey
    ticks = {label.get_text(): label.get_position()[0] for label in axes.get_xticklabels()}
    assert columns.mean() - ticks["z = 26"] == pytest.approx(-45, abs=3)
    assert rows.mean() < len(picture) / 2  # behind the middle, with the front at the top


def test_the_graph_runs_downwards_and_no_boxes_overlap(tmp_path):
    nodes = {name: Node(IdentityInterface(list("abcde")), name) for name in "abcde"}
    workflow = Workflow("wf")
    for source, target in ("ab", "bc", "ce", "ad", "de", "ae"):
        workflow.connect(nodes[source], "a", nodes[target], source)
    graph.record_workflow(workflow, tmp_path)
    [drawing] = graph.drawings(tmp_path)
    y = {box.name: box.y for box in drawing.boxes}
    assert y["a"] < y["b"] == y["d"] < y["c"] < y["e"]
    assert len(drawing.lines) == 5  # a to e is implied
    for one, other in combinations(drawing.boxes, 2):
        assert abs(one.x - other.x) > graph.BOX_WIDTH or abs(one.y - other.y) > graph.BOX_HEIGHT


T1 = {"engine": "native", "segmentation": "mixture"}
PET = {"engine": "native", "reference": "brightest", "template": None, "via_t1": False}


@pytest.mark.parametrize(
    ("settings", "said", "unsaid"),
    [
        ({"T1w": T1}, ["Ashburner J", "Bribiesca E"], ["mean-shift", "Jimenez", "PET", "SPM"]),
        ({"T1w": T1 | {"segmentation": "meanshift"}}, ["mean-shift", "Jimenez JR"], ["SPM"]),
        ({"T1w": T1 | {"engine": "spm"}}, ["SPM's Segment"], ["cosine", "non-local"]),
        ({"T1w": {"engine": "spm", "segmentation": "meanshift"}}, ["SPM's Segment", "mean-shift"], ["cosine"]),
        ({"pet": PET}, ["brightest 0.1%", "Salas-Gonzalez D"], ["T1", "Bribiesca"]),
        ({"pet": PET | {"reference": "pons", "via_t1": True}}, ["the pons", "person's T1"], ["brightest"]),
    ],
)
def test_the_methods_say_what_ran_and_cite_only_that(tmp_path, settings, said, unsaid):
    write_table(pd.DataFrame(columns=["participant_id", "status"]), tmp_path / "group/scans.tsv")
    write_json({"settings": settings}, tmp_path / "group/run.json")
    methods = describe_methods(read_contents(tmp_path), [])
    text = " ".join([*methods.paragraphs, *methods.references])
    assert [words for words in said + unsaid if words in text] == said
