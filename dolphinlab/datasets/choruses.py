"""Simulated choruses at sea, with the true line of every whistle. The whistle map learns from these alone."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dolphinlab.datasets import ships, voices
from dolphinlab.datasets.sounds import RATE_HZ
from dolphinlab.datasets.voices import STEP_S, log_uniform

_HEARD_DB = 1.0  # a burst pulse's band is where it lies this far above the noise
_BAND_DB = 20.0  # and no further than this below its peak


class Chorus(NamedTuple):
    samples: np.ndarray  # at RATE_HZ
    contours: pd.DataFrame  # id, time_s, frequency_hz: each whistle's direct fundamental
    bursts: pd.DataFrame  # onset_s, offset_s, low_hz, high_hz


def _background(duration_s: float, rng: np.random.Generator) -> np.ndarray:
    samples = ships.sea(duration_s, rng)
    if rng.random() < 0.25:
        samples = (samples + ships.ship(duration_s, rng)) * np.float32(0.6)
    if rng.random() < 0.15:
        pitch_hz, wander_hz = rng.uniform(2_500, 20_000), log_uniform(3, 200, rng)
        samples += ships.whine(
            duration_s, rng, pitch_hz=pitch_hz, wander_hz=wander_hz, level_db=rng.uniform(0, 25)
        )
    if rng.random() < 0.2:
        samples += ships.knocks(duration_s, rng)
    return samples


def _whistles(
    duration_s: float, per_s: float, loops: float, rng: np.random.Generator
) -> list[tuple[float, np.ndarray]]:
    """The onset and contour of each. Some answer the one before with a copy of it, as dolphins do."""
    whistles: list[tuple[float, np.ndarray]] = []
    for _ in range(rng.poisson(per_s * duration_s)):
        onset_s, pitch_hz = rng.uniform(-0.4, duration_s - 0.1), voices.random_contour_hz(rng, loops)
        if whistles and rng.random() < 0.12:
            earlier_s, model_hz = whistles[-1]
            onset_s = earlier_s + rng.uniform(0.12, 1.2)
            places = np.arange(0, len(model_hz) - 1, rng.lognormal(0, 0.12))
            pitch_hz = np.interp(places, np.arange(len(model_hz)), model_hz) * rng.uniform(0.88, 1.02)
        whistles.append((onset_s, pitch_hz))
    return whistles


def chorus(
    duration_s: float,
    rng: np.random.Generator,
    *,
    whistles_per_s: float | None = None,
    level_db: float | None = None,
) -> Chorus:
    """A scene in a random sea. `level_db` is how far a typical whistle's line stands above the noise.

    Whatever is not given is drawn from a wide range.
    """
    # Excited animals near the hydrophone loop steeply, and often pulse while they whistle.
    excited = rng.random() < 0.25
    loops, pulsed = (0.45, 0.6) if excited else (0.12, 0.15)
    if whistles_per_s is None:
        whistles_per_s = log_uniform(0.6, 1.5 if excited else 3.6, rng)
    if level_db is None:
        level_db = rng.uniform(18, 45) if excited else 8 + min(rng.exponential(10), 45)
    samples, water = _background(duration_s, rng), voices.random_water(rng)

    def mix(sound: np.ndarray, onset_s: float) -> None:
        ships.add(samples, voices.heard_through(water, sound, rng), round(onset_s * RATE_HZ))

    points = [np.empty((0, 3))]
    pulsing = [
        (rng.uniform(-0.2, duration_s), log_uniform(0.1, 1.2, rng), rng.uniform(3, 10 + level_db))
        for _ in range(rng.poisson(log_uniform(0.03, 0.5, rng) * duration_s))
    ]
    for number, (onset_s, pitch_hz) in enumerate(_whistles(duration_s, whistles_per_s, loops, rng)):
        own_db = max(level_db + rng.normal(0, 5), rng.uniform(5, 10))
        chopped = rng.random() < pulsed
        mix(voices.voiced(pitch_hz, rng, pulsed=chopped) * ships.tone_amplitude(own_db), onset_s)
        times_s = onset_s + np.arange(len(pitch_hz)) * STEP_S
        inside = (times_s >= 0) & (times_s < duration_s)
        points.append(np.column_stack([np.full(len(times_s), number), times_s, pitch_hz])[inside])
        if excited and chopped and len(pitch_hz) * STEP_S > 0.3 and rng.random() < 0.7:
            length_s = len(pitch_hz) * STEP_S * rng.uniform(0.5, 0.9)
            pulsing.append((onset_s + rng.uniform(0, 0.1), length_s, own_db - rng.uniform(0, 16)))

    boxes = []
    for onset_s, length_s, own_db in pulsing:
        burst = voices.random_burst(length_s, rng)
        mix(burst.samples * 10 ** (own_db / 20), onset_s)
        band_hz = burst.knots_hz[burst.gains_db > max(_HEARD_DB - own_db, -_BAND_DB)]
        if len(band_hz):
            boxes.append((onset_s, onset_s + length_s, band_hz[0], band_hz[-1]))
    for _ in range(rng.poisson(log_uniform(0.03, 0.8, rng) * duration_s)):
        mix(voices.random_clicks(rng) * 10 ** rng.uniform(1.2, 2.5), rng.uniform(-1, duration_s))

    contours = pd.DataFrame(np.concatenate(points), columns=["id", "time_s", "frequency_hz"])
    bursts = pd.DataFrame(np.reshape(boxes, (-1, 4)), columns=["onset_s", "offset_s", "low_hz", "high_hz"])
    return Chorus(ships.recorded(samples, rng), contours.astype({"id": int}), bursts)
