import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from dolphinlab.discovery.calltypes.similarity import MAP_SHAPE, Similarity
from dolphinlab.discovery.patterns.dtw import References


def made_up(sizes, seed=0):
    """Calls of several types, each a smooth path that is walked at an uneven pace; and each call's type."""
    rng, types = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    steps = np.linspace(0, 1, 24)[:, None] ** rng.uniform(0.7, 1.4, (len(types), 1, 1))
    phases = rng.uniform(0, 6, (len(sizes), 1, 30))[types] + rng.normal(0, 0.2, (len(types), 1, 30))
    descriptions = (0.2 * np.sin(4 * steps + phases)).astype(np.float16)
    return Similarity(pd.DataFrame({"kind": ["tonal"] * len(types)}), descriptions), types


def test_the_most_like_are_those_of_a_search_through_all():
    similarity, types = made_up([900, 500, 100])
    everything = References(similarity.descriptions.astype(np.float32))
    for call in range(0, len(types), 150):
        exact = everything.distances(similarity.descriptions[[call]].astype(np.float32))[0].argsort()[:10]
        found = similarity.most_like(call, np.arange(len(types)))
        assert found[0] == call and len(set(found[:10]) & set(exact)) >= 9


@pytest.mark.parametrize("sizes", [(5, 3), (1500, 400)])
def test_a_split_parts_two_types(sizes):
    similarity, types = made_up(sizes)
    assert similarity.smaller_half(np.arange(len(types))).tolist() == np.flatnonzero(types).tolist()


def test_click_trains_go_by_their_measurements():
    calls = pd.DataFrame(
        {"kind": ["tonal"] + ["clicks"] * 5, "click_rate_hz": [np.nan, 20, 200, 21, 210, 24]}
    )
    similarity = Similarity(calls, np.zeros((6, 24, 30), np.float16))
    assert similarity.most_like(1, np.arange(6)).tolist() == [1, 3, 5, 2, 4]
    assert similarity.most_like(0, np.arange(6)).tolist() == [0]
    assert similarity.smaller_half(np.arange(1, 6)).tolist() == [2, 4]


@pytest.mark.parametrize("count", [1, 2, 3, 12, 60])
@pytest.mark.parametrize("seed", range(3))
def test_islands_lie_apart_on_the_map_and_hold_their_calls(count, seed):
    similarity, types = made_up(np.random.default_rng(seed).geometric(0.05, count), seed)
    points, centres, radii = similarity.islands([np.flatnonzero(types == k) for k in range(count)])
    assert ((points > 0) & (points < MAP_SHAPE)).all()
    assert (np.hypot(*(points - centres[types]).T) < radii[types]).all()
    assert (pdist(centres) > squareform(radii[:, None] + radii, checks=False)).all()
