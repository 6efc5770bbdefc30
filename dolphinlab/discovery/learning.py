"""Learning a repertoire in two parts: the paper's patterns, then our call types."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from dolphinlab.discovery.calls import CLICKS, Recording
from dolphinlab.discovery.calls.measurements import KINDS
from dolphinlab.discovery.calltypes import (
    STEPS,
    Catalogue,
    combine,
    cues,
    principal_axes,
)
from dolphinlab.discovery.calltypes.naming import Labelled
from dolphinlab.discovery.calltypes.own_functions import OwnFunction, own_description
from dolphinlab.discovery.patterns import (
    Forest,
    JointModel,
    all_pairs,
    at_most,
    baum_welch,
    cluster_windows,
    fit_noise,
    frames_to_score,
    greedy_mixture,
    learn_codebook,
    patch_features,
    sample_patches,
    signal_windows,
    train_forest,
    variance_floor,
)
from dolphinlab.discovery.repertoire import Repertoire, as_call, call_ids, outline_of
from dolphinlab.discovery.sampling import MAX_CALLS, Drawn, Examples, Named, Piece, Sample, read_pieces, visit
from dolphinlab.discovery.sound import Scales
from dolphinlab.settings import Settings
from dolphinlab.threads import in_threads

_PATCHES, _PATCHES_PER_IMAGE = 8000, 200
_FOREST_FRAMES, _NOISE_FRAMES = 6000, 4000
_SOUNDING_DB = 1  # above the floor
_SILENT_FRAMES = 8
_BOXES = 400  # calls from which the way to describe one is learned
_MOST_LABELLED, _FEWEST_PER_NAME = 1000, 5  # of the user's named calls, which are grouped with the rest
_USUAL_DISTANCE = 7.0  # between any two calls; a user's own numbers are scaled to it, whatever their unit
T = TypeVar("T")


@dataclass(frozen=True)
class PatternModels:
    """What the paper's method learns. `patterns` is None where there is too little signal."""

    codebook: np.ndarray
    forest: Forest
    knows_noise: bool
    patterns: JointModel | None


def learn_patterns(
    drawn: Drawn, settings: Settings, rng: np.random.Generator, examples: Examples | None = None
) -> PatternModels:
    """Figure 3 of the paper, from left to right."""
    pieces, taught, noises = _read(drawn, examples, settings, rng)

    codebook = _codebook([p.image[p.core] for p in taught], [p.trace[p.core] for p in taught], settings, rng)
    features = _features(pieces, codebook)

    noise = _noise_frames(pieces, features, noises, codebook, rng)
    sounding = _sounding(taught, features if taught is pieces else _features(taught, codebook))
    forest = train_forest(at_most(np.concatenate(sounding), _FOREST_FRAMES, rng), noise, rng, settings.trees)
    frames = np.concatenate(features)
    signal = forest.is_signal(frames)
    noise = np.concatenate([noise, frames[~signal]])

    signal[np.cumsum([len(own) for own in features]) - 1] = False  # no window spans two pieces
    windows = signal_windows(features, signal, settings.scales.frames(settings.scales.pattern_s), rng)
    clusters = cluster_windows(all_pairs(windows), settings.linkage_threshold) if len(windows) > 1 else []
    if not clusters:
        return PatternModels(codebook, forest, knows_noise=bool(noises), patterns=None)

    floor = variance_floor(frames[signal])
    candidates = baum_welch([windows[members] for members in clusters], floor, states=settings.states)

    scored = frames_to_score(features, rng)
    noise_model = fit_noise(at_most(noise, _NOISE_FRAMES, rng), floor, rng)
    patterns, _ = greedy_mixture(noise_model, candidates, scored, least_gain=settings.least_gain)
    return PatternModels(codebook, forest, knows_noise=bool(noises), patterns=patterns)


def learn_types(
    drawn: Drawn,
    models: PatternModels,
    settings: Settings,
    rng: np.random.Generator,
    named: Named | None = None,
) -> Repertoire:
    """Learn how to describe a call, describe up to MAX_CALLS of them, and group these."""
    calls, order, scales = drawn.calls, drawn.order, settings.scales
    # Neither a click train nor a call in a stretch too dense to resolve founds a type.
    founders = order[(calls["kind"][order] != CLICKS) & ~calls["crowded"][order]][:MAX_CALLS]
    repertoire = without_types(drawn, founders, models, settings, rng)

    founders = np.sort(founders)
    described = _each(drawn, drawn.sample[founders], scales, repertoire.describe)
    descriptions = np.array(described, np.float16).reshape(-1, STEPS, repertoire.dimensions)
    ids = np.array([call_ids(drawn.sample.names[i], calls[i : i + 1], scales)[0] for i in founders], str)

    if named:
        repertoire = replace(repertoire, labelled=_labelled(named, repertoire, rng))
    return repertoire.grouping(descriptions, ids, lumping=settings.lumping, own_group=settings.own("group"))


