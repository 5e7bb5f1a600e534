"""From a mean-shift filtered image to regions: join, fuse on the adjacency graph, and prune."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from adnipype.imaging.volume import flat_steps
from adnipype.jit import kernel

# In bandwidths: modes this close are one mode, and a fused region's modes span no more than this.
# Without the limit, closure would chain grey matter into white through the partial volumes between them.
_SAME_MODE, _WIDEST_SPAN = 0.5, 1.0
_WEAK_BORDER = 0.5
_LEAST_VOXELS = 4


@kernel
def _root(parents: np.ndarray, region: int) -> int:
    while parents[region] != region:
        parents[region] = parents[parents[region]]
        region = parents[region]
    return region


@kernel
def _fuse(first: np.ndarray, second: np.ndarray, modes: np.ndarray, widest: float) -> np.ndarray:
    """The transitive closure of the pairs, taken in order, but for those that would make a region too wide."""
    parents, lowest, highest = np.arange(len(modes)), modes.copy(), modes.copy()
    for n in range(len(first)):
        a, b = _root(parents, first[n]), _root(parents, second[n])
        low, high = min(lowest[a], lowest[b]), max(highest[a], highest[b])
        if high - low <= widest:
            parents[b], lowest[a], highest[a] = a, low, high
    return np.array([_root(parents, region) for region in range(len(modes))])


def _touching(zone: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of voxels of one zone that share a face, numbered in the order of the nonzero voxels."""
    flat, inside = zone.ravel(), np.flatnonzero(zone)
    number = np.cumsum(flat > 0, dtype=np.int32) - 1
    pairs = [(inside[flat[inside] == flat[inside + lag]], lag) for lag in flat_steps(zone)]
    return np.concatenate([number[at] for at, _ in pairs]), np.concatenate([number[at + lag] for at, lag in pairs])


def _components(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _means(regions: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(regions, values) / np.maximum(np.bincount(regions), 1)


def find_regions(modes: np.ndarray, edges: np.ndarray, zone: np.ndarray, bandwidth: float) -> np.ndarray:
    """The region of each voxel whose `zone` is not 0, as its outermost voxels must be. No region spans two zones."""
    first, second = _touching(zone)
    modes, edges = modes[zone > 0], edges[zone > 0]
    rounded = np.floor(modes / (_SAME_MODE * bandwidth))
    same = rounded[first] == rounded[second]
    regions = _components(first[same], second[same], len(modes))

    first, second = first[~same], second[~same]
    count = regions.max() + 1
    pairs = np.minimum(regions[first], regions[second]).astype(np.int64) * count
    borders, border_of = np.unique(pairs + np.maximum(regions[first], regions[second]), return_inverse=True)
    strength = _means(border_of, (edges[first] + edges[second]) / 2)
    weakest_first = borders[np.argsort(strength, kind="stable")[: np.count_nonzero(strength < _WEAK_BORDER)]]
    fused = _fuse(*np.divmod(weakest_first, count), _means(regions, modes), _WIDEST_SPAN * bandwidth)
    regions = fused[regions]

    a, b = fused[borders // count], fused[borders % count]
    small, neighbour = np.r_[a, b], np.r_[b, a]
    pruned = (np.bincount(regions)[small] < _LEAST_VOXELS) & (small != neighbour)
    small, neighbour, means = small[pruned], neighbour[pruned], _means(regions, modes)
    order = np.lexsort((np.abs(means[small] - means[neighbour]), small))
    nearest = order[np.unique(small[order], return_index=True)[1]]
    return np.unique(_components(small[nearest], neighbour[nearest], count)[regions], return_inverse=True)[1]
