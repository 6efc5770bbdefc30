"""The method of Kohlsdorf, Herzing and Starner: patch features, a forest, DTW and hidden Markov models."""

from dolphinlab.discovery.patterns.decoding import NOISE, JointModel, fit_noise, greedy_mixture, segments
from dolphinlab.discovery.patterns.dtw import References, all_pairs
from dolphinlab.discovery.patterns.features import (
    cut_patches,
    floored,
    influence_maps,
    interest_points,
    learn_codebook,
    patch_features,
    sample_patches,
)
from dolphinlab.discovery.patterns.forest import Forest, train_forest
from dolphinlab.discovery.patterns.hmm import LeftRight, baum_welch
from dolphinlab.discovery.patterns.windows import (
    MIN_CLUSTER,
    at_most,
    cluster_windows,
    frames_to_score,
    signal_windows,
    sliding_windows,
    variance_floor,
)

__all__ = [
    "MIN_CLUSTER", "NOISE", "Forest", "JointModel", "LeftRight", "References", "all_pairs", "at_most",
    "baum_welch", "cluster_windows", "cut_patches", "fit_noise", "floored", "frames_to_score",
    "greedy_mixture", "influence_maps", "interest_points", "learn_codebook", "patch_features",
    "sample_patches", "segments", "signal_windows", "sliding_windows", "train_forest", "variance_floor",
]  # fmt: skip
