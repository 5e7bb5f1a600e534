"""Finding the head, wherever and however the header places it."""

import numpy as np
from scipy.spatial.transform import Rotation

from adnipype.imaging.affine import SIMILARITY, fit_linear, shift
from adnipype.imaging.resample import grid_points
from adnipype.imaging.similarity import Level
from adnipype.imaging.volume import Volume

# Heads nod far more than they turn or tilt.
UPRIGHT = Rotation.from_euler("x", [[0], [-25], [25]], degrees=True)
# No orientation is more than 45 degrees from one of these. None is a mirror image.
ANY_WAY_UP = Rotation.concatenate([Rotation.create_group("O"), Rotation.create_group("I")])

_CROWN_MM = 110
_FINALISTS = 6


def foreground(image: Volume) -> np.ndarray:
    """Voxels well above the background, judged against a brightness that empty space does not dilute."""
    values = np.maximum(image.data - np.percentile(image.data, 10), 0, dtype=float)
    values = np.minimum(values, np.percentile(values[values >= values.mean()], 90))
    return values * values.sum() >= 0.3 * np.vdot(values, values)


def _crown_centre(points: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The centre of the top of the head, which does not depend on how much neck was scanned."""
    height = points @ up
    return points[height >= np.percentile(height, 99.5) - _CROWN_MM].mean(axis=0)


def find_pose(level: Level, template: Volume, scan: Volume, turns: Rotation) -> np.ndarray:
    """The best of the rigid fits, with one scale, that start from each of `turns`."""
    template_centre = _crown_centre(grid_points(template.grid)[foreground(template)], np.array([0, 0, 1.0]))
    head = grid_points(scan.grid)[foreground(scan)]
    trials = []
    for turn in turns.as_matrix():
        start = shift(_crown_centre(head, turn[:, 2]))
        # The template is larger than most heads.
        start[:3, :3] = 0.93 * turn
        trials.append(fit_linear(level, scan, start @ shift(-template_centre), SIMILARITY, evaluations=12))
    finalists = sorted(trials, key=lambda trial: -trial[1])[: min(_FINALISTS, len(trials) // 2 + 1)]
    return max((fit_linear(level, scan, matrix, SIMILARITY) for matrix, _ in finalists), key=lambda fit: fit[1])[0]
