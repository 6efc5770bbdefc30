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
# # 6. Call types: from pieces to a catalogue
#
# Describe whole calls, group them without knowing how many types there are, and leave a call untyped when
# it fits none.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0

# %%
import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, squareform
from sklearn.metrics import adjusted_rand_score

from dolphinlab.datasets.lessons import material
from dolphinlab.discovery.calls import CLICKS
from dolphinlab.discovery.calltypes import (
    NO_GROUP,
    STEPS,
    WEIGHTS,
    combine,
    cues,
    group,
    learn_catalogue,
    outline,
    principal_axes,
)
from dolphinlab.discovery.calltypes.grouping import TERMS, repeat_distance, stabilities
from dolphinlab.discovery.calltypes.naming import name_calls
from dolphinlab.discovery.patterns import all_pairs, learn_codebook, sample_patches
from dolphinlab.discovery.sound import decibels
from dolphinlab.views.exercises import check
from dolphinlab.views.gallery import draw_gallery, thumbnail
from dolphinlab.views.sound_plots import INK, colour_of
from dolphinlab.views.style import COLOURS, figure
from dolphinlab.views.widgets import explore, say

rng = np.random.default_rng(seed)

# %% [markdown]
# ## What a biologist catalogues
#
# A pattern is a piece of a call, and the same upsweep may open a dozen different whistles. A catalogue lists
# whole calls. To mark ours we need known types. The simulator supplies them, and the public data are killer
# whale calls sorted by experts, which are far harder. The grouping never sees the labels.

# %%
study = material(data, seed, files=16, public="orca")
scales, ratios, labels = study.scales, [], []
for name, recording in study.recordings.items():
    truth = study.truth[study.truth["file"] == name]
    spans = recording.spans()[recording.survey.calls["kind"] != CLICKS]
    for (onset_s, offset_s), ratio in zip(spans * scales.hop_s, recording.excerpts(spans, scales)):
        shared_s = np.minimum(truth["offset_s"], offset_s) - np.maximum(truth["onset_s"], onset_s)
        if shared_s.max() > 0:
            ratios.append(ratio)
            labels.append(truth["label"][shared_s.idxmax()])
labels = np.array(labels)
say(f"{len(labels)} calls of {len(set(labels))} known types, from {study.source}. Click trains are left out.")

# %% [markdown]
# ## Building a cue
#
# A *cue* describes one side of a call. Ours will say where its lines lie, starting from their contrast, as in
# [lesson 3](03_detection.ipynb). We stretch every call to 24 steps, so that long calls do not collect larger
# distances, and scale each step to a length of 1, so that loudness does not count.
#
# Bins are too fine to compare. By hand: (1, 0, 0, 0) is as far from (0, 1, 0, 0) as from (0, 0, 0, 1), though
# the first line has hardly moved. So we pool the bins $f$ into overlapping bands with centres $c$:
#
# $$\text{band}_c = \sum_f x_f \, e^{-(f - c)^2 / 2 w^2}$$
#
# With $w$ = 1, the three become (1, .6, .1, 0), (.6, 1, .6, .1) and (0, .1, .6, 1). Now near is near.


# %%
def pooled(image, bands, width):
    bins = image.shape[1]
    away = np.arange(bins)[:, None] - np.linspace(0, bins - 1, bands)
    return image @ np.exp(-0.5 * (away / width) ** 2).round(4)


def lines_cue(image, bands=64):
    steps = np.repeat(image, STEPS, axis=0).reshape(STEPS, len(image), -1).mean(axis=1)
    cue = pooled(steps, bands, width=0.6 * image.shape[1] / bands)
    return cue / (np.linalg.norm(cue, axis=1, keepdims=True) + 1e-6)


assert pooled(np.array([[0, 1, 0, 0]]), bands=4, width=1).round(1).tolist() == [[0.6, 1, 0.6, 0.1]]
outlines = [outline(ratio) for ratio in ratios]
codebook = learn_codebook(np.concatenate([sample_patches(o.image, None, 25, rng) for o in outlines]), rng)
parts = [cues(one, codebook, scales) for one in outlines]
assert np.allclose(lines_cue(outlines[0].lines), parts[0]["lines"], atol=1e-3)  # the package's

