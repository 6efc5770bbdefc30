"""Drawing a bounded sample of calls from any number of recordings, and reading its sound."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy.ndimage import maximum_filter1d

from dolphinlab.discovery.calls.excerpts import Recording, batches
from dolphinlab.discovery.patterns import at_most, floored
from dolphinlab.discovery.patterns.kmeans import kmeans
from dolphinlab.discovery.sound import Scales
from dolphinlab.threads import in_threads

MAX_CALLS = 2000  # from which types are learned
MAX_FRAMES = 40_000  # from which the codebook, the forest and the patterns are learned
_MOST_DRAWN = 200_000  # calls, from which both samples are taken
_LONGEST_PIECE = 1000  # frames of one call
_CLUSTERS = 100  # of like sketches
T = TypeVar("T")


@dataclass(frozen=True)
class Sample:
    """Stretches of recordings, as the recording's name and a (start, stop) of frames for each."""

    names: np.ndarray
    spans: np.ndarray
    calls: np.ndarray  # which of its recording's calls each is; -1 for any other stretch

    def __getitem__(self, rows: np.ndarray) -> "Sample":
        return Sample(self.names[rows], self.spans[rows], self.calls[rows])

    def __len__(self) -> int:
        return len(self.names)

    def shortened(self, frames: int) -> "Sample":
        """With no stretch longer than this. A click train can last an hour."""
        return replace(self, spans=np.minimum(self.spans, self.spans[:, :1] + frames))


@dataclass(frozen=True)
class Examples:
    """A user's labelled catalogue."""

    recordings: Mapping[str, Recording]
    signal: Sample
    noise: Sample


@dataclass(frozen=True)
class Named:
    """Calls whose labels name types, in order of recording and start."""

    recordings: Mapping[str, Recording]
    sample: Sample
    labels: np.ndarray
    ids: np.ndarray
    kinds: np.ndarray


@dataclass(frozen=True)
class Piece:
    """A stretch with a margin, as the first steps of the paper see it."""

    image: np.ndarray
    trace: np.ndarray  # the whistle's bin in each frame, or NaN
    core: slice  # the stretch itself
    quiet: np.ndarray  # frames of the margin that are clear of every call


def rare_first(sketches: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An order of the calls in which any beginning holds the rare sounds as well as the common ones.

    Half the calls are taken in turn from clusters of like sketches, and half at random.
    """
    order = rng.permutation(len(sketches))
    _, clusters = kmeans(sketches[order], _CLUSTERS, rng)
    by_cluster = np.argsort(clusters, kind="stable")
    turn = np.empty(len(order))  # 0 for the first call of each cluster, 1 for the second, ...
    turn[by_cluster] = np.arange(len(order)) - np.searchsorted(clusters[by_cluster], clusters[by_cluster])
    place_in_turn, place_at_random = np.argsort(np.argsort(turn, kind="stable")), np.arange(len(order))
    return order[np.argsort(np.minimum(place_in_turn, place_at_random), kind="stable")]


def visit(
    recordings: Mapping[str, Recording],
    sample: Sample,
    scales: Scales,
    function: Callable[[Recording, np.ndarray, int, np.ndarray], T],
    margin: int = 0,
) -> Iterator[T]:
    """`function(recording, span, call, ratio)` for each stretch of a sample in order of name and start."""

    def jobs() -> Iterator[tuple[Recording, Sample]]:
        new_recording = np.flatnonzero(sample.names[1:] != sample.names[:-1]) + 1
        for rows in np.split(np.arange(len(sample)), new_recording):
            if len(rows):
                recording = recordings[sample.names[rows[0]]]
                for batch in batches(sample.spans[rows], scales):
                    yield recording, sample[rows[: len(batch)]]
                    rows = rows[len(batch) :]

    def work(job: tuple[Recording, Sample]) -> list[T]:
        recording, part = job
        wide = (part.spans + np.array([-margin, margin])).clip(0, recording.survey.frames)
        return [
            function(recording, *each)
            for each in zip(part.spans, part.calls, recording.excerpts(wide, scales))
        ]

    return (result for results in in_threads(work, jobs()) for result in results)


def read_pieces(
    recordings: Mapping[str, Recording], sample: Sample, order: np.ndarray, scales: Scales, patch_size: int
) -> list[Piece]:
    """The first MAX_FRAMES frames' worth of the sample's stretches, taken in this order."""
    margin = scales.frames(scales.pattern_s)
    sample = sample.shortened(_LONGEST_PIECE)
    fits = np.cumsum(np.ptp(sample.spans[order], axis=1) + 2 * margin) <= MAX_FRAMES

    def piece(recording: Recording, span: np.ndarray, call: int, ratio: np.ndarray) -> Piece:
        first = max(0, span[0] - margin)
        core, busy, calls = slice(*span - first), np.zeros(len(ratio), bool), recording.spans() - first
        in_view = (calls[:, 0] < len(ratio)) & (calls[:, 1] > 0)
        for start, stop in (span - first, *calls[in_view].clip(0)):
            busy[start:stop] = True
        trace, frames = np.full(len(ratio), np.nan), first + np.arange(len(ratio))
        for whistle in recording.whistles(*span) if call < 0 else [call]:
            line, at = recording.survey.line_hz(whistle), frames - recording.survey.sound_starts[whistle]
            sounding = (at >= 0) & (at < len(line))
            trace[sounding] = scales.places(line[at[sounding]])
        return Piece(floored(ratio), trace, core, ~maximum_filter1d(busy, patch_size // 2 + 1))

    return list(visit(recordings, sample[np.sort(order[fits])], scales, piece, margin))


@dataclass(frozen=True)
class Drawn:
    """The calls to learn from."""

    recordings: Mapping[str, Recording]
    sample: Sample  # where they lie
    calls: np.ndarray  # of measurements.CALL
    order: np.ndarray  # in which to take them; see rare_first


def draw_calls(recordings: Mapping[str, Recording], rng: np.random.Generator) -> Drawn:
    """All calls or, of a vast study, as many as a sample can be taken from. There must be at least one."""
    found = {name: recording.survey.calls for name, recording in recordings.items()}
    names = np.repeat(np.array(list(found), object), [len(calls) for calls in found.values()])
    rows = at_most(np.arange(len(names)), _MOST_DRAWN, rng)
    calls = np.concatenate(list(found.values()))[rows]
    numbers = np.concatenate([np.arange(len(own)) for own in found.values()])[rows]
    sample = Sample(names[rows], np.column_stack([calls["start"], calls["stop"]]), numbers)
    return Drawn(recordings, sample, calls, rare_first(calls["sketch"], rng))
