import librosa
import numpy as np
import pytest
import pywt
from gammatone.filters import centre_freqs
from gammatone.gtgram import gtgram
from naive import recognition as naive
from sklearn.utils.estimator_checks import check_estimator

from dolphinlab.recognition import wavelets
from dolphinlab.recognition.brainstem import Brainstem
from dolphinlab.recognition.frontends import GammatoneMeans, MfccMeans, MorletMeans, cut_frames
from dolphinlab.recognition.pooler import SpatialPooler

RATES_HZ = [8_000, 22_050, 44_100, 192_000, 500_000]


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize("rate_hz", RATES_HZ)
@pytest.mark.parametrize("hop", [1, 7, 44, 1023])
def test_gammatone_matches_direct_convolution(rate_hz, hop):
    samples, centres_hz = noise(3069), wavelets.erb_centres_hz(60, 50, 0.45 * rate_hz)
    power = wavelets.gammatone_power(samples[None], rate_hz, centres_hz, hop)[0]
    for band in (0, 30, 55, 56, 59):
        slow = naive.gammatone_power(samples, rate_hz, centres_hz[band])[: 3069 // hop * hop]
        slow = slow.reshape(-1, hop).mean(axis=1)
        np.testing.assert_allclose(power[:, band], slow, rtol=1e-3, atol=1e-5 * slow.max())


@pytest.mark.parametrize("rate_hz", RATES_HZ)
@pytest.mark.parametrize("length", [1, 1024, 2001])
def test_morlet_matches_direct_convolution(rate_hz, length):
    frames, centres_hz = noise(2, length), MorletMeans(rate_hz, 6).centres_hz()
    slow = [[naive.morlet_mean(frame, rate_hz, centre) for centre in centres_hz] for frame in frames]
    np.testing.assert_allclose(wavelets.morlet_means(frames, rate_hz, centres_hz), slow, rtol=1e-3)


@pytest.mark.parametrize("rate_hz", RATES_HZ)
@pytest.mark.parametrize("bank", [GammatoneMeans, MorletMeans])
@pytest.mark.parametrize("band", [0, 20])
def test_a_long_sine_gives_its_amplitude_in_its_own_band(rate_hz, bank, band):
    bank = bank(rate_hz, 36)
    sine = 0.3 * np.sin(2 * np.pi * bank.centres_hz()[band] * np.arange(2 * rate_hz) / rate_hz)
    means = bank.fit_transform(sine[None])[0]
    assert means[band] == pytest.approx(0.3, rel=0.02)
    assert means.argmax() == band


def test_gammatone_agrees_with_the_gammatone_package():
    samples = noise(16_000)
    theirs = gtgram(samples, 16_000, 1, 1, 36, 100, 6000)[:, 0] * np.sqrt(2)
    ours = wavelets.gammatone_means(samples[None], 16_000, centre_freqs(16_000, 36, 100, 6000)[::-1])
    np.testing.assert_allclose(ours[0], theirs, rtol=0.01)


def test_morlet_agrees_with_pywavelets():
    samples, centres_hz, cycles = noise(16_000), wavelets.morlet_centres_hz(8, 400, 1500), 6 / (2 * np.pi)
    scales = cycles * 16_000 / centres_hz
    scalogram, _ = pywt.cwt(samples, scales, f"cmor2.0-{cycles}", method="fft")
    theirs = 2 * np.sqrt((np.abs(scalogram) ** 2).mean(axis=1) / scales)
    np.testing.assert_allclose(wavelets.morlet_means(samples[None], 16_000, centres_hz)[0], theirs, rtol=0.03)


def test_mfccs_are_librosas_and_each_frame_stands_alone():
    frames = noise(2, 5120) * np.float32([[1], [1e-4]])
    options = {"n_fft": 1024, "hop_length": 512, "center": False, "n_mels": 40, "fmin": 50, "fmax": 9922.5}
    theirs = [librosa.feature.mfcc(y=frame, sr=22_050, n_mfcc=36, **options).mean(axis=1) for frame in frames]
    np.testing.assert_allclose(MfccMeans(22_050).fit_transform(frames), theirs, atol=1e-3)


def test_scales_are_spaced_as_the_paper_says():
    assert wavelets.erb_hz(np.array(1000)) == pytest.approx(132.639)
    centres_hz = wavelets.erb_centres_hz(36, 50, 20_000)
    assert np.ptp(np.diff(centres_hz) / wavelets.erb_hz(centres_hz[1:])) < 1e-9
    assert np.ptp(np.diff(1 / wavelets.morlet_centres_hz(36, 50, 20_000))) < 1e-12


@pytest.mark.parametrize("bank", [GammatoneMeans, MorletMeans])
def test_silence_and_impossible_bands(bank):
    assert bank(500_000).fit_transform(np.zeros((1, 5120))).max() < 1e-9
    with pytest.raises(ValueError, match="half of 8000 Hz"):
        bank(8000, high_hz=5000).fit_transform(noise(1, 64))


def test_frames_are_whole_and_a_short_clip_is_padded():
    assert cut_frames(np.arange(7), 3).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert cut_frames(np.array([4]), 3).tolist() == [[4, 0, 0]]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "transformer",
    [GammatoneMeans(), MorletMeans(), MfccMeans(), Brainstem(), SpatialPooler(max_iterations=3)],
    ids=lambda transformer: type(transformer).__name__,
)
def test_transformers_pass_scikit_learns_checks(transformer):
    results = check_estimator(transformer, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
