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
# # 10. The spatial pooler: a sparse code for sounds
#
# Watch a grid of model cortical columns learn a sparse code for sounds, see what that code forgets, and
# find out how to make it forget less.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0

# %%
from functools import cache

import numpy as np
from sklearn.pipeline import make_pipeline

from dolphinlab.datasets.animals import animal_set
from dolphinlab.recognition.brainstem import Brainstem
from dolphinlab.recognition.frontends import FRAME_SAMPLES, GammatoneMeans
from dolphinlab.recognition.pooler import CONNECTED, SpatialPooler
from dolphinlab.recognition.replication import frame_features, nearest_frames, shuffled_folds
from dolphinlab.views.exercises import check
from dolphinlab.views.style import figure
from dolphinlab.views.widgets import explore, say, show_source

# %% [markdown]
# ## Can a few cells stand for a sound?
#
# At any moment, most cells in the cortex are silent. Hierarchical Temporal Memory (HTM) is a theory built
# on that observation, and its first stage, the *spatial pooler*, turns any input into a *sparse code*: a
# few active columns out of many. Main and Thornton asked whether such a code is a good description of an
# animal's sound. The pooler never sees a label, so it has to find whatever structure there is by itself.
#
# Our input is frames of frog song, each reduced to 36 gammatone band means as in
# [the last lesson](09_wavelets.ipynb). In the picture every frame is scaled to its own loudest band.

# %%
clips = animal_set("frogs", data, seed)
bands, frames = frame_features(clips, GammatoneMeans(clips["rate_hz"][0], 36), FRAME_SAMPLES["frogs"])

picture, axes = figure(height=2.6)
axes.imshow((bands / (bands.max(axis=1, keepdims=True) + 1e-12)).T, origin="lower", aspect="auto")
axes.set(xlabel="frame, one species after another", ylabel="band")
picture

# %% [markdown]
# ## Three rules
#
# A *column* has *potential synapses* to some of the inputs. Each synapse has a *permanence* from 0 to 100,
# and is *connected* while that is at least 50. There are no weights: a synapse passes its input on whole,
# or not at all.
#
# **Overlap.** Column $c$ adds up the inputs $x_i$ at its connected synapses:
#
# $$o_c = \sum_i x_i \, [p_{ci} \ge 50]$$
#
# **Inhibition.** Columns compete with their neighbours on a square grid. The few with the largest overlaps
# win, and the rest fall silent.
#
# **Learning.** Only the winners learn. Each raises the permanence of its synapses to active inputs by 2,
# and lowers the others by 2. An input counts as active when it lies above the mean of its frame. This is
# Hebb's rule: a column grows more like the inputs that it already answers.
#
# Take two columns, four inputs and one winner. The input is (5, 1, 4, 0), with a mean of 2.5. The first
# column below is connected to inputs one and two, for an overlap of 6. The second is connected to two and
# three, for an overlap of 5. Work out which synapses of the winner cross the threshold before you read on.

# %%
x = np.array([5, 1, 4, 0])
permanences = np.array([[60, 51, 49, 30], [40, 70, 55, 45]])

overlaps = (permanences >= CONNECTED) @ x
winner = overlaps.argmax()
permanences[winner] += np.where(x > x.mean(), 2, -2)

assert list(overlaps) == [6, 5]
assert list(permanences[0]) == [62, 49, 51, 28]
assert list((permanences >= CONNECTED) @ x) == [9, 5]

# %% [markdown]
# The winner has dropped the weak second input and picked up the strong third. If the same frame comes
# again, it wins by more. That is all the learning there is.
#
# ## The obvious approach: just repeat it
#
# Let us run those rules on the frogs, with 36 columns of which four win, and count the victories.

# %%
rng = np.random.default_rng(seed)
sample = bands[rng.permutation(len(bands))[:200]]
potential = rng.random((36, 36)) < 0.5
permanences = rng.integers(40, 60, (36, 36)) * potential

for _ in range(15):
    wins = np.zeros(36)
    for x in sample:
        winners = np.argsort((permanences >= CONNECTED) @ x)[-4:]
        wins[winners] += 1
        nudge = np.where(x > x.mean(), 2, -2) * potential[winners]
        permanences[winners] = (permanences[winners] + nudge).clip(0, 100)

pooler = SpatialPooler(max_frames=200, random_state=seed).fit(sample)
boosted_wins = (pooler.transform(sample) > 0).sum(axis=0)

picture, panels = figure(1, 2, height=2.6, sharey=True)
for axes, counts, title in zip(panels, (wins, boosted_wins), ("Three rules", "With boosting")):
    axes.bar(range(36), np.sort(counts)[::-1])
    axes.set(title=f"{title}: {(counts == 0).sum()} columns never win", xlabel="column, busiest first")
panels[0].set_ylabel("frames won")
picture

