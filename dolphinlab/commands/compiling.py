"""First use compiles the kernels, and numba does so on one core. A second process takes those of learning."""

import gc
import inspect
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numba
import numpy as np

from dolphinlab.comparison.rules import learn_rules
from dolphinlab.comparison.sequences import from_lists
from dolphinlab.discovery import patterns
from dolphinlab.discovery.calltypes.grouping import group
from dolphinlab.discovery.calltypes.merging import merge
from dolphinlab.discovery.patterns.decoding import Mixture
from dolphinlab.files.ownership import digest
from dolphinlab.threads import thread_count


def learn_from_a_toy() -> None:
    """Call each kernel that follows detection, in the order in which a run needs them."""
    rng, codes = np.random.default_rng(0), 4
    features = patterns.patch_features(
        rng.random((48, 16), np.float32), rng.random((codes, 9, 9), np.float32)
    )
    patterns.Forest(np.zeros(1, int), np.full((1, 3), -1), np.ones(1)).is_signal(features)
    windows = features.reshape(6, -1, codes)
    distances = patterns.all_pairs(windows)
    noise = Mixture(np.ones(1), np.zeros((1, codes)), np.ones((1, codes)))
    patterns.greedy_mixture(noise, patterns.baum_welch([windows], np.ones(codes)), features)
    group(np.ones_like(distances) - np.eye(len(distances), dtype=np.float32))
    learn_rules(from_lists(["abc"] * 4), rng=rng)
    _note().touch()


def _note() -> Path:
    """A file in numba's cache which says that these kernels are there. numba has no public way to ask."""
    source = digest(Path(inspect.getfile(merge.py_func)))[:16]
    name = f"compiled-{sys.implementation.cache_tag}-{numba.__version__}-{source}"
    return Path(str(merge.stats.cache_path), name)


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Fill numba's cache while the block runs. Whatever is not there in time, the block compiles itself."""
    if thread_count() == 1 or _note().exists():
        yield
        return
    unseen = subprocess.DEVNULL
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], stdout=unseen, stderr=unseen) as helper:
        try:
            yield
        finally:
            helper.kill()


if __name__ == "__main__":
    gc.disable()  # it would take a tenth of the time
    learn_from_a_toy()
