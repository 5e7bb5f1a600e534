"""The commands as Python functions: their options, and what they return."""

import argparse
import logging
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import adnipype
from adnipype import InputError, progress
from adnipype.api.options import sort_options
from adnipype.cli import main
from adnipype.cohort.study import StudyOptions
from adnipype.learning.settings import Settings


@pytest.fixture
def measures(tmp_path):
    values = np.random.default_rng(0).normal(size=(24, 3)) + np.repeat([0, 3], 12)[:, None]
    table = pd.DataFrame(values, columns=list("abc")).assign(
        id=[f"{n:03}" for n in range(24)], dx=np.repeat([0, 1], 12)
    )
    table.to_csv(tmp_path / "measures.csv", index=False)
    return tmp_path / "measures.csv"


def test_a_function_gives_what_its_command_gives(measures, tmp_path):
    words = ["--label-map", "0=CN", "1=AD", "--folds", "4", "--seed", "3", "--exclude-columns", "c"]
    assert main(["evaluate", str(measures), str(tmp_path / "command"), *words]) == 0
    level = logging.getLogger("nipype.workflow").level
    options = {"label_map": {"0": "CN", "1": "AD"}, "folds": np.int64(4), "seed": 3, "exclude_columns": "c"}
    outcome = adnipype.evaluate(measures, tmp_path / "function", **options)
    for name in ("results.tsv", "predictions.tsv", "models/CN-vs-AD_table.adnipype"):
        assert (tmp_path / "function/group" / name).read_bytes() == (tmp_path / "command/group" / name).read_bytes()
    (tmp_path / "function/group/models/CN-vs-AD_table.bak").touch()
    assert type(outcome).read(tmp_path / "function").models == outcome.models
    model = adnipype.load_model(outcome.models["CN-vs-AD_table"])
    assert model.sources[0].features == ("a", "b")
    assert outcome.results.query("primary")["auc"].item() == pytest.approx(model.performance["auc"])
    assert (len(outcome.scans), outcome.report.exists()) == (24, True)
    assert logging.getLogger("nipype.workflow").level == level


def test_relative_paths_start_where_the_caller_is(pets, tmp_path, monkeypatch, measured):
    monkeypatch.chdir(tmp_path)
    outcome = adnipype.run(pets, "out", "participant", participant_label="sim0002", work_dir="scratch")
    assert (outcome.scans["status"].tolist(), outcome.report, outcome.models) == (["ok"], None, {})
    assert (Path.cwd(), sorted(path.name for path in tmp_path.iterdir())) == (tmp_path, ["out", "scratch"])
    assert adnipype.inspect(pets)["status"].tolist() == ["pending"] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "a.csv"}, "no option named label. Did you mean labels"),
        ({"columns": ["a"]}, "no option named columns"),
        ({"engine": "ants"}, "engine='ants' cannot be used"),
        ({"on_conflict": "newest"}, "on_conflict='newest'"),
        ({"harmonize": "no"}, "harmonize='no'"),
        ({"age_range": 60}, "age_range=60"),
        ({"window_days": 0}, "--window-days must be at least 1"),
        ({"mem_gb": float("nan")}, "--mem-gb must be at least"),
        ({"contrasts": "CN-AD"}, "name each diagnosis once"),
        ({"stage": "both"}, "stage='both'"),
    ],
)
def test_a_wrong_option_stops_the_job_before_any_work(pets, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        adnipype.run(pets, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_one_text_is_not_taken_for_a_list_of_letters():
    options = {"labels": Path("a.csv"), "prefer": "run-2", "covariates": "age", "contrasts": ["CN-vs-AD"], "seed": None}
    study, settings = sort_options(options, StudyOptions, Settings)
    assert (list(study.labels), list(study.prefer)) == ([Path("a.csv")], ["run-2"])
    assert settings == Settings(covariates=("age",), contrasts=("CN-vs-AD",))


@pytest.mark.parametrize("command", ["inspect", "run", "evaluate", "predict"])
def test_every_flag_is_a_keyword(command):
    import_module(f"adnipype.cli.{command}").add_arguments(parser := argparse.ArgumentParser(add_help=False))
    flags = {action.dest: None for action in parser._actions if action.option_strings}
    paths = ["absent"] * sum(not action.option_strings and action.nargs is None for action in parser._actions)
    with pytest.raises(InputError, match="absent"):
        getattr(adnipype, command)(*paths, **flags)


def test_importing_loads_no_library():
    code = "import sys; before = set(sys.modules); import adnipype; print(*set(sys.modules) - before)"
    loaded = {
        name.partition(".")[0] for name in subprocess.check_output([sys.executable, "-c", code], text=True).split()
    }
    assert loaded - sys.stdlib_module_names == {"adnipype"}


def test_a_log_hears_of_slow_work_only_where_progress_is_shown(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LOG_INTERVAL_S", 0.01)

    def work():
        for item in progress.counted("abc", "Reading \x1b[2J"):
            progress.time.sleep(0.2 * (item == "c"))

    work()
    assert capsys.readouterr().err == ""
    progress.shown()(work)()
    assert "] Reading \\x1b[2J: 2 of 3.\n" in capsys.readouterr().err


def test_the_time_left_leaves_out_the_start_up_and_the_first_wave(monkeypatch):
    task, clock = progress.Task("Measuring", 176), [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
    for clock[0] in [30] * 8 + [71] * 8:
        task.advance()
    assert str(task) == "Measuring: 16 of 176, about 13 min left."
