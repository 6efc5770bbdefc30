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
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
from sklearn.decomposition import PCA

from dolphinlab.datasets.lessons import material
from dolphinlab.discovery.patterns import (
    NOISE,
    JointModel,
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
from dolphinlab.views.exercises import check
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
    misses = (frames[:, None] - means) ** 2 / variances
    return -0.5 * (misses + np.log(2 * np.pi * variances)).sum(axis=2)


def trellis(emissions, moves, combine):
    """The table V, for paths that begin in the first state. Viterbi combines them with `np.maximum`."""
    table, log_moves = np.full(emissions.shape, -np.inf), logarithm(moves)
    table[0, 0] = emissions[0, 0]
    for t in range(1, len(table)):
        table[t] = emissions[t] + combine.reduce(table[t - 1, :, None] + log_moves)
    return table


def viterbi(emissions, moves):
    table, log_moves = trellis(emissions, moves, np.maximum), logarithm(moves)
    path = [table[-1].argmax()]
    for row in table[-2::-1]:  # backwards: where did the best path come from?
        path.append((row + log_moves[:, path[-1]]).argmax())
    return np.array(path[::-1])


toy = log_emissions(np.c_[[0, 4, 2, 6, 10]], means=np.c_[[0, 5, 10]], variances=1)
toy_moves = np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]])  # [from, to]
assert viterbi(toy, toy_moves).tolist() == [0, 1, 1, 1, 2]

# %% [markdown]
# ## Every path at once
#
# The best path hides its rivals. For learning we want $\gamma_t(s)$, the probability of state $s$ in frame
# $t$ over *all* paths. Put a sum in place of Viterbi's maximum, and the table holds the *forward*
# probability $\alpha$ of the frames so far. A second table, filled from the end, holds the *backward*
# probability $\beta$ of the frames to come:
#
# $$\beta_t(r) = \sum_s a_{r,s} \, b_s(x_{t+1}) \, \beta_{t+1}(s), \qquad
# \gamma_t(s) = \frac{\alpha_t(s) \, \beta_t(s)}{\text{likelihood}}$$
#
# By hand: A stays or moves to B with probability ½, and B stays. We start in A, and the next two frames have
# $(b_A, b_B)$ = (0.4, 0.25) and (0.1, 0.4). Path AAA has ½ · 0.4 · ½ · 0.1 = 0.01, AAB has 0.04 and ABB 0.05.
# Their sum, 0.1, is the *likelihood*. Viterbi says ABB, yet the middle frame is as likely A as B.


# %%
def forward_backward(emissions, moves):
    """The log likelihood, gamma, and how often each move is expected to be made."""
    forward, backward = trellis(emissions, moves, np.logaddexp), np.zeros(emissions.shape)
    likelihood, log_moves, made = np.logaddexp.reduce(forward[-1]), logarithm(moves), 0
    for t in reversed(range(len(emissions) - 1)):
        onwards = log_moves + emissions[t + 1] + backward[t + 1]
        backward[t] = np.logaddexp.reduce(onwards, axis=1)
        made += np.exp(forward[t, :, None] + onwards - likelihood)
    return likelihood, np.exp(forward + backward - likelihood), made


small = np.log([[1, 1], [0.4, 0.25], [0.1, 0.4]]), np.array([[0.5, 0.5], [0, 1]])
likelihood, gamma, _ = forward_backward(*small)
assert np.isclose(np.exp(likelihood), 0.1) and np.allclose(gamma, [[1, 0], [0.5, 0.5], [0.1, 0.9]])

# %% [markdown]
# ## Learning the states
#
# If we knew the states, each mean would be a plain average. If we knew the means, we could work out the
# states. *Baum-Welch* alternates between the two, with $\gamma$ as the weights of the averages. No round can
# lower the likelihood, but the result depends on the start. Ours is to cut every window into three equal
# parts. To watch it, we take the cluster that changes most, and flatten its 60 features to two.

# %%
changing = max(clusters, key=lambda one: np.linalg.norm(np.subtract(*windows[one][:, [0, -1]].mean(axis=0))))
flat = np.ascontiguousarray(PCA(2).fit_transform(np.concatenate(windows[changing]).astype(float)))
examples = flat.reshape(-1, length, 2)


