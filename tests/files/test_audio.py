import os
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile as sf
from seas import sweep

from dolphinlab import InputError
from dolphinlab.files.audio import find_audio, open_audio, read_audio
from dolphinlab.files.ownership import digest

TONE = sweep([1_000, 3_000], 3, amplitude=0.5)


@pytest.mark.parametrize(
    ("name", "layout", "subtype"),
    [
        *[("a.WAV", "WAV", subtype) for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")],
        ("a.wav", "RF64", "PCM_24"),
        ("a.wav", "WAVEX", "PCM_16"),
        ("a.flac", "FLAC", "PCM_24"),
        ("a.aif", "AIFF", "PCM_16"),
        ("a.mp3", "MP3", "MPEG_LAYER_III"),
    ],
)
def test_every_format_gives_the_chosen_channel_and_no_remark(tmp_path, name, layout, subtype):
    sf.write(tmp_path / name, np.c_[TONE, TONE[::-1]], 48_000, subtype, format=layout)
    (path,) = find_audio(tmp_path).values()
    tolerance = 0.1 if layout == "MP3" else 1e-4
    np.testing.assert_allclose(read_audio(path)[0], TONE, atol=tolerance)
    np.testing.assert_allclose(
        read_audio(path, channel=2, onset_s=1, offset_s=2)[0], TONE[::-1][48_000:96_000], atol=tolerance
    )
    assert open_audio(path).status == "ok"


@pytest.mark.parametrize(
    ("name", "layout"), [("a.wav", "WAV"), ("a.wav", "RF64"), ("a.aiff", "AIFF"), ("a.flac", "FLAC")]
)
def test_a_file_cut_short_gives_what_is_there_and_says_so(tmp_path, name, layout):
    path = tmp_path / name
    sf.write(path, TONE, 48_000, "PCM_16", format=layout)
    os.truncate(path, int(path.stat().st_size * 0.8))
    audio = open_audio(path)
    samples = audio.read()
    assert len(samples) == audio.frames > 0.7 * len(TONE)
    np.testing.assert_allclose(samples, TONE[: len(samples)], atol=1e-4)
    assert audio.status.startswith("ok; ")


def test_samples_that_are_no_numbers_become_silence(tmp_path):
    sf.write(tmp_path / "a.wav", [0.5, np.nan, np.inf], 8_000, "FLOAT")
    audio = open_audio(tmp_path / "a.wav")
    assert audio.read().tolist() == [0.5, 0, 0]
    assert "not numbers" in audio.status


def test_names(tmp_path):
    for name in ("x/day 1/é.wav", "x/a.WAV", "x/._a.WAV", "x/.trash/b.wav", "x/notes.txt", "y/a.WAV"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "x/day 1/loop").symlink_to(tmp_path / "x")
    x, y = tmp_path / "x", tmp_path / "y"
    assert list(find_audio([x, x / "a.WAV"])) == ["a.WAV", "day 1/é.wav"]
    assert list(find_audio(str(x / "day 1/é.wav"))) == ["é.wav"]
    assert list(find_audio([x, y])) == ["x/a.WAV", "x/day 1/é.wav", "y/a.WAV"]


def test_problems_are_named(tmp_path):
    with pytest.raises(InputError, match="No audio files"):
        find_audio(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        find_audio(tmp_path / "typo")
    sf.write(tmp_path / "empty.wav", [], 8_000)
    sf.write(tmp_path / "mono.wav", [0.1], 8_000)
    (tmp_path / "text.wav").write_text("not audio")
    for name, channel, cause in [
        ("empty", 1, "no samples"),
        ("mono", 2, "no channel 2"),
        ("text", 1, "damaged"),
    ]:
        with pytest.raises(InputError, match=f"{name}.wav.*{cause}"):
            open_audio(tmp_path / f"{name}.wav", channel)


def test_a_name_beyond_ascii_reaches_soundfile_as_text(tmp_path, monkeypatch):
    sf.write(tmp_path / "baía 鯨.wav", TONE, 48_000)
    names, opener = [], sf.SoundFile
    monkeypatch.setattr(sf, "SoundFile", lambda name: names.append(name) or opener(name))
    assert len(read_audio(tmp_path / "baía 鯨.wav")[0]) == len(TONE)
    assert set(map(type, names)) == {str}  # on Windows, bytes would be read in a legacy encoding


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_in_a_legacy_encoding_opens(tmp_path):
    sf.write(os.fsencode(tmp_path) + b"/ba\xeda.wav", TONE, 48_000)
    (path,) = find_audio(tmp_path).values()
    assert len(read_audio(path)[0]) == len(TONE)


def test_a_file_may_be_touched_but_not_changed_while_it_is_read(tmp_path):
    sf.write(path := tmp_path / "a.wav", TONE, 48_000)
    blocks = replace(open_audio(path), sha256=digest(path)).blocks(size=1_000)
    os.utime(path, (0, 0))
    np.testing.assert_allclose(next(blocks), TONE[:1_000], atol=1e-4)
    sf.write(path, TONE[::-1], 48_000)
    with pytest.raises(InputError, match=r"a\.wav changed"):
        next(blocks)


def test_a_failing_disk_is_not_taken_for_the_end_of_an_intact_file(tmp_path, monkeypatch):
    def failing(*_, **__):
        raise sf.LibsndfileError(2)

    sf.write(tmp_path / "a.wav", TONE, 48_000)
    monkeypatch.setattr(sf.SoundFile, "read", failing)
    with pytest.raises(InputError, match=r"a\.wav can no longer be read"):
        replace(open_audio(tmp_path / "a.wav"), intact=True).read()
