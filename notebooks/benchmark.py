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
# # Benchmark
#
# Each stage beside its fastest peer, with a check that both give the same answer, and how time and memory
# grow with the audio.
#
# Run it with `make benchmark` on an idle machine. It takes about twelve minutes and 6 GB of disk. All input
# but the contours is simulated. Times are on the wall clock, with every core allowed to both sides.

# %% tags=["parameters"]
data = "simulated"
seed = 0
tables = "tables"
minutes = 60  # of audio for the whole commands; growth is measured from a tenth of it to ten times it
files = 10_000  # clips; there are twice as many short recordings

# %%
import os
import platform
import subprocess
import sys
import time
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import av
import librosa
import numpy as np
import pandas as pd
import psutil
import pywt
import soundfile
import soxr
from artwarp import ARTwarp
from Bio.Align import PairwiseAligner
from dtaidistance import dtw_ndim
from gammatone.filters import centre_freqs
from gammatone.gtgram import gtgram
from hmmlearn.hmm import GaussianHMM
from IPython.display import display

from dolphinlab import Study
from dolphinlab.comparison.alignment import MATCH, MISMATCH, SKIP, align_all
from dolphinlab.comparison.sequences import from_lists
from dolphinlab.datasets import ships, simulate, sounds, wants_public
from dolphinlab.datasets.choruses import chorus
from dolphinlab.datasets.public import SetUnavailable, public_set
from dolphinlab.datasets.simulated_study import study_folder
from dolphinlab.discovery.patterns.decoding import NOISE, JointModel, Mixture
from dolphinlab.discovery.patterns.dtw import all_pairs
from dolphinlab.discovery.patterns.features import influence_maps, patch_features
from dolphinlab.discovery.patterns.hmm import LeftRight, baum_welch
from dolphinlab.files.tables import write_table
from dolphinlab.recognition import wavelets
from dolphinlab.views.showing import show_table
from dolphinlab.views.style import figure

if wants_public(data):
    print("This notebook has simulated data only.")

rng, scratch, rows = np.random.default_rng(seed), TemporaryDirectory(), []
work = Path(scratch.name)


def save(name, frame, data="simulated"):
    frame = frame.map(lambda value: float(f"{value:.3g}") if isinstance(value, float) else value)
    write_table(frame.assign(data=data), Path(tables) / f"benchmark_{name}.csv")
    return frame


