"""One static image from the frames of a PET scan."""

import numpy as np

from adnipype.errors import ScanError
from adnipype.imaging import pose
from adnipype.imaging.affine import RIGID, fit_linear
from adnipype.imaging.registration import AFFINE_STEP_MM, Pyramid, usable
from adnipype.imaging.resample import resample
from adnipype.imaging.similarity import Level
from adnipype.imaging.volume import Series, Volume

# FDG shows metabolism, and no longer blood flow, from half an hour after injection.
LATE_WINDOW_S = (1800, 3600)
# Half-hour protocols often count time from their own first frame, so only a longer scan is taken to start at injection.
_LONGEST_STATIC_S = 2100
# The least that a late frame has of the last one's uptake. Undoing half an hour's decay changes it less.
_SETTLED_UPTAKE = 0.7


def late_frames(series: Series) -> tuple[list[Volume], np.ndarray, list[str]]:
    """The frames to average, their weights, and any doubt about that choice."""
    frames = series.frames
    weights = np.array(series.durations_s or [1.0] * len(frames))
    if len(frames) > 1 and series.starts_s:
        starts = np.array(series.starts_s)
        ends = starts + weights if series.durations_s else np.r_[starts[1:], 2 * starts[-1] - starts[-2]]
        weights = ends - starts
        if starts[0] < LATE_WINDOW_S[0] and ends[-1] > _LONGEST_STATIC_S:
            weights = np.clip(ends, *LATE_WINDOW_S) - np.clip(starts, *LATE_WINDOW_S)
    chosen, doubts = np.flatnonzero(weights > 0), []
    if len(chosen) == 0:
        raise ScanError("No frame has a duration above zero.")
    if len(chosen) > 1:
        uptake = np.array([np.nansum(frames[index].data) for index in chosen])
        settled = uptake >= _SETTLED_UPTAKE * np.median(uptake[-3:])
        if not settled.all():
            doubts.append(
                f"{np.count_nonzero(~settled)} of {len(chosen)} frames are far dimmer than the last and were left "
                "out. The scan may start at injection, with no frame times that place it 30 to 60 minutes after."
            )
            chosen = chosen[settled]
    return [frames[index] for index in chosen], weights[chosen], doubts


def realign(frames: list[Volume]) -> list[Volume]:
    """The frames with their headers moved, so that each head lies on the middle frame's."""
    if len(frames) == 1:
        return frames
    coarse = [Pyramid(usable(frame), 1.5 * AFFINE_STEP_MM)[1.5 * AFFINE_STEP_MM] for frame in frames]
    middle = len(frames) // 2
    level = Level.within(coarse[middle], pose.foreground(coarse[middle]), flatness=0.1)
    moves = [
        np.eye(4) if n == middle else fit_linear(level, image, np.eye(4), RIGID)[0] for n, image in enumerate(coarse)
    ]
    return [frame.seen_through(move) for frame, move in zip(frames, moves, strict=True)]


def average(frames: list[Volume], weights: np.ndarray) -> Volume:
    """The weighted mean, on the middle frame's grid, of the frames that saw each voxel."""
    if len(frames) == 1:
        return frames[0]
    grid = frames[len(frames) // 2].grid
    total, seen = np.zeros((2, *grid.shape), np.float32)
    for frame, weight in zip(frames, weights.tolist(), strict=True):
        data = resample(frame, grid, outside=np.nan).data
        total += weight * np.nan_to_num(data)
        seen += weight * np.isfinite(data)
    return Volume(total / np.where(seen > 0, seen, np.nan), grid.affine)
