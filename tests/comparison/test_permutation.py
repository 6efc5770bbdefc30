import numpy as np
import pandas as pd
import pytest
from naive import comparison as naive
from scipy import stats

from dolphinlab.comparison.chi_square import chi_square, paper_table, with_colours
from dolphinlab.comparison.observations import tally
from dolphinlab.comparison.permutation import Contrast, holm, shares
from dolphinlab.datasets.designs import Design, simulate_design, wdp_2011

DESIGNS = {"nested": (4, 5, 0), "crossed": (0, 0, 5), "mixed": (2, 3, 2), "one-sided": (3, 0, 3)}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", DESIGNS)
def test_difference_and_exact_p_value_agree_with_brute_force(name, rng):
    counts, in_a, groups = design = simulate_design(rng, *DESIGNS[name], effect=0.1, calls=(8, 40))
    contrast, test = design.contrast(), design.contrast().test(rng)
    assert contrast.difference == pytest.approx(naive.regression(*shares(counts), in_a, groups))
    assert contrast.mean_a.sum() == pytest.approx(1)
    assert test.exact
    assert (test.p_value, test.permutations) == pytest.approx(
        naive.exact_p_value(*shares(counts), in_a, groups)
    )


def test_one_column_agrees_with_scipy(rng):
    a, b, in_a = rng.normal(1, size=6), rng.normal(size=6), np.arange(12) < 6
    for groups, kind, t_test in (
        (np.arange(12), "independent", stats.ttest_ind),
        (np.arange(12) % 6, "samples", stats.ttest_rel),
    ):
        contrast = Contrast(np.r_[a, b][:, None], np.ones(12), in_a, groups)
        theirs = stats.permutation_test((a, b), lambda x, y: x.mean() - y.mean(), permutation_type=kind)
        assert contrast.test(rng).p_value == pytest.approx(theirs.pvalue)
        assert contrast.difference + contrast.margins() == pytest.approx(
            t_test(a, b).confidence_interval().high
        )


def test_sampling_approaches_enumeration(rng):
    contrast = simulate_design(rng, 4, 4, 8, effect=0.05).contrast()
    sampled, exact = contrast.test(rng), contrast.test(rng, 20_000)
    assert exact.exact and not sampled.exact
    assert sampled.p_value == pytest.approx(exact.p_value, abs=0.02)


@pytest.mark.parametrize(
    ("sizes", "smallest"),
    [((3, 3, 0), 0.1), ((2, 3, 0), 0.1), ((0, 0, 4), 1 / 8), ((1, 2, 2), 1 / 12), ((20, 20, 0), 1e-4)],
)
def test_a_perfect_difference_gives_the_smallest_p_value(sizes, smallest, rng):
    _, in_a, groups = simulate_design(rng, *sizes)
    contrast = Design(np.c_[in_a, ~in_a] * 20, in_a, groups).contrast()
    test = contrast.test(rng)
    assert test.p_value == test.p_smallest == pytest.approx(smallest)
    assert contrast.effect(rng)[0] == pytest.approx(1)


def test_identical_mixes_are_not_told_apart_by_rounding(rng):
    counts = np.outer(rng.integers(1, 99, 12), [1, 2, 4])
    contrast = Contrast(*shares(counts), np.arange(12) < 5)
    assert contrast.test(rng).p_value == 1
    assert contrast.effect(rng) == pytest.approx((0, 0, 0))


@pytest.mark.parametrize(
    ("sizes", "calls"),
    [
        ((8, 8, 0), (50, 50)),
        ((0, 0, 10), (50, 50)),
        ((4, 5, 5), (50, 50)),
        ((5, 20, 0), (5, 100)),
        ((0, 0, 10), (5, 100)),
    ],
)
def test_false_alarms_stay_near_five_percent(sizes, calls, rng):
    paper, ours = np.mean([simulate_design(rng, *sizes, calls=calls).rejections(rng) for _ in range(1000)], 0)
    assert 0.03 <= ours <= 0.07
    assert paper > 0.9


def test_false_alarms_on_real_recordings(real_data, rng):
    calls, _ = wdp_2011()
    counts = tally(pd.factorize(calls["file"])[0], calls["type"], 51).to_numpy()
    halves = (Design(counts, rng.permutation(51) < 25, np.arange(51)) for _ in range(1000))
    assert 0.03 <= np.mean([design.rejections(rng)[1] for design in halves]) <= 0.07


@pytest.mark.parametrize("sizes", [(8, 8, 0), (0, 0, 10), (4, 5, 5)])
@pytest.mark.parametrize("effect", [0, 0.4])
def test_the_effect_is_near_the_truth_and_its_interval_covers_it(sizes, effect, rng):
    contrasts = [simulate_design(rng, *sizes, effect=effect).contrast() for _ in range(100)]
    estimate, low, high = np.transpose([contrast.effect(rng) for contrast in contrasts])
    assert np.median(estimate) == pytest.approx(effect, abs=0.06)
    assert np.mean((low <= effect) & (effect <= high)) >= 0.92
    assert ((low <= estimate) & (estimate <= high)).all()
    assert not effect or np.mean(low > 0) > 0.8


def test_single_types_are_corrected_for_their_number(rng):
    tests = [simulate_design(rng).contrast().test(rng, 199) for _ in range(500)]
    assert np.mean([test.p_columns.min() <= 0.05 for test in tests]) > 0.25
    assert np.mean([test.p_columns_adjusted.min() <= 0.05 for test in tests]) < 0.07


def test_holm():
    assert holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6])) == pytest.approx(
        [0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True
    )


def test_the_papers_test_is_scipys_goodness_of_fit():
    assert chi_square(np.array([10, 20, 70, 0]), np.array([9, 9, 32, 0])) == pytest.approx(
        stats.chisquare([9, 9, 32], [5, 10, 35]).pvalue
    )
    assert chi_square(np.array([50, 0]), np.array([49, 1])) > 0


def test_the_papers_table_runs_both_ways_and_halves_the_diagonal(rng):
    index = pd.MultiIndex.from_arrays([list("aaaabb"), list("112234")], names=["context", "file"])
    counts = pd.DataFrame([[30, 0], [0, 30], [30, 0], [0, 30], [90, 10], [90, 10]], index)
    p = paper_table(counts, rng).set_index(["reference", "tested"])["p_value"]
    assert p["a", "a"] == p["b", "b"] == 1
    assert p["a", "b"] == chi_square(np.array([60, 60]), np.array([180, 20])) != p["b", "a"]
    assert paper_table(counts, rng, halves="sequences")["p_value"][0] < 1


def test_the_papers_colours():
    table = pd.DataFrame(
        {"reference": list("aabb"), "tested": list("abab"), "p_value": [0.5, 0.02, 0.03, np.nan]}
    )
    assert list(with_colours(table)["colour"]) == ["blue", "green", "yellow", ""]
