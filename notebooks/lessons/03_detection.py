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
# # 3. Detection: who is calling, and along which line?
#
# Trace every whistle of a chorus, find burst pulses and click trains among snapping shrimp, and train the
# paper's random forest without labelling anything.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0

# %%
import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d
from scipy.special import expit

from dolphinlab.datasets import ships, sounds, voices
from dolphinlab.datasets.lessons import material
from dolphinlab.discovery.calls import clicks, linking
from dolphinlab.discovery.calls.pieces import find_pieces
from dolphinlab.discovery.calls.ridges import contrast, ridges
from dolphinlab.discovery.calls.survey import survey
from dolphinlab.discovery.calls.whistle_map import whistle_map
from dolphinlab.discovery.patterns.features import floored, patch_features
from dolphinlab.discovery.patterns.forest import train_forest
from dolphinlab.discovery.patterns.windows import at_most
from dolphinlab.discovery.result_tables import calls_table
from dolphinlab.discovery.sound.spans import depth, runs
from dolphinlab.discovery.sound.spectrogram import Sound, Spectrogram, above_background, decibels, spectrogram
from dolphinlab.files.audio import read_audio
from dolphinlab.views.sound_plots import annotated, draw_spectrogram
from dolphinlab.views.style import COLOURS, figure
from dolphinlab.views.widgets import explore, say

rng = np.random.default_rng(seed)
study = material(data, seed, files=4)
scales, RATE_HZ = study.scales, sounds.RATE_HZ

# %% [markdown]
# ## A small chorus
#
# At sea, half of all whistles overlap another. So we build five seconds in which we know every answer: a
# lone whistle, two that cross, and steep loops over a burst pulse, all with overtones and echoes. A click
# train follows, and shrimp snap throughout.

# %%
scene_rng = np.random.default_rng(3)
true_whistles = {  # onset in seconds: the frequency in each millisecond
    0.3: sounds.contour_hz("arch")[::48],
    1.3: np.linspace(6_000, 15_000, 900),
    1.4: np.linspace(16_000, 7_000, 900),
    3.0: 7_000 + 12_000 * np.sin(np.linspace(0, 3 * np.pi, 900)) ** 4,
}
water = voices.Water(echoes=1, echo_s=0.01, tail_s=0.2, tail_db=-15)
samples = scene_rng.standard_normal(5 * RATE_HZ).astype(np.float32)


def mix(sound, onset_s):
    ships.add(samples, voices.heard_through(water, sound, scene_rng), round(onset_s * RATE_HZ))


for onset_s, pitch_hz in true_whistles.items():
    mix(ships.tone_amplitude(24) * voices.voiced(pitch_hz, scene_rng), onset_s)
mix(2.5 * sounds.burst("bark", shift_hz=-1_500, stretch=2).samples, 3.1)
mix(1.2 * sounds.click_train(0.7).samples, 4.1)
for onset_s in scene_rng.uniform(0, 4, 10):
    mix(30 * sounds.snap(scene_rng), onset_s)

level = above_background(spectrogram(samples, RATE_HZ, scales))
ratio = 10 ** (level.values / 10)


def draw_lines(axes, lines, title):
    """Lines as (first frame, bins), each in a colour of its own."""
    draw_spectrogram(axes, level, title=title)
    for number, (start, bins) in enumerate(lines):
        times_s = level.times_s[start : start + len(bins)]
        axes.plot(times_s, scales.hertz(bins) / 1000, color=COLOURS[(number + 1) % 11], lw=1.6)


annotated(level, title="A simulated chorus")

# %% [markdown]
# ## The obvious approach: one best path
#
# Loudness will not find whistles. A faint one lifts 2 of 200 bins to 20 times the background, so the
# mean is (198 + 40) / 200, or 0.8 dB. A snap that lifts every bin just three times scores 4.8 dB. The eye
# sees the whistle because it is *narrow* and it *lasts*.
#
# So take each cell's *contrast*: how far it stands above the bins around it. A snap lifts those too, and has
# none. Then average the contrast along a line of seven frames through the cell, and keep the best of
# several slopes. That is the cell's *ridge*. By hand: a lone speck of 14 dB gives 14 / 7 = 2, and a line of
# only 5 dB, held for seven frames, gives 5.

# %%
speck, line = np.zeros((2, 7, 15), np.float32)
speck[3, 7], line[np.arange(7), np.arange(4, 11)] = 14, 5
assert np.allclose([ridges(speck)[3, 7], ridges(line)[3, 7]], [2, 5])