def _labelled(named: Named, repertoire: Repertoire, rng: np.random.Generator) -> Labelled:
    """The user's named calls, described. Where they are many, each name keeps an equal number."""
    voiced, names = named.kinds != KINDS[CLICKS], np.unique(named.labels)
    most = max(_FEWEST_PER_NAME, _MOST_LABELLED // max(1, len(names)))
    each = [at_most(np.flatnonzero(voiced & (named.labels == name)), most, rng) for name in names]
    rows = np.sort(np.concatenate([np.empty(0, int), *each]))
    described = _each(named, named.sample[rows], repertoire.scales, repertoire.describe)
    descriptions = np.array(described, np.float16).reshape(-1, STEPS, repertoire.dimensions)
    return Labelled(descriptions, named.labels[rows], named.ids[rows])


def _read(
    drawn: Drawn, examples: Examples | None, settings: Settings, rng: np.random.Generator
) -> tuple[list[Piece], list[Piece], list[Piece]]:
    """The calls just found; those that teach what a call is, by default the same; and examples of noise."""
    pieces = read_pieces(drawn.recordings, drawn.sample, drawn.order, settings.scales, settings.patch_size)
    if not examples:
        return pieces, pieces, []
    signals, noises = (
        read_pieces(
            examples.recordings, part, rng.permutation(len(part)), settings.scales, settings.patch_size
        )
        for part in (examples.signal, examples.noise)
    )
    return pieces, signals or pieces, noises


def _codebook(
    images: Sequence[np.ndarray],
    traces: Sequence[np.ndarray | None],
    settings: Settings,
    rng: np.random.Generator,
) -> np.ndarray:
    each = min(_PATCHES_PER_IMAGE, math.ceil(_PATCHES / len(images)))
    patches = [
        sample_patches(image, trace, each, rng, settings.patch_size) for image, trace in zip(images, traces)
    ]
    return learn_codebook(np.concatenate(patches), rng, settings.codes)


def _features(pieces: Sequence[Piece], codebook: np.ndarray) -> list[np.ndarray]:
    return list(in_threads(lambda piece: patch_features(piece.image, codebook), pieces))


def _sounding(pieces: Sequence[Piece], features: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The features of the frames of each stretch that hold any sound, or of its loudest frame."""
    kept = []
    for piece, own in zip(pieces, features):
        peaks_db = piece.image[piece.core].max(axis=1)
        kept.append(own[piece.core][peaks_db >= min(_SOUNDING_DB, peaks_db.max())])
    return kept


def _noise_frames(
    pieces: Sequence[Piece],
    features: Sequence[np.ndarray],
    noises: Sequence[Piece],
    codebook: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The features of the quiet beside the calls, and of the user's examples of noise."""
    silence = patch_features(np.zeros((_SILENT_FRAMES, 1), np.float32), codebook)  # so that neither is empty
    quiet = np.concatenate([silence, *(own[piece.quiet] for piece, own in zip(pieces, features))])
    loud = np.concatenate([silence, *_sounding(noises, _features(noises, codebook))])
    return np.concatenate([at_most(quiet, _FOREST_FRAMES, rng), at_most(loud, _FOREST_FRAMES, rng)])


def _each(
    drawn: Drawn | Named, sample: Sample, scales: Scales, function: Callable[[Recording, int, np.ndarray], T]
) -> list[T]:
    """`function(recording, call, ratio)` for a sample of the drawn calls."""
    return list(
        visit(drawn.recordings, sample, scales, lambda one, _, call, ratio: function(one, call, ratio))
    )


def _cue_axes(
    drawn: Drawn, founders: np.ndarray, settings: Settings, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A codebook for the outlines of these calls, and the centre and the principal axes of their cues."""
    scales, rows = settings.scales, at_most(founders, _BOXES, rng) if len(founders) else drawn.order[:1]
    sample = drawn.sample[np.sort(rows)].shortened(scales.frames(scales.max_call_s))
    outlines = _each(drawn, sample, scales, partial(outline_of, scales=scales, drawn=scales.voices > 1))
    codebook = _codebook([one.image for one in outlines], [None] * len(outlines), settings, rng)
    weights = settings.weights or {}
    boxes = in_threads(lambda one: combine(cues(one, codebook, scales), weights), outlines)
    return codebook, *principal_axes(np.array(list(boxes)))


def _own_axes(
    drawn: Drawn, founders: np.ndarray, describer: OwnFunction, scales: Scales
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `_cue_axes`, for a user's own description. Its axes also bring it to the usual scale."""
    rows = founders[:_BOXES] if len(founders) else drawn.order[:1]
    sample = drawn.sample[np.sort(rows)].shortened(scales.frames(scales.max_call_s))
    calls = _each(drawn, sample, scales, lambda one, call, ratio: as_call(one, call, ratio, scales))
    dimensions = own_description(describer, calls[0]).shape[1]
    described = np.array([own_description(describer, call, dimensions) for call in calls])
    centre, axes = principal_axes(described)
    usual = np.sqrt(2 * described.var(axis=0, dtype=float).sum())  # the root mean square distance
    return np.empty(0), centre, axes * np.float32(_USUAL_DISTANCE / usual if usual else 1)


def without_types(
    drawn: Drawn, founders: np.ndarray, models: PatternModels, settings: Settings, rng: np.random.Generator
) -> Repertoire:
    """A repertoire that can describe calls, but has no types yet."""
    describer = settings.own("describe")
    if describer:
        call_codebook, centre, axes = _own_axes(drawn, founders, describer, settings.scales)
    else:
        call_codebook, centre, axes = _cue_axes(drawn, founders, settings, rng)
    record = settings.record()
    return Repertoire(
        **vars(models),
        scales=settings.scales,
        clips=settings.clips,
        call_codebook=call_codebook,
        centre=centre,
        axes=axes,
        weights=record["weights"],
        draws_whistles=settings.scales.voices > 1,
        catalogue=Catalogue.empty(np.empty((0, STEPS, axes.shape[1]), np.float16)),
        settings=record,
        describer=describer,
    )
