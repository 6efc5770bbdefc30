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
# # 5. Hidden Markov models: reading a recording as patterns
#
# Give each cluster a small model, keep the models that earn their place, and let them compete to explain
# every frame.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0

# %%
import logging
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.decomposition import PCA

from dolphinlab.datasets.lessons import material
from dolphinlab.discovery.patterns import (
    NOISE,
    all_pairs,
    at_most,
    baum_welch,
    cluster_windows,
    fit_noise,
    floored,
    greedy_mixture,
    patch_features,
    segments,
    sliding_windows,
    variance_floor,
)
from dolphinlab.discovery.result_tables import patterns_table
from dolphinlab.discovery.sound import Spectrogram, decibels, runs
from dolphinlab.views.sound_plots import annotated, draw_patterns, draw_spectrogram
from dolphinlab.views.style import COLOURS, figure
from dolphinlab.views.widgets import explore, say

rng = np.random.default_rng(seed)

# %% [markdown]
# We pick up where [lesson 4](04_dtw.ipynb) ended, with clusters of similar windows. The recordings are
# joined end to end, and the pictures show their busiest three seconds.

# %%
study = material(data, seed, files=4)
scales, (ratio, signal) = study.scales, study.joined()
features, length = patch_features(floored(ratio), study.codebook(rng)), scales.frames(scales.pattern_s)
starts = sliding_windows(signal, length)
windows = features[starts[:, None] + np.arange(length)]
clusters = cluster_windows(all_pairs(windows))

first = np.convolve(signal, np.ones(600), "valid").argmax()
view = slice(first, first + 600)
level = Spectrogram(decibels(ratio[view]), scales)
say(f"{len(clusters)} clusters from {len(windows)} windows of {study.source}.")

# %% [markdown]
# ## The obvious approach: label each frame alone
#
# We want to write the recording as a string of patterns. So take the mean frame of each cluster, and of
# the noise, and give every frame the label of the nearest.

# %%
centres = np.array([features[~signal].mean(axis=0), *(windows[one].mean(axis=(0, 1)) for one in clusters)])
nearest = np.linalg.norm(features[view, None] - centres, axis=2).argmin(axis=1) - 1
pieces = segments(np.where(nearest < 0, NOISE, 3 * nearest))
say(f"{len(pieces)} pieces, of which {np.sum(np.ptp(pieces[:, :2], axis=1) < 3)} last only a frame or two.")
annotated(level, patterns=patterns_table(pieces, scales))

# %% [markdown]
# The ribbon stutters, since nothing says that a label should last. Worse, a mean has no order: a turn from
# rising to falling has the same mean frame as a turn from falling to rising.
#
# ## A model with a beginning, a middle and an end
#
# A *hidden Markov model* (HMM) imagines that the sound is in one of a few *states*, which we cannot see.
# Each state *emits* frames from its own bell curve $b_s$. After each frame the model stays, or moves on
# with some probability $a$. Ours have three states and can only go from left to right. Staying longer in a
# state is how they absorb a change of pace.
#
# The likeliest path of states comes from the *Viterbi algorithm*, which is the table of DTW again, with
# probabilities for costs:
#
# $$V_t(s) = b_s(x_t) \; \max_r \; V_{t-1}(r) \, a_{r,s}$$
#
# By hand: three states with means 0, 5 and 10 and spread 1, each staying or moving with probability ½, and
# the frames (0, 4, 2, 6, 10). Taken alone, 4 belongs to the second state and 2 to the first. But a path
# cannot go back. Putting both in the first state costs squared misses of 16 + 4, and putting both in the
# second only 1 + 9. So the path is first, second, second, second, third. In code, we add logarithms.


# %%
def logarithm(chances):
    return np.log(chances, where=chances > 0, out=np.full(chances.shape, -np.inf))


def log_emissions(frames, means, variances):
    return norm.logpdf(frames[:, None], means, np.sqrt(variances)).sum(axis=2)


def left_right(stay):
    return np.diag([*stay[:2], 1]) + np.diag(1 - stay[:2], 1)


def trellis(emissions, moves, combine):
    """The table V, for paths that begin in the first state. Viterbi combines them with `np.maximum`."""
    table = np.full(emissions.shape, -np.inf)
    table[0, 0] = emissions[0, 0]
    for t in range(1, len(table)):
        table[t] = emissions[t] + combine.reduce(table[t - 1, :, None] + logarithm(moves), axis=0)
    return table


def viterbi(emissions, moves):
    table = trellis(emissions, moves, np.maximum)
    path = [table[-1].argmax()]
    for row in table[-2::-1]:  # backwards: where did the best path come from?
        path.append((row + logarithm(moves[:, path[-1]])).argmax())
    return np.array(path[::-1])


