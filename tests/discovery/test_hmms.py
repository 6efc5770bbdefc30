import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from naive import discovery as naive
from scipy.special import logsumexp
from scipy.stats import norm

from dolphinlab.discovery.patterns.decoding import NOISE, JointModel, Mixture, greedy_mixture, segments
from dolphinlab.discovery.patterns.hmm import LeftRight, baum_welch
from dolphinlab.discovery.patterns.windows import cluster_windows, sliding_windows

QUIET = Mixture(np.array([0.7, 0.3]), np.array([[0.0] * 4, [0.5] * 4]), np.ones((2, 4)))


def random_models(count, rng):
    return LeftRight(
        rng.normal(0, 2.5, (count, 3, 4)),
        rng.uniform(0.5, 2, (count, 3, 4)),
        rng.uniform(0.6, 0.9, (count, 3)),
    )


def perform(models, order, rng):
    parts = []
    for model in order:
        states = np.repeat([0, 1, 2], rng.integers(3, 8, 3))
        parts += [rng.normal(size=(rng.integers(0, 8), 4)), rng.normal(models.means[model, states], 1)]
    return np.concatenate(parts)


@pytest.mark.parametrize("seed", range(3))
def test_baum_welch_equals_hmmlearn(seed):
    rng = np.random.default_rng(seed)
    windows = rng.normal(0, 1, (3, 4))[np.sort(rng.integers(0, 3, (25, 12)))] + rng.normal(size=(25, 12, 4))
    start, ours = (baum_welch([windows], np.zeros(4), iterations) for iterations in (0, 5))
    a, b, _ = start.stay[0]
    theirs = GaussianHMM(3, n_iter=5, tol=-np.inf, init_params="", params="tmc", covars_prior=0)
    theirs.startprob_, theirs.transmat_ = np.eye(3)[0], np.array([[a, 1 - a, 0], [0, b, 1 - b], [0, 0, 1]])
    theirs.means_, theirs.covars_ = start.means[0], start.variances[0]
    theirs.fit(windows.reshape(-1, 4), [12] * 25)
    np.testing.assert_allclose(start.means[0], windows.reshape(25, 3, 4, 4).mean(axis=(0, 2)))
    np.testing.assert_allclose(ours.means[0], theirs.means_, atol=1e-6)
    np.testing.assert_allclose(ours.variances[0], np.diagonal(theirs.covars_, 0, 1, 2), atol=1e-6)
    np.testing.assert_allclose(ours.stay[0, :2], np.diag(theirs.transmat_)[:2], atol=1e-6)


def test_short_identical_windows_give_a_sound_model():
    model = baum_welch([np.ones((5, 4, 2))], np.full(2, 0.1))
    np.testing.assert_allclose(model.means, 1)
    np.testing.assert_allclose(model.variances, 0.1)
    assert ((model.stay > 0) & (model.stay < 1)).all()


def dense_decode(model, frames):
    def density(part):
        return norm.logpdf(
            frames[:, None], part.means.reshape(-1, 4), np.sqrt(part.variances.reshape(-1, 4))
        ).sum(2)

    noise = logsumexp(density(model.noise), b=model.noise.weights, axis=1)
    start, moves, end = naive.joint_transitions(model.patterns.stay, model.enter)
    path, score = naive.viterbi(start, moves, np.c_[density(model.patterns), noise], end)
    return np.where(path == len(start) - 1, NOISE, path), score - noise.sum()


@pytest.mark.parametrize("count", [1, 5, 21])
def test_joint_viterbi_equals_the_dense_one(count):
    rng = np.random.default_rng(count)
    model = JointModel(QUIET, random_models(count, rng), -2.0)
    frames = perform(model.patterns, rng.integers(0, count, 30), rng)
    np.testing.assert_array_equal(model.decode(frames), dense_decode(model, frames)[0])


def test_segments_part_a_pattern_from_its_own_repeat():
    assert segments(np.array([-1, 3, 4, 5, 3, 4, 5, 5, 0, 1, 2, -1])).tolist() == [
        [1, 4, 1],
        [4, 8, 1],
        [8, 11, 0],
    ]


def test_greedy_mixture_keeps_the_models_that_occur_and_reports_their_true_gain():
    rng = np.random.default_rng(0)
    candidates = random_models(12, rng).take(np.r_[np.arange(12), 3])  # one twice
    frames = perform(candidates, rng.choice([3, 7, 9], 60), rng)
    model, gains = greedy_mixture(QUIET, candidates, frames)
    assert sorted(model.patterns.means[:3, 0, 0]) == sorted(candidates.means[[3, 7, 9], 0, 0])
    assert len(np.unique(model.patterns.means[:, 0, 0])) == len(model.patterns)
    assert gains[3:].sum() < 0.01 * gains.sum()
    assert gains.sum() == pytest.approx(dense_decode(model, frames)[1], rel=1e-4)


def test_windows_overlap_by_half_and_stay_within_signal():
    assert sliding_windows(np.repeat([False, True, False, True], [2, 9, 1, 3]), 4).tolist() == [2, 4, 6]


def test_window_clusters_are_pure_and_large_enough():
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [40, 30, 2])
    points = 20.0 * truth + rng.normal(size=len(truth))
    clusters = cluster_windows(np.abs(points[:, None] - points))
    assert {frozenset(truth[members]) for members in clusters} == {frozenset([0]), frozenset([1])}
    assert min(map(len, clusters)) >= 5
