import pytest
from learning import cohorts

from adnipype.workflows import init_cohort_wf


@pytest.fixture(scope="session")
def run_cohort(tmp_path_factory):
    """Runs the cohort workflow on samples written to disk, and gives OUT/group."""

    def run(samples, settings):
        folder = tmp_path_factory.mktemp("cohort")
        workflow = init_cohort_wf(settings=settings)
        workflow.base_dir = workflow.config["execution"]["crashdump_dir"] = str(folder)
        inputs = workflow.inputs.inputnode
        inputs.features, inputs.out_dir = str(folder / "features"), str(folder / "out")
        if samples.voxels:
            inputs.labels = [str(cohorts.as_folder(samples, folder / "features"))]
        else:
            cohorts.as_table(samples).to_csv(folder / "features", index=False)
        workflow.run(plugin="Linear")
        return folder / "out/group"

    return run
