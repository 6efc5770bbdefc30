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
# # 8. Testing: do two contexts really differ?
#
# Why a chi-square test on pooled calls finds differences that are not there, and how permuting whole
# recordings repairs it.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0

# %%
from itertools import combinations
from math import comb  # noqa: F401, for exercise 2

import numpy as np
import pandas as pd

from dolphinlab.comparison.chi_square import chi_square
from dolphinlab.comparison.permutation import ALPHA, Contrast, holm, shares
from dolphinlab.datasets import wants_public
from dolphinlab.datasets.designs import Design, dolphinfree, simulate_design
from dolphinlab.datasets.public import SetUnavailable
from dolphinlab.views.exercises import check
from dolphinlab.views.style import COLOURS, figure
from dolphinlab.views.widgets import explore, say

rng = np.random.default_rng(seed)

# %% [markdown]
# ## The question
#
# We have recordings of dolphins at play and recordings of dolphins foraging, and have counted the calls of
# each type in each. The two histograms will never be exactly equal. Is the difference more than chance?
#
# A test answers with a *p-value*: the probability of a difference at least this large if context made no
# difference at all. We report a finding when p ≤ 0.05. That comes with a promise: when there is nothing to
# find, we raise a **false alarm** only one time in twenty. The share of real differences that we do find is
# the test's **power**. Both can be measured, and this lesson measures them.
#
# Here is the raw material: a table of counts, with a row for each recording and a column for each type.

# %%
counts, source = simulate_design(rng, 25, 25).counts, "simulated recordings"
if wants_public(data):
    try:
        calls, metadata = dolphinfree("sequence")  # each of its sequences of minutes is one recording
        calls = calls[calls["type"] != ""].merge(metadata[["file", "group"]].drop_duplicates())
        common = calls[calls["type"].isin(calls["type"].value_counts().index[:40])]
        counts = pd.crosstab(common["group"], common["type"]).to_numpy()
        source = "real recordings of wild dolphins"
    except SetUnavailable as error:
        say(f"{error} Using simulated recordings instead.")
picture, axes = figure(height=2.8)
image = axes.imshow(shares(counts)[0].T, aspect="auto", cmap="Blues")
axes.set(
    xlabel="recording", ylabel="type", yticks=[], title=f"{counts.sum()} calls in {len(counts)} {source}"
)
axes.locator_params(integer=True, axis="x")
picture.colorbar(image, label="share of the recording's calls")
picture

# %% [markdown]
# Notice how much neighbouring columns differ. Each recording has its own animals, its own mood and its own
# distance from the hydrophone, and so its own favourite types.
#
# ## The obvious approach
#
# Kohlsdorf, Herzing and Starner pool the recordings of each context into one histogram. They take the
# shares of one context as the truth, work out the counts $E_k$ to be expected in the other, and compare
# these with the observed counts $O_k$:
#
# $$\chi^2 = \sum_k \frac{(O_k - E_k)^2}{E_k}$$
#
# By hand: if play has two types in equal shares, and foraging has 60 of one and 40 of the other, then
# $\chi^2 = 10^2/50 + 10^2/50 = 4$. With one degree of freedom that gives p = 0.046.

# %%
assert round(chi_square(np.array([50, 50]), np.array([60, 40])), 3) == 0.046

# %% [markdown]
# There is a simple way to check any test: give it a case in which we *know* that there is nothing to find.
# Deal the recordings at random into two heaps, and call the heaps contexts. A sound test should be fooled
# by 5% of such deals.

