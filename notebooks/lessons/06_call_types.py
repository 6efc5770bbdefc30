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
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, squareform
from sklearn.metrics import adjusted_rand_score

from dolphinlab.datasets.lessons import material
from dolphinlab.discovery.calls import CLICKS
from dolphinlab.discovery.calltypes import (
    NO_GROUP,
    WEIGHTS,
    combine,
    cues,
    group,
    learn_catalogue,
    neighbour_links,
    outline,
    principal_axes,
)
from dolphinlab.discovery.patterns import all_pairs, learn_codebook, sample_patches
from dolphinlab.discovery.sound import decibels
from dolphinlab.views.gallery import draw_gallery, thumbnail
from dolphinlab.views.sound_plots import INK, colour_of
from dolphinlab.views.style import COLOURS, figure
from dolphinlab.views.widgets import explore, say

rng = np.random.default_rng(seed)

# %% [markdown]
# ## What a biologist catalogues
#
# A pattern is a piece of a call, and the same upsweep may open a dozen different whistles. A catalogue
# lists whole calls. To see how well we can build one, we need calls with known types. The simulator
# supplies them, and the public data is a catalogue of killer whale calls sorted by experts, which is far
# harder. The labels are used only for marking, never for grouping.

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
# ## The cues
#
# We could spell each call in patterns and compare the spellings. But decoding makes hard choices: two
# nearly equal sweeps may get different letters, and after that nothing says that they were close. So we
# go back to the features, and add what they were designed to forget.
#
# | Cue | What it notices |
# |---|---|
# | shape | the features of [lesson 2](02_features.ipynb), at half the resolution so that a patch sees more |
# | texture | the mean of the shape over the whole call, since warping forgets how long each shape lasted |
# | pitch | the spacing of harmonics or stripes, from a comb laid over each frame |
# | place | roughly where in the band the sound lies |
# | lines | more finely, where its lines lie |
# | length | the logarithm of its duration |
#
# Every call is stretched to the same number of steps, so that long calls do not collect larger distances.

# %%
outlines = [outline(ratio) for ratio in ratios]
codebook = learn_codebook(np.concatenate([sample_patches(o.image, None, 25, rng) for o in outlines]), rng)
parts = [cues(one, codebook, scales) for one in outlines]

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
def describe(weights):
    whole = np.array([combine(one, weights) for one in parts])
    centre, directions = principal_axes(whole)  # fewer dimensions, nearly the same distances
    return (whole - centre) @ directions


def neighbour_accuracy(distances):
    return np.mean(labels[(distances + np.diag(np.full(len(labels), np.inf))).argmin(axis=1)] == labels)


descriptions = describe(WEIGHTS)
distances = all_pairs(descriptions)
alone = {name: neighbour_accuracy(all_pairs([one[name].copy() for one in parts])) for name in WEIGHTS}
pd.DataFrame(alone | {"all": neighbour_accuracy(distances)}, index=["nearest neighbour is right"]).round(2)

# %% [markdown]
# These cues describe all that sounds in a call's box. In a chorus that includes other animals, so where
# calls can overlap, `discover` first draws each whistle afresh from its traced line, alone and at a fixed
# loudness, and describes that picture. The rest of this lesson is the same.
#
# ## The obvious approach: average linkage again
#
# Good neighbours do not yet make good groups. Some types are stereotyped, and others vary by degrees, so
# that their two extremes are further apart than two different stereotyped types are. Here is that
# situation with points for calls: one drawn-out type, two tight ones, and two strays. We even tell average
# linkage that there are three types.
#
# The score is the *adjusted Rand index* (ARI). It looks at every pair of calls and asks whether both
# groupings keep them together or apart. It is 1 for full agreement, and about 0 for a random grouping.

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
# So each call gives a *link* to its nearest neighbours, strong for the first and fading with rank. Ranks
# have no scale, which suits tight and loose types alike. We then merge as before, but two groups count as
# further apart when they share few links:
#
# $$\text{cost}(A, B) = \text{mean distance} - \lambda \log_{10}(\text{share of links} + 0.001)$$
#
# By hand, with $\lambda$ = 0.8: two halves of one type, at a distance of 2.5 and sharing a tenth of their
# links, cost about 2.5 + 0.8 = 3.3. Two tight types at only 2.0, sharing none, cost 2.0 + 2.4 = 4.4. The
# order has been reversed. Merging stops at a fixed limit, so nobody has to supply the number of types.
#
# The $\lambda$ and the limit below suit these points; the package's own are set for distances between
# calls. It also adds a term for *tightness*, left out here: two groups pay extra if they
# lie much further apart than their own members do.
#
# **Predict** what happens when you set the discount $\lambda$ to zero. Can any limit then get all three
# types right?

