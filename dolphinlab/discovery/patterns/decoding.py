"""The joint model of noise and patterns: greedy mixture learning and Viterbi decoding (lesson 5)."""

import heapq
import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numba import njit
from threadpoolctl import threadpool_limits

from dolphinlab.discovery.patterns.hmm import STATES, LeftRight, density_weights, moments
from dolphinlab.threads import in_threads

NOISE = -1
MAX_PATTERNS = 80
LEAST_GAIN = 0.0002  # of all that the patterns have gained so far
_PART = 2048  # frames whose emissions stay in cache together
_NEVER = np.float32(-1e30)
_VECTOR = 8  # models that the processor scores at once
_UNUSED = np.float32(-1e6)  # the log odds in a place that no model fills yet


@dataclass(frozen=True)
class Mixture:
    """A mixture of diagonal Gaussians."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray


def fit_noise(
    frames: np.ndarray, floor: np.ndarray, rng: np.random.Generator, components: int = 4
) -> Mixture:
    """The distribution of noise frames. `floor` is added to every variance."""
    from sklearn.mixture import GaussianMixture  # slow to import, and `annotate` never learns

    scale = np.sqrt(floor)
    model = GaussianMixture(
        min(components, len(frames)),
        covariance_type="diag",
        reg_covar=1,
        max_iter=20,
        random_state=int(rng.integers(2**31)),
    )
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):  # silence has one distinct frame
        model.fit(frames.astype(float) / scale)
    return Mixture(model.weights_, model.means_ * scale, model.covariances_ * floor)


@njit(cache=True, nogil=True, fastmath=True)
def _viterbi(
    odds: np.ndarray, stay: np.ndarray, move: np.ndarray, enter: float, keep: bool
) -> tuple[float, np.ndarray]:
    """The best path's log odds against all noise and, with `keep`, its state in each frame.

    `odds` is [frame, state, model]. Only transitions that exist are tried: within a model, and through
    one hub that joins the noise and every model's end to the noise and every model's start.
    """
    frames, states, models = odds.shape
    # Scores are kept relative to the hub, where float32 is precise enough for any length.
    scores = np.empty((frames + 1 if keep else 2, states, models), np.float32)
    scores[0] = _NEVER
    exits, leaving = np.full(frames, -1), np.empty(models, np.float32)
    bits, cost, total = leaving.view(np.int32), np.float32(enter), 0.0
    for t in range(frames):
        old, new = (scores[t], scores[t + 1]) if keep else (scores[t % 2], scores[1 - t % 2])
        emit = odds[t]
        for m in range(models):
            new[0, m] = max(old[0, m] + stay[0, m], cost) + emit[0, m]
        for state in range(1, states):
            for m in range(models):
                stayed, arrived = old[state, m] + stay[state, m], old[state - 1, m] + move[state - 1, m]
                new[state, m] = max(stayed, arrived) + emit[state, m]
        for m in range(models):
            leaving[m] = new[-1, m] + move[-1, m]
        best = np.int32(0)  # positive floats order as their bits do, and integers run on whole vectors
        for m in range(models):
            best = max(best, bits[m])
        if best > 0:
            gain = np.int32(best).view(np.float32)
            total += float(gain)
            for state in range(states):
                for m in range(models):
                    new[state, m] -= gain
            if keep:
                exits[t] = 0
                while bits[exits[t]] != best:
                    exits[t] += 1
    path, state, model = np.full(frames if keep else 0, NOISE), -1, -1
    for t in range(len(path) - 1, -1, -1):
        if state < 0 and exits[t] >= 0:
            state, model = states - 1, exits[t]
        if state >= 0:
            path[t] = model * states + state
            arriving = scores[t, state - 1, model] + move[state - 1, model] if state else cost
            if arriving >= scores[t, state, model] + stay[state, model]:
                state -= 1
    return total, path


@dataclass(frozen=True)
class JointModel:
    """Noise and every pattern in one hidden Markov model."""

    noise: Mixture
    patterns: LeftRight
    enter: float  # the log odds of starting any one pattern, against one more frame of noise

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Centring keeps the squares small, and so precise in float32.
        centre = self.patterns.means.mean(axis=(0, 1))
        noise = density_weights(self.noise.means - centre, self.noise.variances)
        noise[:, -1] += np.log(self.noise.weights)
        states = density_weights(self.patterns.means - centre, self.patterns.variances).swapaxes(0, 1)
        return centre.astype(np.float32), noise.astype(np.float32), np.concatenate(states).astype(np.float32)

    @cached_property
    def _transitions(self) -> tuple[np.ndarray, np.ndarray]:
        stay = np.ascontiguousarray(self.patterns.stay.T, np.float32)
        return np.log(stay), np.log(1 - stay)

    def odds(self, features: np.ndarray) -> np.ndarray:
        """The log odds of each state against noise, as [frame, state, pattern]."""
        centre, noise, states = self._weights
        odds = np.empty((len(features), len(states)), np.float32)

        def fill(part: slice) -> None:
            terms = moments(features[part].astype(np.float32, copy=False) - centre)
            np.matmul(terms, states.T, out=odds[part])
            odds[part] -= np.logaddexp.reduce(noise @ terms.T)[:, None]

        list(in_threads(fill, [slice(start, start + _PART) for start in range(0, len(features), _PART)]))
        return odds.reshape(len(features), self.patterns.states, -1)

    def decode(self, features: np.ndarray) -> np.ndarray:
        """The most likely state in each frame: pattern * states + state, or NOISE."""
        return _viterbi(self.odds(features), *self._transitions, self.enter, keep=True)[1]


def segments(path: np.ndarray, states: int = STATES) -> np.ndarray:
    """Rows of (start, stop, pattern) for each pass through a pattern's model."""
    pattern = path // states
    another = np.diff(pattern, prepend=NOISE - 1) != 0
    again = np.diff(path, prepend=NOISE - 1) < 0  # back in an earlier state
    starts = np.flatnonzero(another | again)
    rows = np.column_stack([starts, np.r_[starts[1:], len(path)], pattern[starts]])
    return rows[pattern[starts] != NOISE]


