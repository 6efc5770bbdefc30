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
# # 11. Leakage: when cross-validation flatters
#
# A classifier can score almost perfectly in ten-fold cross-validation and still fail on the next recording;
# here we make that mistake, prove that it is one, and repair it.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0

# %%
import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from dolphinlab.datasets.animals import animal_set
from dolphinlab.recognition import ClipDescriber, evaluation
from dolphinlab.recognition.frontends import FRAME_SAMPLES, GammatoneMeans, cut_frames
from dolphinlab.recognition.replication import frame_features, nearest_frames, shuffled_folds
from dolphinlab.views.exercises import check
from dolphinlab.views.species import draw_confusion
from dolphinlab.views.style import figure
from dolphinlab.views.widgets import explore, say

# %% [markdown]
# ## How often will it be right?
#
# You have a few recordings of each kind of frog, and you have built a classifier. A colleague wants to use
# it at another pond next spring, and asks how often it will be right. You cannot test it on the sounds that
# it learned from, since a nearest-neighbour classifier would simply find each of them again.
#
# The textbook answer is *cross-validation*. Deal the examples into ten *folds*. Hold one fold out, learn
# from the other nine, and score the one held out. Do that ten times, and take the mean. Every example is
# tested once, by a model that has never seen it.
#
# ## The obvious approach
#
# Our examples are frames, each about a quarter of a second long. A front end and a classifier make a
# scikit-learn pipeline, and one more line scores it.

# %%
clips = animal_set("frogs", data, seed)
rate_hz, length = clips["rate_hz"][0], FRAME_SAMPLES["frogs"]
bands, frames = frame_features(clips, GammatoneMeans(rate_hz, 36), length)
sounds = np.vstack([cut_frames(samples, length) for samples in clips["samples"]])
species, files = frames["species"].to_numpy(), frames["file"].to_numpy()

model = make_pipeline(GammatoneMeans(rate_hz, 36), KNeighborsClassifier(1))
ten_folds = KFold(10, shuffle=True, random_state=seed)
shuffled = cross_val_score(model, sounds, species, cv=ten_folds).mean()
say(f"{len(sounds)} frames of {len(clips)} recordings, {len(set(species))} species: {shuffled:.0%} right.")

# %% [markdown]
# That looks ready to publish. No frame was tested on itself, and the code has no bug. Before we celebrate,
# let us try a check that is worth making on any classifier: give it a task that *cannot* be learned.
#
# We throw the species away, and give each recording a label drawn at random, "heads" or "tails". Nothing
# about a frog predicts a coin. An honest test must come out near one half.

# %%
rng = np.random.default_rng(seed)
coins = dict(zip(clips["file"], rng.permutation(np.resize(["heads", "tails"], len(clips)))))
nonsense = np.array([coins[name] for name in files])

nearest = nearest_frames(bands, shuffled_folds(len(bands), seed))
guessed = np.mean(nonsense[nearest] == nonsense[nearest.index])
say(f"The coin is predicted rightly for {guessed:.0%} of the frames.")

# %% [markdown]
# Either the classifier is clairvoyant or the test is broken.
#
# ## Who is the nearest neighbour?
#
# A nearest-neighbour classifier can tell us why it gave each answer. Below, each tested frame is plotted
# against the training frame that named it. Frames are numbered in order, one recording after another.

# %%
same = files[nearest] == files[nearest.index]
picture, axes = figure(width=6, height=4)
axes.plot(nearest.index[same], nearest[same], ".", markersize=3, label=f"same recording ({same.mean():.0%})")
axes.plot(nearest.index[~same], nearest[~same], ".", markersize=5, label="another recording")
axes.set(xlabel="tested frame", ylabel="its nearest training frame")
picture.legend(loc="outside upper center", ncols=2)
picture

