# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     notebook_metadata_filter: kernelspec,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 4. Time warping: the same shape at another pace
#
# Compare sounds that hurry and linger in different places, and cluster short windows of them into the
# first draft of a set of patterns.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0

# %%
import time

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, leaves_list, linkage  # noqa: F401, for exercise 3
from scipy.spatial.distance import cdist, squareform

from dolphinlab.datasets.lessons import material, probe
from dolphinlab.datasets.sounds import WHISTLES
from dolphinlab.discovery.patterns import (
    References,
    all_pairs,
    cluster_windows,
    floored,
    patch_features,
    sliding_windows,
)
from dolphinlab.discovery.sound import decibels
from dolphinlab.views.exercises import check
from dolphinlab.views.gallery import draw_gallery, thumbnail
from dolphinlab.views.sound_plots import INK, colour_of
from dolphinlab.views.style import figure
from dolphinlab.views.widgets import explore, say

rng = np.random.default_rng(seed)
study = material(data, seed, files=4)
scales, codebook = study.scales, study.codebook(rng)


def described(label, **changes):
    return patch_features(floored(probe(label, rng, **changes)), codebook)


# %% [markdown]
# ## The obvious approach: frame against frame
#
# [Lesson 2](02_features.ipynb) turned a sound into a sequence of feature vectors that ignore pitch. To
# compare two sequences, we could stretch them to one length and compare the first frame with the first,
# the second with the second, and so on. Call that *lockstep*. Here it meets a simulated whistle, and the
# same whistle with a hurried start and a slow end.


# %%
def lockstep(a, b):
    a, b = (one[np.linspace(0, len(one) - 1, 100).astype(int)] for one in (a, b))
    return np.linalg.norm(a - b)


cases = {"wave": ("wave", 0), "wave, warped": ("wave", 0.7), "arch": ("arch", 0)}
images = {name: floored(probe(label, rng, warp=warp)) for name, (label, warp) in cases.items()}
wave, warped, arch = (patch_features(image, codebook) for image in images.values())
picture, axes = figure(1, 3, height=2.6, sharey=True)
for one, (name, image), sequence in zip(axes, images.items(), (wave, warped, arch)):
    one.imshow(image.T, INK, origin="lower", aspect="auto")
    one.set(title=f"{name}: distance {lockstep(wave, sequence):.0f}", xlabel="frame")
axes[0].set_ylabel("frequency bin")
picture

# %% [markdown]
# Once the two are out of step, a rise is compared with a fall, and the warped copy is about as far away as
# a different whistle. No even stretching can mend that, because one part must be slowed and another sped up.
#
# ## Let either sound wait
#
# *Dynamic time warping* (DTW) walks through both sequences from start to end. At each step it may advance
# in the first, in the second, or in both. It pays the squared difference of the two frames that it is on,
# and takes the cheapest walk. There are far too many walks to try, but the cheapest way to reach frames
# $i$ and $j$ must come from one of three places:
#
# $$D_{i,j} = \lVert a_i - b_j \rVert^2 + \min\left(D_{i-1,j}, \; D_{i,j-1}, \; D_{i-1,j-1}\right)$$
#
# So we fill in a table, and the distance is the root of its last cell.
#
# By hand: $a$ = (0, 2, 2, 0) and $b$ = (0, 0, 2, 1). Lockstep pays 0 + 4 + 0 + 1 = 5. DTW holds the first 0
# of $a$ against both zeros of $b$, holds the 2 of $b$ against both twos of $a$, and pays only 1 at the end.