# %%
deals = [rng.permutation(len(counts)) < len(counts) // 2 for _ in range(500)]
paper_p = np.array([chi_square(counts[heap].sum(0), counts[~heap].sum(0)) for heap in deals])
say(
    f"The chi-square test finds a difference in {np.mean(paper_p <= ALPHA):.1%} of {len(deals)} random deals."
)

# %% [markdown]
# **This test is not safe to use.** It has two faults.
#
# The smaller one is that it takes one sample for the truth. The reference histogram is as noisy as the
# other, which roughly doubles $\chi^2$.
#
# The larger one is that it counts every call as a fresh piece of evidence. A dolphin that repeats its own
# whistle two hundred times has told us one thing, not two hundred. This is *pseudoreplication*. If two calls
# of one recording have correlation $\rho$, then a recording of $n$ calls is worth only
#
# $$n_\text{effective} = \frac{n}{1 + (n - 1)\rho}$$
#
# independent calls. With $\rho = 0.1$, a hundred calls are worth 100 / 10.9, or about nine, and a million
# are worth ten. Longer recordings make the chi-square ever more confident and hardly any better informed.
#
# ## The repair: permute whole recordings
#
# The check that exposed the fault is also the cure. If context makes no difference, then the true labels
# are just one more way to deal the recordings into heaps. So compute a measure of difference for *every*
# deal, and see where the real one ranks:
#
# $$p = \frac{\text{deals that differ at least as much as the real one}}{\text{all deals}}$$
#
# Calls stay with their recording, so whatever ties them together is present in every deal. By hand: three
# recordings at play have 70%, 80% and 90% whistles, and three of foraging have 10%, 20% and 30%. Of the 20
# ways to choose three of six, only the real one and its mirror image separate them so well.

# %%
whistles = np.array([0.7, 0.8, 0.9, 0.1, 0.2, 0.3])
gaps = [
    abs(whistles[list(heap)].mean() - np.delete(whistles, heap).mean()) for heap in combinations(range(6), 3)
]
by_hand = np.mean(np.array(gaps) >= gaps[0] - 1e-9)
assert by_hand == 2 / 20 == Contrast(whistles[:, None], np.ones(6), np.arange(6) < 3).test(rng).p_value

# %% [markdown]
# So p = 0.1, for as clear a difference as there could be. Three recordings against three can *never* be
# significant, however many calls they hold. `compare` says so when it meets such a design.
#
# With many types we need one number for the whole difference. Any choice keeps the promise about false
# alarms, and a good choice adds power. Ours takes each recording's shares, with more weight for a recording
# of more calls, up to a limit. It sums the squared differences between the contexts' mean shares, and
# divides by their variance. When there are too many deals to list, it draws some at random.

# %%
example = simulate_design(rng, 7, 7, effect=0.4).contrast()
others = np.concatenate([overall for overall, _ in example.relabelled(None, rng)])
picture, (left, right) = figure(1, 2)
left.hist(others, 50, color="#9aa5af")
left.axvline(example.statistics()[0][0], color=COLOURS[3])
left.set(
    xlabel="statistic",
    ylabel="deals",
    title=f"A simulated real difference: p = {example.test(rng).p_value:.2g}",
)
our_p = np.array([Contrast(*shares(counts), heap).test(rng, 199).p_value for heap in deals])
right.hist(
    [paper_p, our_p],
    np.linspace(0, 1.0001, 21),
    color=[COLOURS[3], COLOURS[0]],
    label=["chi-square", "permutation"],
)
right.set(xlabel="p-value", title=f"Random deals: {np.mean(our_p <= ALPHA):.1%} false alarms by permutation")
right.legend()
picture

# %% [markdown]
# On the left, the line marks the real labels among all possible deals. On the right are the same random
# heaps as before. When there is nothing to find, honest p-values are spread evenly from 0 to 1. With
# 500 deals, the share of false alarms lands within two or three points of 5%.
#
# ## False alarms and power
#
# The widget simulates 150 studies with no difference and 150 with one. `variation` is $\rho$, and `effect`
# is the share of calls that would have to change type to turn one context's mix into the other's.
#
# **Predict**, then slide. Is the chi-square sound when recordings do not vary at all? Which buys more
# power, twice the calls or twice the recordings? What happens with three recordings a context?


# %%
def rejections(studies, *sizes, **options):
    rng = np.random.default_rng(seed)
    return np.mean(
        [simulate_design(rng, *sizes, **options).rejections(rng, 99) for _ in range(studies)], axis=0
    )


def draw_errors(recordings=6, variation=0.1, calls=50, effect=0.2):
    picture, panels = figure(1, 2, height=2.2, sharey=True)
    for axes, size, title in zip(panels, (0, effect), ("False alarms (should be 5%)", "Power")):
        rates = rejections(
            150, recordings, recordings, effect=size, variation=variation, calls=(calls, calls)
        )
        bars = axes.barh(["chi-square", "permutation"], 100 * rates, color=[COLOURS[3], COLOURS[0]])
        axes.bar_label(bars, fmt="%.0f%%", padding=3)
        axes.set(xlim=(0, 112), xlabel="studies that report a difference (%)", title=title)
    panels[0].axvline(100 * ALPHA, color="k", linestyle=":")
    return picture


explore(
    draw_errors, recordings=(2, 30), variation=(0.0, 0.5, 0.02), calls=(10, 400, 10), effect=(0.0, 0.6, 0.05)
)

# %% [markdown]
# <details><summary>Answer</summary>
#
# No: with no variation at all it still raises false alarms in about half of the studies, because of its
# first fault. Twice the recordings buy far more power than twice the calls. With three recordings a
# context, the permutation test finds nothing, as we worked out by hand.
#
# </details>
#
# The chi-square seems to have splendid power, but so does an alarm that always rings. Power counts only
# once false alarms are under control. With 150 studies, each bar is uncertain by a few points.
#
# ## When recordings are not independent either
#
# Five recordings of one encounter resemble each other just as the calls of one recording do. The same
# argument then applies one level up, and the `group` column of the metadata names that level.
#
# | Design | Example | What may be permuted |
# |---|---|---|
# | nested | each encounter has one behaviour | labels between whole groups |
# | crossed | each animal is heard in both contexts | the two labels within each group |
# | mixed | some groups of each kind | both, each among its own kind |
#
# Ignoring groups goes wrong in both directions. In a nested design it brings the false alarms back. In a
# crossed design it wastes power, because each animal could have served as its own control.


# %%
def found(design):
    return design.contrast().test(rng, 99).p_value <= ALPHA


nested, crossed = [], []
for _ in range(200):
    study = simulate_design(rng, 4, 4)
    pieces = (
        rng.multinomial(study.counts, [0.25] * 4).transpose(0, 2, 1).reshape(32, -1)
    )  # four files a group
    nested.append((found(study), found(Design(pieces, study.in_a.repeat(4), np.arange(32)))))
    study = simulate_design(rng, 0, 0, 10, effect=0.2, variation=0.2)
    crossed.append((found(study), found(study._replace(groups=np.arange(20)))))
rows = {"false alarms, nested": np.mean(nested, axis=0), "power, crossed": np.mean(crossed, axis=0)}
pd.DataFrame(rows, index=["groups respected", "groups ignored"]).T.map("{:.0%}".format)

# %% [markdown]
# ## How large is the difference?
#
# A p-value mixes the size of a difference with the amount of data. For the size alone we use the *total
# variation distance* between the two mixes $a$ and $b$:
#
# $$d = \frac{1}{2} \sum_k |a_k - b_k|$$
#
# For shares of 50:50 and 60:40, $d$ = (0.1 + 0.1) / 2 = 0.1: one call in ten would have to change type.
# But noise can only push $d$ away from zero, so two samples of the *same* mix always seem some way apart.
# The `effect` that `compare` reports is the true distance that would typically look like the measured one.

# %%
truths = np.linspace(0, 0.6, 25)
contrasts = [simulate_design(rng, effect=truth).contrast() for truth in truths]
effect, low, high = np.transpose([contrast.effect(rng) for contrast in contrasts])
picture, axes = figure(height=3.2)
axes.errorbar(truths, effect, [effect - low, high - effect], fmt="o", label="effect, with its 95% interval")
axes.plot(truths, [contrast.distance for contrast in contrasts], "x", label="measured distance")
axes.axline((0, 0), slope=1, color="grey")
axes.set(xlabel="true distance", ylabel="estimate", title="25 simulated studies of 8 and 8 recordings")
axes.legend(loc="upper left")
picture

# %% [markdown]
# The intervals are wide. That is the honest state of knowledge after sixteen recordings, and it is why
# "not significant" must never be read as "the same".
#
# ## Exercises
#
# **1.** Four contexts make six pairs, and so six chances of a false alarm. Holm's correction multiplies the
# smallest p-value by 6, the next by 5, and so on. It never lets a later one fall below an earlier one, or
# exceed 1. Write it for any number of sorted p-values.


# %% tags=["exercise"]
def corrected(p_values):
    return ...


six = np.array([0.004, 0.009, 0.02, 0.021, 0.6, 0.7])
check([corrected(six), corrected(six[:3])], [holm(six), holm(six[:3])], hint="Try np.maximum.accumulate.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def corrected(p_values):
#     factors = np.arange(len(p_values), 0, -1)
#     return np.maximum.accumulate(factors * p_values).clip(max=1)
# ```
#
# Four of the six were below 0.05, and two survive.
#
# </details>
#
# **2.** You plan a study with $n$ recordings of each context. Write `least_recordings`, the least $n$ with
# which any pair could be significant. The smallest p-value is 2 over the number of deals, `comb(2 * n, n)`,
# times the number of pairs.


# %% tags=["exercise"]
def least_recordings(contexts):
    return ...


check(
    [least_recordings(contexts) for contexts in (2, 4, 6)],
    [4, 5, 6],
    hint="There are comb(contexts, 2) pairs.",
)

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def least_recordings(contexts):
#     return next(n for n in range(2, 50) if comb(contexts, 2) * 2 / comb(2 * n, n) <= ALPHA)
# ```
#
# That is for a perfect separation. Real studies need more.
#
# </details>
#
# **3.** You have time to label 800 calls in each context. Write `worth`, the number of independent calls
# that they are worth when spread evenly over some recordings.


# %% tags=["exercise"]
def worth(calls, recordings, rho=0.1):
    return ...


check([worth(800, n) for n in (4, 16, 800)], [38.3, 135.6, 800], within=0.1, hint="Use n effective.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def worth(calls, recordings, rho=0.1):
#     each = calls / recordings
#     return recordings * each / (1 + (each - 1) * rho)
# ```
#
# Spread them out. A new recording is new evidence, and one more call from an old recording hardly is.
#
# </details>
#
# ## Departures from the paper
#
# - `compare` never uses the chi-square. It appears only here and in
#   [the reproduction of Table 1](../results/contexts.ipynb).
# - The paper adds rule matches to the histogram of patterns, which counts the same sounds again. We test
#   call types, patterns and rules separately.
# - We correct by Holm's method, which makes the same promise as Bonferroni's and finds at least as much.
#
# No test can tell *why* two contexts differ. If all play was recorded with one hydrophone and all foraging
# with another, the difference is real, and may be the hydrophone's. `compare` warns of the cases it can see.
#
# That completes the first paper. [The next lesson](09_wavelets.ipynb) begins the second, on naming species.
