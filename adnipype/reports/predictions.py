"""What `predict` leaves in OUT: the tables, a page for each case, and a page that lists them."""

import json
from collections import Counter
from pathlib import Path

import pandas as pd

from adnipype import __version__
from adnipype.cohort.files import write_json
from adnipype.cohort.tables import write_table
from adnipype.learning.assessment import Assessment
from adnipype.progress import counted
from adnipype.reports.pages import write_page
from adnipype.reports.person import SUFFIXES, write_person_page


def publish_predictions(assessment: Assessment, out: Path) -> None:
    model, summary_file = assessment.model, out / "prediction.json"
    prefixes = _prefixes(assessment.predictions)
    predictions = assessment.predictions.assign(report=[f"{prefix}_{SUFFIXES['page']}" for prefix in prefixes])
    validation = next((row.dropna().to_dict() for _, row in assessment.results.iterrows()), None)

    # An earlier model's verdicts must not stay beside the new ones.
    earlier = json.loads(summary_file.read_bytes())["prefixes"] if summary_file.exists() else []
    names = [f"{prefix}_{suffix}" for prefix in earlier for suffix in SUFFIXES.values()]
    for path in (out / name for name in ("predictions.tsv", "results.tsv", "report.html", *names)):
        if path.resolve().is_relative_to(out.resolve()):
            path.unlink(missing_ok=True)
    described = {"contrast": model.contrast.name, "modality": model.modality, "version": model.adnipype_version}
    summary = {
        "version": __version__,
        "model": described | {"simulated": model.simulated, "cohort": model.cohort, "performance": model.performance},
        "validation": validation,
        "notes": assessment.notes,
        "prefixes": prefixes,
    }
    write_json(summary, summary_file)

    for number, prefix in enumerate(counted(prefixes, "Writing pages")):
        write_person_page(assessment, number, out, prefix)
    write_page(
        "predictions.html",
        out / "report.html",
        simulated=assessment.cases.simulated,
        model=model,
        rows=[
            row | {"report": Path(row["report"])} for row in predictions.fillna({"diagnosis": ""}).to_dict("records")
        ],
        counts=Counter(predictions["status"]),
        validation=validation,
        notes=assessment.notes,
    )
    write_table(assessment.results.assign(simulated=predictions["simulated"].any()), out / "results.tsv")
    write_table(predictions, out / "predictions.tsv")


def _prefixes(predictions: pd.DataFrame) -> list[str]:
    """What each case's files begin with, from OUT. Cases of one visit are numbered."""
    prefixes, taken = [], Counter[str]()
    for visit in predictions[["participant_id", "session_id"]].itertuples(index=False):
        who = list(filter(None, visit))
        prefix = "/".join([*who, "_".join(who)])
        taken[prefix.lower()] += 1
        prefixes.append(prefix if taken[prefix.lower()] == 1 else f"{prefix}_run-{taken[prefix.lower()]}")
    return prefixes
