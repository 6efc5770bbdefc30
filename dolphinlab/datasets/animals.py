"""Simulated frogs, insects and birds, laid out like the public sets of the same names.

Each recording has an individual's pitch and tempo, and a site's noise and echoes. As in the field,
two stretches of one recording are therefore more alike than two recordings of one species.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile
from scipy import fft

from dolphinlab.datasets import wants_public
from dolphinlab.datasets.public import SetUnavailable, public_set
from dolphinlab.files.audio import read_audio


class Voice(NamedTuple):
    kind: str
    contour_khz: tuple[float, ...]  # pitch through one note
    note_s: float
    period_s: float
    pulses_per_s: float = 0
    roughness: float = 0  # random wobble of the pitch, as a share of it


VOICES = {
    "frogs": {
        "croaker": Voice("frog", (0.7, 0.8), 0.35, 0.7, 45, 0.05),
        "snorer": Voice("frog", (0.8, 0.85), 0.4, 0.75, 39, 0.05),  # easily taken for the croaker
        "barker": Voice("frog", (1.2, 0.9), 0.12, 0.4, 130),
        "triller": Voice("frog", (1.7, 1.7), 0.9, 1.2, 30),
        "bleater": Voice("frog", (2.0, 1.8), 0.5, 0.8, 160, 0.03),
        "peeper": Voice("frog", (1.9, 2.4), 0.12, 0.5),
    },
    "insects": {
        "field cricket": Voice("cricket", (4.6, 4.6), 0.15, 0.25, 30),
        "tree cricket": Voice("cricket", (4.1, 4.1), 0.7, 0.72, 50),
        "whining cicada": Voice("cicada", (6.0, 6.4), 0.7, 0.7, 220, 0.08),
        "ticking cicada": Voice("cicada", (7.0, 7.0), 0.07, 0.11, 140, 0.1),
        "rasping grasshopper": Voice("grasshopper", (9.0, 10.0), 0.14, 0.2, 0, 0.4),
        "purring grasshopper": Voice("grasshopper", (10.0, 10.0), 0.5, 0.6, 24, 0.4),
        "buzzing katydid": Voice("katydid", (13.0, 13.0), 0.7, 0.72, 80, 0.2),
        "lisping katydid": Voice("katydid", (12.0, 12.0), 0.04, 0.09, 0, 0.2),
    },
    "birds": {
        "riser": Voice("bird", (2.8, 3.4, 5.0), 0.25, 0.55),
        "faller": Voice("bird", (5.2, 3.6, 2.9), 0.25, 0.55),
        "warbler": Voice("bird", (3.5, 5.5, 3.5, 5.5, 3.5), 0.3, 0.5),
        "chipper": Voice("bird", (6.5, 4.5), 0.05, 0.14),
        "cooer": Voice("bird", (1.2, 1.4, 1.1), 0.4, 0.8),
        "cawer": Voice("bird", (1.4, 1.6, 1.2), 0.3, 0.6, 70, 0.15),
    },
}
RATES_HZ = {"frogs": 22_050, "insects": 44_100, "birds": 44_100}
DURATIONS_S = {"frogs": 3.0, "insects": 0.7, "birds": 4.5}
RECORDINGS = 3  # of each species, one in each fold


def recording(animal: str, species: str, rng: np.random.Generator) -> np.ndarray:
    """One individual at one site, at the rate RATES_HZ[animal]."""
    voice, rate_hz = VOICES[animal][species], RATES_HZ[animal]
    length = round(DURATIONS_S[animal] * rate_hz)
    pitch, tempo = np.exp(rng.normal(0, 0.07, 2))
    clock = np.linspace(0, 1, round(voice.note_s / tempo * rate_hz))
    pitch_hz = 1000 * pitch * np.interp(clock, np.linspace(0, 1, len(voice.contour_khz)), voice.contour_khz)
    pulses = np.cos(np.pi * voice.pulses_per_s * voice.note_s * clock) ** 4
    envelope = pulses * np.sqrt(clock * (1 - clock))
    song = np.zeros(length + len(clock), np.float32)
    for onset_s in np.arange(rng.uniform(0, 0.2), DURATIONS_S[animal], voice.period_s / tempo):
        wobble = voice.roughness * rng.standard_normal(len(clock) // 8 + 1).repeat(8)[: len(clock)]
        phase = 2 * np.pi * np.cumsum(pitch_hz * (rng.normal(1, 0.01) + wobble)) / rate_hz
        harmonic = 0.3 * np.sin(2 * phase) if pitch_hz.max() < rate_hz / 5 else 0
        song[round(onset_s * rate_hz) :][: len(clock)] += envelope * (np.sin(phase) + harmonic)

    size = fft.next_fast_len(length, real=True)
    octaves = np.log2(1 + fft.rfftfreq(size, 1 / rate_hz) / 200)
    site_db = np.interp(octaves, np.linspace(0, 7, 15), rng.normal(0, 5, 15)) - 3 * octaves
    noise = fft.irfft(fft.rfft(rng.standard_normal(size)) * 10 ** (site_db / 20), size)[:length]
    song = song[:length] + 0.3 * np.roll(song, rng.integers(rate_hz // 200, rate_hz // 30))[:length]
    mix = song / song.std() * 10 ** (rng.uniform(0, 12) / 20) + noise / noise.std()
    return (mix * rng.uniform(0.2, 0.8) / np.abs(mix).max()).astype(np.float32)


def animal_set(animal: str, data: str = "simulated", seed: int = 0) -> pd.DataFrame:
    """A row for each clip: file, species, kind (if known), group, fold, and its `samples` at `rate_hz`.

    A public set that is out of reach gives way to the simulated one, with a message; `real` tells which.
    """
    if wants_public(data):
        try:
            folder = public_set(animal)
        except SetUnavailable as reason:
            print(f"{reason} Simulated {animal} stand in for it.")
            return animal_set(animal, "simulated", seed)
        clips = pd.read_csv(folder / "clips.csv")
        samples, rates_hz = zip(*(read_audio(folder / name) for name in clips["file"]))
        return clips.assign(samples=list(samples), rate_hz=rates_hz, real=True)
    rng = np.random.default_rng(seed)
    rows = [
        (f"{species}-{fold + 1}", species, voice.kind, fold, recording(animal, species, rng))
        for species, voice in VOICES[animal].items()
        for fold in range(RECORDINGS)
    ]
    clips = pd.DataFrame(rows, columns=["group", "species", "kind", "fold", "samples"])
    return clips.assign(
        file=clips["group"].str.replace(" ", "-") + ".wav", rate_hz=RATES_HZ[animal], real=False
    )


def write_animals(folder: Path, animal: str, seed: int = 0) -> Path:
    """Save a simulated set as WAVs, and return the path of its CLIPS table."""
    clips = animal_set(animal, seed=seed)
    folder.mkdir(parents=True, exist_ok=True)
    for clip in clips.itertuples():
        soundfile.write(folder / clip.file, clip.samples, clip.rate_hz, "PCM_16")
    clips[["file", "species", "kind", "group", "fold"]].to_csv(folder / "clips.csv", index=False)
    return folder / "clips.csv"