# %% [markdown]
# It is one of the package's six:
#
# | Cue | What it notices |
# |---|---|
# | shape | the features of [lesson 2](02_features.ipynb), which ignore pitch |
# | texture | the mean of the shape over the whole call |
# | pitch | the spacing of harmonics or stripes, from a comb laid over each frame |
# | place | roughly where in the band the sound lies |
# | lines | more finely, where its lines lie: the cue above |
# | length | the logarithm of its duration |

# %%
shown = np.argsort([len(ratio) for ratio in ratios])[-len(ratios) // 8]
picture, axes = figure(1, 5, height=2.6)
axes[0].imshow(outlines[shown].level.T, INK, origin="lower", aspect="auto")
axes[0].set(title=f"a call: {labels[shown]}", xticks=[], yticks=[])
for one, name in zip(axes[1:], ("shape", "pitch", "place", "lines")):
    one.imshow(parts[shown][name].T, origin="lower", aspect="auto")
    one.set(title=name, xlabel="step", yticks=[])
picture

# %% [markdown]
# The cues are weighted and put side by side, with shape counting most, and calls are compared by the DTW
# of [lesson 4](04_dtw.ipynb). A quick test of any distance is to ask how often a call's *nearest
# neighbour* has the same label.


# %%
def neighbour_accuracy(distances):
    return np.mean(labels[(distances + np.diag(np.full(len(labels), np.inf))).argmin(axis=1)] == labels)


whole = np.array([combine(one) for one in parts])
centre, directions = principal_axes(whole)  # fewer dimensions, nearly the same distances
descriptions = (whole - centre) @ directions
distances = all_pairs(descriptions)
alone = {name: neighbour_accuracy(all_pairs([one[name].copy() for one in parts])) for name in WEIGHTS}
pd.DataFrame(alone | {"all": neighbour_accuracy(distances)}, index=["nearest neighbour is right"]).round(2)

# %% [markdown]
# In a chorus a call's box holds other animals too, so there `discover` first redraws each whistle alone, from
# its traced line.
#
# ## The obvious approach: average linkage again
#
# Good neighbours do not yet make good groups. Some types are stereotyped, and others vary by degrees, so
# that their two extremes are further apart than two different stereotyped types are. Here is that
# situation with points for calls: one drawn-out type, two tight ones, and two strays.
#
# The score is the *adjusted Rand index* (ARI): 1 if both groupings keep the same pairs of calls together, and
# about 0 for a random grouping.

# %%
toy_rng = np.random.default_rng(1)
points = np.vstack(
    [
        np.c_[np.linspace(0.25, 5.75, 40), np.zeros(40)] + toy_rng.normal(0, 0.3, (40, 2)),
        toy_rng.normal((1.95, 4), 0.2, (20, 2)),
        toy_rng.normal((4.05, 4), 0.2, (20, 2)),
        [(-3, 5), (9.5, 3)],
    ]
)
kinds = np.repeat(np.arange(5), [40, 20, 20, 1, 1])
apart = np.hypot(cdist(points, points), 0.6) * (1 - np.eye(len(points)))  # noise keeps any two calls apart


def cut(distances, count):
    return fcluster(linkage(squareform(distances, checks=False), "average"), count, "maxclust")


def score(truth, groups):  # a call without a group counts as a group of its own
    return adjusted_rand_score(truth, np.where(groups == NO_GROUP, -1 - np.arange(len(groups)), groups))


def draw_points(axes, groups, title):
    axes.scatter(*points.T, s=14, c=["#bbb" if one == NO_GROUP else COLOURS[one % 11] for one in groups])
    axes.set(title=f"{title}: ARI {score(kinds, groups):.2f}", xticks=[], yticks=[], aspect="equal")


picture, axes = figure(1, 3, height=2)
for one, count in zip(axes, (3, 5, 6)):
    draw_points(one, cut(apart, count), f"cut into {count}")
picture

# %% [markdown]
# With three groups, the strays use up two. With more, the drawn-out type breaks before the tight ones
# part. No cut is right, because one height must serve for all types.
#
# ## Ask the neighbours
#
# The eye sees the answer because the drawn-out type is *connected*: each call has close neighbours on both
# sides. The two tight types are near each other, yet no call of one has a neighbour in the other.
#
# So each call gives a *link* to its neighbours, fading with rank. Ranks have no scale, which suits tight and
# loose types alike. We merge as before, but two groups count as further apart when they share few links:
#
# $$\text{cost}(A, B) = \text{mean distance} - \lambda \log_{10}(\text{share of links} + 0.001)$$
#
# By hand, with $\lambda$ = 0.8: two halves of one type, at a distance of 2.5 and sharing a tenth of their
# links, cost about 2.5 + 0.8 = 3.3. Two tight types at only 2.0, sharing none, cost 2.0 + 2.4 = 4.4. The
# order has been reversed. Merging stops when the cost passes a limit, so nobody supplies the number of types.


# %%
def rank_links(distances, reach=2):
    ranks = distances.argsort(axis=1).argsort(axis=1)  # a call itself has rank 0
    links = np.exp(-(ranks - 1) / reach) * (ranks > 0)
    return (links + links.T) / 2


def merged(distances, discount, limit):
    links, members = rank_links(distances), np.eye(len(distances))  # members is [group, call]
    while True:
        sizes, degrees = members.sum(axis=1), members @ links.sum(axis=1)
        mean = members @ distances @ members.T / np.outer(sizes, sizes)
        share = members @ links @ members.T / np.minimum.outer(degrees, degrees)  # of the smaller group's
        costs = mean - discount * np.log10(share + 0.001)
        np.fill_diagonal(costs, np.inf)
        a, b = np.unravel_index(costs.argmin(), costs.shape)
        if costs[a, b] > limit:
            return np.where(sizes @ members > 1, members.argmax(axis=0), NO_GROUP)
        members[a] += members[b]
        members = np.delete(members, b, axis=0)


packaged = group(apart, discount=0.8, limit=4.3, tightness=0, wall=0, bridge=0)  # without its further terms
assert score(packaged, merged(apart, discount=0.8, limit=4.3)) > 0.99

# %% [markdown]
# **Predict** what happens when you set the discount $\lambda$ to zero. Can any limit then get all three
# types right?


# %%
def draw_grouping(discount=0.8, limit=4.3):
    picture, axes = figure(width=7, height=3.2)
    pairs = points[np.argwhere(np.triu(rank_links(apart)) > 0.1)]
    axes.add_collection(LineCollection(pairs, color="#ccc", lw=0.6, zorder=0))
    draw_points(axes, merged(apart, discount, limit), "with neighbour links")
    return picture


explore(draw_grouping, discount=(0.0, 1.5, 0.05), limit=(1.0, 6.0, 0.05))

# %% [markdown]
# <details><summary>Answer</summary>
#
# No. Without the discount this is average linkage, and the limit is the height of its cut. A limit that
# holds the drawn-out type together has already joined the two tight ones.
#
# </details>
#
# ## Is there a gap?
#
# Any limit is a guess. Large groups can speak for themselves: two types have empty ground between them,
# and two halves of one type touch. So place each call on the line through both groups, by its mean squared
# distance to the first less that to the second. The *gap* is the empty share of the way from one group's
# median to the other's, ignoring the nearest tenth of each.
#
# By hand: calls at 0, 1, …, 10 and at 20, 21, …, 30 have medians 20 apart, and the ground from 9 to 21 counts
# as empty. The gap is 12 / 20 = 0.6.


# %%
def gap(first, second):
    empty = np.quantile(second, 0.1) - np.quantile(first, 0.9)
    return max(0, empty / (np.median(second) - np.median(first)))


def places(distances, first, second):
    squares = distances**2 + np.diag(np.full(len(distances), np.nan))  # a call is not compared with itself
    along = np.nanmean(squares[:, first], axis=1) - np.nanmean(squares[:, second], axis=1)
    return along[first], along[second]


assert np.isclose(gap(np.arange(11), np.arange(20, 31)), 0.6)
left = points[:, 0] < 3
cases = {"halves of the long type": (kinds == 0), "the two tight types": np.isin(kinds, [1, 2])}
picture, axes = figure(1, 2, height=2)
for one, (name, both) in zip(axes, cases.items()):
    sides = places(apart, both & left, both & ~left)
    one.hist(sides, 24, stacked=True)
    one.set(title=f"{name}: gap {gap(*sides):.2f}", xlabel="place on the line", ylabel="calls")
picture

# %% [markdown]
# The package's `group` chiefly adds three things to our merging.
#
# - A gap above about one half raises the cost. A narrower one lowers it, between groups that are mostly each
#   other's neighbours. The larger the groups, the more the gap counts.
# - The *repeat distance* is how far apart two repeats of a call may lie. It is read from the distances to
#   nearest neighbours, within bounds, so noisy data get a larger one.
# - A call with no repeat is a *one-off*, and founds no type.
#
# ## Back to the calls
#
# The curve is plain average linkage at every cut. Its peak can only be found with the answers in hand. Our
# merging, now with the package's $\lambda$ and limit, chooses its own number of types, as the package does.

# %%
groups, repeat = group(distances), repeat_distance(distances)
counts = np.arange(2, min(len(labels), 4 * len(set(labels))))
plain = pd.Series([score(labels, cut(distances, count)) for count in counts], counts)
picture, axes = figure(width=7, height=2.8)
axes.plot(plain, label="average linkage")
found = {"our merging": merged(distances, TERMS.discount, TERMS.limit), "the package": groups}
for (name, one), marker in zip(found.items(), "ox"):
    types, untyped = len(set(one) - {NO_GROUP}), np.sum(one == NO_GROUP)
    axes.plot(types, score(labels, one), marker, ms=9, mew=2, label=name)
    say(f"{name.capitalize()}: {types} types, {untyped} calls untyped, ARI {score(labels, one):.2f}.")
axes.axvline(len(set(labels)), color="grey", ls=":", label="true number")
axes.set(xlabel="number of groups", ylabel="ARI", ylim=(0, 1.05))
axes.legend()
picture

# %% [markdown]
# The two do about as well here. The package's further terms are for large groups and for one-offs, and a
# small catalogue of known types has few of either.
#
# Without labels, how far can a type be trusted? Group again, several times, with a fifth of the calls left
# out and the limit moved a little. A type's *stability*, from 0 to 1, says how well it comes back.
# In `discover`, a call that seldom comes back with its group founds no type.

# %%
stability = (
    pd.Series(stabilities(distances, groups, lumping=1, repeat=repeat)).groupby(groups).mean().dropna()
)
say(
    f"The repeat distance is {repeat:.2f}. Stabilities run from {min(stability):.2f} to {max(stability):.2f}."
)
rows = {}
for number in range(min(groups.max() + 1, 7)):
    members, name = np.flatnonzero(groups == number)[:8], f"t{number + 1:02}"
    rows[name] = [thumbnail(decibels(ratios[member]), colour_of(name)) for member in members]
picture, axes = figure(height=5.6)
draw_gallery(axes, rows)
axes.set_title("The largest types; each call is stretched to fill its picture")
picture

# %% [markdown]
# Numbers are poor names. Given `--examples`, a group takes the name of the examples that fall into it, and if
# they disagree, each call takes the nearest. Here we give away one call of each label.

# %%
given = np.where(pd.Series(labels).duplicated(), "", labels)
named = name_calls(distances, groups, given, reach=2.9)[given == ""]
right, unnamed = np.mean(named == labels[given == ""]), np.mean(named == "")
wrong = np.mean((named != "") & (named != labels[given == ""]))
say(f"Of the other calls, {right:.0%} get the right name, {unnamed:.0%} none, and {wrong:.0%} a wrong one.")

# %% [markdown]
# ## New calls, and calls that fit nowhere
#
# The *catalogue* keeps examples of each type. A new call goes to the type whose nearest examples are
# closest, but only within that type's *reach*, which follows how far its own examples lie from each other.
# Beyond it the call stays untyped. Its *confidence* grows with the lead of the best type over the next, up to
# the stability of its nearest example.
#
# To test this, we learn from two calls in three, and hide the commonest type altogether. A type that we
# find stands for the label that most of its members have.

# %%
hidden = pd.Series(labels).mode()[0]
known = (np.arange(len(labels)) % 3 > 0) & (labels != hidden)
catalogue = learn_catalogue(descriptions[known], np.flatnonzero(known).astype(str))
meaning = pd.Series(labels[catalogue.ids.astype(int)]).groupby(catalogue.types).agg(lambda one: one.mode()[0])
types, confidence = catalogue.assign(descriptions[~known])
new = pd.DataFrame({"label": labels[~known], "type": types, "confidence": confidence})
new["outcome"] = np.select(
    [types == "", new["type"].map(meaning) == new["label"]], ["untyped", "right"], "wrong"
)
new["call"] = np.where(new["label"] == hidden, f"of the hidden type, {hidden}", "of another type")
new.groupby(["call", "outcome"])["confidence"].agg(calls="size", median_confidence="median").round(2)

# %% [markdown]
# A call of the hidden type has no right answer but *untyped*. The price of that caution shows where types
# have few calls, as the killer whales' do: many calls of known types stay untyped too. Confidence is a
# ranking, good for deciding what to check first. It is not the probability of being right: two types that
# always merge are stable, and their calls confidently wrong.
#
# ## Exercises
#
# **1.** Build the heart of the pitch cue. A *comb* for a spacing $p$ weighs bin $f$ by $\cos(2 \pi f / p)$.
# Return the spacing whose comb gives the frame the highest sum.


# %% tags=["exercise"]
def pitch(frame, spacings):
    return ...


stripes = np.zeros((2, 60))
stripes[0, [12, 24, 36, 48]] = stripes[1, [21, 28, 35]] = 1
check(
    [pitch(frame, np.arange(7, 20)) for frame in stripes], [12, 7], hint="Return the spacing, not its index."
)

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def pitch(frame, spacings):
#     combs = np.cos(2 * np.pi * np.arange(len(frame))[:, None] / spacings)
#     return spacings[np.argmax(frame @ combs)]
# ```
#
# The second frame has nothing in bin 7, and the comb still finds its pitch. But half the spacing would fit as
# well, so the cue keeps the fit of every comb and chooses none.
#
# </details>
#
# **2.** Find the one-offs: the numbers of the calls that have no other within the repeat distance.


# %% tags=["exercise"]
def one_offs(distances, repeat):
    return ...


check([one_offs(apart, 2.3), one_offs(apart, 6)], [[80, 81], []], hint="A call is no repeat of itself.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def one_offs(distances, repeat):
#     return np.flatnonzero(np.sort(distances, axis=1)[:, 1] > repeat)
# ```
#
# Links alone cannot do this. Even a stray has a nearest neighbour, and two strays may be each other's.
#
# </details>
#
# **3.** Measure how well a type comes back. The *Jaccard index* of two groups is the number of calls in both
# over the number in either. Return the highest between the mask `members` and any group of `again`.


# %% tags=["exercise"]
def comes_back(members, again):
    return ...


members = np.arange(8) < 4
regroupings = np.array([[1, 1, 1, 1, 0, 0, 0, 0], [0, 0, 0, 1, 2, 2, 2, 2], [0, 0, 0, 0, 0, 0, 0, 0]])
check([comes_back(members, again) for again in regroupings], [1, 0.75, 0.5], hint="Try each group in turn.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def comes_back(members, again):
#     others = [again == number for number in set(again)]
#     return max(np.sum(members & other) / np.sum(members | other) for other in others)
# ```
#
# Splitting and merging both lower it. Stability is its mean over the regroupings.
#
# </details>
#
# ## Departures from the paper
#
# The paper stops at patterns, and `patterns.csv` remains its method. Everything in this lesson is an
# addition, built from the paper's features and its DTW. In `discover`, click trains share one type.
#
# The types are a proposal. They say which calls look alike, and not which the animals treat as the same.
# [The next lesson](07_rules.ipynb) turns to the order in which sounds come.
