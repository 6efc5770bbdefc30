"""One pair of contexts, tested so that nothing but its own data and the seed decides the result."""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd

from dolphinlab.comparison.permutation import Contrast, Test


class Tested(NamedTuple):
    """`contrast` is context a minus context b. `effect` draws from the pair's own generator."""

    contrast: Contrast
    test: Test
    ordered: Contrast  # the context that was recorded first, minus the other
    rng: np.random.Generator

    def effect(self) -> tuple[float, float, float]:
        return self.ordered.effect(self.rng)


def run_test(
    values: np.ndarray,
    weights: np.ndarray,
    units: pd.DataFrame,
    a: str,
    *,
    seed: int,
    permutations: int,
    kind: type[Contrast] = Contrast,
) -> Tested:
    """Test `values[unit, column]` between context `a` and the other context of `units`.

    Random labellings are dealt to the units in order, and by side. So `units` (with `context` and `group`)
    come in the order of their recordings, and the first of them decides the sides: no name does.
    """
    context, groups = units["context"].to_numpy(), pd.factorize(units["group"])[0]
    with_first = context == context[:1]
    fingerprint = zlib.crc32(weights.tobytes() + with_first.tobytes())
    rng = np.random.default_rng([seed, fingerprint])
    ordered = kind(values, weights, with_first, groups)
    contrast = ordered if (context[:1] == a).all() else kind(values, weights, context == a, groups)
    return Tested(contrast, ordered.test(rng, permutations), ordered, rng)
