"""Three-state left-right hidden Markov models with diagonal Gaussians, trained by Baum-Welch (lesson 5)."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from dolphinlab.threads import in_threads

STATES = 3


@dataclass(frozen=True)
class LeftRight:
    """Many models side by side. Each starts in its first state, and either stays or moves one on."""

    means: np.ndarray  # [model, state, dimension]
    variances: np.ndarray
    stay: np.ndarray  # [model, state]; the last state's is set by how long it lasted

    def __len__(self) -> int:
        return len(self.means)

    def take(self, models: np.ndarray) -> "LeftRight":
        return LeftRight(self.means[models], self.variances[models], self.stay[models])


def moments(features: np.ndarray) -> np.ndarray:
    """Each frame as (x², x, 1), in which a Gaussian's log density is linear."""
    return np.concatenate([features**2, features, np.ones_like(features[..., :1])], axis=-1)


def density_weights(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The weights that turn `moments` into log densities, so that all emissions are one matrix product."""
    constant = -0.5 * (means**2 / variances + np.log(2 * np.pi * variances)).sum(axis=-1, keepdims=True)
    return np.concatenate([-0.5 / variances, means / variances, constant], axis=-1)


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _log_sum(a: float, b: float) -> float:
    gap = abs(a - b)
    return max(a, b) if gap > 20 else max(a, b) + np.log(1 + np.exp(-gap))


@njit(cache=True, nogil=True, fastmath=True)
def _posteriors(emissions: np.ndarray, log_stay: np.ndarray, log_move: np.ndarray) -> np.ndarray:
    """Forward-backward: how likely each state is in each frame of each window."""
    windows, frames, _ = emissions.shape
    out, forward = np.empty_like(emissions), np.empty((frames, STATES))
    for w in range(windows):
        emit = emissions[w]
        a, b, c = emit[0, 0], -1e30, -1e30
        for t in range(frames):
            if t:
                c = _log_sum(c, b + log_move[1]) + emit[t, 2]
                b = _log_sum(b + log_stay[1], a + log_move[0]) + emit[t, 1]
                a = a + log_stay[0] + emit[t, 0]
            forward[t, 0], forward[t, 1], forward[t, 2] = a, b, c
        a = b = c = -_log_sum(_log_sum(a, b), c)
        for t in range(frames - 1, -1, -1):
            for state, backward in enumerate((a, b, c)):
                odds = forward[t, state] + backward
                out[w, t, state] = np.exp(odds) if odds > -20 else 0
            a, b, c = a + emit[t, 0], b + emit[t, 1], c + emit[t, 2]
            a, b = _log_sum(a + log_stay[0], b + log_move[0]), _log_sum(b + log_stay[1], c + log_move[1])
    return out


@njit(cache=True, nogil=True, fastmath=True)
def _train(
    terms: np.ndarray, floor: np.ndarray, iterations: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    windows, frames, width = terms.shape
    flat, size = terms.reshape(-1, width), len(floor)
    means, variances, stay = np.zeros((STATES, size)), np.ones((STATES, size)), np.full(STATES, 0.5)
    weights, log_stay, log_move = np.empty((STATES, width)), np.empty(STATES), np.empty(STATES)
    occupied = np.zeros((windows, frames, STATES))
    for w in range(windows):  # from a random start, Baum-Welch rarely finds its way left to right
        for t in range(frames):
            occupied[w, t, t * STATES // frames] = 1
    for iteration in range(iterations + 1):
        if iteration:
            occupied = _posteriors(
                np.dot(flat, weights.T).reshape(windows, frames, STATES), log_stay, log_move
            )
        sums, beyond = np.dot(occupied.reshape(-1, STATES).T, flat), float(windows)
        for state in range(STATES):
            count, ending = sums[state, -1], 0.0
            for w in range(windows):
                ending += occupied[w, -1, state]
            # A path leaves a state once if it ends further on, so moves need no pairwise posteriors.
            beyond -= ending
            leaving, chances = (ending, count) if state == STATES - 1 else (beyond, count - ending)
            if chances > 1e-3:
                stay[state] = min(max(1 - leaving / chances, 0.01), 0.99)
            log_stay[state], log_move[state], weights[state, -1] = (
                np.log(stay[state]),
                np.log(1 - stay[state]),
                0,
            )
            for d in range(size):
                if count > 1e-3:  # a state that no frame visits keeps what it had
                    means[state, d] = sums[state, size + d] / count
                    variances[state, d] = max(sums[state, d] / count - means[state, d] ** 2, floor[d])
                mean, variance = means[state, d], variances[state, d]
                weights[state, d], weights[state, size + d] = -0.5 / variance, mean / variance
                weights[state, -1] -= 0.5 * (mean * mean / variance + np.log(2 * np.pi * variance))
    return means, variances, stay


def baum_welch(clusters: list[np.ndarray], floor: np.ndarray, iterations: int = 10) -> LeftRight:
    """One model for each cluster of [window, frame, dimension], started from an even split of its windows.

    No variance falls below `floor`, which has one value per dimension.
    """
    fits = in_threads(
        lambda windows: _train(moments(windows.astype(float, "C")), floor.astype(float), iterations), clusters
    )
    return LeftRight(*map(np.array, zip(*fits)))
