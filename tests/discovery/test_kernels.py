import librosa
import numpy as np
import pytest
from dtaidistance import dtw_ndim
from naive import discovery as naive
from seas import hiss, sweep
from sklearn.ensemble import RandomForestClassifier

from dolphinlab import InputError
from dolphinlab.discovery.calls import ridges
from dolphinlab.discovery.patterns import dtw, features, matrix_product
from dolphinlab.discovery.patterns.forest import train_forest
from dolphinlab.discovery.sound.scales import PRESETS, choose_scales
from dolphinlab.discovery.sound.spectrogram import Sound, above_background, read_spectrogram, spectrogram

DOLPHIN = PRESETS["dolphin"]


def test_spectrogram_equals_librosa():
    samples = hiss(3).astype(np.float32)
    theirs = np.abs(librosa.stft(samples[120:], n_fft=480, hop_length=240, center=False) / 480).T ** 2
    ours = spectrogram(samples, 48_000, DOLPHIN).values
    np.testing.assert_allclose(ours[1:-1], theirs[:598, 20:221], rtol=1e-2, atol=1e-11)


@pytest.mark.parametrize("rate", [22_050, 43_900, 44_100, 96_000, 500_000])
def test_a_tone_lies_at_its_hertz_and_seconds_at_any_rate(rate):
    samples = np.r_[np.zeros(rate // 2), sweep([9_000, 9_000], 0.25, rate), np.zeros(rate // 4)]
    power = spectrogram(samples, rate, DOLPHIN)
    level = power.values.sum(axis=1)
    assert power.frequencies_hz[power.values.sum(axis=0).argmax()] == 9_000
    assert power.times_s[level > level.max() / 4][[0, -1]] == pytest.approx([0.5, 0.75], abs=0.008)
    assert level.max() == pytest.approx(0.02**2 * 3 / 32, rel=0.02)


@pytest.mark.parametrize("block", [100, 4_801])
def test_any_stretch_read_in_any_blocks_equals_the_whole(block):
    samples = hiss(1, 44_100).astype(np.float32)
    sound = Sound(
        44_100, len(samples), lambda a, b: (samples[i : min(i + block, b)] for i in range(a, b, block))
    )
    whole = spectrogram(samples, 44_100, DOLPHIN).values
    for start, stop in [(0, 200), (17, 18), (150, 900)]:
        np.testing.assert_allclose(
            read_spectrogram(sound, DOLPHIN, start, stop).values, whole[start:stop], rtol=1e-3
        )


@pytest.mark.parametrize("gain", [1e-5, 1, 1e4])
def test_noise_lies_at_zero_decibels_whatever_its_gain(gain):
    level = above_background(spectrogram(gain * hiss(8), 48_000, DOLPHIN)).values
    assert np.mean(10 ** (level / 10)) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(
    "change",
    [{"low_hz": 30_000}, {"window_s": 10}, {"high_hz": 22}, {"hop_s": 0}, {"gap_s": np.nan}, {"lo_hz": 1}],
)
def test_impossible_scales_are_refused(change):
    with pytest.raises(InputError):
        choose_scales("dolphin", **change)


@pytest.mark.parametrize("seed", range(4))
def test_product_equals_numpy(seed):
    rng = np.random.default_rng(seed)
    depth, columns = rng.integers(1, 70, 2)
    left, right = rng.normal(size=500).astype("f"), rng.normal(size=(depth, columns))
    starts, offsets = rng.integers(0, 250, 3 * matrix_product.ROWS), rng.integers(0, 250, depth)
    panels = matrix_product.panels(right)
    out = np.empty((len(starts), len(panels) * matrix_product.COLUMNS), "f")
    matrix_product.multiply(left, starts, offsets, panels, out)
    np.testing.assert_allclose(out[:, :columns], left[starts[:, None] + offsets] @ right, atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "codes", "filled"), [((1, 1), 2, 1), ((12, 30), 60, 1), ((20, 45), 17, 0.01), ((5, 9), 16, 0)]
)
def test_patch_features_equal_the_equations(shape, codes, filled):
    rng = np.random.default_rng(codes)
    image = (30 * rng.random(shape) * (rng.random(shape) < filled)).astype("f")
    codebook = rng.normal(size=(codes, 9, 9)).astype("f")
    expected = naive.patch_features(image, codebook, features.SOFTNESS_DB)
    np.testing.assert_allclose(features.patch_features(image, codebook), expected, atol=1e-3)
    np.testing.assert_allclose(features.influence_maps(image, codebook).max(axis=1), expected, atol=1e-3)


def test_patch_features_ignore_a_shift_in_frequency_and_the_seams_between_threads():
    rng = np.random.default_rng(0)
    image, codebook = np.zeros((2100, 60), "f"), rng.normal(size=(8, 9, 9)).astype("f")
    image[:, 10:25] = 10 * rng.random((2100, 15))
    whole = features.patch_features(image, codebook)
    np.testing.assert_allclose(
        features.patch_features(np.roll(image, 20, axis=1), codebook), whole, atol=1e-4
    )
    np.testing.assert_allclose(
        features.patch_features(image[1000:1050], codebook)[4:-4], whole[1004:1046], atol=1e-4
    )


@pytest.mark.parametrize(("count", "size"), [(1, 3), (7, 1), (70, 5)])
def test_dtw_equals_the_recurrence_and_dtaidistance(count, size):
    rng = np.random.default_rng(count)
    sequences = [rng.normal(5, 1, (rng.integers(1, 30), size)) for _ in range(count)]
    ours = dtw.all_pairs(sequences)
    np.testing.assert_allclose(
        ours,
        [[dtw_ndim.distance_fast(a, b, use_pruning=False) for b in sequences] for a in sequences],
        atol=1e-3,
    )
    np.testing.assert_allclose(ours[0], [naive.dtw(sequences[0], other) for other in sequences], atol=1e-3)
    np.testing.assert_allclose(dtw.References(sequences).distances(sequences[:3]), ours[:3], atol=1e-2)


def test_dtw_forgives_any_repeating_of_frames():
    rng = np.random.default_rng(0)
    sequence = rng.normal(size=(12, 4))
    assert dtw.all_pairs([sequence, np.repeat(sequence, rng.integers(1, 4, 12), axis=0)])[0, 1] < 0.01


def test_ridges_equal_the_best_line():
    image = 10 * np.random.default_rng(0).random((10, 33), dtype="f")
    expected = naive.ridges(image, [*ridges.SLOPES, *-ridges.SLOPES], ridges.REACH)
    np.testing.assert_allclose(ridges.ridges(image), expected, atol=1e-4)


def test_the_forest_as_arrays_votes_as_scikit_learn_does():
    signal, noise, new = (
        np.random.default_rng(0).normal([[[0.7]], [[0]], [[0.3]]], 1, (3, 300, 6)).astype("f")
    )
    state = int(np.random.default_rng(1).integers(2**31))
    theirs = RandomForestClassifier(
        10, max_depth=12, min_samples_leaf=3, class_weight="balanced", random_state=state
    )
    theirs.fit(np.r_[signal, noise], np.arange(600) < 300)
    ours = train_forest(signal, noise, np.random.default_rng(1))
    np.testing.assert_allclose(ours.signal_probability(new), theirs.predict_proba(new)[:, 1], atol=1e-5)
