"""The default classifier's front end as a scikit-learn transformer: clips in, one row of numbers each out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from dolphinlab.errors import InputError
from dolphinlab.recognition.description import WIDTH, describe, random_projection, segment_length
from dolphinlab.recognition.frontends import Stage
from dolphinlab.recognition.leakage import shared_rate_hz
from dolphinlab.threads import in_threads


@dataclass(eq=False, repr=False)
class ClipDescriber(Stage):
    """Describe clips of any length by their spectrum, rhythms, slopes and shapes.

    `X` is a list of clips, or an array with a clip in each row. A clip is the samples of one channel, or a
    pair `(samples, rate_hz)`. Nothing but the sample rates is learned from the clips, so they can be
    described once, before a cross-validation.

    rate_hz: the sample rate of the clips that do not come with their own.
    random_state: draws the random features that describe shapes.

    >>> sweep = np.sin(np.linspace(0, 100, 8_000) ** 2)
    >>> ClipDescriber(rate_hz=16_000).fit_transform([sweep, sweep[:5_000]]).shape
    (2, 3273)
    """

    rate_hz: float | None = None
    random_state: int = 0

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Choose `rate_hz_`, the rate to listen at: the highest that every class of `y` reaches."""
        return self.fit_rates([rate_hz for _, rate_hz in self._clips(X)], y)

    def fit_rates(self, rates_hz: Sequence[float], labels: ArrayLike | None = None) -> Self:
        """`fit` from the clips' sample rates alone, for clips that are not in memory."""
        self.projection_ = random_projection(self.random_state)
        self.rate_hz_ = shared_rate_hz(rates_hz, labels)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """A row for each clip, as `SpeciesClassifier` takes them."""
        check_is_fitted(self)
        clips = self._clips(X)
        rows = np.empty((len(clips), WIDTH), np.float32)
        for number, row in enumerate(in_threads(self._describe, clips)):
            if row is None:
                raise InputError(f"Clip {number} is silent. Leave it out.")
            rows[number] = row
        return rows

    def _describe(self, clip: tuple[np.ndarray, float]) -> np.ndarray | None:
        samples, rate_hz = clip
        length = segment_length(len(samples), rate_hz)
        starts = range(0, len(samples), length)
        segments = (samples[start : start + length].astype(np.float32) for start in starts)
        return describe(segments, rate_hz, self.rate_hz_, self.projection_)

    def _clips(self, X: Any) -> list[tuple[np.ndarray, float]]:
        clips = []
        for number, clip in enumerate(X):
            has_rate = isinstance(clip, tuple) and len(clip) == 2
            given, rate_hz = clip if has_rate else (clip, self.rate_hz)
            samples = np.asarray(given)
            if samples.ndim != 1 or samples.dtype.kind not in "iuf" or not samples.size:
                raise InputError(f"Clip {number} is not one channel of samples. Give a list of 1-D arrays.")
            if not np.isfinite(samples).all():
                raise InputError(f"Clip {number} has samples that are NaN or infinite.")
            if not isinstance(rate_hz, int | float | np.number) or not 0 < rate_hz < np.inf:
                raise InputError(
                    f"Clip {number} has no sample rate. Set rate_hz, or give (samples, rate_hz)."
                )
            clips.append((samples, float(rate_hz)))
        return clips