def averages(gamma, made):
    weights = gamma.T / gamma.sum(axis=0)[:, None]
    means = weights @ flat
    return means, weights @ flat**2 - means**2, made / made.sum(axis=1, keepdims=True)


thirds = np.eye(3)[np.arange(length) * 3 // length]
start = averages(np.tile(thirds, (len(examples), 1)), thirds[:-1].T @ thirds[1:])
(means, variances, moves), history, ROUNDS = start, [], 8
for _ in range(ROUNDS):
    passes = [forward_backward(log_emissions(one, means, variances), moves) for one in examples]
    likelihoods, gammas, made = zip(*passes)
    means, variances, moves = averages(np.concatenate(gammas), sum(made))
    history.append(sum(likelihoods) / len(flat))

# %%
states = np.concatenate([viterbi(log_emissions(one, means, variances), moves) for one in examples])
picture, (rounds, cloud, paths) = figure(1, 3, height=2.9)
rounds.plot(history, "o-")
rounds.set(title="log likelihood per frame", xlabel="round")
cloud.scatter(*flat.T, s=8, c=np.array(COLOURS)[states])
cloud.plot(*means.T, "k-o")
cloud.set(title="frames, and the three means", xticks=[], yticks=[])
paths.scatter(*np.indices(examples.shape[:2])[::-1].reshape(2, -1), c=np.array(COLOURS)[states], marker="s")
paths.set(title="the state in each frame", xlabel="frame", ylabel="window")
picture

# %% [markdown]
# Each window passes through the states in order, at its own pace. The zeros among the moves see to that,
# since Baum-Welch never changes a zero. From the same start, the package and the hmmlearn library should
# learn what we did.

# %%
packaged = baum_welch([examples], floor=np.full(2, 1e-9), iterations=ROUNDS)
assert np.allclose(packaged.means[0], means, atol=0.05)
say(f"The package's means differ from ours by at most {np.abs(packaged.means[0] - means).max():.0e}.")

if find_spec("hmmlearn"):
    from hmmlearn.hmm import GaussianHMM

    theirs = GaussianHMM(3, "diag", init_params="", params="mct", covars_prior=0, n_iter=ROUNDS, tol=-np.inf)
    theirs.n_features, theirs.startprob_, lengths = 2, np.eye(3)[0], [length] * len(examples)
    theirs.means_, theirs.covars_, theirs.transmat_ = start
    assert np.allclose(theirs.fit(flat, lengths).means_, means, atol=1e-3)
    assert np.array_equal(theirs.predict(flat, lengths), states)
    say(f"hmmlearn's differ by {np.abs(theirs.means_ - means).max():.0e}, and its Viterbi paths are ours.")
else:
    say("hmmlearn is not installed, so that check is left out.")

# %% [markdown]
# ## One model for the whole recording
#
# Every cluster now gets such a model, a *candidate*, and the noise gets a mixture of bell curves. Together
# they form a *joint model*. From the noise, or from the end of any pattern, a path may go to the noise or,
# at a price, to the start of any pattern. We measure each emission against the noise's, so a path's score
# is what it gains over calling everything noise.

# %%
floor = variance_floor(features[signal])
candidates = baum_welch([windows[members] for members in clusters], floor)
noise = fit_noise(at_most(features[~signal], 3000, rng), floor, rng)
frames, entry = features[view], 1 / (len(candidates) + 1)
as_noise = np.logaddexp.reduce(log_emissions(frames, noise.means, noise.variances) + np.log(noise.weights), 1)
odds = [
    log_emissions(frames, *one) - as_noise[:, None] for one in zip(candidates.means, candidates.variances)
]


def joint(chosen):
    """Emissions and moves. State 0 is the noise, in which a path starts and ends."""
    stay = np.r_[0, candidates.stay[chosen].ravel()]
    onwards = np.eye(len(stay), k=1)
    onwards[::3] = np.r_[1, np.tile([entry, 0, 0], len(chosen))]  # from the noise, and from each last state
    emissions = np.column_stack([np.zeros(len(frames)), *(odds[one] for one in chosen)])
    only_noise = logarithm(np.eye(1, len(stay)))
    return np.vstack([only_noise, emissions, only_noise]), np.diag(stay) + (1 - stay)[:, None] * onwards


path = viterbi(*joint(range(len(candidates))))[1:-1] - 1
agreement = np.mean(path == JointModel(noise, candidates, np.log(entry)).decode(frames))
assert agreement > 0.99
say(f"Our path and the package's agree in {agreement:.0%} of {len(frames)} frames.")

# %% [markdown]
# ## Which models earn their place?
#
# We cut the tree of clusters low on purpose, so several candidates describe much the same sound. *Greedy
# mixture learning* thins them out. It starts with noise alone, adds the candidate that raises the score
# most, and repeats until the gain is a small share of all that has been gained.
#
# By hand: three candidates score A = (10, 7, 0), B = (8, 8, 0) and C = (0, 0, 5) on three sounds, and each
# sound goes to its best model. A comes first, with 17. B would have earned 16 alone, but now adds only 1, so
# C is next. If a gain must exceed a tenth of the total, B stays out.


# %%
def greedy(score, count, least_gain):
    chosen, gains = [], []
    while len(chosen) < count:
        tries = {one: score([*chosen, one]) - sum(gains) for one in range(count) if one not in chosen}
        best = max(tries, key=tries.get)
        if tries[best] <= least_gain * sum(gains):
            break
        chosen.append(best)
        gains.append(tries[best])
    return chosen, gains


fits = np.array([[10, 7, 0], [8, 8, 0], [0, 0, 5]])
assert greedy(lambda chosen: fits[chosen].max(axis=0).sum(), 3, least_gain=0.1) == ([0, 2], [17, 5])


def joint_score(chosen):
    return trellis(*joint(chosen), np.maximum)[-1, 0]


chosen, gains = greedy(joint_score, len(candidates), least_gain=0.05)
assert np.allclose(gains, greedy_mixture(noise, candidates, frames, least_gain=0.05)[1], rtol=0.01)
say(f"On our three seconds, at 5%, we and the package keep the same {len(chosen)} of {len(candidates)}.")

# %% [markdown]
# The package is quick enough for all the recordings, as it scores again only the candidates that could still
# lead. We let it rank every candidate, and draw the line at 1% of the total.

# %%
ranked, gains = greedy_mixture(noise, candidates, features, least_gain=0)
model, kept = greedy_mixture(noise, candidates, features, least_gain=0.01)
alone = [greedy_mixture(noise, ranked.patterns.take([one]), features)[1][0] for one in range(len(gains))]
order = np.arange(len(gains)) + 1
picture, axes = figure(height=2.9)
axes.bar(order, alone, color="#dde3e8", label="alone")
axes.bar(order[: len(kept)], kept, color=COLOURS[0], label="when added: kept")
axes.bar(order[len(kept) :], gains[len(kept) :], color=COLOURS[1], label="when added: dropped")
axes.plot(order[1:], 0.01 * np.cumsum(gains)[:-1], "k:", label="1% of the total")
axes.set(yscale="log", xticks=order, xlabel="candidate, in the order chosen", ylabel="gain in log likelihood")
axes.set_title(f"{len(kept)} of {len(candidates)} candidates are kept")
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
picture

# %% [markdown]
# Alone, the dropped candidates would explain plenty. They go because others already explain the same frames.
#
# ## Decoding
#
# One run of Viterbi through the thinned model finds where each pattern starts, where it ends and which
# it is, all at once. Here are the steps together, as in the paper's figure 3.

# %%
in_cluster = np.array(
    [(s, s + length // 2, k) for k, one in enumerate(clusters) for s in starts[one] - first]
)
decoded = segments(model.decode(frames))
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
say(f"{len(decoded)} pieces, where labelling each frame alone gave {len(pieces)}.")
picture

# %% [markdown]
# The windows lay on a fixed grid, and some belonged to no cluster. The decoded patterns start and end where
# the sound changes. They are numbered in the order chosen, so their colours differ from the clusters'. The
# bottom ribbon is what `patterns.csv` holds. In real audio it skips the faintest parts of a whistle, and may
# take a snap for a pattern.
#
# **Predict** what happens when only one or two patterns are allowed. Will the rest of the calls become
# noise, or be forced into those? And what does a higher price for starting a pattern do?


# %%
def draw_decoded(patterns=5, price=3):
    fewer = replace(model, patterns=model.patterns.take(np.arange(len(kept))[:patterns]), enter=-float(price))
    rows = segments(fewer.decode(frames))
    return annotated(level, patterns=patterns_table(rows, scales), title=f"{len(rows)} pieces")


explore(draw_decoded, patterns=(1, len(kept)), price=(0, 400))

# %% [markdown]
# <details><summary>Answer</summary>
#
# Most clear sound is forced into the patterns that remain. Only what is faint, or very unlike them, falls to
# the noise. A pattern need not fit well: it only has to fit better than the noise does. Remember that when a
# repertoire meets new sounds. A higher price gives fewer and longer pieces, and drops those that cannot earn
# it back.
#
# </details>
#
# ## Exercises
#
# **1.** Find the likelihood the slow way: add up the probability of every path that starts in state 0.
# `itertools.product` lists paths. The emissions are logarithms, and the moves are not.


# %% tags=["exercise"]
def every_path(emissions, moves):
    return ...


check(
    [every_path(*small), every_path(toy + 3, toy_moves)],
    [0.1, np.exp(forward_backward(toy + 3, toy_moves)[0])],
    hint="A path has an emission for each frame, and one move fewer.",
)

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# from itertools import product
#
#
# def every_path(emissions, moves):
#     total, times = 0, np.arange(len(emissions))
#     for rest in product(range(len(moves)), repeat=len(emissions) - 1):
#         path = [0, *rest]
#         total += np.exp(emissions[times, path].sum()) * moves[path[:-1], path[1:]].prod()
#     return total
# ```
#
# One window of 24 frames would take 94 billion turns of this loop. The forward table has 72 cells.
#
# </details>
#
# **2.** How many frames does a pattern last on average, given each state's probability of staying?


# %% tags=["exercise"]
def mean_frames(stay):
    return ...


check(
    [mean_frames(np.array([0.5, 0.5, 0.5])), mean_frames(np.array([0.9, 0, 0.75]))],
    [6, 15],
    hint="A state that is left one time in ten lasts ten frames.",
)

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def mean_frames(stay):
#     return np.sum(1 / (1 - stay))
# ```
#
# Yet a state's likeliest length is one frame. An HMM has only a weak idea of duration, which is why decoded
# pieces can be far shorter or longer than a window.
#
# </details>
#
# **3.** Spell a decoded path as a list of patterns, for [lesson 7](07_rules.ipynb). Pattern $k$ has the
# states $3k$, $3k + 1$ and $3k + 2$, and noise is −1.


# %% tags=["exercise"]
def spelling(path):
    return ...


check(
    [spelling(np.array([3, 3, 4, 5, 3, 4, 5, -1, 0, 1, 2])), spelling(model.decode(frames))],
    [[1, 1, 0], decoded[:, 2]],
    hint="A pattern may follow itself.",
)

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def spelling(path):
#     entered = (path % 3 == 0) & (np.diff(path, prepend=-1) != 0)
#     return path[entered] // 3
# ```
#
# </details>
#
# ## Departures from the paper
#
# - The even split, and a floor under every variance, are ours. Without the floor, a state that sees a few
#   nearly equal frames becomes infinitely sure of itself.
# - The paper gives neither the price of starting a pattern nor the least gain. Our price is fixed by the
#   number of candidates. `discover` stops at 80 patterns or at a `least_gain` of 0.02%, to spare rare sounds.
#   With as little audio as here, that keeps nearly every candidate.
# - `discover` takes its stretches of signal from the forest of [lesson 3](03_detection.ipynb), and decodes
#   only around calls. Here we used the detector's stretches, and decoded everything.
#
# Patterns are pieces of calls. [The next lesson](06_call_types.ipynb) sorts whole calls into types.