# %% [markdown]
# Now look for the best path through the ridges $r$. In each frame it is in a bin $f_t$, or silent. It earns
# what its ridge has over a level $\theta$, and pays for each bin that it moves and for each start or stop:
#
# $$\text{score} = \sum_t (r_{t, f_t} - \theta) - a \sum_t |f_t - f_{t-1}| - b \cdot \text{switches}$$
#
# The best path into each state extends the best path into some state a frame earlier. So one pass forwards
# that remembers each choice, and one pass back, find it exactly. This is the Viterbi algorithm, which
# [lesson 5](05_hmms.ipynb) meets again.


# %%
def best_path(ridge_db, theta=3.6, a=0.5, b=9.0):
    silent = ridge_db.shape[1]  # the state after the last bin
    costs = np.full((silent + 1, silent + 1), b)  # [to, from]
    costs[:silent, :silent] = a * np.abs(np.subtract.outer(np.arange(silent), np.arange(silent)))
    costs[silent, silent] = 0
    scores, choices = -costs[:, silent], []
    for frame in ridge_db:
        options = scores - costs
        choices.append(options.argmax(axis=1))
        scores = options.max(axis=1) + np.append(frame - theta, 0)
    path = [scores.argmax()]
    for choice in choices[:0:-1]:
        path.append(choice[path[-1]])
    path = np.array(path[::-1])
    return [(start, path[start:stop]) for start, stop in runs(path != silent)]


picture, axes = figure(height=2.9)
draw_lines(axes, best_path(ridges(contrast(level.values))), "One best path")
picture

# %% [markdown]
# For the lone whistle this is nearly all that we need. But a path can be in only one place at a time, so of
# two whistles it draws one, or a part of each. It pays by the bin, so it will not climb a steep loop. And any
# ridge will do for it: an overtone, an echo, or a stripe of the burst pulse. Each fault could get a rule of
# its own, and each rule would have its exceptions.
#
# ## A map that has learned what a whistle is
#
# It is hard to *say* what sets a fundamental apart, but easy to *simulate* one, with every nuisance that we
# can think of, and then we know the answer for every cell. So a small convolutional network has been shown
# hours of simulated choruses, ships and shrimp, and has learned to give each cell the chance that a
# whistle's direct fundamental passes through it. It has never heard a real dolphin. The notebook
# `training/1_map` trains it.
#
# Beside the spectrogram it gets copies at half, a third and twice the frequency, which put an overtone
# right on top of its fundamental. It also gives each line's slope and ends, and marks burst pulses.

# %%
seen = whistle_map(ratio, scales.bins.start)
pulsed = seen.pulsed.repeat(2, axis=0).repeat(2, axis=1)[: len(ratio), : ratio.shape[1]]
picture, axes = figure(2, height=4.6, sharex=True)
for one, odds, name in zip(axes, (seen.line, pulsed), ("a whistle's fundamental", "a burst pulse")):
    draw_spectrogram(one, Spectrogram(expit(odds), scales), range_db=(0, 1), title=f"The chance of {name}")
axes[0].set_xlabel("")
picture

# %% [markdown]
# ## From the map to whistles
#
# The map says where whistles are, but not which is which. First we draw only what is beyond doubt. A peak
# of the map is tied to one in the next frame if that lies where its slope points, and if no other peak
# competes. Wherever there is a choice, as at a crossing, the *piece* ends.
#
# Then pieces are joined. A second, tiny network looks at two ends: their directions, their loudness, and the
# map between them. It gives the chance that they are one whistle. Each end can be used only once, so we take
# the set of joins that is best *as a whole*. By hand, with A and B entering a crossing, and C and D leaving:
#
# | | to C | to D |
# |---|---|---|
# | from A | 0.9 | 0.8 |
# | from B | 0.85 | 0.2 |
#
# Taking the best join first gives A to C and leaves B with D, for 0.9 + 0.2. The other way gives 0.8 + 0.85.

# %%
A, B, C, D = range(4)
pairs, chances = np.array([(A, C), (A, D), (B, C), (B, D)]), np.array([0.9, 0.8, 0.85, 0.2])
assert linking.best_joins(pairs, chances, needed=0.5).tolist() == [[A, D], [B, C]]

