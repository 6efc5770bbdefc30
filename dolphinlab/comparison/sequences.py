"""Sequences of sounds: a table of patterns or calls, split at its silences."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd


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

    def shuffled(self, rng: np.random.Generator) -> "Sequences":
        """Every sequence keeps its sounds and loses their order."""
        owner = np.repeat(np.arange(len(self.lengths)), self.lengths)
        return self._replace(codes=self.codes[np.argsort(owner + rng.random(len(owner)))])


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
