"""From raw simulated scans to the report, by the command line and by the scripts in workflows/."""

import subprocess
import sys
from pathlib import Path

import nibabel as nib
import pandas as pd
import pytest
from nibabel.processing import resample_from_to
from reports.browser import chromium, opened, table
from scipy import ndimage

from adnipype.cli import demo, main
from adnipype.simulate import simulate_cohort

pytestmark = pytest.mark.slow
SCRIPTS = Path(__file__).parents[2] / "workflows"


def read(path):
    return pd.read_csv(path, sep="\t")


def run_script(name, dataset, out):
    subprocess.run([sys.executable, SCRIPTS / name, dataset, out], check=True, cwd=out.parent)
    assert set(read(out / "group/scans.tsv").status) == {"ok"}
    results = read(out / "group/results.tsv")
    assert results.simulated.all()
    [primary] = results[results.primary].itertuples()
    return primary


def test_pet_with_no_disease_scores_at_chance(tmp_path):
    scans = simulate_cohort(tmp_path / "scans", {"CN": 20, "AD": 20}, modalities=["pet"], atrophy=0, hypometabolism=0)
    assert main(["run", str(scans), str(tmp_path / "out")]) == 0
    results = read(tmp_path / "out/group/results.tsv")
    assert len(results) >= 5
    assert (results.n_people == 40).all()
    # With 40 people, chance has a standard deviation of 0.08. Selecting voxels on everyone scores about 0.8.
    assert results.balanced_accuracy.between(0.3, 0.7).all()
    assert (results.ci_low < 0.5).all()


def test_the_pet_script_finds_hypometabolism_where_it_was_put(tmp_path):
    scans = simulate_cohort(tmp_path / "scans", {"CN": 12, "AD": 12}, modalities=["pet"], atrophy=0, seed=1)
    out = tmp_path / "out"
    assert run_script("pet_factor_analysis.py", scans, out).ci_low > 0.6

    selection, t = (nib.load(out / f"group/maps/CN-vs-AD_pet_{kind}.nii.gz") for kind in ("selection", "t"))
    truth = nib.load(next(scans.glob("derivatives/truth/*desc-hypometabolism_map.nii.gz")))
    diseased = resample_from_to(truth, selection, order=0).get_fdata() > 0
    near = ndimage.binary_dilation(diseased)  # the scanner blurs by more than one 4 mm voxel
    selected, brain = selection.get_fdata() > 0.5, t.get_fdata() != 0
    assert selected.sum() > 1000
    assert near[brain].mean() < 0.35
    assert near[selected].mean() > 0.95
    assert (t.get_fdata()[selected] < 0).mean() > 0.95

    with chromium() as browser, opened(browser, out / "report.html") as page:
        assert "Simulated data" in page.inner_text("header")
        assert page.get_by_alt_text("Brain maps").count() == 1
        assert page.locator("#quality img").count() == 24
    with chromium() as browser, opened(browser, next(out.glob("sub-*/pet/*_report.html"))) as page:
        assert "Simulated data" in page.inner_text("header")
        assert 0.3 < float(dict(table(page, "#measures"))["Left precuneus"]) < 1


def test_the_mri_script_finds_atrophy_in_the_lobes_that_have_it(tmp_path):
    scans = simulate_cohort(tmp_path / "scans", {"CN": 6, "AD": 6}, modalities=["T1w"], atrophy=0.3, seed=2)
    out = tmp_path / "out"
    assert run_script("mri_compactness.py", scans, out).ci_low > 0.5

    means = read(out / "group/morphometry.tsv").groupby("diagnosis").mean(numeric_only=True)
    ratio = means.loc["AD"] / means.loc["CN"]
    assert max(ratio.TL_nv, ratio.TR_nv) < 0.8
    assert max(ratio.TL_dc, ratio.TR_dc) < 1
    assert min(ratio.OL_nv, ratio.OR_nv) > 0.92

    with chromium() as browser, opened(browser, out / "report.html") as page:
        row = next(row for row in table(page, "#morphometry") if row[0] == "Left temporal NV")
        assert [cell[:6] for cell in row[1:]] == [f"{means.TL_nv[name]:.4f}" for name in ("CN", "AD")]
        assert "mean-shift" in page.inner_text("#methods")
    with chromium() as browser, opened(browser, next(out.glob("sub-*/anat/*_report.html"))) as page:
        assert page.locator("img").count() == 1


def test_the_demo_simulates_runs_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "GROUPS", {"CN": 1})
    assert main(["demo", str(tmp_path)]) == 0
    scans = read(tmp_path / "results/group/scans.tsv")
    assert list(zip(scans.modality, scans.status, strict=True)) == [("T1w", "ok"), ("pet", "ok")]
    with chromium() as browser, opened(browser, tmp_path / "results/report.html") as page:
        assert "Nothing was classified" in page.inner_text("#summary")

    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nii.gz")}
    assert main(["demo", str(tmp_path)]) == 0
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nii.gz")}