def greedy_mixture(
    noise: Mixture,
    candidates: LeftRight,
    features: np.ndarray,
    limit: int = MAX_PATTERNS,
    *,
    least_gain: float = LEAST_GAIN,
) -> tuple[JointModel, np.ndarray]:
    """Start from noise alone, and add the candidate that raises the likelihood most, until that is little.

    Returns the model and each step's gain. A candidate's gain seldom grows as others join, so only the
    leader of the old gains is scored again.
    """
    everything = JointModel(noise, candidates, enter=-np.log(len(candidates) + 1.0))
    columns = np.ascontiguousarray(everything.odds(features).transpose(2, 0, 1))
    stay, move = everything._transitions
    chosen: list[int] = []
    gains: list[float] = []
    odds = np.empty((len(features), candidates.states, 0), np.float32)
    queue = [(-np.inf, -1, candidate) for candidate in range(len(candidates))]  # (-gain, when scored, who)
    while queue and len(chosen) < limit:
        loss, scored, candidate = heapq.heappop(queue)
        gain = -loss
        if len(chosen) == odds.shape[2]:
            odds = np.pad(odds, [(0, 0), (0, 0), (0, _VECTOR)], constant_values=_UNUSED)
        odds[:, :, len(chosen)] = columns[candidate]
        if scored < len(chosen):  # others have joined since, so its gain is out of date
            members = np.resize([*chosen, candidate], odds.shape[2])
            own_stay, own_move = stay.take(members, axis=1), move.take(members, axis=1)
            total, _ = _viterbi(odds, own_stay, own_move, everything.enter, keep=False)
            heapq.heappush(queue, (sum(gains) - total, len(chosen), candidate))
        elif chosen and gain <= least_gain * sum(gains):
            break
        else:
            chosen.append(candidate)
            gains.append(gain)
    return replace(everything, patterns=candidates.take(np.array(chosen))), np.array(gains)
