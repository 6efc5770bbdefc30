"""Left-right hidden Markov models with diagonal Gaussians, trained by Baum-Welch (lesson 5)."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from dolphinlab.threads import in_threads

STATES = 3
_NEVER = -1e30  # a log probability; fastmath allows no infinity
_NEGLIGIBLE = 20  # a probability this far below another, in logs, adds nothing to it
_UNVISITED = 1e-3  # frames; a state with fewer keeps what it had
_LEAST_STAY, _MOST_STAY = 0.01, 0.99  # so that no duration is ruled out


@dataclass(frozen=True)
class LeftRight:
    """Many models side by side. Each starts in its first state, and either stays or moves one on."""

    means: np.ndarray  # [model, state, dimension]
    variances: np.ndarray
    stay: np.ndarray  # [model, state]; the last state's is set by how long it lasted

    def __len__(self) -> int:
        return len(self.means)

    @property
    def states(self) -> int:
        return self.stay.shape[1]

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
    return max(a, b) if gap > _NEGLIGIBLE else max(a, b) + np.log(1 + np.exp(-gap))


@njit(cache=True, nogil=True, fastmath=True)
def _posteriors(emissions: np.ndarray, stay: np.ndarray) -> np.ndarray:
    """Forward-backward: how likely each state is in each frame of each window."""
    windows, frames, states = emissions.shape
    log_stay, log_move = np.log(stay), np.log(1 - stay)
    log_stay[-1] = 0  # within a window, the last state has nowhere to go
    out, forward, backward = np.empty_like(emissions), np.empty((frames, states)), np.empty(states)
    for w in range(windows):
        emit = emissions[w]
        forward[0] = _NEVER
        forward[0, 0] = emit[0, 0]
        for t in range(1, frames):
            for state in range(states):
                stayed = forward[t - 1, state] + log_stay[state]
                arrived = forward[t - 1, state - 1] + log_move[state - 1] if state else _NEVER
                forward[t, state] = _log_sum(stayed, arrived) + emit[t, state]
        likelihood = _NEVER
        for state in range(states):
            likelihood = _log_sum(likelihood, forward[-1, state])
        backward[:] = 0
        for t in range(frames - 1, -1, -1):
            for state in range(states):
                log_posterior = forward[t, state] + backward[state] - likelihood
                out[w, t, state] = np.exp(log_posterior) if log_posterior > -_NEGLIGIBLE else 0
                backward[state] += emit[t, state]
            for state in range(states - 1):
                staying, moving = backward[state] + log_stay[state], backward[state + 1] + log_move[state]
                backward[state] = _log_sum(staying, moving)
    return out


def _train(windows: np.ndarray, floor: np.ndarray, states: int, iterations: int) -> tuple[np.ndarray, ...]:
    """One model's means, variances and chances of staying."""
    count, frames, size = windows.shape
    terms = moments(windows.astype(float)).reshape(count * frames, -1)
    means, variances, stay = np.zeros((states, size)), np.ones((states, size)), np.full(states, 0.5)
    # From a random start, Baum-Welch rarely finds its way left to right.
    even_split = np.eye(states)[np.arange(frames) * states // frames]
    occupied = np.tile(even_split, (count, 1, 1))
    for iteration in range(iterations + 1):
        if iteration:
            emissions = terms @ density_weights(means, variances).T
            occupied = _posteriors(emissions.reshape(count, frames, states), stay)
        squares, sums, visits = np.hsplit(occupied.reshape(-1, states).T @ terms, [size, 2 * size])
        visited = visits[:, 0] > _UNVISITED
        means[visited] = sums[visited] / visits[visited]
        variances[visited] = np.maximum(squares[visited] / visits[visited] - means[visited] ** 2, floor)

        # A path leaves a state once if it ends further on, so moves need no pairwise posteriors.
        ending = occupied[:, -1].sum(axis=0)
        leaving, chances = count - np.cumsum(ending), visits[:, 0] - ending
        leaving[-1], chances[-1] = ending[-1], visits[-1, 0]  # the last state is left when the window ends
        tried = chances > _UNVISITED
        stay[tried] = np.clip(1 - leaving[tried] / chances[tried], _LEAST_STAY, _MOST_STAY)
    return means, variances, stay


def baum_welch(
    clusters: list[np.ndarray], floor: np.ndarray, iterations: int = 10, *, states: int = STATES
) -> LeftRight:
    """One model for each cluster of [window, frame, dimension], started from an even split of its windows.

    No variance falls below `floor`, which has one value per dimension.
    """
    fits = in_threads(lambda windows: _train(windows, floor, states, iterations), clusters)
    return LeftRight(*map(np.array, zip(*fits)))
