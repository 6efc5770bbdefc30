"""The paper's front ends as scikit-learn transformers: frames of samples in, one row of features each out."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from dolphinlab.recognition import wavelets

FRAME_SAMPLES = {"frogs": 5120, "insects": 1024, "birds": 32768}
TOP_SHARE = 0.45  # of the sample rate: the highest band stays clear of the Nyquist frequency
LOWEST_HZ = 50
LONGEST_PERIOD = 100  # samples
MFCC_WINDOW, MEL_BANDS = 1024, 40


def cut_frames(samples: np.ndarray, length: int) -> np.ndarray:
    """Whole frames, end to end. A clip shorter than one frame is padded with silence."""
    samples = np.pad(samples, (0, max(0, length - len(samples))))
    return samples[: len(samples) // length * length].reshape(-1, length)


class Stage(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that computes in single precision."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


@dataclass(eq=False, repr=False)
class _FrontEnd(Stage):
    """Reduce each row of samples to `features` numbers, between `low_hz` and `high_hz`."""

    rate_hz: float = 44_100
    features: int = 36
    low_hz: float | None = None
    high_hz: float | None = None

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        validate_data(self, X)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self._reduce(validate_data(self, X, dtype=np.float32, reset=False))

    def _reduce(self, frames: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _band_hz(self, low_hz: float) -> tuple[float, float]:
        band_hz = self.low_hz or low_hz, self.high_hz or TOP_SHARE * self.rate_hz
        if not 0 < band_hz[0] < band_hz[1] <= self.rate_hz / 2:
            raise ValueError(f"The band {band_hz} Hz must rise, between 0 and half of {self.rate_hz} Hz.")
        return band_hz

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class GammatoneMeans(_FrontEnd):
    """Band means of gammatone wavelets on the ERB scale, one row for each frame.

    rate_hz: the frames' sample rate.
    features: the number of bands.
    low_hz, high_hz: the lowest and highest band. By default 50 Hz, and 0.45 of the rate.
    """

    def centres_hz(self) -> np.ndarray:
        return wavelets.erb_centres_hz(self.features, *self._band_hz(LOWEST_HZ))

    def _reduce(self, frames: np.ndarray) -> np.ndarray:
        return wavelets.gammatone_means(frames, self.rate_hz, self.centres_hz())


class MorletMeans(_FrontEnd):
    """Band means of Morlet wavelets at evenly spaced scales, one row for each frame.

    The options are those of `GammatoneMeans`, but by default the lowest band has a period of 100 samples.
    """

    def centres_hz(self) -> np.ndarray:
        return wavelets.morlet_centres_hz(self.features, *self._band_hz(self.rate_hz / LONGEST_PERIOD))

    def _reduce(self, frames: np.ndarray) -> np.ndarray:
        return wavelets.morlet_means(frames, self.rate_hz, self.centres_hz())


class MfccMeans(_FrontEnd):
    """The baseline: librosa's MFCCs over windows of up to 1,024 samples, averaged over each frame.

    The options are those of `GammatoneMeans`, with `features` as the number of coefficients.
    """

    def _reduce(self, frames: np.ndarray) -> np.ndarray:
        import librosa  # slow to import, and only this baseline needs it

        size, (low_hz, high_hz) = min(MFCC_WINDOW, frames.shape[1]), self._band_hz(LOWEST_HZ)
        mel = librosa.filters.mel(
            sr=self.rate_hz, n_fft=size, n_mels=max(MEL_BANDS, self.features), fmin=low_hz, fmax=high_hz
        )
        power = np.abs(librosa.stft(frames, n_fft=size, hop_length=size // 2 or 1, center=False)) ** 2
        # Frame by frame, or the floor at 80 dB below the peak would tie each frame to the others.
        levels_db = np.stack([librosa.power_to_db(own) for own in mel @ power])
        return librosa.feature.mfcc(S=levels_db, n_mfcc=self.features).mean(axis=2)
