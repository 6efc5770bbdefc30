"""Machines' whines: narrow lines that wander slowly and never stop. They belong to the background."""

import numpy as np
from numba import njit

_STANDS_OUT = 2.6  # times the quietest bin on its louder side
_SIDE = (2, 3, 4)  # bins away: clear of a tone's own width
_BREAK_CELLS = 3  # a line that is gone for this long has stopped
_MASKED_CELLS = 25  # unless something louder hides it
_STEADY = 4.0  # a whine stays within this factor of its level, and song does not
_FOLLOW = 1.15  # that level moves by this factor per cell at most
_SEEN_SHARE = 0.8  # of its cells, since calls hide the rest
_MARGIN = 2.0  # a whine wavers, so it counts for more than its mean
_SKIRT = np.array([3e-4, 0.1, 1, 1, 1, 0.1, 3e-4], np.float32)  # how far a line leaks, by bin


@njit(cache=True, nogil=True, fastmath=True)
def standing_out(cells: np.ndarray) -> np.ndarray:
    """Which of [cell, bin] hold a narrow line."""
    standing, reach = np.zeros(cells.shape, np.bool_), _SIDE[-1]
    for t in range(len(cells)):
        row, out = cells[t], standing[t]
        for f in range(reach, len(row) - reach):
            below = min(row[f - _SIDE[0]], row[f - _SIDE[1]], row[f - _SIDE[2]])
            above = min(row[f + _SIDE[0]], row[f + _SIDE[1]], row[f + _SIDE[2]])
            out[f] = row[f] > np.float32(_STANDS_OUT) * max(below, above)
    return standing


@njit(cache=True, nogil=True)
def _age(cells: np.ndarray, standing: np.ndarray) -> np.ndarray:
    """For how many cells the line in each cell has lasted, at a steady level and a bin per cell at most."""
    age, bins = np.zeros_like(cells), cells.shape[1]
    # For each bin, its last line: its level, when it was seen, and until when it may have been there.
    level, seen, alive = np.ones(bins), np.full(bins, -2 * _MASKED_CELLS), np.full(bins, -2 * _MASKED_CELLS)
    levels_now = np.empty(bins)
    for t in range(len(cells)):
        for f in range(1, bins - 1):
            if not standing[t, f]:
                continue
            age[t, f], levels_now[f] = 1, cells[t, f]
            for before in (f - 1, f, f + 1):
                steady = level[before] / _STEADY < cells[t, f] < level[before] * _STEADY
                if steady and t - alive[before] <= _BREAK_CELLS and t - seen[before] <= _MASKED_CELLS:
                    missed = t - seen[before] - 1
                    older = age[seen[before], before] + 1 - missed / 2
                    if older > age[t, f]:
                        age[t, f] = older
                        levels_now[f] = min(
                            max(cells[t, f], level[before] / _FOLLOW), level[before] * _FOLLOW
                        )
        for f in range(bins):
            hidden = t - alive[f] <= _BREAK_CELLS and cells[t, f] > level[f] and t - seen[f] <= _MASKED_CELLS
            if standing[t, f] and not (hidden and age[t, f] < age[seen[f], f]):
                level[f], seen[f], alive[f] = levels_now[f], t, t
            elif hidden:
                alive[f] = t
    return age


def find_whines(cells: np.ndarray, steady: np.ndarray, lasting_cells: int) -> np.ndarray:
    """Which of [cell, bin] lie on a line that goes on for about `lasting_cells`.

    So does any line in the cells that are known to hold a `steady` one.
    """
    standing = standing_out(cells)
    to_come = _age(cells[::-1].copy(), standing[::-1].copy())[::-1]
    return (_age(cells, standing) + to_come > _SEEN_SHARE * lasting_cells) | (standing & steady)


def whine_level(cells: np.ndarray, whining: np.ndarray) -> np.ndarray:
    """The background that the whines in these cells add to each bin."""
    counts = whining.sum(axis=0)
    typical = np.exp(np.log(np.where(whining, cells, 1)).sum(axis=0) / counts.clip(1)) * (counts > 0)
    padded = np.pad(typical, len(_SKIRT) // 2)
    return _MARGIN * (np.lib.stride_tricks.sliding_window_view(padded, len(_SKIRT)) * _SKIRT).max(axis=1)