toy = log_emissions(np.c_[[0, 4, 2, 6, 10]], means=np.c_[[0, 5, 10]], variances=1)
assert viterbi(toy, left_right(np.full(3, 0.5))).tolist() == [0, 1, 1, 1, 2]

# %% [markdown]
# ## Learning the states
#
# If we knew which frames belong to which state, each mean would be a plain average. If we knew the means,
# we could work out the states. *Baum-Welch* alternates between the two. It finds the probability
# $\gamma_t(s)$ of each state in each frame, by summing over paths where Viterbi takes the best, and then
# uses these as weights:
#
# $$\mu_s = \frac{\sum_t \gamma_t(s) \, x_t}{\sum_t \gamma_t(s)}$$
#
# Variances and the chances of staying follow in the same way. No round can lower the likelihood, but the
# result depends on the start. Ours is to cut every window into three equal parts.
#
# To watch it, we take the cluster that changes most from start to end, and flatten its 60 features to two.
# The package has a fast Baum-Welch. Our table gives the likelihood after each round, if it sums the paths.

# %%
changing = max(clusters, key=lambda one: np.linalg.norm(np.subtract(*windows[one][:, [0, -1]].mean(axis=0))))
flat = np.ascontiguousarray(PCA(2).fit_transform(np.concatenate(windows[changing]).astype(float)))
examples, lengths = flat.reshape(-1, length, 2), [length] * len(changing)
learned = [baum_welch([examples], np.full(2, 1e-9), iterations) for iterations in range(9)]

history = []
for ours in learned:
    emissions = [log_emissions(window, ours.means[0], ours.variances[0]) for window in examples]
    moves = left_right(ours.stay[0])
    last_rows = [trellis(one, moves, np.logaddexp)[-1] for one in emissions]
    history.append(np.logaddexp.reduce(last_rows, axis=1).sum() / len(flat))

states = np.concatenate([viterbi(one, moves) for one in emissions])
picture, (rounds, cloud, paths) = figure(1, 3, height=2.9)
rounds.plot(history, "o-")
rounds.set(title="log likelihood per frame", xlabel="round")
cloud.scatter(*flat.T, s=8, c=np.array(COLOURS)[states])
cloud.plot(*ours.means[0].T, "k-o")
cloud.set(title="frames, and the three means", xticks=[], yticks=[])
paths.scatter(*np.indices(examples.shape[:2])[::-1].reshape(2, -1), c=np.array(COLOURS)[states], marker="s")
paths.set(title="the state in each frame", xlabel="frame", ylabel="window")
picture

# %% [markdown]
# Each window passes through the states in order, at its own pace.
#
# ## Which models earn their place?
#
# We cut the tree of clusters low on purpose, so several models may describe the same sound. *Greedy
# mixture learning* thins them out. It starts with a model of noise alone, a mixture of bell curves. Then it
# adds the pattern that most raises the likelihood of the recordings, and again, until the gain is small.
# The twin of a chosen pattern explains nothing new, and so stays out. With as little audio as here there
# are few twins, and most candidates get in.
#
# The chosen patterns and the noise form one *joint model*. From the noise, or from the end of any pattern,
# a path may go to the noise or to the start of any pattern.

# %%
floor = variance_floor(features[signal])
candidates = baum_welch([windows[members] for members in clusters], floor)
quiet = at_most(features[~signal], 3000, rng)
model, gains = greedy_mixture(fit_noise(quiet, floor, rng), candidates, features)
picture, axes = figure(width=7, height=2.5)
axes.bar(np.arange(len(gains)) + 1, gains)
axes.set(yscale="log", xlabel="pattern, in the order chosen", ylabel="gain in log likelihood")
axes.locator_params("x", integer=True)
axes.set_title(f"{len(gains)} of {len(candidates)} candidates are kept")
picture

# %% [markdown]
# ## Decoding
#
# One run of Viterbi through the joint model now finds where each pattern starts, where it ends and which
# it is, all at once. Here are the steps together, as in the paper's figure 3.

