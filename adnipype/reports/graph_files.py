"""Each workflow that ran, as a drawing of its own."""

from pathlib import Path

import jinja2

from adnipype.cohort.files import atomic_write
from adnipype.reports.graph import BOX_HEIGHT, BOX_WIDTH, FOLDER, drawings


def write_graphs(out: Path) -> list[Path]:
    template = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True).get_template("graph.svg")
    graphs = {out / FOLDER / f"{graph.name}.svg": graph for graph in drawings(out)}
    for path, graph in graphs.items():
        atomic_write(path, template.render(graph=graph, box=(BOX_WIDTH, BOX_HEIGHT)))
    return list(graphs)
