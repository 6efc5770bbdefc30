"""Simulated dolphin recordings with their ground truth. The single calls are in `sounds.py`.

Calls come in bouts: 0.15 to 0.4 s apart within one, over a second between two. A bout follows its context's
rule in GRAMMAR or is drawn freely. Each recording has its own animals and its own sea (a `Scene`).
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from dolphinlab.datasets import sounds
from dolphinlab.datasets.sounds import KINDS, RATE_HZ
from dolphinlab.files.atomic import atomic

# Steps are separated by spaces; "a|b" is either call, and "*" is a gap of up to two calls of any type.
GRAMMAR = {
    "aggression": "squawk bark|buzz * fall",
    "foraging": "clicks * clicks|flat buzz",
    "play": "trill arch|dip * step",
    "reunion": "rise wave|hook * arch",
}
_TRUTH = np.dtype(
    [("file", "O"), ("onset_s", "f8"), ("offset_s", "f8"), ("label", "O"), ("kind", "O"),
     ("low_hz", "f8"), ("high_hz", "f8"), ("snr_db", "f8")]
)  # fmt: skip
LABELS = list(KINDS)

# A call's mean power over that of the steady noise in its band, before each recording's own offset.
_SNR_DB = {"tonal": (0, 12), "pulsed": (6, 16), "clicks": (2, 10)}
_BLOCK_S = 30


@dataclass(frozen=True)
class Scene:
    """What the calls of one recording share, and what sets it apart from others of its context."""

    rule: str
    rule_share: float  # of the bouts
    taste: np.ndarray  # the chance of each of LABELS outside the rule
    shift_hz: float
    stretch: float
    snr_offset_db: float
    slope_db: float
    hum_hz: float
    swell_db: float
    snaps_per_s: float
    echo_s: float
    echo_db: float
    gain: float


def draw_scene(context: str | None, rng: np.random.Generator) -> Scene:
    """A scene of one of GRAMMAR's contexts, or of any."""
    rule = GRAMMAR[context or rng.choice(list(GRAMMAR))]
    favoured = np.isin(LABELS, rule.replace("|", " ").split())
    return Scene(
        rule=rule,
        rule_share=rng.beta(4, 2),
        taste=rng.dirichlet(np.where(favoured, 0.8, 0.25)),
        shift_hz=rng.uniform(-900, 900),
        stretch=np.exp(rng.uniform(-0.12, 0.12)),
        snr_offset_db=rng.uniform(-3, 3),
        slope_db=rng.uniform(-6, -2),
        hum_hz=rng.uniform(1_500, 6_000),
        swell_db=rng.uniform(0.5, 2.5),
        snaps_per_s=rng.uniform(0.3, 2.5),
        echo_s=rng.uniform(0.004, 0.03),
        echo_db=rng.uniform(-18, -9),
        gain=10 ** rng.uniform(-3.0, -2.4),
    )


def bout(scene: Scene, rng: np.random.Generator) -> list[str]:
    """The labels of one bout."""

    def free(count: int) -> list[str]:
        return [LABELS[index] for index in rng.choice(len(LABELS), count, p=scene.taste)]

    if rng.random() > scene.rule_share:
        return free(int(rng.integers(1, 5)))
    labels = []
    for step in scene.rule.split():
        labels += free(int(rng.integers(3))) if step == "*" else [str(rng.choice(step.split("|")))]
    return labels


def _call(label: str, scene: Scene, rng: np.random.Generator) -> sounds.Call:
    shift_hz = scene.shift_hz + rng.uniform(-700, 700)
    stretch = scene.stretch * np.exp(rng.uniform(-0.15, 0.15))
    if label in sounds.WHISTLES:
        warp, harmonic_db = rng.uniform(-0.3, 0.3), rng.uniform(-18, -6)
        return sounds.whistle(label, shift_hz=shift_hz, stretch=stretch, warp=warp, harmonic_db=harmonic_db)
    if label in sounds.BURSTS:
        return sounds.burst(label, shift_hz=shift_hz / 2, stretch=stretch, pace=rng.uniform(0.95, 1.05))
    return sounds.click_train(0.65 * stretch, first_per_s=rng.uniform(12, 40), last_per_s=rng.uniform(30, 78))


