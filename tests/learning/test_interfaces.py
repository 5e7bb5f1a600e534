from itertools import pairwise

import nibabel as nb
import numpy as np
import pandas as pd
import pytest
from learning import cohorts
from nipype import Node
from sklearn.pipeline import make_pipeline

from adnipype import FactorLoadings, TTestSelector
from adnipype.errors import InputError
from adnipype.interfaces import ExtractFactorLoadings, SelectVoxels
from adnipype.workflows import init_cohort_wf


def test_nodes_fitted_on_some_images_apply_to_others(tmp_path):
    samples = cohorts.images({"CN": 8, "AD": 8}, effect=0.1)
    cohorts.as_folder(samples, tmp_path / "pet", gain=500)
    files = np.array([f"{tmp_path}/pet/{person}_ses-1.nii" for person in samples.scans["participant_id"]])
    train, labels = samples.rows % 4 > 0, samples.scans["diagnosis"].to_numpy()

    def run(name, interface):
        return Node(interface, name, base_dir=str(tmp_path)).run().outputs

    voxels = run("a", SelectVoxels(in_files=files[train].tolist(), labels=list(labels[train]), n_voxels=50))
    factors = run("b", ExtractFactorLoadings(in_file=voxels.out_file, n_factors=3))
    new_voxels = run("c", SelectVoxels(in_files=files[~train].tolist(), state_file=voxels.state_file))
    new = run("d", ExtractFactorLoadings(in_file=new_voxels.out_file, state_file=factors.state_file))

    X = samples.X / samples.X.max(axis=1, keepdims=True)
    pipeline = make_pipeline(TTestSelector(50), FactorLoadings(3)).fit(X[train], labels[train])
    np.testing.assert_allclose(pd.read_csv(factors.out_file, sep="\t"), pipeline.transform(X[train]), atol=1e-4)
    np.testing.assert_allclose(pd.read_csv(new.out_file, sep="\t"), pipeline.transform(X[~train]), atol=1e-4)
    np.testing.assert_allclose(nb.load(voxels.t_map).get_fdata().ravel(), pipeline[0].t_, atol=1e-3)
    np.testing.assert_array_equal(nb.load(voxels.mask).get_fdata().ravel(), pipeline[0].get_support())
    assert nb.load(factors.patterns).shape == (10, 10, 10, 3)

    others = run("e", SelectVoxels(in_files=files.tolist(), labels=list(labels), n_voxels=50))
    with pytest.raises(InputError, match="fitted on other voxels"):
        ExtractFactorLoadings(in_file=others.out_file, state_file=factors.state_file).run(cwd=str(tmp_path))
    with pytest.raises(InputError, match="a label for each image"):
        SelectVoxels(in_files=files.tolist(), labels=["CN", "AD"]).run(cwd=str(tmp_path))


def test_the_saved_models_come_through_the_two_feature_nodes():
    graph = init_cohort_wf()._graph
    edges = {(type(a.interface).__name__, type(b.interface).__name__) for a, b in graph.edges}
    chain = ["Validate", "SelectVoxels", "ExtractFactorLoadings", "BuildModels", "PublishResults"]
    assert set(pairwise(chain)) <= edges
