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
# # 3. Detection: is anybody calling?
#
# Find whistles, burst pulses and click trains among waves and snapping shrimp, and train the paper's
# random forest without labelling anything.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0

# %%
import numpy as np
import pandas as pd
from scipy.ndimage import grey_opening, maximum_filter1d

from dolphinlab.datasets import sounds
from dolphinlab.datasets.lessons import material
from dolphinlab.discovery import clicks, tracer
from dolphinlab.discovery.detection import find_spans, runs, weigh
from dolphinlab.discovery.features import floored, patch_features
from dolphinlab.discovery.forest import train_forest
from dolphinlab.discovery.patterns import at_most
from dolphinlab.discovery.spectrogram import Sound, Spectrogram, above_background, decibels, spectrogram
from dolphinlab.discovery.survey import survey
from dolphinlab.discovery.tables import calls_table
from dolphinlab.files.audio import read_audio
from dolphinlab.views.sounds import annotated, draw_spectrogram
from dolphinlab.views.style import COLOURS, figure
from dolphinlab.views.widgets import explore, say

rng = np.random.default_rng(seed)
study = material(data, seed, files=4)
scales, ratio = study.scales, study.ratio(study.busiest)
level = Spectrogram(decibels(ratio), scales)


def draw_with(curves, threshold=None):
    picture, axes = figure(
        1 + len(curves), height=2.4 + len(curves), sharex=True, height_ratios=[2.2] + [1] * len(curves)
    )
    draw_spectrogram(axes[0], level)
    for one, (name, values) in zip(axes[1:], curves.items()):
        one.plot(level.times_s, values, lw=0.8)
        one.set_title(name)
        if threshold is not None:
            one.axhline(threshold, color=COLOURS[3], lw=1)
    axes[0].set_xlabel("")
    axes[-1].set_xlabel("time (s)")
    return picture


# %% [markdown]
# ## The obvious approach: a threshold on loudness
#
# Most of a field recording is empty, and everything that follows is both slow and easily misled if it has
# to wade through noise. So we first mark the stretches with a call. Surely those are the loud ones?

# %%
loudness_db = decibels(ratio.mean(axis=1))
found = len(study.recordings[study.busiest].survey.calls)
say(
    f"In this recording from {study.source}, a line of 3 dB cuts out {len(runs(loudness_db > 3))} pieces. "
    f"The detector that we are about to build finds {found} calls."
)
draw_with({"mean level over the band (dB)": loudness_db}, threshold=3)

# %% [markdown]
# Every snap crosses the line, and a call that hovers around it falls to pieces. Moving the line only
# trades one fault for the other. Do the sum for a faint whistle: it lifts 2 of 200 bins to 20 times the
# background, so the mean is (198 + 40) / 200, or 0.8 dB. A snap that lifts every bin just three times
# scores 4.8 dB. The whistle is plain to the eye because it is *narrow* and it *lasts*, and loudness
# measures neither. Each kind of call needs its own evidence.
#
# ## Tones: add up along a line
#
# First take each cell's *contrast*: how far it stands above the bins around it. A snap lifts those too,
# so it has none. Then average the contrast along a short line of seven frames through the cell, and keep
# the best of several slopes $v$:
#
# $$\text{ridge}_{t,f} = \max_v \; \frac{1}{7} \sum_{i=-3}^{3} \text{contrast}_{t+i, \, f+vi}$$
#
# By hand: a lone speck of 14 dB gives 14 / 7 = 2. A line of only 5 dB, held for seven frames, gives 5.

# %%
speck, line = np.zeros((2, 7, 15), np.float32)
speck[3, 7], line[np.arange(7), np.arange(4, 11)] = 14, 5
assert np.allclose([tracer.ridges(speck)[3, 7], tracer.ridges(line)[3, 7]], [2, 5])

evidence = weigh(ratio)
picture, axes = figure(2, height=4.4, sharex=True)
draw_spectrogram(axes[0], level, title="decibels above the background")
draw_spectrogram(axes[1], Spectrogram(evidence.ridge_db, scales), range_db=(2.5, 12), title="ridges")
axes[0].set_xlabel("")
picture

# %% [markdown]
# The tracer of [lesson 2](02_features.ipynb) walks along these ridges. Since starting a tone has a cost,
# it ignores brief flecks, and since stopping has one too, it carries on through a short fade.
#
# ## Bursts: loud, and staying loud
#
# For a burst pulse loudness is the right idea, once the snaps are gone. An *opening* removes them: take
# the minimum over a short window, and then the maximum. Whatever is briefer than the window vanishes, and
# whatever is longer keeps its edges.

