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
# # 2. Features: the same shape at another pitch
#
# Learn a small alphabet of strokes from the recordings, and describe each moment by the strokes in it,
# wherever they lie in frequency.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0

# %%
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from dolphinlab.datasets.lessons import material, probe
from dolphinlab.datasets.sounds import WHISTLES
from dolphinlab.discovery.patterns import (
    cut_patches,
    floored,
    influence_maps,
    interest_points,
    learn_codebook,
    patch_features,
    sample_patches,
)
from dolphinlab.views.sound_plots import INK, draw_codebook, draw_influence
from dolphinlab.views.style import COLOURS, figure
from dolphinlab.views.widgets import explore, say

rng = np.random.default_rng(seed)
study = material(data, seed, files=4)
scales = study.scales


def draw(axes, values, title, colours=INK):
    axes.imshow(values.T, colours, origin="lower", aspect="auto", vmin=0)
    axes.set(title=title, xlabel="frame")


# %% [markdown]
# ## The obvious approach: compare the pictures
#
# A dolphin may repeat a whistle a little higher or lower, and a biologist will still call it the same
# whistle. Does a computer? Here are a simulated rise, the same rise 1 kHz higher, and a fall. We subtract
# their spectrograms cell by cell and measure what is left.

# %%
rise, higher, fall = (
    floored(probe(label, rng, shift_hz=shift_hz))
    for label, shift_hz in [("rise", 0), ("rise", 1000), ("fall", 0)]
)
picture, axes = figure(1, 3, height=2.6, sharey=True)
for one, image, name in zip(axes, (rise, higher, fall), ("rise", "1 kHz higher", "fall")):
    draw(one, image, f"{name}: distance {np.linalg.norm(image - rise):.0f}")
axes[0].set_ylabel("frequency bin")
picture

# %% [markdown]
# The higher rise is about as far away as the fall. Two thin lines either overlap or they do not, and
# subtraction cannot tell a near miss from a wide one.
#
# What the two rises share is *local*: at each moment, both hold a short stroke with the same slope. The
# plan is to learn which strokes exist, to look for each one at every frequency, and then to forget where
# it was found.
#
# ## Where to cut strokes from
#
# A *patch* is a square of 9 frames by 9 bins. Almost every patch of a recording is empty sea, and an
# alphabet learned from those would describe noise. For a whistle, we want patches along its line.
#
# The loudest bin in each frame is a poor guide to that line, because it jumps to every snap and harmonic.
# [Lesson 3](03_detection.ipynb) traces each whistle's own line, and here we borrow its result. Burst pulses
# have no single line, so there we take *interest points*: cells that are louder than all their neighbours.

# %%
calls = [
    (ratio, scales.places(recording.survey.line_hz(call)))  # the line is empty unless the call is a whistle
    for recording in study.recordings.values()
    for call, ratio in enumerate(recording.excerpts(recording.spans(), scales))
]
whistles = [(ratio, line) for ratio, line in calls if len(line)]
ratio, line = max(whistles, key=lambda whistle: len(whistle[1]))
image = floored(ratio)

picture, axes = figure(1, 3, height=2.8, sharey=True)
for one, title in zip(axes, ("the loudest bin", "the traced line", "interest points")):
    draw(one, image, title)
axes[0].plot(ratio.argmax(axis=1), color=COLOURS[3], lw=0.8)
axes[1].plot(line, color=COLOURS[3])
axes[2].plot(*interest_points(image).T, ".", color=COLOURS[3], ms=3)
say(f"The longest of {len(whistles)} whistles from {study.source}.")
picture

# %% [markdown]
# ## An alphabet of strokes
#
# A loud stroke and a faint one should count as the same, so each patch is *z-normalised*: we subtract its
# mean and divide by its spread. That has a danger. A patch of plain noise would be stretched to full
# contrast, and look as interesting as a call. So `floored` first sets everything within 6 dB of the
# background to zero, and a little is added to each spread before dividing.
#
# Then *k-means* sorts a few thousand patches into 60 heaps of similar ones. The mean of a heap is a
# *code*, and the codes together are the *codebook*. This is the right half of the paper's figure 1.