# %%
def cost_table(a, b):
    costs = cdist(a, b, "sqeuclidean")
    table = np.full((len(a) + 1, len(b) + 1), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(costs.shape):
        table[i + 1, j + 1] = costs[i, j] + min(table[i, j + 1], table[i + 1, j], table[i, j])
    return table


a, b = [0, 2, 2, 0], [0, 0, 2, 1]
table = cost_table(np.c_[a], np.c_[b])
assert table[-1, -1] == 1
pd.DataFrame(table[1:, 1:], index=a, columns=b).astype(int)

# %% [markdown]
# To see the walk itself, start in the last cell and keep stepping back to the cheapest of the three
# neighbours. **Predict** its shape for two copies of one whistle. Which way will it bend when the second
# hurries at the start? And what can it do when the two are different whistles?


# %%
def best_path(table):
    path = [(len(table) - 1, table.shape[1] - 1)]
    while path[-1] != (1, 1):
        i, j = path[-1]
        path.append(min([(i - 1, j - 1), (i - 1, j), (i, j - 1)], key=table.__getitem__))
    return np.array(path[::-1]) - 1


def draw_warp(second="wave", warp=0.7, stretch=1.0):
    image = floored(probe(second, np.random.default_rng(seed), warp=warp, stretch=stretch))
    other = patch_features(image, codebook)
    table = cost_table(wave, other)
    path = best_path(table)
    picture, (costs, before, after) = figure(1, 3, height=3.3)
    costs.imshow(cdist(wave, other).T, origin="lower", aspect="auto")
    costs.plot(*path.T, color="w")
    costs.set(
        title=f"DTW distance {np.sqrt(table[-1, -1]):.0f}",
        xlabel="frame of the first",
        ylabel="frame of the second",
    )
    for one, (i, j), title in (
        (before, [slice(None)] * 2, "as they were"),
        (after, path.T, "along the path"),
    ):
        one.plot(images["wave"].argmax(axis=1)[i], ".", ms=3, label="first: wave")
        one.plot(image.argmax(axis=1)[j], ".", ms=3, label=f"second: {second}, warp {warp:.1f}")
        one.set(title=title, xlabel="step", ylabel="loudest bin")
    picture.legend(*before.get_legend_handles_labels(), loc="outside lower right", ncols=2, markerscale=3)
    return picture


explore(draw_warp, second=list(WHISTLES), warp=(-0.9, 0.9, 0.1), stretch=(0.6, 1.6, 0.1))

# %% [markdown]
# <details><summary>Answer</summary>
#
# Dark cells are pairs of frames that look alike, and the path follows their valley. For two copies that is
# the diagonal. When the second hurries, it needs fewer frames for the same stretch, so the path sags below
# the diagonal and climbs at the end. Between different whistles there is no unbroken valley, and the path
# has to cross bright ground.
#
# </details>
#
# ## Measuring the invariance
#
# The paper says that its patterns do not depend on such warps. As in lesson 2, we keep one template of
# each simulated whistle and name new ones after the nearest. Each new whistle is warped one way or the
# other, and moved by up to 1 kHz as well. Both methods get the same features, from the codebook of the
# chosen recordings. At a warp of 0.8, a whistle runs at 1.8 times its pace at one end and 0.2 at the other.

# %%
templates = [described(label) for label in WHISTLES]
references, answers = References(templates), np.repeat(np.arange(len(WHISTLES)), 4)


def accuracies(changes):
    tests = [
        described(label, shift_hz=rng.uniform(-1000, 1000), **one)
        for label in WHISTLES
        for one in 2 * changes
    ]
    rigid = np.array([[lockstep(test, template) for template in templates] for test in tests])
    tables = {"lockstep": rigid, "DTW": references.distances(tests)}
    return {name: np.mean(distances.argmin(axis=1) == answers) for name, distances in tables.items()}


scores = pd.DataFrame(
    {warp: accuracies([{"warp": warp}, {"warp": -warp}]) for warp in (0, 0.2, 0.4, 0.6, 0.8)}
).T
picture, axes = figure(width=7, height=2.8)
axes.plot(scores, "o-", label=list(scores))
axes.axhline(1 / len(WHISTLES), color="grey", ls=":", label="chance")
axes.set(xlabel="warp", ylabel="share named correctly", ylim=(0, 1.05))
axes.legend()
strong = scores.loc[0.6:].mean()
say(
    f"At warps of 0.6 and more, lockstep names {strong['lockstep']:.0%} of the whistles correctly, and DTW "
    f"{strong['DTW']:.0%}. Each point is {len(answers)} simulated whistles."
)
picture

# %% [markdown]
# DTW is tolerant, but it is not strictly invariant. A sweep that is played faster is also *steeper*, and a
# steeper stroke wakes different codes. Warping can move frames, but it cannot change what is in them.
# And where a whistle is only played evenly faster, lockstep does as well or better. For whole calls,
# [lesson 6](06_call_types.ipynb) therefore stretches to one length first, and then warps.
#
# ## From windows to clusters
#
# The paper does not compare whole calls. It slides a short *window* along each stretch of signal, half a
# window at a time, and compares every window with every other. What recurs will be a piece of a call,
# such as an upsweep or a turn, which different calls can share as words share syllables.

# %%
ratio, signal = study.joined()
features, length = patch_features(floored(ratio), codebook), scales.frames(scales.pattern_s)
starts = sliding_windows(signal, length)
windows = features[starts[:, None] + np.arange(length)]

began = time.process_time()
plain = [np.sqrt(cost_table(windows[0], window)[-1, -1]) for window in windows[1:41]]
middle = time.process_time()
distances = all_pairs(windows)
ended, pairs = time.process_time(), len(windows) * (len(windows) - 1) // 2
assert np.allclose(distances[0, 1:41], plain, rtol=1e-3, atol=0.05)
say(
    f"{len(windows)} windows of {scales.pattern_s} s from {study.source} make {pairs:,} pairs. Our loop "
    f"would need {(middle - began) / 40 * pairs:.0f} s for them. The package took {ended - middle:.2f} s."
)

# %% [markdown]
# The package fills the same table. But a squared difference is two squares less twice a product, so it
# gets the frame costs from matrix products, with the same small routine as the patch features
# (`matrix_product.py`). It also warps 32 pairs side by side, so that one instruction serves several.
#
# *Agglomerative clustering* starts with each window alone, and keeps merging the two closest clusters.
# With *average linkage*, the distance between two clusters is the mean over all pairs with one member in
# each. By hand, for points at 0, 1 and 5: first 0 and 1 merge, at distance 1. Then 5 joins them, at the
# mean of 5 and 4. Sorting the windows by the resulting tree brings the clusters out as dark squares.

# %%
assert linkage(np.c_[[0.0, 1, 5]], "average")[:, 2].tolist() == [1, 4.5]
tree = linkage(squareform(distances), "average")
picture, axes = figure(1, 2, width=8, height=3.8)
for one, order, title in zip(
    axes, (np.arange(len(windows)), leaves_list(tree)), ("in order of time", "sorted by the tree")
):
    one.imshow(distances[np.ix_(order, order)])
    one.set(title=title, xlabel="window")
picture

# %% [markdown]
# Where should the merging stop? Early, since a cluster that mixes two sounds can never be unmixed, while
# two clusters of one sound can be thinned out later. `cluster_windows` cuts the tree at a low quantile of
# the distances, and drops clusters with fewer than five windows, which are too small to model.
#
# Here are the largest, one to a row, as in the left half of the paper's figure 1. Each window is in colour,
# with its surroundings in grey. Along a row the pitch changes and the shape stays. In real audio,
# the largest clusters may be faint stretches in which snaps are the clearest thing.

# %%
clusters = cluster_windows(distances)
level_db = np.pad(decibels(ratio), ((length, length), (0, 0)))
rows = {
    f"p{number:02}": [
        thumbnail(level_db[start : start + 3 * length], colour_of(f"p{number}"), slice(length, 2 * length))
        for start in starts[rng.permutation(members)[:8]]
    ]
    for number, members in enumerate(clusters[:7], 1)
}
picture, axes = figure(height=5.6)
draw_gallery(axes, rows)
say(f"{len(clusters)} clusters hold {sum(map(len, clusters))} of the {len(windows)} windows.")
picture

# %% [markdown]
# ## Exercises
#
# **1.** Unlimited warping can match almost anything. Write `banded`, the last cell of the cost table when
# the path may only use cells with $|i - j| \le$ `width`. Start from a copy of `cost_table`.


# %% tags=["exercise"]
def banded(a, b, width):
    return ...


early, late = np.c_[[0, 3, 0, 0, 0]], np.c_[[0, 0, 0, 3, 0]]
check([banded(early, late, width) for width in (0, 1, 2)], [18, 18, 0], hint="Leave other cells infinite.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def banded(a, b, width):
#     table = np.full((len(a) + 1, len(b) + 1), np.inf)
#     table[0, 0] = 0
#     for i, j in np.ndindex(len(a), len(b)):
#         if abs(i - j) <= width:
#             cheapest = min(table[i, j + 1], table[i + 1, j], table[i, j])
#             table[i + 1, j + 1] = np.sum((a[i] - b[j]) ** 2) + cheapest
#     return table[-1, -1]
# ```
#
# A width of 0 is lockstep. The peaks lie two frames apart, so they meet only from a width of 2.
#
# </details>
#
# **2.** A true distance never makes a detour shorter than the direct way. Find three lists of numbers for
# which DTW does: from the first to the third must be further than by way of the second.


# %% tags=["exercise"]
def dtw(a, b):
    return np.sqrt(cost_table(np.c_[a], np.c_[b])[-1, -1])


three = ...

check(three, lambda s: dtw(s[0], s[2]) > dtw(s[0], s[1]) + dtw(s[1], s[2]), hint="Waiting can be free.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# three = [0], [1], [1, 1, 1, 1]
# ```
#
# Directly it is 2, and by the detour 1 + 0. This is one reason for average linkage, which asks only for a
# table of distances, over k-means, which needs a space in which to take means.
#
# </details>
#
# **3.** Write `kept`, the number of clusters with at least five windows when the tree is cut at a quantile
# of all distances. `fcluster(tree, height, "distance")` gives each window's cluster.


# %% tags=["exercise"]
def kept(quantile):
    return ...


quantiles = [0.005, 0.08, 0.64]
wanted = [len(cluster_windows(distances, quantile)) for quantile in quantiles]
check([kept(quantile) for quantile in quantiles], wanted, hint="squareform(distances) lists each pair once.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def kept(quantile):
#     labels = fcluster(tree, np.quantile(squareform(distances), quantile), "distance")
#     return np.sum(np.bincount(labels) >= 5)
# ```
#
# The middle cut keeps the most. Too low, and nearly every window is alone. Too high, and a few clusters
# swallow the rest.
#
# </details>
#
# ## Departures from the paper
#
# - The paper gives neither the length of a window nor where to cut the tree. Our window is `pattern_s` of
#   the preset, and our cut is the lowest of a few quantiles that puts most windows into usable clusters.
# - All pairs grow with the square of the data, so `discover` clusters a bounded sample of windows.
#
# A cluster is only a heap of examples. [The next lesson](05_hmms.ipynb) turns it into a model that can find
# its pattern in new audio.
