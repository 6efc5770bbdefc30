"""Learning a repertoire from a bounded sample of the surveyed recordings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy.ndimage import maximum_filter1d

from dolphinlab.discovery.calls.excerpts import Recording, batches
from dolphinlab.discovery.calls.measurements import CLICKS, PULSED
from dolphinlab.discovery.calls.survey import Progress, quietly
from dolphinlab.discovery.calltypes.catalogue import Catalogue, learn_catalogue
from dolphinlab.discovery.calltypes.cues import (
    LINE_WEIGHTS,
    STEPS,
    WEIGHTS,
    combine,
    cues,
    outline,
    principal_axes,
)
from dolphinlab.discovery.patterns.features import (
    HALF,
    floored,
    learn_codebook,
    patch_features,
    sample_patches,
)
from dolphinlab.discovery.patterns.forest import train_forest
from dolphinlab.discovery.patterns.kmeans import kmeans
from dolphinlab.discovery.patterns.windows import at_most, learn_patterns
from dolphinlab.discovery.repertoire import Repertoire, call_ids
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.threads import in_threads

MAX_CALLS = 2000  # from which types are learned
MAX_FRAMES = 40_000  # from which the codebook, the forest and the patterns are learned
_LONGEST_PIECE = 1000  # frames of one call
_PATCHES, _FOREST_FRAMES = 8000, 6000
_FEWEST_BOXES, _BOXES = 20, 200  # calls from which the description of a box is learned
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
    _, clusters = kmeans(sketches[order], 100, rng)
    by_cluster = np.argsort(clusters, kind="stable")
    turn = np.empty(len(order))
    turn[by_cluster] = np.arange(len(order)) - np.searchsorted(clusters[by_cluster], clusters[by_cluster])
    place = np.argsort(np.argsort(turn, kind="stable"))
    return order[np.argsort(np.minimum(place, np.arange(len(order))), kind="stable")]


def visit(
    recordings: Mapping[str, Recording],
    sample: Sample,
    scales: Scales,
    function: Callable[[Recording, np.ndarray, int, np.ndarray], T],
    margin: int = 0,
) -> Iterator[T]:
    """`function(recording, span, call, ratio)` for each stretch of a sample in order of name and start."""

    def jobs() -> Iterator[tuple[Recording, Sample]]:
        for rows in np.split(
            np.arange(len(sample)), np.flatnonzero(sample.names[1:] != sample.names[:-1]) + 1
        ):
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
    recordings: Mapping[str, Recording], sample: Sample, order: np.ndarray, scales: Scales
) -> list[Piece]:
    """The first MAX_FRAMES frames' worth of the sample's stretches, taken in this order."""
    margin = scales.frames(scales.pattern_s)
    sample = sample.shortened(_LONGEST_PIECE)
    fits = np.cumsum(np.ptp(sample.spans[order], axis=1) + 2 * margin) <= MAX_FRAMES

    def piece(recording: Recording, span: np.ndarray, call: int, ratio: np.ndarray) -> Piece:
        first = max(0, span[0] - margin)
        core, busy, calls = slice(*span - first), np.zeros(len(ratio), bool), recording.spans() - first
        for start, stop in (span - first, *calls[(calls[:, 0] < len(ratio)) & (calls[:, 1] > 0)].clip(0)):
            busy[start:stop] = True
        trace, frames = np.full(len(ratio), np.nan), first + np.arange(len(ratio))
        for whistle in recording.whistles(*span) if call < 0 else [call]:
            line, at = recording.survey.line_hz(whistle), frames - recording.survey.calls["start"][whistle]
            sounding = (at >= 0) & (at < len(line))
            trace[sounding] = scales.places(line[at[sounding]])
        return Piece(floored(ratio), trace, core, ~maximum_filter1d(busy, HALF + 1))

    return list(visit(recordings, sample[np.sort(order[fits])], scales, piece, margin))


def _codebook(
    images: Sequence[np.ndarray], traces: Sequence[np.ndarray | None], size: int, rng: np.random.Generator
) -> np.ndarray:
    each = min(200, -(-_PATCHES // len(images)))
    return learn_codebook(
        np.concatenate([sample_patches(i, t, each, rng) for i, t in zip(images, traces)]), rng, size
    )


def _features(pieces: Sequence[Piece], codebook: np.ndarray) -> list[np.ndarray]:
    return list(in_threads(lambda piece: patch_features(piece.image, codebook), pieces))


def _sounding(pieces: Sequence[Piece], features: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The features of the frames of each stretch that hold any sound, or of its loudest frame."""
    peaks = [piece.image[piece.core].max(axis=1) for piece in pieces]
    return [f[piece.core][peak >= min(1, peak.max())] for piece, f, peak in zip(pieces, features, peaks)]


