"""The recordings that the tour and the lessons on discovery work with."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from dolphinlab.datasets import sounds, wants_public
from dolphinlab.datasets.public import SetUnavailable, public_set
from dolphinlab.datasets.simulated_study import study_folder
from dolphinlab.discovery.calls import CLICKS, TONAL, Recording, survey, survey_clip
from dolphinlab.discovery.patterns import floored, learn_codebook, sample_patches
from dolphinlab.discovery.sound import PRESETS, Scales, Sound, background, power_ratio, spectrogram
from dolphinlab.files.audio import read_audio


@dataclass
class Material:
    source: str  # what to call the data
    folder: Path
    paths: dict[str, Path]
    preset: str
    truth: pd.DataFrame | None  # file, onset_s, offset_s, label; None where calls are not all marked

    @property
    def scales(self) -> Scales:
        return PRESETS[self.preset]

    @property
    def clips(self) -> bool:
        return self.preset == "orca"

    @cached_property
    def recordings(self) -> dict[str, Recording]:
        """Each recording with the calls that lesson 3 finds in it."""
        heard = {name: Sound.of(*read_audio(path)) for name, path in self.paths.items()}
        find = survey_clip if self.clips else survey
        return {name: Recording(sound, find(sound, self.scales)) for name, sound in heard.items()}

    @cached_property
    def busiest(self) -> str:
        """The recording with the most whistles."""
        return max(self.paths, key=lambda name: (self.recordings[name].survey.calls["kind"] == TONAL).sum())

    def ratio(self, name: str) -> np.ndarray:
        """A whole recording's power over its background."""
        recording = self.recordings[name]
        return next(recording.excerpts(np.array([[0, recording.survey.frames]]), self.scales))

    def codebook(self, rng: np.random.Generator, size: int = 60) -> np.ndarray:
        """Lesson 2 in one step, from the loudest points of every call."""
        calls = [call for one in self.recordings.values() for call in one.excerpts(one.spans(), self.scales)]
        patches = [sample_patches(floored(ratio), None, 3000 // len(calls), rng) for ratio in calls]
        return learn_codebook(np.concatenate(patches), rng, size)

    def joined(self) -> tuple[np.ndarray, np.ndarray]:
        """The ratios of all recordings end to end, and which frames lie in a whistle or a burst pulse."""
        ratios, masks = [self.ratio(name) for name in self.paths], []
        for ratio, recording in zip(ratios, self.recordings.values()):
            masks.append(np.zeros(len(ratio), bool))
            for start, stop in recording.spans()[recording.survey.calls["kind"] != CLICKS]:
                masks[-1][start:stop] = True
        return np.concatenate(ratios), np.concatenate(masks)


def material(data: str, seed: int = 0, *, files: int = 6, public: str = "wild-whistles") -> Material:
    """The set `public` (wild-whistles or orca), or else `files` recordings of the simulated study."""
    if wants_public(data):
        try:
            folder = public_set(public)
        except SetUnavailable as error:
            print(f"{error} Using simulated recordings instead.")
        else:
            clips = pd.read_csv(folder / "clips.csv")
            paths = {name: folder / name for name in clips["file"]}
            if public != "orca":
                return Material(f"{public} (real)", folder, paths, "dolphin", None)
            truth = clips.assign(onset_s=0.0, offset_s=clips["duration_s"], label=clips["call_type_major"])
            return Material("orca (real)", folder, paths, "orca", truth)
    folder = study_folder(seed)
    clips, truth = pd.read_csv(folder / "clips.csv").dropna(), pd.read_csv(folder / "truth.csv")
    in_turn = clips["file"].iloc[clips.groupby("context").cumcount().argsort(kind="stable")]  # by context
    paths = {name: folder / name for name in sorted(in_turn[:files])}
    return Material("the simulated study", folder, paths, "dolphin", truth[truth["file"].isin(list(paths))])


def probe(label: str, rng: np.random.Generator, **changes: float) -> np.ndarray:
    """Power over background for one simulated whistle in fresh noise; `changes` go to `sounds.whistle`."""
    scales, call = PRESETS["dolphin"], sounds.whistle(label, **changes).samples
    samples = rng.standard_normal(len(call) + sounds.RATE_HZ // 2, dtype=np.float32)
    samples[: len(call)] += call
    power = spectrogram(samples, sounds.RATE_HZ, scales)
    return power_ratio(power, background(power))[: scales.frames(len(call) / sounds.RATE_HZ)]