# %%
in_cluster = np.array(
    [(s, s + length // 2, k) for k, one in enumerate(clusters) for s in starts[one] - first]
)
decoded = segments(model.decode(features[view]))
steps = {
    "stretches of signal": np.pad(runs(signal[view]), ((0, 0), (0, 1))),
    "windows, by cluster (the first half of each)": in_cluster,
    "decoded patterns": decoded,
}
picture, axes = figure(3, height=6.4, sharex=True)
for one, (title, rows) in zip(axes, steps.items()):
    draw_spectrogram(one, level, title=title)
    table = patterns_table(rows, scales)
    draw_patterns(one, table.assign(type="") if one is axes[0] else table)
    one.label_outer()
say(f"{len(decoded)} patterns, where labelling each frame alone gave {len(pieces)} pieces.")
picture

# %% [markdown]
# The windows lay on a fixed grid, and some belonged to no cluster. The decoded patterns start and end where
# the sound changes. They are numbered in the order chosen, so their colours differ from the clusters'. The
# bottom ribbon is what `patterns.csv` holds.
#
# **Predict** what happens when only one or two patterns are allowed. Will the rest of the calls become
# noise, or be forced into those? And what does a higher price for starting a pattern do?


# %%
def draw_decoded(patterns=3, price=3):
    fewer = replace(model, patterns=model.patterns.take(np.arange(patterns)), enter=-float(price))
    rows = segments(fewer.decode(features[view]))
    return annotated(level, patterns=patterns_table(rows, scales), title=f"{len(rows)} pieces")


explore(draw_decoded, patterns=(1, len(gains)), price=(0, 400))

# %% [markdown]
# A pattern need not fit well to be chosen. It only has to fit better than the noise and the other patterns
# do. Keep that in mind when a repertoire meets sounds that it was not learned from.
#
# ## Exercises
#
# **1.** The package's Viterbi tries only the transitions that exist. Check it against ours, which takes a
# full matrix. Use one bell curve for the noise, and make the noise the first state.

# %%
simple = replace(model, noise=fit_noise(quiet, floor, rng, components=1))
stay, count = simple.patterns.stay.ravel(), simple.patterns.stay.size
hub = np.r_[1, np.tile([np.exp(simple.enter), 0, 0], count // 3)]  # to the noise, or to each start
moves = np.diag(np.r_[0, stay])
moves[0] = hub
for state in range(1, count + 1):
    onwards = hub if state % 3 == 0 else np.eye(count + 1)[state + 1]
    moves[state] += (1 - stay[state - 1]) * onwards

means = np.vstack([simple.noise.means, *simple.patterns.means])
variances = np.vstack([simple.noise.variances, *simple.patterns.variances])
silence = np.repeat(simple.noise.means, 20, axis=0)  # the two may treat the very ends differently
frames = np.vstack([silence, features[view], silence])
expected = viterbi(log_emissions(frames, means, variances), moves)[20:-20]
agreement = np.mean(np.where(expected == 0, NOISE, expected - 1) == simple.decode(frames)[20:-20])
assert agreement > 0.99
say(f"The two paths through {count + 1} states agree in {agreement:.1%} of {len(expected)} frames.")

# %% [markdown]
# **2.** The hmmlearn library fits HMMs too. Check that it learns our means from our start. Then let it start
# in its default way, five times, and count how often a path returns to a state that it has left.


# %%
def with_hmmlearn():
    from hmmlearn.hmm import GaussianHMM

    logging.getLogger("hmmlearn").setLevel("ERROR")  # it warns about the rough starts that we try on purpose
    start = learned[0]
    theirs = GaussianHMM(3, "diag", init_params="", params="mct", covars_prior=0, n_iter=8, tol=-np.inf)
    theirs.n_features, theirs.startprob_, theirs.transmat_ = 2, np.eye(3)[0], left_right(start.stay[0])
    theirs.means_, theirs.covars_ = start.means[0], start.variances[0]
    assert np.allclose(theirs.fit(flat, lengths).means_, learned[8].means[0], atol=1e-3)

    returns = []
    for attempt in range(5):
        free = GaussianHMM(3, "diag", random_state=attempt).fit(flat, lengths)
        paths = free.predict(flat, lengths).reshape(-1, length)
        returns.append(sum(np.count_nonzero(np.diff(path)) >= len(set(path)) for path in paths))
    table = pd.DataFrame([returns], index=[f"windows of {len(lengths)} that go back"])
    return table.rename_axis(columns="start")


with_hmmlearn() if find_spec("hmmlearn") else say("For this exercise, pip install hmmlearn.")

# %% [markdown]
# Some starts go well, but a free model may visit its states in any order, or spend a state on a few odd
# windows. Nothing makes its states a beginning, a middle and an end. The zeros in our transition matrix do,
# and Baum-Welch never changes a zero.
#
# ## Departures from the paper
#
# - The even split, and a floor under every variance, are ours. Without the floor, a state that sees a few
#   nearly equal frames becomes infinitely sure of itself.
# - The paper does not say which gain is too small. We stop at a small share of all that has been gained,
#   and after each choice we score again only the candidates that could still lead.
# - `discover` takes its stretches of signal from the forest of [lesson 3](03_detection.ipynb), and decodes
#   only around calls. Here we used the detector's stretches, and decoded everything.
#
# Patterns are pieces of calls. [The next lesson](06_call_types.ipynb) sorts whole calls into types.
