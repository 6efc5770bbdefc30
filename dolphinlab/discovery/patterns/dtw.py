"""Dynamic time warping between many sequences at once (lesson 4)."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numba.extending import register_jitable

from dolphinlab.discovery.patterns.matrix_product import COLUMNS, ROWS, multiply, panels
from dolphinlab.threads import in_threads

LANES = 32  # pairs that are warped side by side
_FAR = np.float32(1e30)  # fastmath allows no infinity
_ROWS = 4 * ROWS  # query frames per matrix product, so that the costs stay in cache


@register_jitable(fastmath=True)
def _advance(above: np.ndarray, here: np.ndarray, cost: np.ndarray) -> None:
    """One row of the recurrence. A cell's left neighbour lies LANES back, so whole vectors go at once."""
    for i in range(LANES):
        here[i] = _FAR
    for i in range(len(cost)):
        here[i + LANES] = cost[i] + min(min(above[i], above[i + LANES]), here[i])


@njit(cache=True, nogil=True, fastmath=True)
def _warp(queries: np.ndarray, edges: np.ndarray, batch: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Least total cost from each query to each lane of a batch, whose columns go by frame, then lane."""
    width, size = len(batch) * COLUMNS, queries.shape[1]
    flat, offsets, starts = queries.reshape(-1), np.arange(size), np.empty(_ROWS, np.int64)
    out = np.empty((len(edges) - 1, len(lengths)), np.float32)
    costs = np.empty((_ROWS, width), np.float32)
    above, here = np.empty(width + LANES, np.float32), np.empty(width + LANES, np.float32)
    for q in range(len(edges) - 1):
        above[:] = _FAR
        above[:LANES] = 0
        for row in range(edges[q], edges[q + 1]):
            if row % _ROWS == 0:
                for i in range(_ROWS):
                    starts[i] = min(row + i, edges[-1] - 1) * size
                multiply(flat, starts, offsets, batch, costs)
            _advance(above, here, costs[row % _ROWS])
            above, here = here, above
        for lane in range(len(lengths)):
            out[q, lane] = above[lengths[lane] * LANES + lane]
    return out


class References:
    """Sequences of [frame, dimension], laid out once so that others can be warped against them quickly.

    The distance is the root of the summed squared differences along the best path.
    """

    def __init__(self, sequences: Sequence[np.ndarray] | np.ndarray) -> None:
        # Like lengths share a batch, so that little is padded.
        self.order = np.argsort([len(sequence) for sequence in sequences], kind="stable")
        self.sequences = [sequences[i] for i in self.order]
        self.centre = np.mean([sequence[len(sequence) // 2] for sequence in self.sequences], axis=0)
        self.batches = [self._batch(self.sequences[i : i + LANES]) for i in range(0, len(sequences), LANES)]

    def _batch(self, sequences: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        # With (a, |a|², 1) against (-2b, 1, |b|²), one matrix product gives every squared difference.
        frames = np.zeros((len(sequences[-1]), LANES, len(self.centre)), np.float32)
        for lane, sequence in enumerate(sequences):
            frames[: len(sequence), lane] = sequence - self.centre
        flat = frames.reshape(-1, len(self.centre))
        batch = np.vstack([-2 * flat.T, np.ones(len(flat), np.float32), np.vecdot(flat, flat)])
        return panels(batch), np.array([len(sequence) for sequence in sequences])

    def _queries(self, sequences: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        flat = (np.concatenate(list(sequences)) - self.centre).astype(np.float32, copy=False)
        queries = np.column_stack([flat, np.vecdot(flat, flat), np.ones(len(flat), np.float32)])
        return np.ascontiguousarray(queries), np.r_[0, np.cumsum([len(sequence) for sequence in sequences])]

    def distances(self, sequences: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """From each of these sequences (rows) to each reference (columns)."""
        queries, edges = self._queries(sequences)
        out = np.empty((len(sequences), len(self.order)), np.float32)
        parts = in_threads(lambda batch: _warp(queries, edges, *batch), self.batches)
        out[:, self.order] = np.hstack(list(parts))
        return np.sqrt(np.maximum(out, 0, out=out), out=out)

    def among(self) -> np.ndarray:
        """Between all pairs of references. Each pair is warped once."""
        queries, edges = self._queries(self.sequences)
        out = np.zeros((len(self.order), len(self.order)), np.float32)

        def fill(index: int) -> None:
            stop = min((index + 1) * LANES, len(out))
            out[:stop, index * LANES : stop] = _warp(queries, edges[: stop + 1], *self.batches[index])

        list(in_threads(fill, reversed(range(len(self.batches)))))
        out = np.sqrt(np.maximum(np.triu(out, 1), 0))
        rank = np.argsort(self.order)
        return (out + out.T).take(rank, axis=0).take(rank, axis=1)


def all_pairs(sequences: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """The matrix of DTW distances between sequences of [frame, dimension]."""
    return References(sequences).among()
