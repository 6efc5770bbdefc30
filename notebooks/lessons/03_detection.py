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
# Build a detector of whistles, burst pulses and click trains, see what a learned map adds to it, and train
# the paper's random forest without labelling anything.

# %% tags=["parameters"]
data = "simulated"  # or "public"
seed = 0

# %%
import numpy as np
import pandas as pd
from scipy.ndimage import correlate1d, grey_opening, maximum_filter1d
from scipy.signal import find_peaks
from scipy.special import expit

from dolphinlab.datasets import ships, sounds, voices
from dolphinlab.datasets.lessons import material
from dolphinlab.discovery.calls import TONAL, linking
from dolphinlab.discovery.calls.pieces import find_pieces
from dolphinlab.discovery.calls.ridges import SLOPES, contrast, ridges
from dolphinlab.discovery.calls.survey import survey
from dolphinlab.discovery.calls.whistle_map import whistle_map
from dolphinlab.discovery.patterns.features import floored, patch_features
from dolphinlab.discovery.patterns.forest import train_forest
from dolphinlab.discovery.patterns.windows import at_most
from dolphinlab.discovery.result_tables import calls_table
from dolphinlab.discovery.sound.spans import depth, runs
from dolphinlab.discovery.sound.spectrogram import Sound, Spectrogram, above_background, decibels, spectrogram
from dolphinlab.files.audio import read_audio
from dolphinlab.views.exercises import check
from dolphinlab.views.sound_plots import annotated, draw_spectrogram
from dolphinlab.views.style import COLOURS, figure
from dolphinlab.views.widgets import explore

rng = np.random.default_rng(seed)
study = material(data, seed, files=4)
scales, RATE_HZ = study.scales, sounds.RATE_HZ

# %% [markdown]
# ## A small chorus
#
# At sea, calls overlap. So we simulate five seconds in which we know every answer: a lone whistle, two that
# cross, and steep loops over a burst pulse, all with overtones and echoes. A click train follows, and shrimp
# snap throughout. The recordings that `data` chooses come in later.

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
annotated(level, title="A simulated chorus")

# %% [markdown]
# ## The obvious approach: loudness
#
# Mark every frame whose mean power is 3 dB above the background.


# %%
def loud(ratio):
    return decibels(ratio.mean(axis=1)) > 3


def draw_marks(title, lines=(), axes=None, **marks):
    """Lines as (first frame, bins), each in a colour of its own, and a ribbon for each mask of frames."""
    axes = axes or figure(height=2.7)[1]
    draw_spectrogram(axes, level, title=title)
    for number, (start, bins) in enumerate(lines):
        times_s = level.times_s[start : start + len(bins)]
        axes.plot(times_s, scales.hertz(bins) / 1000, color=COLOURS[(number + 1) % 11], lw=1.6)
    for colour, (name, mask) in zip(COLOURS[2:], marks.items()):
        axes.fill_between(level.times_s, 0, 1.5, where=mask, color=colour, label=name)
        axes.set_ylim(bottom=0)
        axes.legend(loc="upper left")
    return axes.figure


draw_marks(f"{len(runs(loud(ratio)))} loud stretches, for six calls", loud=loud(ratio))

# %% [markdown]
# It takes snaps for calls, and cannot tell one voice from two. It also misses a faint whistle, which
# lifts 2 of 200 bins to 20 times the background: the mean is (198 + 40) / 200, or 0.8 dB. Each kind of call
# needs a question of its own.
#
# ## Whistles are narrow, and they last
#
# Take each cell's *contrast*: how far it stands above the bins around it. A snap lifts those too, and has
# none. Then average the contrast along a line of seven frames through the cell, and keep the best of
# several slopes. That is the cell's *ridge*. By hand: a lone speck of 14 dB gives 14 / 7 = 2, and a line of
# only 5 dB, held for seven frames, gives 5.


# %%
def our_contrast(level_db):
    beside = np.r_[np.ones(9), 0, 0, 0, np.ones(9)] / 18  # the middle is left to the line itself
    around_db = correlate1d(level_db, beside, mode="mirror") + 2.5  # a mean of noisy decibels is 2.5 too low
    return np.maximum(level_db - np.maximum(around_db, 0), 0)