def gather_calls(recordings: Mapping[str, Recording], rng: np.random.Generator) -> tuple[Sample, np.ndarray]:
    """Where the calls lie, and their records; of a vast study, as many as a sample can be drawn from."""
    found = {name: recording.survey.calls for name, recording in recordings.items()}
    names = np.repeat(np.array(list(found), object), [len(calls) for calls in found.values()])
    rows = at_most(np.arange(len(names)), 200_000, rng)
    calls = np.concatenate(list(found.values()))[rows]
    numbers = np.concatenate([np.arange(len(own)) for own in found.values()])[rows]
    return Sample(names[rows], np.column_stack([calls["start"], calls["stop"]]), numbers), calls


def learn(
    recordings: Mapping[str, Recording],
    scales: Scales,
    rng: np.random.Generator,
    *,
    clips: bool = False,
    examples: Examples | None = None,
    codes: int = 60,
    sensitivity: float = 1.0,
    progress: Progress = quietly,
) -> Repertoire:
    """Sections 3.1 and 3.2 of the paper, then the call types. There must be at least one call."""
    steps = iter(progress(range(4), "Learning", 4))
    sample, calls = gather_calls(recordings, rng)
    order = rare_first(calls["sketch"], rng)
    pieces = read_pieces(recordings, sample, order, scales)

    next(steps)  # the codebook and the forest, from the user's examples or else from the calls just found
    taught, noises = pieces, []
    if examples:
        signals, noises = (
            read_pieces(examples.recordings, part, rng.permutation(len(part)), scales)
            for part in (examples.signal, examples.noise)
        )
        taught = signals or pieces
    codebook = _codebook([p.image[p.core] for p in taught], [p.trace[p.core] for p in taught], codes, rng)
    features = _features(pieces, codebook)
    silence = patch_features(np.zeros((8, 1), np.float32), codebook)
    quiet = at_most(
        np.concatenate([silence, *(f[p.quiet] for p, f in zip(pieces, features))]), _FOREST_FRAMES, rng
    )
    signal = np.concatenate(_sounding(taught, features if taught is pieces else _features(taught, codebook)))
    loud_noise = np.concatenate([silence, *_sounding(noises, _features(noises, codebook))])
    noise = np.concatenate([quiet, at_most(loud_noise, _FOREST_FRAMES, rng)])
    forest = train_forest(at_most(signal, _FOREST_FRAMES, rng), noise, rng)

    next(steps)
    patterns = learn_patterns(features, noise, forest, scales.frames(scales.pattern_s), rng)

    next(steps)  # the types; neither click trains nor calls in a stretch too dense to resolve found one
    founders = order[(calls["kind"][order] != CLICKS) & ~calls["crowded"][order]][:MAX_CALLS]
    line_weights = LINE_WEIGHTS if scales.voices > 1 else {}
    boxed = founders[calls["kind"][founders] == PULSED] if line_weights else founders
    # Even a study of whistles alone must be ready for the burst pulses of a later season.
    drawn = at_most(
        boxed if len(boxed) >= _FEWEST_BOXES else np.union1d(boxed, order[:_FEWEST_BOXES]), _BOXES, rng
    )
    outlines = list(
        visit(
            recordings,
            sample[np.sort(drawn)].shortened(scales.frames(scales.max_call_s)),
            scales,
            lambda recording, _, call, ratio: outline(recording.alone(call, ratio, scales)),
        )
    )
    call_codebook = _codebook([one.image for one in outlines], [None] * len(outlines), codes, rng)
    centre, axes = principal_axes(
        np.array(list(in_threads(lambda one: combine(cues(one, call_codebook, scales)), outlines)))
    )
    repertoire = Repertoire(
        scales,
        clips,
        codebook,
        forest,
        bool(noises),
        patterns,
        call_codebook,
        centre,
        axes,
        WEIGHTS,
        line_weights,
        Catalogue(*np.empty((4, 0))),
        sensitivity,
    )

    next(steps)
    chosen = np.sort(founders)
    ids = np.array([call_ids(sample.names[i], calls[i : i + 1], scales)[0] for i in chosen], str)
    described = visit(
        recordings,
        sample[chosen],
        scales,
        lambda recording, _, call, ratio: repertoire.describe(recording, call, ratio),
    )
    descriptions = np.array(list(described), np.float16).reshape(-1, STEPS, repertoire.dimensions)
    catalogue = learn_catalogue(descriptions, ids)
    next(steps, None)
    return replace(repertoire, catalogue=catalogue)