def best(task, repeats):
    """The least time of a few runs, and the answer."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = task()
        seconds.append(time.perf_counter() - start)
    return min(seconds), answer


def race(stage, peer, ours, theirs, **tolerance):
    (peer_s, expected), _ = best(theirs, 1), time.sleep(0.5)  # the peer's threads go to sleep
    ours_s, answer = best(ours, 5)
    np.testing.assert_allclose(answer, expected, **tolerance)
    rows.append({"stage": stage, "peer": peer, "ours_s": ours_s, "peer_s": peer_s, "times": peer_s / ours_s})
    return ours_s


# %% [markdown]
# ## Kernels
#
# **Patch features.** The image has no empty patch, so nothing is skipped. The peer is the same equations in
# NumPy, with one matrix product for each chunk of 16 frames. The arithmetic is also set against a large
# float32 matrix product (SGEMM), which is about all that the machine can do.

# %%
image, codebook = 20 * rng.random((8192, 200), np.float32), rng.normal(size=(60, 9, 9)).astype(np.float32)


def chunked():
    padded = np.pad(image, ((4, 4), (0, 0)))
    chunks = (padded[start : start + 24] for start in range(0, len(image), 16))
    return np.concatenate([influence_maps(chunk, codebook, slice(4, -4)).max(axis=1) for chunk in chunks])


seconds = race("Patch features", "chunked NumPy", lambda: patch_features(image, codebook), chunked, atol=1e-3)
square = rng.random((3000, 3000), np.float32)
sgemm = 2 * 3000**3 / best(lambda: square @ square, 5)[0]
machine = {
    "processor": platform.machine(),
    "cores": os.cpu_count(),
    "python": platform.python_version(),
    "sgemm_gflops": sgemm / 1e9,
    "patch_features_share_of_sgemm": 2 * image.size * codebook.size / seconds / sgemm,
}
save("machine", pd.DataFrame([machine]))

# %% [markdown]
# **DTW** between all pairs, against dtaidistance's C code with OpenMP: windows of 20 frames, and whole calls
# of 40 to 200 frames, each with 60 features.


# %%
def race_dtw(stage, sequences):
    single = [sequence.astype(np.float32) for sequence in sequences]
    race(
        stage,
        "dtaidistance",
        lambda: all_pairs(single),
        lambda: dtw_ndim.distance_matrix_fast(sequences),
        rtol=1e-4,
    )


race_dtw("DTW, 1,024 windows", rng.normal(size=(1024, 20, 60)))
race_dtw("DTW, 256 whole calls", [rng.normal(size=(frames, 60)) for frames in rng.integers(40, 201, 256)])

# %% [markdown]
# **Baum-Welch** for 60 clusters of 25 windows, ten iterations from the same start, and **Viterbi** through 40
# patterns and noise (121 states), against hmmlearn. The decoder starts a pattern at a fixed cost in log odds,
# so its transitions do not sum to one, and hmmlearn's check of that is switched off.

# %%
clusters = [
    rng.normal(size=(3, 60))[np.sort(rng.integers(0, 3, (25, 24)))] + rng.normal(size=(25, 24, 60))
    for _ in range(60)
]
start = baum_welch(clusters, np.zeros(60), 0)


def hmmlearn_means(windows, means, variances, stay):
    model = GaussianHMM(3, n_iter=10, tol=-np.inf, init_params="", params="tmc", covars_prior=0)
    model.startprob_, model.means_, model.covars_ = np.eye(3)[0], means, variances
    model.transmat_ = np.diag([*stay[:2], 1]) + np.diag(1 - stay[:2], 1)
    return model.fit(windows.reshape(-1, 60), [24] * len(windows)).means_


race(
    "Baum-Welch",
    "hmmlearn",
    lambda: baum_welch(clusters, np.zeros(60)).means,
    lambda: list(map(hmmlearn_means, clusters, start.means, start.variances, start.stay)),
    atol=1e-5,
)

patterns = LeftRight(rng.normal(size=(40, 3, 60)), np.ones((40, 3, 60)), np.full((40, 3), 0.8))
joint = JointModel(Mixture(np.ones(1), np.zeros((1, 60)), np.ones((1, 60))), patterns, -4.0)
means = np.r_[patterns.means.reshape(-1, 60), np.zeros((1, 60))]
states = np.concatenate([np.repeat([3 * k, 3 * k + 1, 3 * k + 2, 120], 6) for k in rng.integers(0, 40, 1500)])
frames = rng.normal(means[states]).astype(np.float32)

dense = GaussianHMM(121)
dense.means_, dense.covars_, dense.n_features, dense._check = means, np.ones((121, 60)), 60, lambda: None
dense.startprob_ = np.r_[np.tile([np.exp(joint.enter), 0, 0], 40), 1]
leaving = np.r_[np.tile([0, 0, 0.2], 40), 1]
within = np.diag(np.r_[np.full(120, 0.8), 0]) + np.diag(np.tile([0.2, 0.2, 0], 40), 1)
dense.transmat_ = within + np.outer(leaving, dense.startprob_)
race(
    "Joint Viterbi",
    "hmmlearn",
    lambda: joint.decode(frames),
    lambda: np.where((path := dense.predict(frames)) == 120, NOISE, path),
)

# %% [markdown]
# **Alignment** of all pairs of 250 sequences of 2 to 40 patterns. Both sides return scores and alignments.

# %%
sequences = from_lists(rng.integers(30, size=size).astype(str) for size in rng.integers(2, 41, 250))
arrays = np.split(sequences.codes, sequences.bounds[1:-1])  # Biopython's fastest input
aligner = PairwiseAligner(mode="global", match_score=MATCH, mismatch_score=MISMATCH, gap_score=SKIP)
race(
    "Alignment",
    "Biopython",
    lambda: align_all(sequences)[0],
    lambda: [aligner.align(a, b)[0].score for a, b in combinations(arrays, 2)],
)

# %% [markdown]
# **Wavelet band means**, 100 bands over frames of 32,768 samples. The Gammatone package's filters are real,
# so its level is ours over $\sqrt{2}$. PyWavelets scales by the root of the scale, and averages its wavelet
# over each sample; both are undone here.

# %%
rate_hz, frames = 44_100, rng.normal(size=(8, 32_768)).astype(np.float32)
frame_s, centres_hz = 32_768 / rate_hz, centre_freqs(rate_hz, 100, 100, 16_000)[::-1]
race(
    "Gammatone band means",
    "Gammatone",
    lambda: wavelets.gammatone_means(frames, rate_hz, centres_hz),
    lambda: [2**0.5 * gtgram(frame, rate_hz, frame_s, frame_s, 100, 100, 16_000)[:, 0] for frame in frames],
    rtol=0.02,
)

centres_hz, cycles = wavelets.morlet_centres_hz(100, 350, 8_000), wavelets.MORLET_RADIANS / (2 * np.pi)
scales = cycles * rate_hz / centres_hz


def pywavelets(frame):
    scalogram, _ = pywt.cwt(frame, scales, f"cmor2.0-{cycles}", method="fft", precision=16)
    return (
        2 / np.sqrt(scales) / np.sinc(centres_hz / rate_hz) * np.sqrt((np.abs(scalogram) ** 2).mean(axis=1))
    )


race(
    "Morlet band means",
    "PyWavelets",
    lambda: wavelets.morlet_means(frames, rate_hz, centres_hz),
    lambda: list(map(pywavelets, frames)),
    rtol=0.02,
)
save("kernels", pd.DataFrame(rows))

# %% [markdown]
# **A study of contours alone**, from the 418 true contours of the public set `choruses`, against artwarp-py
# at a vigilance of 92 and otherwise at its defaults. It gets a point every 10 ms, as ARTwarp does. The two
# methods differ, so their types are compared in `results/call_types`, and not here.

# %%
try:
    points = pd.read_csv(public_set("choruses") / "contours.csv").drop(columns="label")
except SetUnavailable as error:
    print(f"Skipped. {error}")
else:
    lines = [own.to_numpy()[::2] for _, own in points.groupby(["file", "id"], sort=False)["frequency_hz"]]
    ARTwarp(vigilance=92, verbose=False).fit(lines[:5])  # any compiling is timed on neither side
    peer_s, _ = best(lambda: ARTwarp(vigilance=92, random_seed=seed, verbose=False).fit(lines), 1)
    ours_s, _ = best(lambda: Study.discover(points), 3)
    row = {"contours": len(lines), "peer": "artwarp-py", "ours_s": ours_s, "peer_s": peer_s}
    show_table(save("contours", pd.DataFrame([row | {"times": peer_s / ours_s}]), "semi-synthetic"))

# %% [markdown]
# ## Whole commands
#
# Each runs as a process of its own, from start to exit, without a report. Memory is the peak of that process
# and its children. The yardstick reads the same file and takes `librosa.stft` of it (512, hop 128); it is
# timed without Python's start and imports.


# %%
def command(*arguments, **environment):
    """The seconds and peak megabytes of one dolphinlab command."""
    line = [sys.executable, "-c", "from dolphinlab.cli import main; main()", *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        line, env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(
                peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)])
            )
        time.sleep(0.05)
    assert process.returncode == 0, arguments
    return {"seconds": time.perf_counter() - start, "megabytes": peak / 1e6}


def yardstick():
    return librosa.stft(soundfile.read(long, dtype="float32")[0], n_fft=512, hop_length=128).shape


def write_looped(samples, length):
    """Fill `length` minutes with these samples. Nothing in the method gains from their repeating."""
    frames, steps = round(60 * length * simulate.RATE_HZ), samples * (2**14 / np.abs(samples).max())
    steps = steps.round().astype(np.int16)
    with soundfile.SoundFile(long, "w", simulate.RATE_HZ, 1, "PCM_16") as wav:
        for start in range(0, frames, len(steps)):
            wav.write(steps[: frames - start])


def write_video(samples):
    """An MP4 with this sound as AAC, and a small picture each second."""
    with av.open(str(work / "video.mp4"), "w") as video:
        picture = video.add_stream("mpeg4", 1, width=320, height=240)
        sound = video.add_stream("aac", simulate.RATE_HZ, layout="mono")
        for start in range(0, len(samples), simulate.RATE_HZ):
            second = av.AudioFrame.from_ndarray(
                samples[None, start : start + simulate.RATE_HZ], "fltp", "mono"
            )
            second.sample_rate, second.pts = simulate.RATE_HZ, start
            video.mux(picture.encode(av.VideoFrame.from_ndarray(np.zeros((240, 320, 3), np.uint8))))
            video.mux(sound.encode(second))
        video.mux([*picture.encode(), *sound.encode()])


def timed(verb):
    repertoire = [work / "warm"] if verb == "annotate" else []
    return command(verb, *repertoire, long, "--out", mkdtemp(dir=work), "--no-report")


def beside_stft(audio, length, costs):
    stft_s = stft_s_per_minute * length
    for verb, cost in costs.items():
        ratios = {"times_stft": cost["seconds"] / stft_s, "times_real_time": 60 * length / cost["seconds"]}
        rows.append({"command": verb, "audio": audio, "minutes": length, **cost, "stft_s": stft_s, **ratios})


study, long, rows, growth = study_folder(seed), work / "long.wav", [], []
command("discover", study, "--out", work / "warm", "--no-report")  # compiles, if this is the first use
simulate.write_long_recording(long, 60 * minutes, seed=seed)
scenes, stft_s_per_minute = soundfile.read(long, dtype="float32")[0], best(yardstick, 2)[0] / minutes
for length in (minutes / 10, minutes, minutes * 10):
    write_looped(scenes, length)
    costs = {
        verb: timed(verb) for verb in ("discover", "annotate") if length <= minutes or verb == "annotate"
    }
    growth += [{"command": verb, "audio_minutes": length, **cost} for verb, cost in costs.items()]
    if length == minutes:
        beside_stft("scenes", length, costs)
write_video(scenes[: len(scenes) // 10])
del scenes

clicking = sounds.noise(60, rng)
ships.add(clicking, sounds.click_train(60, first_per_s=20, last_per_s=20).samples, 0)
voices = [chorus(20, rng, whistles_per_s=4, level_db=20).samples for _ in range(9)]
sea = simulate.render(simulate.draw_scene(None, rng), 180, rng, rest_s=180)[0]
for audio, samples, verb, length in [
    ("empty sea", sea, "annotate", minutes),
    ("unbroken chorus", np.concatenate([scene / scene.std() for scene in voices]), "annotate", minutes / 3),
    ("one click train", clicking, "discover", minutes),
]:
    write_looped(samples, length)
    beside_stft(audio, length, {verb: timed(verb)})
save("commands", pd.DataFrame(rows))

# %%
growth = pd.DataFrame(growth).sort_values("command", kind="stable")
picture, panels = figure(1, 2)
for axes, measure in zip(panels, ("seconds", "megabytes")):
    for verb, own in growth.groupby("command"):
        axes.plot(own["audio_minutes"], own[measure], "o-", label=verb)
    axes.set(xlabel="minutes of audio in one file", ylabel=measure, ylim=(0, None))
panels[0].legend()
display(picture)
save("growth", growth)

# %% [markdown]
# ## Everything else
#
# These write their reports, unless they say otherwise.

# %%
samples, truth = simulate.recording(None, 10 * minutes, seed=seed)
soundfile.write(work / "fast.wav", soxr.resample(samples, simulate.RATE_HZ, 192_000), 192_000)


def write_cuts(name, spans_s):
    (work / name).mkdir()
    hiss = samples.std() / 4  # so that no two are the same
    for number, (first, last) in enumerate((spans_s.clip(0) * simulate.RATE_HZ).astype(int)):
        cut = samples[first:last]
        soundfile.write(work / name / f"{number}.wav", cut + rng.normal(0, hiss, len(cut)), simulate.RATE_HZ)


calls = truth.sample(files, replace=True, random_state=seed)
write_cuts("clips", calls[["onset_s", "offset_s"]].to_numpy() + np.array([-0.1, 0.1]))
write_cuts("short", rng.uniform(0, 10 * minutes - 1, (2 * files, 1)) + np.array([0, 0.5]))
write_table(
    pd.read_csv(study / "clips.csv").dropna().assign(file=lambda rows: f"{study}/" + rows["file"]),
    work / "contexts.csv",
)
example = pd.read_csv(work / "warm/calls.csv").query("kind == 'tonal'")["id"].iloc[0]

# %%
REPORTED, BARE = "discover, the simulated study (90 files, 9 min)", "the same without the report"
jobs = {
    REPORTED: ["discover", study],
    BARE: ["discover", study, "--no-report"],
    f"discover, {minutes / 6:g} min at 192 kHz": ["discover", work / "fast.wav"],
    f"discover --clips, {files:,} clips": ["discover", work / "clips", "--clips"],
    f"discover, {2 * files:,} files of 0.5 s": ["discover", work / "short"],
    f"annotate, {minutes / 10:g} min of video; no report": [
        "annotate",
        work / "warm",
        work / "video.mp4",
        "--no-report",
    ],
    "compare, the simulated study": ["compare", work / "warm/calls.csv", "--metadata", study / "clips.csv"],
    "evaluate, the simulated study": ["evaluate", work / "warm", "--truth", study / "truth.csv"],
    "search, the simulated study": ["search", work / "warm", "--like", example],
    "classify train, 25 files": ["classify", "train", work / "contexts.csv", "--label", "context"],
    "classify predict, 90 files": ["classify", "predict", work / "model", study],
}
outs = {"classify train, 25 files": "model", "classify predict, 90 files": "labels.csv"}
costs = {"dolphinlab --help": command("--help")}
for number, (name, arguments) in enumerate(jobs.items()):
    costs[name] = command(*arguments, "--out", work / outs.get(name, str(number)))
costs["the study on first use, which compiles; no report"] = command(
    *jobs[BARE], "--out", work / "first", NUMBA_CACHE_DIR=str(work / "cold")
)
costs["what the study's report adds"] = {key: costs[REPORTED][key] - costs[BARE][key] for key in costs[BARE]}
save("other", pd.DataFrame([{"work": name, **cost} for name, cost in costs.items()]))

# %%
scratch.cleanup()