def our_ridges(contrast_db):
    frames, bins = contrast_db.shape
    padded = np.pad(np.minimum(contrast_db, 20), [(3, 3), (21, 21)])  # no one cell may pass for a line

    def along(slope):
        return sum(padded[3 + t :, 21 + round(slope * t) :][:frames, :bins] for t in range(-3, 4)) / 7

    return np.max([along(slope) for slope in [*SLOPES, *-SLOPES]], axis=0)


speck, line = np.zeros((2, 7, 15))
speck[3, 7], line[np.arange(7), np.arange(4, 11)] = 14, 5
assert np.allclose([our_ridges(speck)[3, 7], our_ridges(line)[3, 7]], [2, 5])
ridge_db = our_ridges(our_contrast(level.values))
assert np.allclose(ridge_db, ridges(contrast(level.values)), atol=1e-3)  # the package's

# %% [markdown]
# Now look for the best path through the ridges $r$. In each frame it is in a bin $f_t$, or silent. It earns
# what its ridge has over a level $\theta$, and pays for each bin that it moves and for each start or stop:
#
# $$\text{score} = \sum_t (r_{t, f_t} - \theta) - a \sum_t |f_t - f_{t-1}| - b \cdot \text{switches}$$
#
# The best path into each state extends the best path into some state a frame earlier. So one pass forwards
# and one back find it exactly. This is the Viterbi algorithm, which [lesson 5](05_hmms.ipynb) meets again.


# %%
def best_path(ridge_db, theta=3.6, a=0.5, b=9.0):
    silent = ridge_db.shape[1]  # the state after the last bin
    costs = np.full((silent + 1, silent + 1), b, np.float32)  # [to, from]
    costs[:silent, :silent] = a * np.abs(np.subtract.outer(np.arange(silent), np.arange(silent)))
    costs[silent, silent] = 0
    scores, choices = -costs[:, silent], []
    for frame in ridge_db:
        options = scores - costs
        choices.append(options.argmax(axis=1))
        scores = options[np.arange(silent + 1), choices[-1]]
        scores[:silent] += frame - theta
    path = [scores.argmax()]
    for choice in choices[:0:-1]:
        path.append(choice[path[-1]])
    path = np.array(path[::-1])
    return [(start, path[start:stop]) for start, stop in runs(path != silent)]


# %% [markdown]
# ## Bursts are broad, and clicks keep time
#
# A burst pulse lifts most bins of a band, so it moves the band's *median*, which a thin line cannot. A snap
# does too, but not for ten frames in a row.
#
# One by one, clicks look like snaps. The difference is rhythm: each interval is nearly as long as the last,
# while shrimp snap at random. By hand: peaks in frames 0, 8, 16, 23, 30 and 52 lie 8, 8, 7, 7 and 22 apart.
# The first four intervals change by at most a frame, so the first five peaks are a train.


# %%
def in_bursts(level_db):
    bands_db = [np.median(band, axis=1) for band in np.array_split(level_db, 5, axis=1)]
    return grey_opening(np.max(bands_db, axis=0), 10) > 6  # an opening removes every briefer peak


def trains(peaks, fewest):
    steady = runs(np.abs(np.diff(peaks, n=2)) <= 1)
    return np.array([peaks[[a, b + 1]] for a, b in steady if b + 2 - a >= fewest], int).reshape(-1, 2)


assert trains(np.array([0, 8, 16, 23, 30, 52]), fewest=5).tolist() == [[0, 30]]
peaks, _ = find_peaks(level.values.mean(axis=1), prominence=2)
ours = best_path(ridge_db)
clicking = depth(trains(peaks, fewest=8), len(ratio)) > 0
draw_marks("Our detector", ours, burst=in_bursts(level.values), clicks=clicking)