def _schedule(duration_s: float, scene: Scene, rng: np.random.Generator) -> list[tuple]:
    """(first sample, label, call) for as many whole bouts as fit."""
    placed: list[tuple] = []
    start_s, misses = rng.uniform(0.2, 0.6), 0
    while misses < 3 and start_s < duration_s - 1.5:
        time_s, calls = start_s, []
        for label in bout(scene, rng):
            call = _call(label, scene, rng)
            calls.append((round(time_s * RATE_HZ), label, call))
            end_s = time_s + len(call.samples) / RATE_HZ
            time_s = end_s + rng.uniform(0.151, 0.399)
        if end_s > duration_s - 0.1:
            misses += 1
        else:
            placed += calls
            start_s = end_s + rng.uniform(1.1, 1.6)
    return placed


def render(scene: Scene, duration_s: float, rng: np.random.Generator, *, rest_s: float = 0) -> tuple:
    """The samples and truth of a scene; no call falls in the last `rest_s`. See `recording`."""
    samples = sounds.noise(duration_s, rng, slope_db=scene.slope_db, hum_hz=scene.hum_hz)
    waves = max(round(duration_s / rng.uniform(3, 8)), 1)  # whole ones, so that blocks join smoothly
    swell = np.sin(np.linspace(0, 2 * np.pi * waves, len(samples), dtype=np.float32))
    samples *= np.exp(swell * np.float32(rng.choice([-1, 1]) * scene.swell_db * np.log(10) / 20))

    def add(start: int, sound: np.ndarray) -> None:
        for delay, gain in ((0, 1), (round(scene.echo_s * RATE_HZ), 10 ** (scene.echo_db / 20))):
            stretch = samples[start + delay : start + delay + len(sound)]
            stretch += gain * sound[: len(stretch)]

    rows = []
    for start, label, (sound, low_hz, high_hz) in _schedule(duration_s - rest_s, scene, rng):
        snr_db = rng.uniform(*_SNR_DB[KINDS[label]]) + scene.snr_offset_db
        density = sounds.noise_density(np.linspace(low_hz, high_hz, 200), scene.slope_db, scene.hum_hz)
        add(start, sound * np.sqrt(density.mean() * (high_hz - low_hz) * 10 ** (snr_db / 10)))
        times_s = round(start / RATE_HZ, 4), round((start + len(sound)) / RATE_HZ, 4)
        rows.append(("", *times_s, label, KINDS[label], round(low_hz), round(high_hz), round(snr_db, 1)))
    for start in rng.integers(max(len(samples), 1), size=rng.poisson(scene.snaps_per_s * duration_s)):
        add(start, sounds.snap(rng) * 10 ** rng.uniform(0.9, 1.7))
    samples *= np.float32(scene.gain)
    return samples, pd.DataFrame(np.array(rows, dtype=_TRUTH))


def recording(
    context: str | None = None, duration_s: float = 10, *, seed: int | np.random.Generator = 0
) -> tuple[np.ndarray, pd.DataFrame]:
    """One recording in memory: float32 samples at RATE_HZ, and the truth.

    The truth has a row for each call: file, onset_s, offset_s, label, kind, low_hz, high_hz, snr_db.
    """
    rng = np.random.default_rng(seed)
    samples, truth = render(draw_scene(context, rng), duration_s, rng)
    return samples, truth.assign(file="simulated.wav")


def write_long_recording(path: str | Path, duration_s: float, *, seed: int = 0) -> pd.DataFrame:
    """Write a WAV of any length in blocks, and return its truth. The sea stays; the contexts change."""
    path, rng = Path(path), np.random.default_rng(seed)
    sea, truths = draw_scene(None, rng), []
    kind = "RF64" if duration_s * RATE_HZ * 2 > 4e9 else "WAV"
    with atomic(path) as scratch, soundfile.SoundFile(scratch, "w", RATE_HZ, 1, "PCM_16", format=kind) as wav:
        for start_s in np.arange(0, duration_s, _BLOCK_S):
            visitors = draw_scene(None, rng)
            scene = replace(sea, rule=visitors.rule, taste=visitors.taste, shift_hz=visitors.shift_hz)
            samples, truth = render(scene, min(_BLOCK_S, duration_s - start_s), rng, rest_s=0.8)
            wav.write(samples)
            truths.append(truth.assign(onset_s=truth.onset_s + start_s, offset_s=truth.offset_s + start_s))
    return pd.concat(truths, ignore_index=True).assign(file=path.name)