# %% [markdown]
# On the left, the rich have grown richer. A column that happened to start with good connections wins,
# learns, and wins more. A column that started badly never wins, and so never gets the chance to learn. Part
# of the grid is dead weight.
#
# The cure is a fourth rule, **boosting**. After each pass over the frames, any column that won less than a
# tenth of its fair share has its overlap multiplied by a further 1.1 in future contests, and all of its
# permanences raised. Sooner or later it wins something, and starts to specialise. The right-hand panel is
# the package's `SpatialPooler`, which does this. It also keeps a column's synapses and rivals within a
# neighbourhood on the grid. Here is its whole training loop:

# %%
show_source(SpatialPooler.fit)

# %% [markdown]
# ## Watch it learn
#
# The left panel shows every synapse: a row for each column of the pooler, with red for connected, blue for
# unconnected and grey where no synapse exists. The middle shows the code of one frame on the grid. The right
# counts the permanences that each pass altered.
#
# **Predict, then slide.** All permanences start close to 50, in pale colours. Will they stay near the
# threshold, spread out evenly, or run to the two ends?


# %%
@cache
def after(passes):
    return SpatialPooler(max_iterations=passes, max_frames=200, random_state=seed).fit(sample)


def draw_learning(passes=3, frame=0):
    state = after(passes)
    picture, (synapses, code, changes) = figure(1, 3, width=10, height=3.2)
    shown = np.where(state.potential_, state.permanences_, np.nan)
    picture.colorbar(synapses.imshow(shown, cmap="RdBu_r", vmin=0, vmax=100))
    synapses.set(title="Permanences", xlabel="band", ylabel="column", facecolor="darkgrey")
    code.imshow(state.transform(sample[[frame]]).reshape(6, 6), cmap="Greys")
    code.set(title=f"The code of frame {frame}", xticks=[], yticks=[])
    code.spines[:].set_visible(True)
    changes.plot(np.arange(1, len(pooler.changes_) + 1)[:60], pooler.changes_[:60])
    changes.axvline(passes, color="black", linewidth=0.8)
    changes.set(title="Permanences altered", xlabel="pass", ylim=0)
    return picture


explore(draw_learning, passes=(0, 60), frame=(0, len(sample) - 1))

# %% [markdown]
# <details><summary>Answer</summary>
#
# Nearly all run to the ends, and then the wiring hardly changes.
#
# </details>
#
# Learning stops when a whole pass leaves every permanence as it was. That need not ever happen, because two
# columns can trade a frame back and forth for good. So, as in the paper, we give up after 500 passes and
# keep the state in which the fewest permanences changed. The slider follows the same rule, which is why the
# picture sometimes holds still.

# %%
ending = "converged" if pooler.changes_[-1] == 0 else "was stopped"
say(
    f"This pooler {ending} after {len(pooler.changes_)} passes. "
    f"The best was pass {np.argmin(pooler.changes_) + 1}, with {min(pooler.changes_)} permanences altered."
)

# %% [markdown]
# ## What the code forgets
#
# Now the paper's test. Name each frame after its nearest neighbour, in ten folds, once from the band means
# and once from the pooler's code. The pooler is fitted inside each fold, on the training frames alone.

# %%
folds, species = shuffled_folds(len(bands), seed), frames["species"].to_numpy()
quick = {"max_iterations": 20, "max_frames": 100, "random_state": seed}


def score(stage):
    nearest = nearest_frames(bands, folds, stage, max_scored=1000)
    return np.mean(species[nearest] == species[nearest.index])


raw, pooled = score(None), score(SpatialPooler(**quick))
say(f"Band means: {raw:.0%} right. The pooler's code: {pooled:.0%}.")

# %% [markdown]
# The paper saw a loss on every one of its sets, and left the reason open. We can see two suspects in the
# rules themselves.
#
# The first is the input. Band means span a huge range, so a sum of them is little more than its loudest
# term. Nearly every column that touches the loudest band reports the same number, and the quiet bands go
# unheard. The second is inhibition. Of 36 numbers three or four survive, and a tiny change in the sound can
# swap a winner for a loser, which moves the code a long way. A nearest-neighbour search relies on small
# changes staying small.
#
# ## Adding a brainstem
#
# The authors favoured the first suspect: real nerve signals pass through the brainstem before they reach
# the cortex, and theirs did not. `Brainstem` is a sketch of three things that happen on the way. It
# *compresses* each level by a cube root, so that a ratio of 1,000 becomes 10. It *adapts*, turning loud
# frames down. And it *encodes sparsely*: each band gets one cell that fires above the band's usual level
# and one that fires below it (blue and orange in the last panel), so half of the cells are always silent.