# %%
assert grey_opening([0, 9, 0, 0, 5, 6, 5, 0], 3).tolist() == [0, 0, 0, 0, 5, 5, 5, 0]
sustained_db = grey_opening(evidence.level_db, scales.frames(scales.min_call_s) // 2)
draw_with(
    {
        "level of the loudest quarter of the band (dB)": evidence.level_db,
        "the same after an opening": sustained_db,
        "ridge under the traced tone": evidence.tone_db,
    }
)

# %% [markdown]
# A call is a stretch in which either of the lower two curves is up, with short gaps bridged and with
# enough evidence in total. Two more checks keep the sea out. A tone that never changes pitch may be a
# machine, so it needs much more evidence. And a broad sound with neither a lasting spectrum nor regular
# pulses is taken for a splash.
#
# ## Click trains: keeping time
#
# We have just thrown the echolocation clicks out with the snaps, and one by one they do look the same. The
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
# `survey` makes one pass over a recording of any length, applies all three, and measures each call. It
# has learned nothing, so it treats the first minute of a study just like the last.
#
# The tracer follows one voice at a time. If a second trace finds another whistle, away from the first one's
# harmonics and echoes, the call is flagged as an overlap and drawn with a +. It is then split wherever the
# trace leaps from one voice to the other. Whistles that sound together throughout remain one call.


# %%
def by_kind(calls):
    return calls_table(calls, scales).assign(type=lambda table: table["kind"])


calls = by_kind(study.recordings[study.busiest].survey.calls)
annotated(level, calls)

# %%
calls[["onset_s", "offset_s", "kind", "low_hz", "high_hz", "peak_hz", "snr_db", "overlap"]].head(6)

# %% [markdown]
# ## How faint is too faint?
#
# We plant a simulated whistle in the longest stretch of these recordings that has no call. Its level is
# given against all the noise between 2 and 22 kHz, so at −10 dB the sea is ten times as strong.
# **Predict** which gives up first as you slide down: your eye or the detector. And does the whistle vanish
# at once, or piece by piece?

# %%
gaps = [
    (stop - start, start, name)
    for name, recording in study.recordings.items()
    for spans in [recording.spans(10)]
    for start, stop in zip(
        [0, *np.maximum.accumulate(spans[:, 1])], [*spans[:, 0], len(recording.survey.contour_hz)]
    )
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
# Now the same for all nine whistles, counting the share of their frames that each method marks. The
# loudness threshold is the one from the start of the lesson.


# %%
def marked(label, level_db):
    mixed, span = planted(label, level_db)
    ratio = 10 ** (above_background(spectrogram(mixed, rate_hz, scales)).values / 10)
    inside = np.zeros(len(ratio), bool)
    for start, stop in find_spans(weigh(ratio), scales):
        inside[start:stop] = True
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
# frames well clear of any. The recording on show is kept out of the training.

# %%
codebook = study.codebook(rng)
signal, noise = [], []
for name in [name for name in study.paths if name != study.busiest]:
    image = floored(study.ratio(name))
    features, inside = patch_features(image, codebook), np.zeros(len(image), bool)
    for start, stop in study.recordings[name].spans():
        inside[start:stop] = True
    signal.append(features[inside & (image.max(axis=1) > 1)])
    noise.append(features[~maximum_filter1d(inside, 21)])
signal, noise = (at_most(np.concatenate(part), 2000, rng) for part in (signal, noise))
forest = train_forest(signal, noise, rng)
features = patch_features(floored(ratio), codebook)
probability = forest.signal_probability(features)
draw_with({"the forest's probability of signal": probability}, threshold=0.5)

# %% [markdown]
# The forest sees 45 ms at a time, so its verdict flickers where the detector's does not. That is no
# trouble for its job, which is to choose the stretches from which patterns are learned: a stretch must be
# a whole window long to count. It can also do what fixed rules cannot. Give `discover` some `--examples`
# of a noise that fools the detector, and the forest learns to turn such calls down.
#
# ## Exercises
#
# **1.** Would more trees help? Measure how often the forest agrees with its teacher on the unseen
# recording. (Agreement is not accuracy: the teacher can be wrong too.)

# %%
taught = np.zeros(len(ratio), bool)
for start, stop in study.recordings[study.busiest].spans():
    taught[start:stop] = True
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
# - The paper has only the forest, trained on a labelled catalogue. The detector that teaches it is ours,
#   and so is the idea of a whole *call* with a kind and measurements.
# - The paper does not treat click trains. Clicks that come faster than the frames can resolve merge into a
#   steady sound, so the line between a quick train and a slow burst pulse depends on the preset.
#
# We know where the sounds are. [The next lesson](04_dtw.ipynb) asks which of them are alike.