# %% [markdown]
# Nearly everything lies on the diagonal. Two frames of one recording share the individual, its distance,
# the microphone, the gain, the wind and the road behind the pond. They are near copies. The classifier
# recognises the *recording*, and then looks up whatever label that recording has, be it a species or a coin.
# Information about the test has *leaked* into training.
#
# How likely is a leak? Say that a frame has $m - 1$ siblings from its recording, and that each lands in one
# of $k$ folds at random. The frame is safe only if all of them land in its own fold:
#
# $$P(\text{a sibling is in training}) = 1 - \left(\frac{1}{k}\right)^{m-1}$$
#
# With ten folds and only two frames per recording, that is already 1 − 1/10, or 90%. With three frames it
# is 99%. Our recordings have far more. Shuffling does not merely risk a leak. It all but guarantees one.

# %%
dealt = rng.integers(10, size=(100_000, 3))
assert abs((dealt[:, 1:] != dealt[:, :1]).any(axis=1).mean() - 0.99) < 0.002

# %% [markdown]
# ## The repair: hold out whole recordings
#
# The test has to imitate the use. Next spring's recordings will be new, so the held-out frames must come
# from recordings of which training has heard nothing. We deal out *recordings*, and every frame follows its
# own. This set comes with such folds.

# %%
by_recording = PredefinedSplit(frames["fold"])
neighbour = KNeighborsClassifier(1)
scores = pd.DataFrame(
    {
        task: {
            "shuffled frames": np.mean(labels[nearest] == labels[nearest.index]),
            "whole recordings": cross_val_score(neighbour, bands, labels, cv=by_recording).mean(),
            "guessing": 1 / len(set(labels)),
        }
        for task, labels in {"species": species, "coin": nonsense}.items()
    }
)
scores.round(2)

# %% [markdown]
# The coin is back to luck, give or take what so few tosses allow. The species are still named better than
# by guessing, so the classifier does know something about frogs, but much less than it seemed to. The model
# has not changed at all. Only our estimate of it has.
#
# You might object that so few folds leave less to learn from than ten. So let us keep them, and leak on
# purpose: copy a few frames of each held-out recording into training, and test on the others.
#
# **Predict, then slide.** How many frames of a recording must slip through before half of the gap between
# the honest score and the shuffled one has closed?

# %%
order = pd.Series(files).sample(frac=1, random_state=seed)
turn = order.groupby(order).cumcount().sort_index().to_numpy()  # a random rank within each recording
fold = frames["fold"].to_numpy()


def with_leak(leaked):
    splits = [((fold != k) | (turn < leaked), (fold == k) & (turn >= 8)) for k in np.unique(fold)]
    right = [neighbour.fit(bands[a], species[a]).predict(bands[b]) == species[b] for a, b in splits]
    return np.concatenate(right).mean()


def draw_leak(leaked=2):
    picture, axes = figure(width=7)
    axes.plot([with_leak(count) for count in range(leaked + 1)], "o-", label="whole recordings, and the leak")
    axes.axhline(shuffled, color="C1", linestyle="--", label="shuffled frames")
    axes.set(
        xlim=(-0.2, 8.2), ylim=(0, 1.03), xlabel="frames leaked from each recording", ylabel="frames right"
    )
    axes.legend(loc="lower right")
    return picture


explore(draw_leak, leaked=(0, 8))

# %% [markdown]
# <details><summary>Answer</summary>
#
# About two, on the simulated frogs and on the real ones.
#
# </details>
#
# A trickle is enough. That is why half measures, such as leaving a gap between the training frames and the
# test frames of one file, do so little.
#
# The same reasoning applies one level up. If five files are cut from one night at one pond, they are
# siblings too. The unit to hold out is the largest thing that will be new in use: an individual, a site, a
# recordist. dolphinlab calls it a *group*. `dolphinlab classify evaluate` never splits a group, and treats
# each file as a group when your table names none. Only you know which files belong together, so tell it.
#
# ## Now we can improve the right thing
#
# A leaky test does more harm than one wrong number. It rewards features that remember the recording, such as
# background noise and loudness, which are the very features that fail in the field. With an honest test,
# the incentives turn round. The package's default classifier subtracts each clip's background, ignores its
# gain, and describes its rhythms and sweeps, which band means discard. Here it is on the same folds.
#
# `predict_unseen` replaces folds that split a group or part the copies of one sound. For any other
# scikit-learn model, `cv=WholeGroups()` from `dolphinlab.recognition` is the same guard.

