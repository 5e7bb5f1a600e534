"""The manual, followed word for word."""

import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest
from manual.blocks import FENCED, PAGES, ROOT, RUNNERS, blocks, follow, pages_with

import adnipype
from adnipype import interfaces

# Each has its test below, or in test_slurm.py. The untested one needs SPM's own image.
TAGS = {"", "spm", "slurm", "long", "container"}
UNTESTED = {"containers.md": 1}
# What a page's blocks must have printed, beyond ending well.
EXPECTED = {
    "study": r"pet: 12 scans of 12 people \(6 AD, 6 CN\)(?s:.*)p = 0\.0[12](?s:.*)sub-new: AD",
    "prediction": r"External validation, 4 people: balanced accuracy 1\.00",
    "validation": r"198 people  balanced accuracy 0\.63 \(0\.54 to 0\.72\), AUC 0\.65",
    "inputs": r"T1w: 1 scans of 1 people \(1 CN\)\.\npet: 1 scans",
    "nipype": r"factor_3\n0 .*\n1 ",
}


def by_name(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@by_name(PAGES)
def test_no_block_escapes_the_tests(page):
    assert not re.search(r"\n\n {4}\S", FENCED.sub("", page.read_text())), "an indented block"
    assert all(block.language in RUNNERS or "." in block.tag for block in blocks(page))
    others = [block for block in blocks(page) if block.language in RUNNERS and block.tag not in TAGS]
    assert len(others) == UNTESTED.get(page.name, 0)


@by_name(PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], (path, anchor)


def test_the_manual_names_every_page_folder_and_public_name():
    readme, python, nipype, layout = (
        (ROOT / name).read_text() for name in ("README.md", "docs/python.md", "docs/nipype.md", "docs/architecture.md")
    )
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in readme] == []
    assert [name for name in adnipype.__all__ if not re.search(rf"\b{name}[(`]", python)] == []
    assert [name for name in interfaces.__all__ if f"`{name}`" not in nipype] == []
    parts = [path.name + "/" * path.is_dir() for path in ROOT.glob("adnipype/[a-z]*") if path.suffix != ".typed"]
    assert [part for part in parts if f"`{part}`" not in layout] == []


def test_every_option_that_the_manual_names_exists(capsys):
    from adnipype.cli import COMMANDS, main

    for command in COMMANDS:
        with pytest.raises(SystemExit):
            main([command, "--help"])
    offered = set(re.findall(r"--[\w-]+", capsys.readouterr().out)) | {"--build-arg", "--pet-"}
    named = {flag for page in PAGES for flag in re.findall(r"`(--[\w-]+)", page.read_text())}
    assert named - offered == set()


def test_readme(after_the_readme):
    folder, printed = after_the_readme
    scans = pd.read_csv(folder / "results/group/scans.tsv", sep="\t")
    assert scans.value_counts(["modality", "status"]).to_dict() == {("pet", "ok"): 12, ("T1w", "ok"): 1}
    assert "sub-new: AD" in printed
    assert "Traceback" not in printed
    assert "Warning" not in printed


@by_name(pages_with("")[1:])
def test_page(page, after_the_readme, environment, request, tmp_path):
    if page.stem == "validation":
        request.getfixturevalue("reference_data")
    # The study's page makes its own results. The others go on from the README's.
    made = ["new", "results"] if page.stem == "study" else ["new"]
    folder = shutil.copytree(after_the_readme[0], tmp_path / "work", ignore=shutil.ignore_patterns(*made))
    printed = follow(page, "", folder, environment)
    assert "Traceback" not in printed
    assert re.search(EXPECTED.get(page.stem, ""), printed)


@by_name(pages_with("spm"))
def test_page_with_spm(page, inputs, environment, tmp_path):
    if not (environment.keys() & {"SPMMCRCMD", "MATLABCMD"} or shutil.which("matlab")):
        pytest.skip("SPM is not set up: see docs/spm.md")
    assert "12 ok" in follow(page, "spm", shutil.copytree(inputs, tmp_path / "work"), environment)


@pytest.fixture
def clone(environment, tmp_path):
    if "ADNIPYPE_TEST_LONG" not in os.environ:
        pytest.skip("`make test-long` runs this")
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    return tmp_path / "clone"


@by_name(pages_with("long"))
def test_long_blocks(page, clone, environment):
    follow(page, "long", clone, {name: value for name, value in environment.items() if "ADNIPYPE_TEST" not in name})


@by_name(pages_with("container"))
def test_long_blocks_for_containers(page, clone, inputs, environment):
    if not (shutil.which("docker") and shutil.which("apptainer")):
        pytest.skip("this needs docker and apptainer")
    shutil.copytree(inputs / "bids", clone / "bids")
    follow(page, "container", clone, environment)
    for out in ("out", "results"):
        assert [json.loads(qc.read_text())["status"] for qc in clone.glob(f"{out}/sub-*/pet/*_qc.json")] == ["ok"] * 12