# %% [markdown]
# The burst and the lone whistle are found, and no snap is. Echoes break the train's rhythm, so it comes in
# parts. A path can be in only one place at a time, so of two whistles it draws a part of each. It pays by the
# bin, so it will not climb a steep loop; lower `a`, and it leaps to overtones instead. Each fault could get a
# rule of its own, and each rule would have its exceptions.
#
# ## A map that has learned what a whistle is
#
# It is hard to *say* what sets a fundamental apart, but easy to *simulate* one, and then we know the answer
# for every cell. So the package's small convolutional network has been shown hours of simulated choruses,
# ships and shrimp (in `training/1_map`). It gives each cell the chance that a whistle's direct fundamental
# passes through it, and the chance of a burst pulse. It has never heard a real dolphin.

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
# The map says where whistles are, but not which is which. So its peaks are tied from frame to frame into
# *pieces*, which end wherever there is a choice. A second, tiny network gives the chance that two ends belong
# to one whistle. Each end can be used once, so the *linker* takes the joins that are best *as a whole*.
# By hand, with A and B entering a crossing, and C and D leaving:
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
draw_marks(f"{len(pieces.starts)} pieces", pieces.each(), axes[0])
draw_marks(f"{len(long_enough)} lines that are long enough for a call", long_enough, axes[1])
axes[0].set_xlabel("")
picture

# %% [markdown]
# What did each step add? We ask how much of the true whistles is traced to within 300 Hz, and how many lines
# it takes. Four would be right.


# %%
def traced(lines):
    hits = []
    for onset_s, pitch_hz in true_whistles.items():
        true_hz = np.interp(
            level.times_s, onset_s + np.arange(len(pitch_hz)) / 1000, pitch_hz, np.nan, np.nan
        )
        hit = np.zeros(len(true_hz), bool)
        for start, bins in lines:
            own = slice(start, start + len(bins))
            hit[own] |= np.abs(scales.hertz(bins) - true_hz[own]) < 300
        hits.extend(hit[~np.isnan(true_hz)])
    return {"traced": f"{np.mean(hits):.0%}", "lines": len(lines)}


steps = {"our path": ours, "the map's pieces": list(pieces.each()), "after linking": long_enough}
pd.DataFrame({name: traced(lines) for name, lines in steps.items()})

# %% [markdown]
# The map finds the lines, and the linker makes whistles of them.
#
# ## All together
#
# `survey` does all this in one pass over a recording of any length. The map is the dear part, so it is
# computed only where the ridges or the level stir. The test of rhythm also allows for missed clicks and for
# stray peaks between them. A + marks whistles that overlap.


# %%
def by_kind(calls):
    return calls_table(calls, scales).assign(type=lambda table: table["kind"])


annotated(level, by_kind(survey(Sound.of(samples, RATE_HZ), scales).calls))

# %% [markdown]
# A songbird is another matter: it has one voice, and its syllables may run together without silence. With
# such a preset, `survey` parts them at dips in the *envelope*, the loudness over time. A dip counts if its
# depth times its width reaches about half that of the usual gap nearby, so no one depth must suit every room.
#
# ## How faint is too faint?
#
# We plant a simulated whistle in the longest stretch of our study that has no call. Its level is
# given against all the noise between 2 and 22 kHz, so at −10 dB the sea is ten times as strong.
# **Predict** which gives up first as you slide down: your eye or `survey`. And does the whistle vanish at
# once, or piece by piece?

# %%
gaps = [
    (stop - start, start, name)
    for name, recording in study.recordings.items()
    for spans in [recording.spans(10)]
    for start, stop in zip([0, *np.maximum.accumulate(spans[:, 1])], [*spans[:, 0], recording.survey.frames])
]
length, start, name = max(gaps)
sea, rate_hz = read_audio(
    study.paths[name], onset_s=start * scales.hop_s, offset_s=(start + min(length, 300)) * scales.hop_s
)
assert rate_hz == RATE_HZ
noise_power = np.median(spectrogram(sea, rate_hz, scales).values.sum(axis=1))


def planted(label, level_db):
    call = sounds.whistle(label).samples
    call_power = spectrogram(call, rate_hz, scales).values.sum(axis=1).mean()
    gain = np.sqrt(noise_power / call_power * 10 ** (level_db / 10))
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
# <details><summary>Answer</summary>
#
# They give up within a few decibels of each other, though an eye that knows where to look may hold on a
# little longer. The whistle goes piece by piece: first its faint, steep ends, and last its loud middle.
#
# </details>
#
# Now the same for three whistles, counting the share of their frames that each method marks.


# %%
def marked(label, level_db):
    mixed, span = planted(label, level_db)
    cells_db = above_background(spectrogram(mixed, rate_hz, scales)).values[span]
    calls = survey(Sound.of(mixed, rate_hz), scales).calls
    whistles = calls[calls["kind"] == TONAL]
    return {
        "survey": np.mean(depth(np.c_[whistles["start"], whistles["stop"]], span.stop)[span] > 0),
        "our path": sum(len(bins) for _, bins in best_path(ridges(contrast(cells_db)))) / len(cells_db),
        "loudness": loud(10 ** (cells_db / 10)).mean(),
    }


