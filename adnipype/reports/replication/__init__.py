"""The papers' tables and figures, written to disk with their captions."""

import io
from pathlib import Path
from typing import Any

import matplotlib as mpl

from adnipype.cohort.files import atomic_write
from adnipype.cohort.tables import write_table
from adnipype.learning.replication.tables import Replication
from adnipype.reports.plots import STYLE
from adnipype.reports.replication.mri import mri_items
from adnipype.reports.replication.pet import pet_items


def write_replication(replication: Replication, group: Path, simulated: bool, input_dir: Path) -> list[dict[str, Any]]:
    """The entries for the report, with paths relative to `group`. `input_dir` is where the raw scans were found."""
    paper, items = (
        ("mri", mri_items(replication, input_dir))
        if replication.samples.voxels is None
        else ("pet", pet_items(replication))
    )
    entries = []
    with mpl.rc_context(STYLE):
        for name, title, caption, figure in items:
            table_name, figure_name = f"replication/{paper}_{name}.tsv", f"figures/replication_{paper}_{name}.png"
            table = replication.tables[name]
            write_table(table.assign(simulated=True) if simulated else table, group / table_name)
            place = None if figure.get_layout_engine() else 1 - 0.08 / figure.get_figheight()
            figure.suptitle(title + (" (simulated data)" if simulated else ""), y=place, weight="bold")
            figure.savefig(image := io.BytesIO(), format="png", dpi=110)
            atomic_write(group / figure_name, image.getvalue())
            entries.append({"title": title, "caption": caption, "table": table_name, "figure": figure_name})
    return entries
