import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from reports.browser import SCREEN, chromium, opened, table, visit

from adnipype.cli import main
from adnipype.cohort.files import write_json
from adnipype.cohort.images import write_volume
from adnipype.cohort.tables import write_table
from adnipype.errors import InputError
from adnipype.imaging.volume import Volume
from adnipype.reports.pages import MAX_OVERLAYS, write_report

MARKUP = '<img src="x.png"> & <b>bold</b>'
T1_SETTINGS = {"engine": "native", "segmentation": "mixture"}


def measured_run(out, scans):
    """An output folder with T1 scans measured, and nothing evaluated."""
    rows = []
    for number, scan in enumerate(scans):
        name = f"sub-{number}"
        row = {"participant_id": name, "modality": "T1w", "path": f"{name}.nii", "diagnosis": "", "status": "ok"}
        rows.append(row | {"reason": "", "prefix": f"{name}/anat/{name}"} | scan)
        if "fit" in scan:
            qc = {"figures": {"template_fit": scan["fit"]}, "stripped": scan.get("stripped", False)}
            write_json(qc, out / f"{name}/anat/{name}_qc.json")
            Image.new("RGB", (60, 20)).save(out / f"{name}/anat/{name}_overlay.jpg")
            measures = pd.DataFrame({"structure": ["TL"], "volume_ml": [61.5], "nv": [0.04], "dc": [0.88]})
            write_table(measures, out / f"{name}/anat/{name}_morphometry.tsv")
    write_table(pd.DataFrame(rows), out / "group/scans.tsv")
    write_json({"settings": {"T1w": T1_SETTINGS}, "notices": [MARKUP]}, out / "group/run.json")
    return write_report(out)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    scans = [
        {"diagnosis": "CN", "fit": 0.9},
        {"diagnosis": "CN", "fit": 0.85},
        {"diagnosis": "AD", "fit": 0.95, "status": "flagged", "reason": MARKUP, "stripped": True},
        {"diagnosis": "AD", "fit": 0.41, "status": "failed", "reason": "The T1 fits poorly (0.41)."},
        {"diagnosis": "AD", "fit": 0.5, "status": "failed", "reason": "The T1 fits poorly (0.50)."},
        {"diagnosis": "CN", "status": "failed", "reason": "sub-5.nii is truncated"},
        {"status": "excluded", "reason": "a repeat", "prefix": ""},
    ]
    return measured_run(tmp_path_factory.mktemp("measured"), scans)


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("evaluated"), np.random.default_rng(0)
    diagnoses = ["CN"] * 14 + ["AD"] * 10 + [""]
    people = pd.DataFrame({"participant_id": [f"p{n}" for n in range(25)], "diagnosis": diagnoses})
    people["age"] = np.where(people.diagnosis == "AD", 80, 70) + np.resize([-6, 6], 25)
    people[MARKUP] = rng.normal(size=25) - 2.5 * (people.diagnosis == "AD")
    people["noise"] = rng.normal(size=25)
    write_table(people, folder / "table.tsv")
    assert main(["evaluate", str(folder / "table.tsv"), str(folder / "out"), "--repeats=1", "--nprocs=1"]) == 0
    return folder / "out"


def test_the_browser_check_notices_a_request_and_a_script_error(browser, tmp_path):
    (tmp_path / "bad.html").write_text("<img src='absent.png'><script>nothing()</script>")
    _, problems = visit(browser, tmp_path / "bad.html")
    assert any(problem.endswith("absent.png") for problem in problems)
    assert any("nothing is not defined" in problem for problem in problems)


def test_exclusions_are_counted_by_reason_and_diagnosis(browser, measured):
    with opened(browser, measured) as page:
        assert table(page, "#analysed")[1:] == [["T1 MRI: people", "2", "1", "3"], ["flagged scans", "0", "1", "1"]]
        assert table(page, "#left-out") == [
            ["Scans", "CN", "AD", "No label", "All"],
            ["For any reason", "1", "2", "1", "4"],
            ["failed T1 MRI: The T1 fits poorly (…).", "0", "2", "0", "2"],
            ["failed T1 MRI: sub-5.nii is truncated", "1", "0", "0", "1"],
            ["T1 MRI: a repeat", "0", "0", "1", "1"],
        ]
        assert "1 of 3 came stripped (1 AD)" in page.inner_text("#summary")
        assert "Simulated" not in page.inner_text("body")
        assert page.inner_text("body").count(MARKUP) == 3  # the note, the table and the overlay's caption


def test_the_quality_table_starts_with_the_worst_and_sorts(browser, measured):
    def order():
        return "".join(row[0][-1] for row in table(page, "#quality tbody"))

    with opened(browser, measured) as page:
        assert order() == "5342106"
        page.get_by_role("button", name="Template fit").click()
        assert order() == "3410256"
        page.get_by_role("button", name="Template fit").click()
        assert order() == "2014356"
        link = page.locator("#quality td a", has_text="sub-2").get_attribute("href")
    with opened(browser, measured.parent / link) as page:
        assert f"flagged Doubtful, and kept in the analysis. {MARKUP}" in page.inner_text("main")
        assert table(page, "#figures")[1][1] == "0.95"
        assert table(page, "#measures")[1] == ["Left temporal", "61.5", "0.0400", "0.8800"]
        assert page.locator("img").count() == 1


