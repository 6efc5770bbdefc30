import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import signal
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from dolphinlab.datasets import simulate, simulated_study, sounds
from dolphinlab.datasets.sounds import RATE_HZ


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    simulated_study.write_study(folder)
    return folder


@pytest.fixture(scope="module")
def truth(folder):
    return pd.read_csv(folder / "truth.csv")


def band_power(samples, low_hz, high_hz):
    frequency_hz, density = signal.welch(samples, RATE_HZ, nperseg=1024)
    return density[(frequency_hz >= low_hz) & (frequency_hz <= high_hz)].sum() * frequency_hz[1]


@pytest.mark.parametrize("label", sounds.WHISTLES)
def test_a_whistle_follows_its_shifted_and_warped_contour(label):
    options = {"shift_hz": 800, "stretch": 1.2, "warp": 0.3}
    call, contour_hz = sounds.whistle(label, **options), sounds.contour_hz(label, **options)
    frequency_hz, time_s, power = signal.spectrogram(call.samples, RATE_HZ, "hann", 256, nfft=1024)
    assert np.abs(frequency_hz[power.argmax(0)] - contour_hz[(time_s * RATE_HZ).astype(int)]).max() < 100
    plain = sounds.whistle(label)
    assert len(call.samples) == pytest.approx(1.2 * len(plain.samples), abs=1)
    assert (call.low_hz, call.high_hz) == pytest.approx((plain.low_hz + 800, plain.high_hz + 800), abs=1)


def test_a_harmonic_has_its_level_and_none_is_aliased():
    samples = sounds.whistle("flat", harmonic_db=-10).samples
    fundamental = band_power(samples, 9_000, 11_000)
    assert band_power(samples, 19_000, 22_000) / fundamental == pytest.approx(0.1, rel=0.02)
    assert band_power(samples, 15_000, 19_000) / fundamental < 1e-6


@pytest.mark.parametrize(
    ("call", "per_s"),
    [
        (sounds.burst("bark"), 240),
        (sounds.burst("squawk"), 475),
        (sounds.burst("buzz", pace=1.1), 896),
        (sounds.click_train(1, first_per_s=10, last_per_s=80), 45),
    ],
)
def test_pulses_come_at_their_rate_and_fill_the_call(call, per_s):
    envelope = np.pad(np.abs(signal.hilbert(call.samples)), 1)
    peaks = signal.find_peaks(envelope, height=envelope.max() / 3, distance=24)[0]
    assert peaks[0] < 10 and peaks[-1] > len(envelope) - 10
    assert (len(peaks) - 1) * RATE_HZ / len(call.samples) == pytest.approx(per_s, rel=0.02)
    assert band_power(call.samples, call.low_hz, call.high_hz) == pytest.approx(0.9, abs=0.1)


def test_noise_has_the_density_that_the_snr_assumes():
    samples = sounds.noise(10, np.random.default_rng(0), slope_db=-5, hum_hz=4_000)
    frequency_hz, density = signal.welch(samples, RATE_HZ, nperseg=1024)
    ratio = (density / sounds.noise_density(frequency_hz, -5, 4_000))[20:-1]
    assert np.abs(10 * np.log10(ratio)).max() < 0.8


def test_the_study_has_the_papers_layout(folder, truth):
    clips = pd.read_csv(folder / "clips.csv", keep_default_na=False)
    counts = {"aggression": 7, "foraging": 5, "play": 6, "reunion": 7, "": 65}
    assert clips.context.value_counts().to_dict() == counts
    assert set(clips.file) == {path.name for path in folder.glob("*.wav")} >= set(truth.file)
    assert " ".join(truth) == "file onset_s offset_s label kind low_hz high_hz snr_db"
    assert truth.label.value_counts().reindex(simulate.LABELS).min() >= 10
    whistles = truth[truth.kind == "tonal"]
    assert whistles.low_hz.min() > 4_000 and whistles.high_hz.max() < 18_000


def test_the_truth_gives_the_snr_in_the_audio(folder, truth):
    errors_db = []
    for name, calls in truth[~truth.file.str.startswith("unlabelled")].groupby("file"):
        samples = soundfile.read(folder / name)[0]
        assert np.abs(samples).max() < 0.9
        for call in calls[calls.snr_db > 3].itertuples():
            start, stop = round(call.onset_s * RATE_HZ), round(call.offset_s * RATE_HZ)
            band = call.low_hz - 50, call.high_hz + 50
            noise = band_power(samples[start - 4800 : start], *band)
            errors_db.append(
                10 * np.log10(band_power(samples[start:stop], *band) / noise / (1 + 10 ** (call.snr_db / 10)))
            )
    assert abs(np.median(errors_db)) < 1 and np.percentile(np.abs(errors_db), 90) < 3  # swell and snaps