pieces = find_pieces(seen)
lines = linking.link(pieces, seen, ratio, scales.bins.start)
long_enough = [(start, bins) for start, bins in lines.each() if len(bins) >= scales.frames(scales.min_call_s)]
picture, axes = figure(2, height=4.8, sharex=True)
draw_lines(axes[0], pieces.each(), f"{len(pieces.starts)} pieces")
draw_lines(axes[1], long_enough, f"{len(long_enough)} lines that are long enough for a call")
axes[0].set_xlabel("")
picture

# %% [markdown]
# The surest joins are made first, and the rest are judged again with the longer lines to go by. Last, each
# line gets a *score* from how much of the map speaks for it. A call needs a score of one half, and
# `--sensitivity` moves that.
#
# ## Click trains: keeping time
#
# The map ignores echolocation clicks along with the snaps, and one by one they do look the same. The
# difference is rhythm. A dolphin's next click comes about as long after the last as that one did after
# its predecessor, while shrimp snap at random. So the package looks for chains of peaks whose intervals
# are much steadier than chance. Here are 20 clicks that slowly speed up, hidden among 40 snaps.

# %%
train = 600 + np.cumsum(np.linspace(14, 9, 20))
times = np.sort(np.r_[train, rng.uniform(0, 1600, 40)])
member = clicks.in_trains(times, np.full(len(times), 10.0))
picture, axes = figure(height=1.7)
axes.eventplot(
    [times[member] * scales.hop_s, times * scales.hop_s], colors=[COLOURS[3], "grey"], linelengths=0.8
)
axes.set(yticks=[0, 1], yticklabels=["in a train", "all peaks"], xlabel="time (s)")
real = np.isin(times, train)
say(f"Accepted: {member[real].sum()} of {real.sum()} clicks, and {member[~real].sum()} of the snaps.")
picture

# %% [markdown]
# ## All together
#
# `survey` makes one pass over a recording of any length, and measures each call. The map is the dear part,
# so it is computed only where the ridges or the level stir. A whistle that overlaps another is marked with
# a +. Machines are left out: a line that never stops is part of the background, and a tone that holds its
# pitch exactly is listed as an instrument's.


# %%
def by_kind(calls):
    return calls_table(calls, scales).assign(type=lambda table: table["kind"])


calls = by_kind(survey(Sound.of(samples, RATE_HZ), scales).calls)
annotated(level, calls)

# %%
calls[["onset_s", "offset_s", "kind", "low_hz", "high_hz", "snr_db", "overlap", "score"]]

# %% [markdown]
# ## How faint is too faint?
#
# We plant a simulated whistle in the longest stretch of our study that has no call. Its level is
# given against all the noise between 2 and 22 kHz, so at −10 dB the sea is ten times as strong.
# **Predict** which gives up first as you slide down: your eye or the detector. And does the whistle vanish
# at once, or piece by piece?

# %%
gaps = [
    (stop - start, start, name)
    for name, recording in study.recordings.items()
    for spans in [recording.spans(10)]
    for start, stop in zip([0, *np.maximum.accumulate(spans[:, 1])], [*spans[:, 0], recording.survey.frames])
]
length, start, name = max(gaps)
sea, rate_hz = read_audio(
    study.paths[name], onset_s=start * scales.hop_s, offset_s=(start + min(length, 400)) * scales.hop_s
)
assert rate_hz == sounds.RATE_HZ


def planted(label, level_db):
    call = sounds.whistle(label).samples
    noise_power, call_power = (spectrogram(one, rate_hz, scales).values.sum(axis=1) for one in (sea, call))
    gain = np.sqrt(np.median(noise_power) / call_power.mean() * 10 ** (level_db / 10))
    first = (len(sea) - len(call)) // 2
    mixed = sea + np.pad(gain * call, (first, len(sea) - len(call) - first)).astype(np.float32)
    return mixed, slice(scales.frames(first / rate_hz), scales.frames((first + len(call)) / rate_hz))


def draw_planted(label="arch", level_db=-10):
    mixed, _ = planted(label, level_db)
    calls = by_kind(survey(Sound.of(mixed, rate_hz), scales).calls)
    return annotated(
        above_background(spectrogram(mixed, rate_hz, scales)), calls, title=f"calls found: {len(calls)}"
    )


explore(draw_planted, label=list(sounds.WHISTLES), level_db=(-30, 5))

# %% [markdown]
# Now the same for all nine whistles, counting the share of their frames that each method marks. Beside the
# detector stands a threshold of 3 dB on loudness.