# %%
example = sample[[sample.sum(axis=1).argmax()]]
steps = {
    "Band means": example,
    "Compressed and adapted": Brainstem(sparse=False).fit(bands).transform(example),
    "Above and below usual": Brainstem().fit(bands).transform(example),
}
picture, panels = figure(1, 3, width=10, height=2.4)
for axes, (title, values) in zip(panels, steps.items()):
    colours = ["C0", "C1"] if values.size > 36 else "C0"
    axes.bar(np.arange(values.size) * 36 // values.size, values[0], color=colours)
    axes.set(title=title, xlabel="band")
picture

# %% [markdown]
# To test the second suspect we let more columns win, and give each a shorter reach, so that it adds up only
# a few bands.
#
# **Predict, then slide.** If inhibition is to blame, what should happen as the share of winners grows? Will
# that be enough without the brainstem?


# %%
def draw_repair(active=0.5, reach=0.2):
    trial = SpatialPooler(side=6, active=active, reach=reach, **quick)
    scores = {
        "band means": raw,
        "the first pooler": pooled,
        "this pooler": score(trial),
        "brainstem, then this pooler": score(make_pipeline(Brainstem(), trial)),
    }
    picture, axes = figure(width=7, height=2.2)
    bars = axes.barh(list(scores), list(scores.values()), color=["grey", "grey", "C0", "C1"])
    axes.bar_label(bars, fmt="{:.0%}", padding=3)
    axes.set(xlim=(0, 1.08), xlabel="shuffled frames named rightly")
    axes.invert_yaxis()
    return picture


explore(draw_repair, active=(0.1, 0.9, 0.1), reach=(0.2, 1.0, 0.2))

# %% [markdown]
# <details><summary>Answer</summary>
#
# The score rises at first: try 0.3. But without the brainstem it then falls, on real frogs far below the
# first pooler's. Few raw bands lie above their frame's mean, so a column that wins often is mostly told to
# lower its permanences, and can end up connected to nothing. Behind the brainstem that does not happen.
#
# </details>
#
# It takes both repairs, the brainstem and half of the columns active, to get back to the band means. And
# keep in mind what that success means: the code is hardly sparse any more, and it has only caught up with
# the features that it was given. The [results notebook](../results/species.ipynb) makes this comparison on
# all three sets, one piece at a time.
#
# ## Exercises
#
# **1.** Write `inhibited`, which keeps the `winners` largest overlaps of one frame and sets the others to
# zero. What does it do to a frame that is twice as loud?


# %% tags=["exercise"]
def inhibited(overlaps, winners):
    return ...


sums = np.array([3.0, 9, 1, 7])
check(
    [inhibited(sums, 2), inhibited(2 * sums, 2), inhibited(sums, 1)],
    [[0, 9, 0, 7], [0, 18, 0, 14], [0, 9, 0, 0]],
)

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def inhibited(overlaps, winners):
#     return np.where(overlaps >= np.sort(overlaps)[-winners], overlaps, 0)
# ```
#
# *Which* columns are active ignores loudness, but *how* active they are does not.
#
# </details>
#
# **2.** Is it the inhibition? Finish `Uninhibited`, whose code is every column's overlap. Use
# `self.permanences_`, which is `[column, band]`. Then compare `score(Uninhibited(**quick))` with `raw` and
# `pooled`.


# %% tags=["exercise"]
class Uninhibited(SpatialPooler):
    def transform(self, X):
        return ...


wanted = SpatialPooler(**quick).fit(sample).overlaps(sample)
check(Uninhibited(**quick).fit_transform(sample), wanted, within=1e-4, hint="Only connected synapses count.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# class Uninhibited(SpatialPooler):
#     def transform(self, X):
#         return X @ (self.permanences_ >= CONNECTED).T
# ```
#
# It comes within a few points of the band means. So most of the loss is due to inhibition, and not to the
# wiring.
#
# </details>
#
# **3.** Write the fourth rule. `boosted` takes each column's multiplier and its wins in the last pass, and
# returns the new multipliers.


# %% tags=["exercise"]
def boosted(boosts, wins, fair_share):
    return ...


wins = np.array([0, 1, 2, 77])
check(boosted(np.array([1, 2, 1, 1]), wins, 20), [1.1, 2.2, 1, 1], hint="A tenth of 20 wins is enough.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def boosted(boosts, wins, fair_share):
#     return np.where(wins < fair_share / 10, 1.1 * boosts, boosts)
# ```
#
# None of the four rules sees a species, so nothing asks them to keep species apart. Try
# `score(SpatialPooler(max_iterations=0))`: random wiring is a little worse on the simulated frogs, and no
# worse on the real ones.
#
# </details>
#
# ## Departures from the paper
#
# - The paper describes its pooler in words and gives no constants. The share of winners, the neighbourhoods,
#   the step of 2, the boosting rule and the test for an active input are our choices.
# - We read "column activation" as the overlap of a winner, and zero for an inhibited column. Exercise 2
#   shows the other reading.
# - Our pooler learns from a bounded random sample of the training frames, and then encodes all of them.
# - The brainstem is our addition. It is a sketch of three operations, and no model of real nuclei.
#
# Every score in this lesson came from shuffled frames. [The next lesson](11_leakage.ipynb) shows why that
# flatters them all.
