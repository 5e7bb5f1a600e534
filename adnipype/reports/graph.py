"""The graph of a workflow that ran: saved in OUT as JSON, and laid out for the report without Graphviz."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx

from adnipype.cohort.files import write_json

FOLDER = Path("logs/workflows")
BOX_WIDTH, BOX_HEIGHT = 168, 38
_GAP = 22


class Box(NamedTuple):
    name: str
    interface: str
    x: float
    y: float


class Drawing(NamedTuple):
    name: str
    width: float
    height: float
    boxes: list[Box]
    lines: list[str]  # SVG paths


def record_workflow(workflow: Any, out_dir: str | Path) -> None:
    """Save a Nipype workflow's nodes, with their interfaces, and its edges."""
    graph = workflow._create_flat_graph()  # Nipype has no public way to the edges

    def name(node: Any) -> str:
        return node.fullname.removeprefix(f"{workflow.name}.")

    nodes = {name(node): type(node.interface).__name__ for node in graph}
    edges = sorted([name(source), name(target)] for source, target in graph.edges)
    write_json({"nodes": dict(sorted(nodes.items())), "edges": edges}, Path(out_dir, FOLDER, f"{workflow.name}.json"))


def drawings(out: Path) -> list[Drawing]:
    paths = sorted((out / FOLDER).glob("*.json"), key=lambda path: (path.stem == "cohort_wf", path.stem))
    return [_lay_out(path.stem, **json.loads(path.read_bytes())) for path in paths]


def _lay_out(name: str, nodes: dict[str, str], edges: list[list[str]]) -> Drawing:
    """Top to bottom, in the order of running. An arrow that a longer path implies is left out."""
    graph = nx.DiGraph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    graph = nx.transitive_reduction(graph)

    # An edge that skips a row takes a place in it, so that it passes behind no box.
    row_of = {node: row for row, names in enumerate(nx.topological_generations(graph)) for node in names}
    routes = [[a, *((a, b, row) for row in range(row_of[a] + 1, row_of[b])), b] for a, b in sorted(graph.edges)]
    for route in routes:
        graph.remove_edge(route[0], route[-1])
        nx.add_path(graph, route)

    def width(node: Any) -> int:
        return (BOX_WIDTH if node in nodes else 0) + _GAP

    rows = [sorted(row, key=str) for row in nx.topological_generations(graph)]
    total = max(sum(map(width, row)) for row in rows)
    centre: dict[Any, tuple[float, float]] = {}
    for number, row in enumerate(rows):
        left = (total - sum(map(width, row))) / 2
        for node in sorted(row, key=lambda n: sum(centre[p][0] for p in graph.pred[n]) / max(len(graph.pred[n]), 1)):
            centre[node] = left + width(node) / 2, (number + 0.5) * (BOX_HEIGHT + _GAP)
            left += width(node)

    def line(route: list[Any]) -> str:
        points = [(centre[node][0], centre[node][1] + side * BOX_HEIGHT / 2) for node in route for side in (-1, 1)]
        return "M" + " L".join(f"{x:g} {y:g}" for x, y in points[1:-1])

    boxes = [Box(node, nodes[node], *centre[node]) for node in nodes]
    return Drawing(name, total, len(rows) * (BOX_HEIGHT + _GAP), boxes, [line(route) for route in routes])
