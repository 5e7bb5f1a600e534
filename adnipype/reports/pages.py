"""The HTML reports. Each page is one file that loads nothing else."""

from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import pandas as pd

from adnipype import __version__
from adnipype.cohort.files import PathLike, atomic_write
from adnipype.cohort.tables import read_table
from adnipype.errors import InputError
from adnipype.progress import counted
from adnipype.reports import graph, words
from adnipype.reports.contents import Contents, read_contents
from adnipype.reports.methods import describe_methods
from adnipype.reports.people import kept_table, left_out_table
from adnipype.reports.quality import ScanEntry, mixed_heads_warning, scan_entries, typical_figures

# An overlay is about 100 kB. Those of the other scans are on the scans' own pages.
MAX_OVERLAYS = 100


def write_report(out_dir: PathLike) -> Path:
    """Write OUT/report.html, and a page beside each scan's outputs, from the files in OUT."""
    from adnipype.reports.figures import draw_figures  # matplotlib is slow to import, and only this page needs it

    out = Path(out_dir)
    contents = read_contents(out)
    scans = scan_entries(contents) if contents.run else []  # `evaluate` measures no scans
    typical = {modality: typical_figures(scans, modality) for modality in {scan.modality for scan in scans}}
    for scan in counted(scans, "Writing pages"):
        if scan.prefix:
            _write_scan_page(contents, scan, typical[scan.modality])
    overlays = [(scan, out / scan.file("overlay.jpg")) for scan in scans if scan.prefix]
    overlays = [(scan, path) for scan, path in overlays if path.exists()]
    analyses, morphometry = draw_figures(contents)
    return write_page(
        "cohort.html",
        out / "report.html",
        simulated=contents.simulated,
        name=out.resolve().name,
        kept=kept_table(contents),
        left_out=left_out_table(contents),
        warning=mixed_heads_warning(scans),
        notes=list(dict.fromkeys([*contents.run.get("notices", []), *contents.evaluation.get("notes", [])])),
        analyses=analyses,
        morphometry=morphometry,
        replication=[_replication(contents.group, entry) for entry in contents.evaluation.get("replication", [])],
        scans=scans,
        overlays=overlays[:MAX_OVERLAYS],
        n_overlays=len(overlays),
        graphs=graph.drawings(out),
        methods=describe_methods(contents, scans),
    )


def write_page(template: str, path: Path, *, simulated: bool, **values: Any) -> Path:
    """Fill a template that extends base.html. A page that has not changed is not written again."""
    page = _environment().get_template(template).render(simulated=simulated, **values).encode(errors="replace")
    if not path.exists() or path.read_bytes() != page:
        atomic_write(path, page)
    return path


def write_graphs(out: Path) -> list[Path]:
    """Draw each workflow that ran in a file of its own."""
    drawings = {out / graph.FOLDER / f"{drawing.name}.svg": drawing for drawing in graph.drawings(out)}
    for path, drawing in drawings.items():
        atomic_write(path, _environment().get_template("graph.svg").render(graph=drawing))
    return list(drawings)


def _write_scan_page(contents: Contents, scan: ScanEntry, typical: dict[str, float]) -> None:
    overlay, morphometry, regions = (
        contents.out / scan.file(suffix) for suffix in ("overlay.jpg", "morphometry.tsv", "regions.tsv")
    )
    trusted = scan.status != "failed"
    write_page(
        "scan.html",
        contents.out / scan.file("report.html"),
        simulated=contents.simulated,
        scan=scan,
        typical=typical,
        overlay=overlay if overlay.exists() else None,
        morphometry=read_table(morphometry) if trusted and morphometry.exists() else None,
        regions=read_table(regions) if trusted and regions.exists() else None,
        home="../" * (len(scan.file("report.html").parts) - 1) + "report.html",
    )


def _replication(group: Path, entry: dict[str, Any]) -> dict[str, Any]:
    files = {kind: group / entry[kind] for kind in ("table", "figure") if entry.get(kind)}
    for path in files.values():
        if not path.resolve().is_relative_to(group.resolve()):
            raise InputError(f"evaluation.json names {path}, which is outside {group}")
    rows = read_table(files["table"]).drop(columns="simulated", errors="ignore") if "table" in files else None
    return {**entry, "figure": files.get("figure"), "rows": rows}


def _embed(path: Path) -> str:
    return f"data:image/{'png' if path.suffix == '.png' else 'jpeg'};base64,{b64encode(path.read_bytes()).decode()}"


def _number(value: Any, form: str = ".4g") -> str:
    """A number, or a table's cell, for reading. What is missing is blank, and other text stays as it is."""
    try:
        return "" if pd.isna(value) else format(float(value), form).replace("-", "\u2212")
    except (TypeError, ValueError):
        return str(value)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("adnipype.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"embed": _embed, "number": _number, "link": lambda path: quote(path.as_posix())}
    environment.globals |= {"version": __version__, "words": words, "box": (graph.BOX_WIDTH, graph.BOX_HEIGHT)}
    return environment
