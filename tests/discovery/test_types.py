import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from dolphinlab.discovery.calltypes.catalogue import learn_catalogue
from dolphinlab.discovery.calltypes.cues import STEPS, stretch
from dolphinlab.discovery.calltypes.grouping import NO_GROUP, group
from dolphinlab.discovery.sampling import rare_first


def blobs(sizes, rng, spread=0.25, apart=4):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return apart * np.eye(20)[truth] + rng.normal(0, spread, (len(truth), 20)), truth


def as_calls(points):
    return np.repeat(points[:, None] / np.sqrt(STEPS), STEPS, axis=1).astype(np.float16)


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_type_survives_beside_common_ones_and_a_stray_stays_alone(seed):
    points, truth = blobs([300, 60, 4, 1], np.random.default_rng(seed))
    assert group(cdist(points, points)).tolist() == [*truth[:-1], NO_GROUP]


def test_grouping_ignores_order_and_copies():
    rng = np.random.default_rng(0)
    points, truth = blobs([20, 15, 10], rng)
    order = rng.permutation(np.tile(np.arange(45), 12))
    assert adjusted_rand_score(truth[order], group(cdist(points[order], points[order]))) == 1


@pytest.mark.parametrize(
    ("distances", "labels"),
    [([[0]], [NO_GROUP]), ([[0, 1], [1, 0]], [0, 0]), ([[0, 9], [9, 0]], [NO_GROUP] * 2)],
)
def test_grouping_the_fewest_calls(distances, labels):
    assert group(np.array(distances, "f")).tolist() == labels


def test_new_calls_get_their_type_and_strangers_none_and_doubt_shows():
    rng = np.random.default_rng(0)
    catalogue = learn_catalogue(as_calls(blobs([100, 30, 3], rng, apart=3)[0]), np.arange(133).astype(str))
    new, _ = blobs([1, 1, 1, 1], rng, apart=3)
    types, confidence = catalogue.assign(as_calls(np.r_[new, [0.6 * new[0] + 0.4 * new[1]]]))
    assert types.tolist() == ["t01", "t02", "t03", "", "t01"]
    assert confidence[3] == 0 < confidence[4] < confidence[0]


def test_one_rejected_example_does_not_take_its_type_with_it():
    rng = np.random.default_rng(0)
    calls = as_calls(blobs([30], rng)[0])
    catalogue = learn_catalogue(calls, np.arange(30).astype(str))
    new = as_calls(blobs([200], rng)[0])
    for i in range(10):
        corrected = catalogue.corrected({"t01": "01"}, np.array([str(i)]), np.array([""]), calls[i : i + 1])
        assert np.mean(corrected.assign(new)[0] == "01") > 0.9
        assert corrected.assign(calls[i : i + 1])[0].tolist() == [""]


def test_a_bounded_sample_keeps_rare_sounds():
    rng = np.random.default_rng(0)
    sketches, truth = blobs([20_000, 5_000, 8], rng)
    order = rare_first(sketches, rng)
    assert sorted(order) == list(range(len(truth)))
    assert (truth[order[:2000]] == 2).sum() == 8


@pytest.mark.parametrize("frames", [1, 7, STEPS, 101])
def test_stretching_keeps_the_mean(frames):
    sequence = np.random.default_rng(frames).random((frames, 3))
    np.testing.assert_allclose(stretch(sequence).mean(axis=0), sequence.mean(axis=0), rtol=1e-5)
