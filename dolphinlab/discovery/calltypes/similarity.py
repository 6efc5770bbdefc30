"""Finding one's way among many calls: a map of them, the calls like one, and a type's two halves."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from dolphinlab.discovery.calltypes.cues import principal_axes
from dolphinlab.discovery.patterns.dtw import References, all_pairs

MAP_SHAPE = (1.5, 1.0)
_DIMENSIONS = 32
_SHORTLIST = 2000  # calls that are warped against one
_VOTERS, _NEAREST = 8, 3  # calls of each type that are warped against one, and those that count
_SAMPLE = 300  # calls that are warped against each other
_LAND = 0.13  # the islands' squared radii add up to this
_ROOM = 1.3  # times its radius stays free around an island
_SHORE, _PULL = 0.95, 0.7  # calls lie within this share of the radius, and are drawn towards it by this
_NUDGES, _GOLDEN_ANGLE = 80, 2.4
_LEAST_SPREAD, _CLICK_SCALE = 0.05, 4  # bring a train's measures to about the size of a sketch
_TINY = 1e-9
_CLICK_MEASURES = ("duration_s", "low_hz", "high_hz", "peak_hz", "click_rate_hz")


class Map(NamedTuple):
    """Places as (x, y), from (0, 0) to MAP_SHAPE."""

    points: np.ndarray  # of the calls
    centres: np.ndarray  # of the islands
    radii: np.ndarray


def _widest(points: np.ndarray, count: int) -> np.ndarray:
    """The points along the `count` widest directions of a sample of them."""
    centre, axes = principal_axes(points[:: len(points) // _SHORTLIST + 1], count)
    return (points - centre) @ axes


def _apart(centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Move discs, which start where they would like to be, until they lie side by side on the map."""
    turns = np.arange(len(radii)) * _GOLDEN_ANGLE
    jitter = 1e-4 * np.c_[np.cos(turns), np.sin(turns)]  # parts discs that start on one spot
    within_a_third = centres / (np.abs(centres).max(axis=0) + _TINY) / 3
    places, half = (within_a_third + jitter) * MAP_SHAPE, np.divide(MAP_SHAPE, 2)
    room = _ROOM * radii[:, None]
    for _ in range(_NUDGES):
        ways = places[:, None] - places  # [disc, other disc, (x, y)]
        lengths = np.hypot(ways[..., 0], ways[..., 1]) + _TINY
        overlaps = np.maximum((room + room.T) / lengths - 1, 0)
        places += (ways * overlaps[..., None]).sum(axis=1) / 2  # each of the two gives way by half
        places = places.clip(room - half, half - room)
    return places + half


class Similarity:
    """Calls, known by their place in `calls` and in `descriptions` ([call, step, dimension]).

    DTW against every call would be slow, so each has a sketch: a short vector that finds the few worth
    warping. Click trains, and calls without a repertoire, have no description and go by their measures.
    """

    def __init__(self, calls: pd.DataFrame, descriptions: np.ndarray) -> None:
        self.descriptions, self.clicks = descriptions, (calls["kind"] == "clicks").to_numpy()
        self.blank = self.clicks | ~descriptions[:, 0].any(axis=1)
        self.sketches = np.zeros((len(calls), _DIMENSIONS), np.float32)
        if not len(calls):
            return
        thirds = descriptions.reshape(len(calls), -1, 3, descriptions.shape[2]).mean(axis=2, dtype=np.float32)
        widest = _widest(thirds.reshape(len(calls), -1), _DIMENSIONS)
        self.sketches[:, : widest.shape[1]] = widest
        measures = np.log(calls.reindex(columns=_CLICK_MEASURES)[self.blank].astype(float).clip(lower=1e-3))
        scores = ((measures - measures.mean()) / (measures.std() + _LEAST_SPREAD)).fillna(0)
        self.sketches[self.blank, -len(_CLICK_MEASURES) :] = scores.to_numpy(np.float32) / _CLICK_SCALE

    def distances(self, places: np.ndarray) -> np.ndarray:
        """Between all pairs of these calls: by DTW, as types are built, unless some have no description."""
        if self.blank[places].any():
            return squareform(pdist(self.sketches[places]))
        return all_pairs(self.descriptions[places].astype(np.float32))

    def _by_sketch(self, call: int, among: np.ndarray) -> np.ndarray:
        """The other calls of `among` that can be compared with one, those with the nearest sketch first."""
        among = among[(self.clicks[among] == self.clicks[call]) & (among != call)]
        ways = self.sketches[among] - self.sketches[call]
        return among[np.argsort(np.vecdot(ways, ways))]

    def _from(self, call: int, places: np.ndarray) -> np.ndarray:
        if self.blank[call] or not len(places):
            return np.linalg.norm(self.sketches[places] - self.sketches[call], axis=1)
        references = References(self.descriptions[places].astype(np.float32))
        return references.distances(self.descriptions[[call]].astype(np.float32))[0]

    def most_like(self, call: int, among: np.ndarray) -> np.ndarray:
        """The call itself, then the calls of `among` that are nearest to it, nearest first."""
        places = self._by_sketch(call, among)[:_SHORTLIST]
        return np.r_[call, places[np.argsort(self._from(call, places), kind="stable")]]

    def nearest_types(self, call: int, types: np.ndarray, count: int) -> list[int]:
        """The nearest call of each of the nearest types. `types` numbers each call's, with -1 for none."""
        places = self._by_sketch(call, np.flatnonzero(types >= 0))
        near = pd.DataFrame({"place": places, "type": types[places]}).groupby("type").head(_VOTERS)
        near = near[near["type"].isin(near["type"].unique()[: 2 * count])]
        near = near.assign(distance=self._from(call, near["place"].to_numpy())).sort_values("distance")
        voters = near.groupby("type").head(_NEAREST).groupby("type")
        return voters["place"].first()[voters["distance"].mean().nsmallest(count).index].tolist()

    def smaller_half(self, members: np.ndarray) -> np.ndarray:
        """Cut two or more calls in two by Ward's linkage. Beyond a sample, each follows its nearest."""
        chosen = np.linspace(0, len(members) - 1, min(len(members), _SAMPLE)).astype(int)
        tree = linkage(squareform(self.distances(members[chosen]), checks=False), "ward")
        sides, known = fcluster(tree, 2, "maxclust") == 2, self.sketches[members[chosen]]
        # Of |a - b|² = |a|² + |b|² - 2ab, only the last two terms depend on b.
        nearest = (np.vecdot(known, known) - 2 * self.sketches[members] @ known.T).argmin(axis=1)
        second = sides[nearest]
        second[chosen] = sides
        return members[second if second.mean() <= 0.5 else ~second]

    def islands(self, groups: list[np.ndarray]) -> Map:
        """Lay each group out as an island, near groups like it. Within one, like calls lie together."""
        areas = np.array([len(members) for members in groups]) ** 0.5
        radii = np.sqrt(_LAND * areas / areas.sum())
        means = np.array([self.sketches[members].mean(axis=0) for members in groups])
        centres, points = _apart(_widest(means, 2), radii), np.full((len(self.sketches), 2), np.nan)
        for members, centre, radius in zip(groups, centres, radii):
            spots = _widest(self.sketches[members], 2)
            lengths = np.hypot(*spots.T)[:, None] + 1e-6
            outwards = _SHORE * np.tanh(_PULL * lengths / lengths.mean())  # outliers end at the shore
            points[members] = centre + radius * outwards * spots / lengths
        return Map(points, centres, radii)