def test_bouts_are_apart_and_follow_the_grammar(truth):
    gap_s = truth.onset_s - truth.groupby("file").offset_s.shift()
    assert (gap_s.isna() | gap_s.between(0.15, 0.4) | (gap_s > 1)).all()
    bouts = truth.groupby((~(gap_s < 1)).cumsum()).agg(file=("file", "first"), text=("label", " ".join))
    for context, rule in simulate.GRAMMAR.items():
        pattern = "".join(r"(\w+ ){0,2}" if step == "*" else f"({step}) " for step in rule.split())
        follows = np.array([bool(re.fullmatch(pattern, f"{text} ")) for text in bouts.text])
        own = bouts.file.str.startswith(context)
        assert follows.sum() >= 10
        assert follows[own].mean() > 0.3
        assert follows[~own & ~bouts.file.str.startswith("unlabelled")].mean() < 0.05


def test_weak_methods_fail(folder, truth):
    scores, spectra, labels = [], [], []
    for name, calls in truth[~truth.file.str.startswith("unlabelled")].groupby("file"):
        _, time_s, power = signal.spectrogram(soundfile.read(folder / name)[0], RATE_HZ, "hann", 512, 0)
        inside = [(time_s > call.onset_s) & (time_s < call.offset_s) for call in calls.itertuples()]
        scores.append(roc_auc_score(np.any(inside, axis=0), power.sum(0)))
        spectra += [np.log(power[:, frames].mean(1)) for frames in inside]
        labels += calls.label.tolist()
    assert np.mean(scores) < 0.75
    spectra = np.array(spectra) - np.mean(spectra, axis=1, keepdims=True)
    assert (
        adjusted_rand_score(labels, KMeans(len(simulate.LABELS), random_state=0).fit_predict(spectra)) < 0.4
    )


def test_contours_tell_the_whistles_apart(folder, truth):
    whistles, shapes = truth[truth.kind == "tonal"], []
    for call in whistles.itertuples():
        start, stop = round(call.onset_s * RATE_HZ), round(call.offset_s * RATE_HZ)
        samples = soundfile.read(folder / call.file, start=start, stop=stop)[0]
        frequency_hz, _, power = signal.spectrogram(samples, RATE_HZ, "hann", 512, 256)
        peaks_hz = signal.medfilt(frequency_hz[45 + power[45:195].argmax(0)], 5)
        shape = peaks_hz[np.linspace(2, len(peaks_hz) - 3, 24).astype(int)]
        shapes.append(shape - np.median(shape))
    assert cross_val_score(KNeighborsClassifier(1, p=1), shapes, whistles.label.tolist()).mean() > 0.9


def test_the_seed_decides_everything():
    (a, truth_a), (b, truth_b), (c, _) = (simulate.recording("play", 4, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(a, b) and truth_a.equals(truth_b) and not np.array_equal(a, c)
    assert a.dtype == np.float32 and len(a) == 4 * RATE_HZ
    assert simulate.recording(duration_s=0.5)[1].empty


def test_a_long_recording_has_its_calls_where_the_truth_says(tmp_path):
    truth = simulate.write_long_recording(tmp_path / "long.wav", 64.5)
    samples = soundfile.read(tmp_path / "long.wav")[0]
    assert len(samples) == 64.5 * RATE_HZ and set(truth.file) == {"long.wav"}
    assert truth.onset_s.is_monotonic_increasing and 40 < truth.offset_s.max() < 64.5
    for call in truth[truth.snr_db > 8].itertuples():
        start, band = round(call.onset_s * RATE_HZ), (call.low_hz, call.high_hz)
        during = samples[start : round(call.offset_s * RATE_HZ)]
        assert band_power(during, *band) > 2 * band_power(samples[start - 4800 : start], *band)


def test_the_cache_survives_a_race_a_lost_file_and_a_changed_simulator(tmp_path, monkeypatch):
    monkeypatch.setattr(simulated_study.platformdirs, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(simulated_study, "_CONTEXTS", {"play_01.wav": "play", "unlabelled_01.wav": ""})
    with ThreadPoolExecutor(4) as pool:
        (folder,) = set(pool.map(simulated_study.study_folder, [0] * 4))
    assert list((tmp_path / "cache").iterdir()) == [folder]
    wav = folder / "play_01.wav"
    content, written = wav.read_bytes(), wav.stat().st_mtime_ns
    assert simulated_study.study_folder() == folder and wav.stat().st_mtime_ns == written
    wav.unlink()
    assert (simulated_study.study_folder() / wav.name).read_bytes() == content
    assert (simulated_study.study_folder(1) / wav.name).read_bytes() != content
    (tmp_path / "sounds.py").write_text("changed")
    monkeypatch.setattr(sounds, "__file__", str(tmp_path / "sounds.py"))
    assert simulated_study.study_folder() != folder
