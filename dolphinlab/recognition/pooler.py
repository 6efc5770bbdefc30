"""The spatial pooler of Hierarchical Temporal Memory, for graded input. See lessons/10_pooler."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba import njit
from sklearn.utils.validation import check_is_fitted, validate_data

from dolphinlab.recognition.frontends import Stage

# Permanences are whole percents, so that "nothing changed" can be tested exactly.
CONNECTED, FULL = 50, 100
IDLE_SHARE = 0.1  # a column that wins less than this part of its fair share is boosted
POTENTIAL_SHARE = 0.5  # of the inputs within a column's reach
START_SPREAD = 10  # of the first permanences, on each side of CONNECTED
BOOST_STEP, MAX_BOOST = 1.1, 1e6


@dataclass(eq=False, repr=False)
class SpatialPooler(Stage):
    """A square grid of columns that compete for each frame; the winners adapt their synapses to it.

    `side` is the grid's width (by default, about one column per input). A column has potential synapses
    to inputs within `reach`, and competes with columns within `radius`, both as shares of the width. In
    each neighbourhood the share `active` wins. Learning passes over at most `max_frames` frames until
    no permanence changes, or for `max_iterations`; the pass with the fewest changes is kept.
    Each win moves a permanence by `step` percent, and `random_state` draws the wiring and the frames.
    `transform` gives each winner's summed input, and zero for the others.
    """

    side: int | None = None
    active: float = 0.1
    reach: float = 0.5
    radius: float = 0.5
    step: int = 2
    max_iterations: int = 500
    max_frames: int = 300
    random_state: int | None = 0

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        frames = validate_data(self, X, dtype=np.float32)
        rng = np.random.default_rng(self.random_state)
        frames = frames[rng.permutation(len(frames))[: self.max_frames]]
        permanences = self._wire(frames.shape[1], rng)
        # With graded input, "active" has to be relative: above the frame's own mean.
        nudges = np.where(frames > frames.mean(axis=1, keepdims=True), self.step, -self.step).astype(np.int16)
        boosts = np.ones(len(permanences), np.float32)
        self.permanences_, self.boosts_ = permanences.copy(), boosts.copy()
        self.changes_: list[int] = []
        fewest, fair_share = math.inf, self.active * len(frames)
        while len(self.changes_) < self.max_iterations and fewest > 0:
            before = permanences.copy()
            wins = _learn(frames, nudges, permanences, self.potential_, boosts, self.rivals_, self.places_)
            self.changes_.append(int((permanences != before).sum()))
            if self.changes_[-1] < fewest:
                fewest, self.permanences_, self.boosts_ = self.changes_[-1], permanences.copy(), boosts.copy()
            idle = wins < IDLE_SHARE * fair_share
            boosts[idle] = np.minimum(boosts[idle] * BOOST_STEP, MAX_BOOST)
            permanences[idle] = np.minimum(permanences[idle] + self.step, FULL) * self.potential_[idle]
        return self

    def _wire(self, inputs: int, rng: np.random.Generator) -> np.ndarray:
        """Lay the inputs over the grid, row by row, and return permanences close to the threshold."""
        side = self.side or math.ceil(math.sqrt(inputs))
        grid = np.indices((side, side)).reshape(2, -1).T
        apart = np.abs(grid[:, None] - grid).max(axis=2) / side
        self.rivals_ = (apart <= self.radius).astype(np.int32)
        self.places_ = np.maximum(1, np.round(self.active * self.rivals_.sum(axis=1))).astype(np.int32)
        column_above = np.arange(inputs) * side**2 // inputs
        near = apart[:, column_above] <= self.reach
        self.potential_ = (near & (rng.random(near.shape) < POTENTIAL_SHARE)).astype(np.int16)
        permanences = rng.integers(CONNECTED - START_SPREAD, CONNECTED + START_SPREAD, near.shape, np.int16)
        return permanences * self.potential_

    def overlaps(self, X: np.ndarray) -> np.ndarray:
        """Each column's summed input over its connected synapses, before inhibition."""
        check_is_fitted(self)
        frames = validate_data(self, X, dtype=np.float32, reset=False)
        return frames @ (self.permanences_ >= CONNECTED).T.astype(np.float32)

    def transform(self, X: np.ndarray) -> np.ndarray:
        overlaps = self.overlaps(X)
        return overlaps * _inhibit(overlaps * self.boosts_, self.rivals_, self.places_)


@njit(cache=True)
def _inhibit(drives: np.ndarray, rivals: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A driven column wins if fewer of its rivals beat it than there are places. Equals share a place."""
    won = np.empty(drives.shape, np.bool_)
    for frame in range(len(drives)):
        drive = drives[frame]
        for column in range(len(drive)):
            own, near, beaten = drive[column], rivals[column], np.int32(0)
            for other in range(len(drive)):
                beaten = np.int32(beaten + (near[other] & np.int32(drive[other] > own)))
            won[frame, column] = own > 0 and beaten < places[column]
    return won


@njit(cache=True, fastmath=True)
def _learn(
    frames: np.ndarray,
    nudges: np.ndarray,
    permanences: np.ndarray,
    potential: np.ndarray,
    boosts: np.ndarray,
    rivals: np.ndarray,
    places: np.ndarray,
) -> np.ndarray:
    """One Hebbian pass, in place. Returns how often each column won."""
    columns, inputs = permanences.shape
    wins, drive = np.zeros(columns, np.int64), np.empty((1, columns), np.float32)
    for at in range(len(frames)):
        frame, nudge = frames[at], nudges[at]
        for column in range(columns):
            own, overlap = permanences[column], np.float32(0)
            for i in range(inputs):
                overlap += frame[i] * np.float32(np.int32(own[i]) >= np.int32(CONNECTED))
            drive[0, column] = overlap * boosts[column]
        won = _inhibit(drive, rivals, places)[0]
        for column in range(columns):
            if won[column]:
                wins[column] += 1
                own, exists = permanences[column], potential[column]
                for i in range(inputs):
                    own[i] = min(max(np.int16(own[i] + nudge[i] * exists[i]), np.int16(0)), np.int16(FULL))
    return wins
