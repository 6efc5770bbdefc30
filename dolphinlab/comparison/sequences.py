"""Sequences of sounds: a table of patterns or calls, split at its silences."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numba import njit


class Sequences(NamedTuple):
    """Sequence `i` is `codes[bounds[i]:bounds[i + 1]]`, and a code is a position in `names`."""

    codes: np.ndarray
    bounds: np.ndarray
    names: list[str]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    def spelled(self) -> list[list[str]]:
        parts = zip(self.bounds[:-1], self.bounds[1:])
        return [[self.names[code] for code in self.codes[start:stop]] for start, stop in parts]

    def excerpts(self, starts: np.ndarray, lengths: np.ndarray) -> "Sequences":
        """New sequences, cut from `codes` at `starts`."""
        bounds = np.r_[0, np.cumsum(lengths)].astype(np.int64)
        positions = np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])
        return self._replace(codes=self.codes[positions], bounds=bounds)

    @property
    def owners(self) -> np.ndarray:
        """The sequence of each sound."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def history(self, memory: int) -> np.ndarray:
        """For each sound, a number that stands for its sequence and its last `memory` sounds, itself too."""
        states, since_start = self.owners, np.arange(len(self.codes)) - self.bounds[self.owners]
        for back in range(memory):
            earlier = np.where(since_start >= back, np.roll(self.codes, back) + 1, 0)
            states = pd.factorize(states * (len(self.names) + 1) + earlier)[0]
        return states

    def shuffled(self, rng: np.random.Generator, memory: int = 0) -> "Sequences":
        """Every sequence keeps its sounds and loses their order.

        With a `memory` of 1 it also keeps its start and how often each sound follows each other; with 2,
        how often each follows each pair, and so on. All such orders are equally likely.
        """
        if memory == 0:
            return self._replace(codes=self.codes[np.argsort(self.owners + rng.random(len(self.codes)))])
        states = self.history(memory)
        steps = np.flatnonzero(self.owners[:-1] == self.owners[1:])
        steps = steps[np.argsort(states[steps] + rng.random(len(steps)))]
        first_exit = np.searchsorted(states[steps], np.arange(states.max(initial=-1) + 2))
        return self._replace(codes=self.codes[_retrace(states, steps, first_exit, self.bounds, rng)])


@njit(cache=True, nogil=True)
def _retrace(
    states: np.ndarray,
    steps: np.ndarray,
    first_exit: np.ndarray,
    bounds: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """A random walk that takes every step of its sequence once. Step i leads from state i to state i + 1.

    `steps` are sorted by the state that they leave. The walk cannot get stuck if the last exits from all
    states lead towards the end, and random walks that forget their loops choose such exits fairly.
    """
    settled, last_exit = np.zeros(len(first_exit) - 1, np.bool_), np.full(len(first_exit) - 1, -1)
    for stop in bounds[bounds > 0]:
        settled[states[stop - 1]] = True
    for start in range(len(settled)):
        state = start
        while not settled[state]:
            last_exit[state] = first_exit[state] + int(
                rng.random() * (first_exit[state + 1] - first_exit[state])
            )
            state = states[steps[last_exit[state]] + 1]
        state = start
        while not settled[state]:
            settled[state], chosen, last = True, last_exit[state], first_exit[state + 1] - 1
            steps[chosen], steps[last] = steps[last], steps[chosen]
            state = states[steps[last] + 1]
    places, next_exit = np.arange(len(states)), first_exit.copy()
    for sequence in range(len(bounds) - 1):
        for at in range(bounds[sequence] + 1, bounds[sequence + 1]):
            state = states[places[at - 1]]
            places[at] = steps[next_exit[state]] + 1
            next_exit[state] += 1
    return places


def from_lists(lists: Iterable[Sequence[str]]) -> Sequences:
    """Sequences from lists of names, or from strings of one letter a sound."""
    lists = list(lists)
    names, codes = np.unique([name for one in lists for name in one], return_inverse=True)
    bounds = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return Sequences(codes.astype(np.int32), bounds, names.tolist())


def split_at_silences(sounds: pd.DataFrame, gap_s: float) -> tuple[Sequences, np.ndarray]:
    """The sequences in a table of `file, onset_s, offset_s, type`, and the file of each."""
    file, files = pd.factorize(sounds["file"])
    codes, names = pd.factorize(sounds["type"], sort=True, use_na_sentinel=False)
    onset_s = sounds["onset_s"].to_numpy(float)
    order = np.lexsort((onset_s, file))
    file, onset_s = file[order], onset_s[order]
    # A long sound can outlast the short one that follows it.
    quiet_from_s = pd.Series(sounds["offset_s"].to_numpy(float)[order]).groupby(file).cummax().to_numpy()
    opens = np.ones(len(file), bool)
    opens[1:] = (file[1:] != file[:-1]) | (onset_s[1:] - quiet_from_s[:-1] > gap_s + 1e-9)
    bounds = np.r_[np.flatnonzero(opens), len(file)].astype(np.int64)
    sequences = Sequences(codes[order].astype(np.int32), bounds, [str(name) for name in names])
    return sequences, np.asarray(files)[file[opens]]