# %%
links = neighbour_links(apart)


def draw_grouping(discount=0.8, limit=4.3):
    picture, axes = figure(width=7, height=3.2)
    pairs = points[np.argwhere(np.triu(links) > 0.1)]
    axes.plot(
        *np.pad(pairs, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2).T,
        "#ccc",
        lw=0.6,
        zorder=0,
    )
    draw_points(
        axes,
        group(apart, limit=limit, discount=discount, tightness=0, wall=0, bridge=0),
        "with neighbour links",
    )
    return picture


explore(draw_grouping, discount=(0.0, 1.5, 0.05), limit=(1.0, 6.0, 0.05))

# %% [markdown]
# ## Back to the calls
#
# The curve is plain average linkage at every possible cut. Its peak can only be found with the answers in
# hand. The dot is the grouping with links, which chose its own number of types. Where types are as
# distinct as the simulator's, both do well, and the gain is in not having to choose.

# %%
groups = group(distances)
counts = np.arange(2, min(len(labels), 4 * len(set(labels))))
plain = pd.Series([score(labels, cut(distances, count)) for count in counts], counts)
picture, axes = figure(width=7, height=2.8)
axes.plot(plain, label="average linkage")
axes.plot(groups.max() + 1, score(labels, groups), "o", ms=9, label="with links")
axes.axvline(len(set(labels)), color="grey", ls=":", label="true number")
axes.set(xlabel="number of groups", ylabel="ARI", ylim=(0, 1.05))
axes.legend()
say(
    f"With links: {groups.max() + 1} types, {np.sum(groups == NO_GROUP)} calls left alone, and an ARI of "
    f"{score(labels, groups):.2f}. Average linkage reaches {plain[len(set(labels))]:.2f} when told the true "
    f"number, and {plain.max():.2f} at its best cut."
)
picture

# %%
rows = {}
for number in range(min(groups.max() + 1, 7)):
    members, name = np.flatnonzero(groups == number)[:8], f"t{number + 1:02}"
    rows[name] = [thumbnail(decibels(ratios[member]), colour_of(name)) for member in members]
picture, axes = figure(height=5.6)
draw_gallery(axes, rows)
axes.set_title("The largest types; each call is stretched to fill its picture")
picture

# %% [markdown]
# ## New calls, and calls that fit nowhere
#
# The *catalogue* keeps examples of each type. A new call goes to the type whose nearest examples are
# closest, but only within that type's *reach*, which follows how far its own examples lie from each other.
# Beyond it the call stays untyped. Its *confidence* grows with the lead of the best type over the next.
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
# A call of the hidden type has no right answer but *untyped*. Where it resembles a known type it may be
# taken for one, so look at the doubtful end of each type in the report.
#
# Wrong answers can also be confident. A type with only two or three calls to learn from is easily merged
# with a similar one, and its new calls then fit that mixture well. So confidence is a ranking, good for
# deciding what to check first. It is not the probability of being right, and cannot reveal a merged type.
#
# ## Exercises
#
# **1.** Which cue would be missed most? Leave each out in turn. Distances shrink when a cue goes, so scale
# them back up, or the fixed limit would merge too much.

# %%
without = {name: all_pairs(describe(WEIGHTS | {name: 0})) for name in WEIGHTS} | {"nothing": distances}
without = {name: one * (distances.mean() / one.mean()) for name, one in without.items()}
pd.DataFrame(
    {name: [neighbour_accuracy(one), score(labels, group(one))] for name, one in without.items()},
    index=["nearest neighbour is right", "ARI"],
).rename_axis(columns="without").round(2)

# %% [markdown]
# A cue that does nothing for one animal may carry another. The weights are the same for every preset.
#
# **2.** Does a rare type survive? Keep only three calls of the commonest type, and group again.

# %%
kept = np.flatnonzero((labels != hidden) | (np.cumsum(labels == hidden) <= 3))
again, rare = group(distances[np.ix_(kept, kept)]), labels[kept] == hidden
homes = set(again[rare]) - {NO_GROUP}
say(
    f"Of the three, {np.sum(again[rare] == NO_GROUP)} stay alone. Groups that hold the rest: {len(homes)}. "
    f"Calls of other types in those groups: {np.isin(again[~rare], list(homes)).sum()}."
)

# %% [markdown]
# ## Departures from the paper
#
# The paper stops at patterns, and `patterns.csv` remains its method. Everything in this lesson is an
# addition, built from the paper's features and its DTW. In `discover`, click trains share one type.
#
# The types are a proposal. They say which calls look alike, and not which the animals treat as the same.
# [The next lesson](07_rules.ipynb) turns to the order in which sounds come.
