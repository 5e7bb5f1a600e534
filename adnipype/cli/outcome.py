"""The last lines that `run` and `evaluate` print."""

import math
from typing import TYPE_CHECKING

from adnipype.progress import printable

if TYPE_CHECKING:
    from adnipype.api.outcome import Outcome


def print_outcome(outcome: "Outcome") -> int:
    """Returns the exit status."""
    if not (results := outcome.results).empty:
        print(f"Primary results, by nested cross-validation{', on simulated data' * bool(results['simulated'].any())}:")
        for row in results[results["primary"]].itertuples():
            accuracy = f"balanced accuracy {row.balanced_accuracy:.2f} ({row.ci_low:.2f} to {row.ci_high:.2f})"
            figures = f"{accuracy}, AUC {row.auc:.2f}" + ("" if math.isnan(row.p_value) else f", p = {row.p_value:.3g}")
            print(printable(f"  {row.modality:8} {row.contrast:16} {row.n_people:>4} people  {figures}"))
    if outcome.models:
        print(printable(f"Models: {next(iter(outcome.models.values())).parent}"))
    if outcome.report:
        print(printable(f"Report: {outcome.report}"))
    return int((outcome.scans["status"] == "failed").any())