labels = ["arch", "rise", "trill"]
shares = pd.DataFrame(
    {db: pd.DataFrame([marked(one, db) for one in labels]).mean() for db in range(-28, 5, 4)}
)
picture, axes = figure(width=7, height=2.8)
axes.plot(shares.T, "o-", label=list(shares.index))
axes.set(xlabel="whistle against noise (dB)", ylabel="share of whistle marked")
axes.set_title(f"Simulated whistles in noise from {study.source}")
axes.legend()
picture

# %% [markdown]
# For a lone whistle, most of the gain over loudness comes from the ridges that we built.
#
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
# The forest sees 45 ms at a time, so its verdict flickers. That is no trouble for its job, which is to choose
# the stretches from which patterns are learned: a stretch must be a whole window long to count.
#
# ## Exercises
#
# **1.** Give our path a second voice. Return a copy of the ridges that is zero within `width` bins of the
# lines, so that `best_path` can search again.


# %% tags=["exercise"]
def erased(ridge_db, lines, width):
    return ...


check(
    erased(np.ones((3, 5)), [(1, np.array([0, 3]))], width=1),
    [[1, 1, 1, 1, 1], [0, 0, 1, 1, 1], [1, 1, 0, 0, 0]],
    hint="A line is its first frame and a bin for each frame. Mind the edge of the band.",
)

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def erased(ridge_db, lines, width):
#     rest = ridge_db.copy()
#     for start, bins in lines:
#         near = np.abs(np.arange(rest.shape[1]) - bins[:, None]) <= width
#         rest[start : start + len(bins)][near] = 0
#     return rest
# ```
#
# Now run `draw_marks("A second path", best_path(erased(ridge_db, ours, width=10)))` in a new cell. It finds
# more lines, but they are overtones. They earn more than the second dolphin, whom it misses.
#
# </details>
#
# **2.** Write the linker's choice for a square table of chances: the column for each row, none used twice,
# with the highest sum. `itertools.permutations` lists the ways.


# %% tags=["exercise"]
def pairing(chances):
    return ...


tables = np.array([[0.9, 0.8], [0.85, 0.2]]), np.array([[0.9, 0.8, 0.1], [0.1, 0.7, 0.6], [0.8, 0.1, 0.2]])
check([pairing(table) for table in tables], [[1, 0], [1, 2, 0]], hint="The best single join may be wrong.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# from itertools import permutations
#
#
# def pairing(chances):
#     rows = range(len(chances))
#     return max(permutations(rows), key=lambda columns: chances[rows, columns].sum())
# ```
#
# Ten ends would have 3.6 million ways, so the package uses an algorithm for such *assignment problems*.
#
# </details>
#
# **3.** Part a bird's syllables. Return the frames at the bottom of each dip in the envelope that is at least
# `depth_db` deep. `find_peaks` can measure *prominence*.


# %% tags=["exercise"]
def dips(envelope_db, depth_db):
    return ...


song_db = np.array([3, 30, 28, 31, 18, 29, 30, 8, 15, 14, 16, 3])
check([dips(song_db, 5), dips(song_db, 10)], [[4, 7], [4]], hint="Turn the envelope upside down.")

# %% [markdown]
# <details><summary>Solution</summary>
#
# ```python
# def dips(envelope_db, depth_db):
#     return find_peaks(-envelope_db, prominence=depth_db)[0]
# ```
#
# No threshold on loudness finds these three syllables: the first gap, at 18 dB, is louder than the last
# syllable.
#
# </details>
#
# ## Departures from the paper
#
# - The paper cites a tracer of one whistle at a time, like our path. The map and the linking are ours.
# - The paper has only the forest, trained on a labelled catalogue. The detector that teaches it is ours,
#   and so is the idea of a whole *call* with a kind and measurements.
# - The paper does not treat click trains. Where a quick train ends and a slow burst pulse begins depends on
#   the preset.
#
# We know where the sounds are. [The next lesson](04_dtw.ipynb) asks which of them are alike.