# %%
each = 3000 // len(calls)
patches = np.concatenate(
    [sample_patches(floored(r), own if len(own) else None, each, rng) for r, own in calls]
)
codebook = learn_codebook(patches, rng)
draw_codebook(codebook, f"{len(codebook)} codes from {len(patches):,} patches of {study.source}")

# %% [markdown]
# Nobody told it about slopes, yet there are rising, level and falling strokes. Where the recordings hold
# clicks or burst pulses, there are upright bars and stripes as well.
#
# ## From distances to features
#
# Now lay each code $c$ over the patch $p$ around every cell $(t, f)$, and take their distance. This is the
# paper's equation 3:
#
# $$d_{t,f}^{c} = \sqrt{\sum_{i,j} \left(p_{i,j} - c_{i,j}\right)^2}$$
#
# A code has *influence* where it fits better than the average code, $\mu_{t,f}$, does (equation 4). The
# *feature* keeps only each code's greatest influence in the frame, a step called *max pooling*:
#
# $$x_t^c = \max_f \; \max\left(0, \; \mu_{t,f} - d_{t,f}^{c}\right)$$
#
# By hand, with three codes and two bins. In the first bin the distances are 1, 4 and 7. Their mean is 4,
# so the influences are 3, 0 and 0. In the second they are 6, 4 and 5, which gives 0, 1 and 0. The feature
# is (3, 1, 0). Swap the two bins and it is still (3, 1, 0): that is the whole trick.


# %%
def pool(distances):  # [bin, code]
    return np.maximum(distances.mean(axis=1, keepdims=True) - distances, 0).max(axis=0)


assert pool(np.array([[1, 4, 7], [6, 4, 5]])).tolist() == [3, 1, 0]

frame = len(image) // 2
column = cut_patches(image, np.array([(frame, f) for f in range(image.shape[1])]))
features = patch_features(image, codebook)
distances = cdist(column.reshape(len(column), -1), codebook.reshape(len(codebook), -1))
assert np.allclose(pool(distances), features[frame], atol=0.01)

# %% [markdown]
# The package's `patch_features` gives the same numbers faster. It skips the empty patches, and gets the
# distances of the rest from a matrix product that reads each patch where it lies in the picture. Here are
# the steps for four codes, as in the paper's figure 2. Each lights up where the sound has its shape.

# %%
lively = np.argsort(-features.std(axis=0))[:20]
alike, chosen = np.corrcoef(features[:, lively].T), [0]
while len(chosen) < 4:  # next, the code that least resembles those already chosen
    chosen.append(alike[chosen].max(axis=0).argmin())
best = lively[chosen]
draw_influence(image, codebook, best)

# %% [markdown]
# ## Slide the pitch
#
# **Predict** what happens to the features on the right as the whistle moves up. Will they change at all?
# Watch the harmonic when it reaches the top of the band.

# %%
originals = {label: floored(probe(label, rng)) for label in WHISTLES}


def draw_shift(label="wave", shift_hz=2000):
    moved = floored(probe(label, np.random.default_rng(seed), shift_hz=shift_hz))
    picture, axes = figure(2, 2, height=4.2, sharex=True)
    pairs = [(originals[label], moved), [patch_features(one, codebook) for one in (originals[label], moved)]]
    for column, (before, after), name, colours in zip(
        axes.T, pairs, ("spectrogram", "features"), (INK, None)
    ):
        change = np.linalg.norm(after - before) / np.linalg.norm(before)
        draw(column[0], before, name, colours)
        draw(column[1], after, f"shifted: changed by {change:.0%}", colours)
        column[0].set_xlabel("")
    return picture


explore(draw_shift, label=list(WHISTLES), shift_hz=(-3000, 4000, 250))

# %% [markdown]
# ## Measuring the invariance
#
# The paper says that the features do not depend on frequency. Let us put a number on it. We keep one
# template of each of the nine simulated whistles, make new ones at a shifted pitch in fresh noise, and
# name each after its nearest template. All are given the same length, so that only shape can help. The
# test whistles are always simulated, since we must know the shift; the codebook is the one learned above.


