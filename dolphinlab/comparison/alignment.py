"""Needleman-Wunsch alignment of all pairs of sequences (lesson 7)."""

import numpy as np
from numba import njit

from dolphinlab.comparison.sequences import Sequences
from dolphinlab.errors import InputError

MATCH, MISMATCH, SKIP = 2, -1, -1
GAP, END = -1, -2  # codes that stand for no sound: a gap, and the padding after the last column
MAX_COLUMNS = 100_000_000
MAX_LENGTH = 500


def align_all(sequences: Sequences) -> tuple[np.ndarray, np.ndarray]:
    """The score and the best alignment of each pair, in the order of `itertools.combinations`.

    An alignment is an array `[column, 2]` of codes and GAP, padded with END.
    """
    lengths = sequences.lengths
    longest = int(lengths.max(initial=0))
    pairs = len(lengths) * (len(lengths) - 1) // 2
    if longest > MAX_LENGTH or pairs * 2 * longest > MAX_COLUMNS:
        raise InputError(f"Too much to align: {len(lengths)} sequences of up to {longest}. Take a sample.")
    padded = np.full((len(lengths), longest), END, np.int32)
    padded[np.arange(longest) < lengths[:, None]] = sequences.codes
    scores, columns = np.empty(pairs, np.int16), np.full((pairs, 2 * longest, 2), END, np.int32)
    table = np.empty((longest + 1, longest + 1, 64), np.int16)
    table[0] = table[:, 0] = SKIP * np.arange(longest + 1)[:, None]
    _align_all(np.ascontiguousarray(padded.T), lengths, table, scores, columns)
    return scores, columns


@njit(cache=True, nogil=True)
def _align_all(
    codes: np.ndarray, lengths: np.ndarray, table: np.ndarray, scores: np.ndarray, columns: np.ndarray
) -> None:
    # A cell waits for its neighbours, but pairs do not wait for each other: so the innermost loop runs
    # over 64 partners of one sequence, and becomes vector instructions.
    pair = 0
    for a in range(len(lengths)):
        for first in range(a + 1, len(lengths), table.shape[2]):
            lanes = min(table.shape[2], len(lengths) - first)
            for j in range(len(codes)):
                theirs = codes[j, first:]
                for i in range(lengths[a]):
                    ours = codes[i, a]
                    diagonal, up, left, cell = (
                        table[i, j],
                        table[i, j + 1],
                        table[i + 1, j],
                        table[i + 1, j + 1],
                    )
                    for lane in range(lanes):
                        paired = np.int16(diagonal[lane] + (MATCH if ours == theirs[lane] else MISMATCH))
                        cell[lane] = max(paired, np.int16(max(up[lane], left[lane]) + SKIP))
            for lane in range(lanes):
                b = first + lane
                i, j, n = lengths[a], lengths[b], 0
                scores[pair] = table[i, j, lane]
                while i > 0 or j > 0:
                    x = codes[i - 1, a] if i else GAP
                    y = codes[j - 1, b] if j else GAP
                    here = table[i, j, lane]
                    if i and j and here != table[i - 1, j - 1, lane] + (MATCH if x == y else MISMATCH):
                        if here == table[i - 1, j, lane] + SKIP:
                            y = GAP
                        else:
                            x = GAP
                    columns[pair, n, 0], columns[pair, n, 1] = x, y
                    i, j, n = i - (x != GAP), j - (y != GAP), n + 1
                for k in range(n // 2):  # the walk went backwards
                    for side in range(2):
                        early, late = columns[pair, k, side], columns[pair, n - 1 - k, side]
                        columns[pair, k, side], columns[pair, n - 1 - k, side] = late, early
                pair += 1
