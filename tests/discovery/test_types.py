import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from dolphinlab.discovery.calltypes import grow_catalogue, learn_catalogue
from dolphinlab.discovery.calltypes.cues import STEPS, stretch
from dolphinlab.discovery.calltypes.grouping import NO_GROUP, group, stabilities, stable_groups
from dolphinlab.discovery.calltypes.merging import gap
from dolphinlab.discovery.calltypes.naming import Labelled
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


def test_a_type_that_varies_by_degrees_holds_together_and_two_tight_ones_stay_apart():
    rng = np.random.default_rng(0)
    graded = np.eye(20)[0] * rng.uniform(0, 7, (250, 1)) + rng.normal(0, 0.15, (250, 20))
    tight = (
        9 * np.eye(20)[1]
        + np.repeat(1.5 * np.eye(20)[2:4], [90, 30], axis=0)
        + rng.normal(0, 0.27, (120, 20))
    )
    distances = cdist(np.r_[graded, tight], np.r_[graded, tight])
    truth = np.repeat([0, 1, 2], [250, 90, 30])
    assert group(distances).tolist() == truth.tolist()
    assert group(distances, bridge=0)[:250].max() > 0
    assert [len(set(group(distances, limit=6, wall=wall)[250:])) for wall in (0, 7)] == [1, 2]


@pytest.mark.parametrize("seed", range(3))
def test_the_gap_is_that_along_the_line_through_both_groups(seed):
    rng = np.random.default_rng(seed)
    points = np.r_[rng.normal(0, 1, (400, 5)), rng.normal(3, 1, (300, 5))]
    first, second, squares = np.arange(400), np.arange(400, 700), cdist(points, points) ** 2
    places = points @ (points[second].mean(axis=0) - points[first].mean(axis=0))
    (low, inner), (outer, high) = (
        np.quantile(places[first], [0.5, 0.9]),
        np.quantile(places[second], [0.1, 0.5]),
    )
    found = gap(squares[first].sum(axis=0), squares[second].sum(axis=0), first, second)
    assert found == pytest.approx((outer - inner) / (high - low), abs=0.01)


def test_one_offs_that_are_each_others_nearest_make_no_type():
    points = np.r_[blobs([30], np.random.default_rng(0))[0], 9 + 1.8 * np.eye(20)[:4]]
    assert group(cdist(points, points)).tolist() == [0] * 30 + [NO_GROUP] * 4


def test_two_types_that_only_just_merge_are_less_stable_and_get_less_confidence():
    rng = np.random.default_rng(0)
    points = np.r_[blobs([5, 5], rng, 0.2, apart=1.3)[0], 9 + blobs([15], rng, 0.2)[0]]
    catalogue = learn_catalogue(as_calls(points), np.arange(25).astype(str))
    types, confidence = catalogue.assign(as_calls(points))
    assert types.tolist() == ["t02"] * 10 + ["t01"] * 15
    assert catalogue.stabilities["t01"] == 1 and confidence[10:].min() > 0.9
    assert catalogue.stabilities["t02"] < 0.9 and np.median(confidence[:10]) < 0.87


@pytest.mark.parametrize("seed", range(3))
def test_calls_that_resampling_seldom_finds_together_make_no_type(seed):
    rng = np.random.default_rng(seed)
    points = np.r_[blobs([30], rng)[0], 9 + rng.normal(0, 0.52, (60, 20))]
    distances, terms = cdist(points, points), {"lumping": 1, "repeat": 2.3}
    lucky = stabilities(distances, group(distances, **terms), **terms) < 0.25
    groups, stability = stable_groups(distances, **terms)
    assert lucky.any() and set(groups[lucky]) == {NO_GROUP}
    assert len(set(groups[:30])) == 1 and stability[:30].min() > 0.9


def test_examples_name_their_types_and_a_slip_names_only_itself():
    calls, truth = blobs([40, 40, 40], np.random.default_rng(0))
    calls, ids = as_calls(calls), np.arange(120).astype(str)
    rows, labels = np.r_[:5, 40:45, 80], np.array(["A"] * 5 + ["t01"] * 6)
    labels[4] = "t01"
    catalogue = learn_catalogue(calls, ids, labelled=Labelled(calls[rows], labels, ids[rows]))
    types = catalogue.assign(calls)[0]
    others = ~np.isin(np.arange(120), rows)
    assert types[rows].tolist() == labels.tolist()
    assert set(types[others & (truth == 0)]) == {"A"} and set(types[others & (truth == 1)]) == {"t01"}
    assert catalogue.name_accuracy == {"A": 1, "t01": pytest.approx(5 / 7)}


def test_three_types_of_five_calls_are_found_among_twenty_thousand():
    rng = np.random.default_rng(0)
    points, truth = blobs([12_000, 7_685, 5, 5, 5], rng)
    descriptions = as_calls(np.r_[points, rng.normal(0, 1.2, (300, 20))])[:, :4] * np.float16(6**0.5)
    ids = np.arange(20_000).astype(str)
    first = learn_catalogue(descriptions[:19_000:40], ids[:19_000:40])
    left = np.flatnonzero(first.assign(descriptions)[0] == "")
    grown = grow_catalogue(first, descriptions[left], ids[left])
    types = grown.assign(descriptions)[0]
    assert adjusted_rand_score(truth, types[:-300]) > 0.999 and set(types[-300:]) == {""}
    assert set(types[-315:-300]) == {"t03", "t04", "t05"} and types[0] == "t01"