# %%
def versions(shift_hz):
    stretches = {label: 0.5 / duration_s for label, (duration_s, _) in WHISTLES.items()}
    return [floored(probe(label, rng, shift_hz=shift_hz, stretch=stretches[label])) for label in WHISTLES]


def accuracy(templates, tests, describe):
    known, new = (np.array([describe(one).ravel() for one in some]) for some in (templates, tests))
    return np.mean(cdist(new, known).argmin(axis=1) == np.arange(len(new)) % len(known))


templates = versions(0)
shifted = {shift_hz: versions(shift_hz) + versions(-shift_hz) for shift_hz in (0, 200, 500, 1000, 2000, 3000)}
ways = {"spectrogram": lambda image: image, "patch features": lambda image: patch_features(image, codebook)}
scores = pd.DataFrame(
    {name: {hz: accuracy(templates, shifted[hz], way) for hz in shifted} for name, way in ways.items()}
)
picture, axes = figure(width=7, height=2.8)
axes.plot(scores, "o-", label=list(scores))
axes.axhline(1 / len(WHISTLES), color="grey", ls=":", label="chance")
axes.set(xlabel="shift up or down (Hz)", ylabel="share named correctly", ylim=(0, 1.05))
axes.legend()
far = scores.loc[1000:].mean()
say(
    f"At shifts of 1 kHz and more, spectrograms name {far['spectrogram']:.0%} of the whistles correctly, and "
    f"patch features {far['patch features']:.0%}. Each point is {len(shifted[0])} simulated whistles."
)
picture

# %% [markdown]
# The claim holds, with two limits. The features still change a little, because the noise is new and
# because harmonics move further than the fundamental and may leave the band. And invariance is a loss as
# well as a gain: two calls that differ *only* in pitch can no longer be told apart.
# [Lesson 6](06_call_types.ipynb) puts a weak sense of pitch back.
#
# ## Exercises
#
# **1.** Move the picture of the whistle from the recordings up by 15 bins, with room to spare so that
# nothing falls off. How much do its features change?

# %%
roomy = np.pad(image, ((0, 0), (20, 40)))
change = np.abs(patch_features(np.roll(roomy, 15, axis=1), codebook) - patch_features(roomy, codebook)).max()
assert change < 0.01
say(f"By {change:.4f} at most. For a pure shift of the picture, the invariance is exact.")

# %% [markdown]
# **2.** Is it the codes or the pooling that gives the invariance? Skip the pooling, and compare the
# influence maps of the three whistles from the start of the lesson.

# %%
maps = [influence_maps(one, codebook) for one in (rise, higher, fall)]
pd.DataFrame(
    {
        name: [np.linalg.norm(other - kept[0]) for other in kept[1:]]
        for name, kept in {"influence maps": maps, "pooled": [one.max(axis=1) for one in maps]}.items()
    },
    index=["rise to higher rise", "rise to fall"],
).round()

# %% [markdown]
# Without pooling, the shifted rise is again nearly as far away as the fall.
#
# **3.** How many codes does this test need?

# %%
books = {size: learn_codebook(patches, rng, size) for size in (2, 4, 15, 60)}
pd.DataFrame(
    {
        size: accuracy(templates, shifted[2000], lambda image, book=book: patch_features(image, book))
        for size, book in books.items()
    },
    index=["correct at 2 kHz, by number of codes"],
).round(2)

# %% [markdown]
# Nine clean shapes need few. The larger codebook is for real repertoires, with finer differences and with
# pulsed sounds.
#
# ## Departures from the paper
#
# - The paper's patch is half a millisecond by one kilohertz, which no spectrogram can resolve: half a
#   millisecond gives bins 2 kHz apart. Ours is about 45 ms by 900 Hz for dolphins.
# - The floor and the softened normalisation are ours.
# - The paper cuts patches from a catalogue sorted by a person. We cut them from the calls that the
#   detector finds, unless you pass `--examples`.
#
# That detector is the subject of [the next lesson](03_detection.ipynb).