def test_a_failed_scan_shows_no_measures_and_keeps_no_earlier_page(tmp_path):
    page = tmp_path / "sub-0/anat/sub-0_report.html"
    measured_run(tmp_path, [{"fit": 0.9}])
    assert "61.5" in page.read_text()
    (tmp_path / "sub-0/anat/sub-0_qc.json").unlink()
    measured_run(tmp_path, [{"status": "failed", "reason": "it is empty"}])
    assert "it is empty" in page.read_text()
    assert "61.5" not in page.read_text()


def test_a_run_with_no_labels_says_how_to_get_results(browser, tmp_path):
    with opened(browser, measured_run(tmp_path, [{"fit": 0.9}, {"fit": 0.8}])) as page:
        assert table(page, "#analysed") == [["", "No label", "All"], ["T1 MRI: people", "2", "2"]]
        assert "--labels" in page.inner_text("#summary")
        assert "stripped" not in page.inner_text("body")
        assert page.locator("#results").count() == 0


def test_the_first_screen_gives_the_numbers_of_the_results_table(browser, evaluated):
    results = pd.read_csv(evaluated / "group/results.tsv", sep="\t").set_index("method")

    def shown(row):
        return f"{row.balanced_accuracy:.2f} ({row.ci_low:.2f}\u2013{row.ci_high:.2f})"

    with opened(browser, evaluated / "report.html") as page:
        [row] = table(page, "#headline tbody")
        assert row[:4] == ["CN vs AD", "Table", "24", shown(results[results.primary].iloc[0])]
        assert row[5].endswith(shown(results.loc["covariates"]))
        assert row[6].endswith(shown(results.loc["regions-logistic"]))
        assert table(page, "#analysed")[1:] == [
            ["People", "14", "10", "24"],
            ["Age, mean (SD)", "70.0 (6.2)", "80.0 (6.3)", "74.2 (7.9)"],
        ]
        assert table(page, "#left-out")[1] == ["no diagnosis", "0", "0", "1", "1"]
        assert f"{MARKUP} 100%" in page.inner_text("#results")
        assert "Validate" in page.text_content("#workflows")
        assert page.evaluate("document.querySelector('#summary').getBoundingClientRect().bottom") < SCREEN["height"]


def test_the_papers_protocol_is_labelled_and_reaches_no_headline(browser, evaluated, tmp_path):
    group = shutil.copytree(evaluated, tmp_path / "out") / "group"
    results = pd.read_csv(group / "results.tsv", sep="\t")
    primary = results[results.primary]
    optimistic = primary.assign(protocol="paper", role="optimistic", balanced_accuracy=0.123)
    unflagged = primary.assign(method="clean", primary=False, role="unflagged", balanced_accuracy=0.321)
    write_table(pd.concat([optimistic, results, unflagged]), group / "results.tsv")
    write_table(pd.DataFrame({"paper": [0.123], "nested": [0.5]}), group / "replication/one.tsv")
    entry = {"title": "Table 1", "caption": "", "table": "replication/one.tsv", "figure": None}
    write_json(
        json.loads((group / "evaluation.json").read_text()) | {"replication": [entry]}, group / "evaluation.json"
    )

    with opened(browser, write_report(group.parent)) as page:
        heading, row = table(page, "#headline")
        assert row[heading.index("Without flagged scans")].startswith("0.32")
        assert not any(cell.startswith("0.12") for row in table(page, ":is(#summary, #results)") for cell in row)
        assert "optimistic" in page.inner_text("#replication")
        assert "0.123" not in page.inner_text("#replication")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert "0.123" in page.inner_text("#replication")


def test_images_in_a_space_of_their_own_get_maps(browser, tmp_path):
    rng, names = np.random.default_rng(0), [f"sub-{n:02}" for n in range(12)]
    shared = rng.uniform(0.3, 1, (10, 12, 10))
    for number, name in enumerate(names):
        data = (shared + rng.normal(0, 0.02, shared.shape)).astype(np.float32)
        data[2:5, 4:8, 4:7] -= 0.1 * (number % 2)
        write_volume(Volume(data, np.diag([8, 8, 8, 1])), tmp_path / f"images/{name}.nii")
    write_table(pd.DataFrame({"participant_id": names, "diagnosis": ["CN", "AD"] * 6}), tmp_path / "labels.tsv")
    options = ["--labels", str(tmp_path / "labels.tsv"), "--n-voxels=50", "--n-factors=1", "--repeats=1", "--nprocs=1"]
    assert main(["evaluate", str(tmp_path / "images"), str(tmp_path / "out"), *options]) == 0
    with opened(browser, tmp_path / "out/report.html") as page:
        assert page.get_by_alt_text("Brain maps").count() == 1


def test_a_folder_with_no_run_is_refused(tmp_path):
    with pytest.raises(InputError, match="nothing to report"):
        write_report(tmp_path)


def test_no_page_is_written_outside_the_folder(tmp_path):
    with pytest.raises(InputError, match="outside"):
        measured_run(tmp_path / "out", [{"prefix": "../elsewhere"}])
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.slow
def test_two_thousand_scans_make_a_small_page_with_the_worst_overlays(browser, tmp_path):
    report = measured_run(tmp_path, [{"fit": 0.9 - number / 10_000} for number in range(2000)])
    assert report.stat().st_size < 1_500_000
    assert len(list(tmp_path.glob("sub-*/anat/*_report.html"))) == 2000
    with opened(browser, report) as page:
        assert page.locator("#quality tbody tr").count() == 2000
        assert page.locator("#quality img").count() == MAX_OVERLAYS
        assert page.locator("#quality img").first.get_attribute("alt") == "Overlay of sub-1999"
