"""Reading a volume at points between its voxels. Points are RAS millimetres, in arrays of shape (..., 3)."""

import numpy as np
from nibabel import orientations
from nibabel.affines import apply_affine

from adnipype.imaging.filters import convolve
from adnipype.imaging.volume import Grid, Volume
from adnipype.jit import kernel

NEAREST, LINEAR, CUBIC = 0, 1, 3

_ONE = np.float32(1)
# The inverse of the cubic B-spline's own blur, which makes the spline pass through the samples.
_SPLINE_TAPS = (np.sqrt(3) - 2) ** np.abs(np.arange(-5, 6))
_SPLINE_TAPS /= _SPLINE_TAPS.sum()


@kernel
def transform(matrix: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3],
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3],
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3],
    )


@kernel
def _cell(position: float, length: int) -> tuple[np.uint64, np.uint64, np.float32]:
    """The voxels on both sides of a position, and how far it lies towards the second."""
    clamped = min(np.float32(position), np.float32(length - 1)) if position > 0 else np.float32(0)
    low = np.int32(clamped)
    return np.uint64(low), np.uint64(np.minimum(low + 1, length - 1)), clamped - np.float32(low)


@kernel
def trilinear(data: np.ndarray, x: float, y: float, z: float) -> tuple[np.float32, ...]:
    """The value at a voxel position and its three derivatives. Beyond the edge, the edge's value."""
    i0, i1, u = _cell(x, data.shape[0])
    j0, j1, v = _cell(y, data.shape[1])
    k0, k1, w = _cell(z, data.shape[2])
    a, b, c, d = data[i0, j0, k0], data[i0, j1, k0], data[i1, j0, k0], data[i1, j1, k0]
    da, db, dc, dd = data[i0, j0, k1] - a, data[i0, j1, k1] - b, data[i1, j0, k1] - c, data[i1, j1, k1] - d
    a, b, c, d = a + w * da, b + w * db, c + w * dc, d + w * dd
    near, far = a + v * (b - a), c + v * (d - c)
    along_y = (_ONE - u) * (b - a) + u * (d - c)
    along_z = (_ONE - u) * (da + v * (db - da)) + u * (dc + v * (dd - dc))
    flat = np.float32(0)
    return (
        near + u * (far - near),
        far - near if x > 0 else flat,
        along_y if y > 0 else flat,
        along_z if z > 0 else flat,
    )


@kernel
def _spline_cell(position: float, length: int) -> tuple[tuple, tuple]:
    low, high, t = _cell(position, length)
    s, sixth, half, peak = _ONE - t, np.float32(1 / 6), np.float32(0.5), np.float32(2 / 3)
    weights = sixth * s * s * s, peak + t * t * (half * t - _ONE), peak + s * s * (half * s - _ONE), sixth * t * t * t
    before, after = np.maximum(np.int64(low) - 1, 0), np.minimum(np.int64(high) + 1, length - 1)
    return (np.uint64(before), low, high, np.uint64(after)), weights


@kernel
def _spline(data: np.ndarray, x: float, y: float, z: float) -> np.float32:
    i, u = _spline_cell(x, data.shape[0])
    j, v = _spline_cell(y, data.shape[1])
    k, w = _spline_cell(z, data.shape[2])
    total = np.float32(0)
    for a in range(4):
        for b in range(4):
            p, q = i[a], j[b]
            line = w[0] * data[p, q, k[0]] + w[1] * data[p, q, k[1]] + w[2] * data[p, q, k[2]] + w[3] * data[p, q, k[3]]
            total += u[a] * v[b] * line
    return total


@kernel
def _sample(
    data: np.ndarray, to_voxel: np.ndarray, points: np.ndarray, order: int, outside: float, out: np.ndarray
) -> None:
    nx, ny, nz = data.shape
    for n in range(len(points)):
        x, y, z = transform(to_voxel, points[n, 0], points[n, 1], points[n, 2])
        if not (-0.5 <= x < nx - 0.5 and -0.5 <= y < ny - 0.5 and -0.5 <= z < nz - 0.5):
            out[n] = outside
        elif order == NEAREST:
            out[n] = data[np.uint64(x + 0.5), np.uint64(y + 0.5), np.uint64(z + 0.5)]
        elif order == LINEAR:
            out[n] = trilinear(data, x, y, z)[0]
        else:
            out[n] = _spline(data, x, y, z)


