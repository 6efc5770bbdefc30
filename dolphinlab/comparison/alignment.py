"""Needleman-Wunsch alignment of all pairs of sequences (lesson 7)."""

import numpy as np
from numba import njit

from dolphinlab.comparison.sequences import Sequences
from dolphinlab.errors import InputError

MATCH, MISMATCH, SKIP = 2, -1, -1
GAP, END = -1, -2  # codes that stand for no sound: a gap, and the padding after the last column
MAX_COLUMNS = 100_000_000
MAX_LENGTH = 500
_LANES = 64


def align_all(sequences: Sequences) -> tuple[np.ndarray, np.ndarray]:
    """The score and the best alignment of each pair, in the order of `itertools.combinations`.

    An alignment is an array `[column, 2]` of codes and GAP, padded with END.
    """
    lengths = sequences.lengths
    longest = int(lengths.max(initial=0))
    pairs = len(lengths) * (len(lengths) - 1) // 2
    if longest > MAX_LENGTH or pairs * 2 * longest > MAX_COLUMNS:
        raise InputError(f"Too much to align: {len(lengths)} sequences of up to {longest}. Take a sample.")
    padded = np.full((len(lengths) + _LANES, longest), END, np.int32)
    padded[: len(lengths)][np.arange(longest) < lengths[:, None]] = sequences.codes
    scores, columns = np.empty(pairs, np.int16), np.full((pairs, 2 * longest, 2), END, np.int32)
    _align_all(np.ascontiguousarray(padded.T), lengths, scores, columns)
    return scores, columns


@njit(cache=True, nogil=True)
def _align_all(codes: np.ndarray, lengths: np.ndarray, scores: np.ndarray, columns: np.ndarray) -> None:
    # A cell waits for its neighbours, but pairs do not wait for each other: so the innermost loop runs
    # over many partners of one sequence, and becomes vector instructions.
    table = np.empty((len(codes) + 1, len(codes) + 1, _LANES), np.int16)
    for i in range(len(table)):
        for lane in range(_LANES):
            table[i, 0, lane] = table[0, i, lane] = SKIP * i
    theirs, best = np.empty((len(codes), _LANES), np.int32), np.empty(_LANES, np.int16)
    pair = 0
    for a in range(len(lengths)):
        for first in range(a + 1, len(lengths), _LANES):
            for j in range(len(codes)):
                for lane in range(_LANES):
                    theirs[j, lane] = codes[j, first + lane]
            for i in range(lengths[a]):
                ours = codes[i, a]
                for j in range(len(codes)):
                    for lane in range(_LANES):
                        gain = np.int16(MATCH if ours == theirs[j, lane] else MISMATCH)
                        skipped = np.int16(max(table[i, j + 1, lane], table[i + 1, j, lane]) + SKIP)
                        best[lane] = max(np.int16(table[i, j, lane] + gain), skipped)
                    for lane in range(_LANES):  # written apart, so that no read can alias a write
                        table[i + 1, j + 1, lane] = best[lane]
            for lane in range(min(_LANES, len(lengths) - first)):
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