# %%
described = ClipDescriber(rate_hz, random_state=seed).fit_transform(clips["samples"])
predictions = evaluation.predict_unseen(
    described, clips["species"], clips["group"], folds=clips["fold"], seed=seed
)
result = evaluation.accuracy(predictions)
say(
    "{accuracy:.0%} of {clips} unseen clips are right; 95% interval {low:.0%} to {high:.0%}.".format(**result)
)
draw_confusion(predictions)

# %% [markdown]
# That is a score per clip, where the earlier ones were per frame. Exercise 1 makes the comparison fair.
#
# Note the width of the interval. Siblings fool error bars as they fool classifiers: a thousand frames from
# twenty recordings carry about twenty recordings' worth of evidence. So the interval counts groups.
#
# ## Exercises
#
# **1.** A whole clip offers more evidence than one frame. `said` holds the species that each frame got from
# other recordings. Write `by_vote`, the share of clips whose frames' commonest answer is right.


# %% tags=["exercise"]
def by_vote(said, truth, files):
    return ...


said = species[nearest_frames(bands, fold, max_scored=len(bands))]
check(by_vote(np.array([*"aababb"]), np.array([*"aaaaaa"]), np.array([1, 1, 1, 2, 2, 2])), 1 / 2)

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def by_vote(said, truth, files):
#     votes = pd.DataFrame({"said": said, "truth": truth}).groupby(files).agg(lambda own: own.mode()[0])
#     return np.mean(votes["said"] == votes["truth"])
# ```
#
# Now run `by_vote(said, species, files)`. Voting cancels errors that are independent, but the frames of one
# recording tend to make the same error. It stays short of the shuffled score, and of the default
# classifier.
#
# </details>
#
# **2.** Write `deal`, which gives each frame one of `count` folds so that no recording is split and no fold
# is empty.


# %% tags=["exercise"]
def deal(files, count):
    return ...


check(
    deal(files, 5),
    lambda dealt: len(set(dealt)) == 5 and len(set(zip(files, dealt, strict=True))) == len(clips),
    hint="Number the recordings, then deal the numbers.",
)

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def deal(files, count):
#     return np.unique(files, return_inverse=True)[1] % count
# ```
#
# Use it on `bands[:, -6:]`, the bands above 5 kHz, where most frogs have little to say. Shuffled frames
# name most species from this hiss alone. With `cv=PredefinedSplit(deal(files, 5))` the score falls close to
# guessing.
#
# </details>
#
# **3.** You expect 80% accuracy, and want a 95% interval of ten points either way. Its half-width is about
# $1.96 \sqrt{p(1-p)/n}$. Write `needed`, the number of independent recordings to test on.


# %% tags=["exercise"]
def needed(accuracy, half_width):
    return ...


check([needed(0.8, 0.1), needed(0.5, 0.05)], [62, 385], within=1, hint="Solve for n.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def needed(accuracy, half_width):
#     return np.ceil(1.96**2 * accuracy * (1 - accuracy) / half_width**2)
# ```
#
# A little over 60. Cutting each recording into ten clips changes nothing.
#
# </details>
#
# ## Departures from the paper
#
# Main and Thornton report ten-fold cross-validation, and do not say that recordings were kept apart. We do
# not have their recordings or their code, so we cannot know how they split them. What we can show is that
# shuffled frames give figures like theirs on our sets, and that whole recordings give far lower ones. The
# [results notebook](../results/species.ipynb) therefore scores every cell of their table both ways.
#
# One leak remains in our own work, and it is a common one: we chose the default classifier's features while
# looking at its scores on the three public sets. No clip was tested by a model that had heard it, but the
# *design* has met them all. The last word belongs to recordings that nobody has tuned on, such as
# [your own](../work/classify.ipynb).