@kernel
def _fill_points(affine: np.ndarray, out: np.ndarray) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for k in range(out.shape[2]):
                out[i, j, k, 0], out[i, j, k, 1], out[i, j, k, 2] = transform(affine, i, j, k)


def grid_points(grid: Grid) -> np.ndarray:
    """The centre of every voxel."""
    points = np.empty((*grid.shape, 3), np.float32)
    _fill_points(np.ascontiguousarray(grid.affine, dtype=np.float64), points)
    return points


def corners(grid: Grid) -> np.ndarray:
    """The centres of the eight corner voxels."""
    return grid_points(Grid((2, 2, 2), grid.affine @ np.diag([*(np.array(grid.shape) - 1), 1])))


def _readable(volume: Volume, order: int) -> np.ndarray:
    """The array that `_sample` reads: read-only, so that templates and scans share one compiled loop."""
    if order == CUBIC:
        data = convolve(volume.data, [_SPLINE_TAPS] * 3)
    elif order == NEAREST and volume.data.dtype == np.uint8:
        data = np.ascontiguousarray(volume.data).view()
    else:
        data = np.ascontiguousarray(volume.data, dtype=np.float32).view()
    data.flags.writeable = False
    return data


def sample(volume: Volume, points: np.ndarray, order: int = LINEAR, outside: float = 0) -> np.ndarray:
    """The volume at `points`, as float32. Labels of type uint8 read with `NEAREST` keep their type."""
    data = _readable(volume, order)
    out = np.empty(points.shape[:-1], data.dtype)
    flat = np.ascontiguousarray(points, dtype=np.float32).reshape(-1, 3)
    _sample(data, np.linalg.inv(volume.affine).astype(np.float32), flat, order, float(outside), out.reshape(-1))
    return out


def resample(volume: Volume, grid: Grid, order: int = LINEAR, outside: float = 0) -> Volume:
    """The volume on another grid of the same world."""
    data = _readable(volume, order)
    out = np.empty(grid.shape, data.dtype)
    # A slice at a time, so that no array of all the points is made.
    indices = grid_points(Grid((1, *grid.shape[1:]), np.eye(4))).reshape(-1, 3)
    to_voxel = np.linalg.inv(volume.affine) @ grid.affine
    for plane in out:
        _sample(data, to_voxel.astype(np.float32), indices, order, float(outside), plane.reshape(-1))
        to_voxel[:, 3] += to_voxel[:, 0]
    return Volume(out, grid.affine)


def canonical(volume: Volume) -> Volume:
    """The same voxels with their axes in RAS order, so that how a file was stored changes no result."""
    orientation = orientations.io_orientation(volume.affine)
    data = np.ascontiguousarray(orientations.apply_orientation(volume.data, orientation))
    return Volume(data, volume.affine @ orientations.inv_ornt_aff(orientation, volume.data.shape))


def crop(volume: Volume, points: np.ndarray, margin_mm: float = 0) -> Volume:
    """The smallest block of the volume that holds `points` and a margin."""
    voxels = apply_affine(np.linalg.inv(volume.affine), points.reshape(-1, 3))
    margin, shape = margin_mm / volume.voxel_mm, np.array(volume.grid.shape)
    low = np.clip(np.floor(voxels.min(axis=0) - margin), 0, shape - 1).astype(int)
    high = np.clip(np.ceil(voxels.max(axis=0) + margin) + 1, low + 1, shape).astype(int)
    affine = volume.affine.copy()
    affine[:3, 3] += affine[:3, :3] @ low
    return Volume(volume.data[tuple(map(slice, low, high))], affine)