# %%
def marked(label, level_db):
    mixed, span = planted(label, level_db)
    ratio = 10 ** (above_background(spectrogram(mixed, rate_hz, scales)).values / 10)
    calls = survey(Sound.of(mixed, rate_hz), scales).calls
    inside = depth(np.column_stack([calls["start"], calls["stop"]]), len(ratio)) > 0
    return inside[span].mean(), np.mean(decibels(ratio[span].mean(axis=1)) > 3)


levels_db = np.arange(-24, 5, 4)
shares = [np.mean([marked(label, level_db) for label in sounds.WHISTLES], axis=0) for level_db in levels_db]
picture, axes = figure(width=7, height=2.8)
axes.plot(levels_db, shares, "o-", label=["detector", "loudness"])
axes.set(xlabel="whistle against noise (dB)", ylabel="share of whistle marked")
axes.set_title(f"Simulated whistles in noise from {study.source}")
axes.legend()
picture

# %% [markdown]
# ## The paper's detector: a random forest
#
# The paper decides frame by frame, from the features of lesson 2. A *decision tree* asks a chain of
# questions such as "is feature 17 above 2.3?". A *random forest* grows ten trees, each on a different
# random draw of the examples, and averages their answers.
#
# A forest needs examples of signal and of noise, which in the paper a person supplied. We let the detector
# above be the teacher, using only the frames that it can be sure of: sounding frames inside a call, and
# frames well clear of any. The recording that we then show is kept out of the training.

# %%
codebook = study.codebook(rng)
signal, noise = [], []
for name in [name for name in study.paths if name != study.busiest]:
    image = floored(study.ratio(name))
    features, inside = patch_features(image, codebook), depth(study.recordings[name].spans(), len(image)) > 0
    signal.append(features[inside & (image.max(axis=1) > 1)])
    noise.append(features[~maximum_filter1d(inside, 21)])
signal, noise = (at_most(np.concatenate(part), 2000, rng) for part in (signal, noise))
forest = train_forest(signal, noise, rng)
unseen = study.ratio(study.busiest)
features, shown = patch_features(floored(unseen), codebook), Spectrogram(decibels(unseen), scales)
picture, axes = figure(2, height=3.6, sharex=True, height_ratios=[2.2, 1])
draw_spectrogram(axes[0], shown, title=f"A recording from {study.source}")
axes[1].plot(shown.times_s, forest.signal_probability(features), lw=0.8)
axes[0].set_xlabel("")
axes[1].set(title="the forest's probability of signal", xlabel="time (s)")
picture

# %% [markdown]
# The forest sees 45 ms at a time, so its verdict flickers where the detector's does not. That is no
# trouble for its job, which is to choose the stretches from which patterns are learned: a stretch must be
# a whole window long to count. It can also learn what our simulator lacks. Give `discover` some `--examples`
# of a noise that fools the detector, and the forest learns to turn such calls down.
#
# ## Exercises
#
# **1.** Would more trees help? Measure how often the forest agrees with its teacher on the unseen
# recording. (Agreement is not accuracy: the teacher can be wrong too.)

# %%
taught = depth(study.recordings[study.busiest].spans(), len(unseen)) > 0
forests = {trees: train_forest(signal, noise, rng, trees) for trees in (1, 3, 10, 30)}
agreement = {
    trees: np.mean((one.signal_probability(features) > 0.5) == taught) for trees, one in forests.items()
}
pd.DataFrame(agreement, index=["agreement, by number of trees"]).round(3)

# %% [markdown]
# **2.** A detector is also judged by its silence. Count the false calls in half a minute of simulated
# noise with three snaps a second.

# %%
empty = sounds.noise(30, rng)
for first in rng.integers(len(empty) - 100, size=90):
    empty[first : first + 96] += 30 * sounds.snap(rng)
empty_ratio = 10 ** (above_background(spectrogram(empty, sounds.RATE_HZ, scales)).values / 10)
say(
    f"Loudness: {len(runs(decibels(empty_ratio.mean(axis=1)) > 3))}. "
    f"The detector: {len(survey(Sound.of(empty, sounds.RATE_HZ), scales).calls)}."
)

# %% [markdown]
# ## Departures from the paper
#
# - The paper cites a tracer of one whistle at a time, like our first path. The map and the linking are ours.
# - The paper has only the forest, trained on a labelled catalogue. The detector that teaches it is ours,
#   and so is the idea of a whole *call* with a kind and measurements.
# - The paper does not treat click trains. Clicks that come faster than the frames can resolve merge into a
#   steady sound, so the line between a quick train and a slow burst pulse depends on the preset.
#
# We know where the sounds are. [The next lesson](04_dtw.ipynb) asks which of them are alike.
