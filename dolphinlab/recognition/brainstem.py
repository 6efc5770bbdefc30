"""A sketch of the stage that Main and Thornton suspect is missing between the cochlea and the pooler."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from dolphinlab.recognition.frontends import Stage


@dataclass(eq=False, repr=False)
class Brainstem(Stage):
    """Compress band means, adapt their gain, and encode them sparsely.

    Levels are raised to `exponent`, then divided by the frame's mean level to the power `adaptation`
    (0 leaves them, 1 removes loudness). If `sparse`, each band becomes two cells, of which one is silent:
    how far it lies above its median in training, and how far below.
    """

    exponent: float = 1 / 3
    adaptation: float = 0.5
    sparse: bool = True

    def _levels(self, X: np.ndarray, reset: bool) -> np.ndarray:
        levels = np.abs(validate_data(self, X, dtype=np.float32, reset=reset)) ** self.exponent
        return levels / (levels.mean(axis=1, keepdims=True) + 1e-12) ** self.adaptation

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.resting_ = np.median(self._levels(X, reset=True), axis=0)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        levels = self._levels(X, reset=False)
        if not self.sparse:
            return levels
        change = levels - self.resting_
        return np.dstack([change, -change]).clip(min=0).reshape(len(change), -1)
