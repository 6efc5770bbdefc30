import numpy as np
import pytest
from scipy.signal import lfilter

from dolphinlab.discovery.calls import survey
from dolphinlab.discovery.sound.scales import PRESETS
from dolphinlab.discovery.sound.spectrogram import Sound

RATE_HZ, SCALES = 32_000, PRESETS["songbird"]


def spans_s(loudness, **options):
    """The calls in a harmonic stack whose amplitude in each millisecond is `loudness`."""
    loudness = np.r_[np.zeros(2000), loudness, np.zeros(2000)].repeat(RATE_HZ // 1000)
    times_s = np.arange(len(loudness)) / RATE_HZ
    stack = sum(np.sin(2 * np.pi * 900 * k * times_s) for k in range(1, 8))
    samples = 0.05 * loudness * stack + np.random.default_rng(0).normal(0, 1e-3, len(stack))
    calls = survey(Sound.of(samples.astype("f"), RATE_HZ), SCALES, **options).calls
    return np.column_stack([calls["start"], calls["stop"]]) * SCALES.hop_s - 2


def notes(count, gap_db, dip_db=0):
    """Of 80 ms, with a dip of 20 ms in the middle, every 110 ms."""
    return np.tile(10 ** (-np.repeat([0, dip_db, 0, gap_db], [30, 20, 30, 30]) / 20), count)[:-30]


@pytest.mark.parametrize("gap_db", [10, 20, 60])
def test_syllables_are_parted_however_shallow_their_gaps(gap_db):
    spans = spans_s(notes(20, gap_db))
    np.testing.assert_allclose(spans.mean(axis=1), 0.04 + 0.11 * np.arange(20), atol=0.015)


def test_reverberation_does_not_fuse_them():
    assert len(spans_s(np.sqrt(lfilter([0.1], [1, -0.9], np.r_[notes(20, 90), np.zeros(200)] ** 2)))) == 20


@pytest.mark.parametrize("count", [1, 20])
def test_a_dip_that_would_be_a_gap_in_a_room_is_none_where_gaps_are_deep(count):
    assert len(spans_s(notes(count, 60, dip_db=12))) == count


def test_gaps_do_not_depend_on_the_blocks():
    song = np.r_[notes(40, 12), np.zeros(500), notes(40, 60, dip_db=12)]
    np.testing.assert_array_equal(spans_s(song), spans_s(song, block_cells=1))
