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
from scipy.ndimage import map_coordinates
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
from dolphinlab.views.exercises import check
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
# The loudest bin in each frame is a poor guide to that line, because it jumps to whatever is louder: a
# snap, a harmonic, another whistle. [Lesson 3](03_detection.ipynb) traces each whistle's own line, and here
# we borrow its result. Burst pulses have no single line, so there we take *interest points*: cells that are
# louder than all their neighbours.

# %%
calls = [
    (ratio, scales.places(recording.survey.line_hz(call)))  # the line is empty unless the call is a whistle
    for recording in study.recordings.values()
    for call, ratio in enumerate(recording.excerpts(recording.spans(), scales))
]
whistles = [(ratio, line) for ratio, line in calls if len(line)]
strengths = [np.median(map_coordinates(ratio, [range(len(line)), line], order=1)) for ratio, line in whistles]
on_line = [np.mean(abs(ratio.argmax(axis=1) - line) < 3) for ratio, line in whistles]
loud = np.flatnonzero(strengths >= np.quantile(strengths, 0.75))
chosen = min(loud, key=on_line.__getitem__)  # the one that the loudest bin follows worst
ratio, line = whistles[chosen]
image = floored(ratio)

picture, axes = figure(1, 3, height=2.8, sharey=True)
for one, title in zip(axes, ("the loudest bin", "the traced line", "interest points")):
    draw(one, image, title)
axes[0].plot(ratio.argmax(axis=1), color=COLOURS[3], lw=0.8)
axes[1].plot(line, color=COLOURS[3])
axes[2].plot(*interest_points(image).T, ".", color=COLOURS[3], ms=3)
say(f"A loud whistle from {study.source}. The loudest bin misses {1 - on_line[chosen]:.0%} of its line.")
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
# Nobody told it about slopes, yet there are rising, level and falling strokes. Clicks and snaps add upright
# bars, burst pulses add stripes, and whistles that barely clear the floor add specks.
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
# the steps for four codes, as in the paper's figure 2. Each lights up most where the sound has its shape.

# %%
lively = np.argsort(-features.std(axis=0))[:20]
alike, unlike = np.corrcoef(features[:, lively].T), [0]
while len(unlike) < 4:  # next, the code that least resembles those already chosen
    unlike.append(alike[unlike].max(axis=0).argmin())
draw_influence(image, codebook, lively[unlike])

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
    for one, name in zip(axes.flat, 2 * ("frequency bin", "code")):
        one.set_ylabel(name)
    return picture


explore(draw_shift, label=list(WHISTLES), shift_hz=(-3000, 4000, 250))

# %% [markdown]
# <details><summary>Answer</summary>
#
# The spectrogram changes completely, and the features by a tenth or two. They do change, because the noise
# is new, and because the harmonic moves twice as far as the whistle and leaves the band.
#
# </details>
#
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
# The claim holds. But invariance is a loss as well as a gain: two calls that differ *only* in pitch can no
# longer be told apart. [Lesson 6](06_call_types.ipynb) puts a weak sense of pitch back.
#
# ## Exercises
#
# **1.** Write `normalised` for one patch: subtract its mean, and divide by the root of its variance plus 1.
# The check compares it with the package's patches, for a piece of whistle and for empty sea.


# %% tags=["exercise"]
def normalised(patch):
    return ...


pieces = [rise[40:49, 66:75], np.zeros((9, 9))]
wanted = [cut_patches(piece, np.array([[4, 4]]))[0] for piece in pieces]
check([normalised(piece) for piece in pieces], wanted, within=1e-4, hint="Add the 1 under the root.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def normalised(patch):
#     return (patch - patch.mean()) / np.sqrt(patch.var() + 1)
# ```
#
# Without the 1, empty sea would be 0 divided by 0, and a speck would get the contrast of a call.
#
# </details>
#
# **2.** Is it the codes or the pooling that gives the invariance? `influence_maps(image, codebook)` is the
# step before pooling, as `[frame, bin, code]`. Write `gaps`, the distance between two images before pooling
# and after it.


# %% tags=["exercise"]
def gaps(one, other):
    return ...


before = np.linalg.norm(influence_maps(rise, codebook) - influence_maps(higher, codebook))
after = np.linalg.norm(patch_features(rise, codebook) - patch_features(higher, codebook))
check(gaps(rise, higher), (before, after), within=0.5, hint="Pooling takes the maximum over the bins.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def gaps(one, other):
#     a, b = influence_maps(one, codebook), influence_maps(other, codebook)
#     return np.linalg.norm(a - b), np.linalg.norm(a.max(axis=1) - b.max(axis=1))
# ```
#
# Now try `gaps(rise, fall)`. Before pooling, the higher rise is as far away as the fall. After it, the
# higher rise is several times nearer.
#
# </details>
#
# **3.** Pooling forgets *all* of the pitch. Write `two_bands`, which pools the influence maps over the
# first 100 bins and over the rest, and puts the two results side by side.


# %% tags=["exercise"]
def two_bands(maps):
    return ...


maps = np.zeros((1, 201, 2))
maps[0, [10, 50, 150], [0, 0, 1]] = 2, 3, 4
check(two_bands(maps), [[3, 0, 0, 4]], hint="Each frame gets twice as many features as there are codes.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def two_bands(maps):
#     return np.hstack([maps[:, :100].max(axis=1), maps[:, 100:].max(axis=1)])
# ```
#
# These features tell a low call from a high one. The price is that a whistle changes abruptly when it is
# shifted across the border.
#
# </details>
#
# ## Departures from the paper
#
# - The paper's patch is half a millisecond by one kilohertz, which no spectrogram can resolve: half a
#   millisecond gives bins 2 kHz apart. Ours is about 45 ms by 900 Hz for dolphins.
# - The floor, the softened normalisation, smoothing over three frames and drawing loud patches more often
#   are ours.
# - The paper cuts patches from a catalogue sorted by a person. We cut them from the calls that the
#   detector finds, unless you pass `--examples`.
#
# That detector is the subject of [the next lesson](03_detection.ipynb).
