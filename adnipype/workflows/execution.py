"""Running one of our workflows in a scratch folder that is thrown away afterwards.

Nipype's plugins hash, pickle and copy for every node so that a run can resume, and pass errors on as text. Here the
records do the resuming, and that bookkeeping would add a tenth to a PET scan's time.
"""

import time
from pathlib import Path
from typing import Any

from adnipype.progress import say


def run_once(workflow: Any, scratch: Path, *, verbose: bool = False) -> None:
    """Run each node's interface in turn, in this process. The workflow must have no MapNode and no nested workflow."""
    import networkx as nx  # a run with nothing to do needs neither of these

    from adnipype.interfaces.sharing import shared_reads

    graph = workflow._graph  # Nipype has no public way to the edges
    made: dict[Any, Any] = {}
    with shared_reads():
        for node in nx.topological_sort(graph):
            for source, _, edge in graph.in_edges(node, data=True):
                node.inputs.trait_set(**{field: getattr(made[source], output) for output, field in edge["connect"]})
            if node.name in ("inputnode", "outputnode"):
                made[node] = node.inputs
                continue
            (folder := scratch / node.name).mkdir(parents=True)
            start = time.monotonic()
            made[node] = node.interface.run(cwd=str(folder)).outputs
            if verbose:
                say(f"{workflow.name}.{node.name} took {time.monotonic() - start:.2f} s in {folder}")
