import pickle

import numpy as np
import pytest
import soundfile as sf
from encoded import encode
from seas import add, hiss, sweep

from dolphinlab import InputError
from dolphinlab.files.audio import open_audio
from dolphinlab.threads import in_threads

CHIRP = sweep([2_000, 9_000], 0.1, amplitude=0.4)
SOUND = add(add(hiss(7), 1, CHIRP), 6, CHIRP)


def chirps_s(audio, near_s):
    """When the chirps nearest to these times begin."""
    starts = [round((time_s - 0.1) * 48_000) for time_s in near_s]
    return [(at + np.correlate(audio.read(at, at + 14_400), CHIRP).argmax()) / 48_000 for at in starts]


@pytest.mark.parametrize(
    ("name", "codec", "picture_s", "error_s"),
    [
        ("a.MP4", "aac", 0, 0),
        ("a.mov", "pcm_s24le", 0, 0),
        ("a.mkv", "aac", 0, 0.001),
        ("a.MTS", "ac3", 0, 0.01),
        ("a.m4a", "alac", None, 0),
        ("a.wv", "wavpack", None, 0),
        ("a.opus", "libopus", None, 0),
        ("a.mp3", "libmp3lame", None, 0),
    ],
)
def test_sound_is_on_time_and_the_same_wherever_reading_starts(tmp_path, name, codec, picture_s, error_s):
    audio = open_audio(encode(tmp_path / name, SOUND, codec, picture_s=picture_s))
    whole = audio.read()
    assert chirps_s(audio, [1, 6]) == pytest.approx([1, 6], abs=error_s)
    assert audio.duration_s == pytest.approx(7, abs=0.04 if error_s else 0) and audio.status == "ok"
    if not audio.contents.lossy:
        np.testing.assert_allclose(whole, SOUND, atol=1e-4)
    starts, sent = np.random.default_rng(0).integers(0, len(whole), 8), pickle.loads(pickle.dumps(audio))
    for start, part in zip(starts, in_threads(lambda at: sent.read(at, at + 100_000), starts)):
        np.testing.assert_array_equal(part, whole[start : start + 100_000])


@pytest.mark.parametrize(
    ("timing", "times_s", "remark"),
    [
        ({"picture_s": 0, "sound_s": 1.5}, [2.5, 7.5], "its sound starts 1.5 s after the picture"),
        ({"picture_s": 1}, [1, 6], ""),
        ({"picture_s": 0, "sound_s": -0.5}, [0.5, 5.5], ""),  # an edit list hides the start
        ({"picture_s": 0, "gap": (3, 4)}, [1, 6], "damaged: 1.0 s of gaps are read as silence"),
    ],
)
def test_times_are_those_that_a_player_shows(tmp_path, timing, times_s, remark):
    audio = open_audio(encode(tmp_path / "a.mp4", SOUND, **timing))
    assert chirps_s(audio, times_s) == pytest.approx(times_s, abs=0.001) and audio.remark == remark


def test_joined_streams_whose_clock_starts_anew_follow_each_other(tmp_path):
    path = encode(tmp_path / "a.mts", SOUND, "ac3")
    path.write_bytes(path.read_bytes() * 2)
    assert chirps_s(open_audio(path), [6, 8, 13]) == pytest.approx([6, 8, 13], abs=0.02)


@pytest.mark.parametrize(("name", "codec", "tracks"), [("a.mov", "pcm_s16le", 4), ("a.m4a", "alac", 1)])
def test_channels_count_on_through_the_tracks(tmp_path, name, codec, tracks):
    sounds = np.column_stack([hiss(0.2, seed=seed) for seed in range(8 if tracks > 1 else 2)])
    path, last = encode(tmp_path / name, sounds, codec, tracks=tracks), sounds.shape[1]
    for channel in (1, last - 1, last):
        np.testing.assert_allclose(open_audio(path, channel).read(), sounds[:, channel - 1], atol=1e-4)
    with pytest.raises(InputError, match=f"no channel {last + 1}: it has {last},"):
        open_audio(path, last + 1)


def test_a_video_cut_short_gives_what_is_there(tmp_path):
    path = encode(tmp_path / "a.mp4", SOUND, picture_s=0, movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    audio = open_audio(path)
    assert 3 < audio.duration_s < 4 and "cut short" in audio.status and chirps_s(audio, [1]) == [1]


def test_a_video_without_sound_says_so(tmp_path):
    with pytest.raises(InputError, match=r"a\.mp4 has no sound track"):
        open_audio(encode(tmp_path / "a.mp4", hiss(0.2), picture_s=0, tracks=0))


@pytest.mark.parametrize(
    "text", ["ffconcat version 1.0\nfile b.wav\n", "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:7,\nb.wav\n"]
)
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    sf.write("b.wav", SOUND, 48_000)
    (tmp_path / "a.mp4").write_text(text)
    with pytest.raises(InputError, match="not audio"):
        open_audio("a.mp4")


def test_tags_in_another_encoding_do_no_harm(tmp_path):
    path = encode(tmp_path / "a.m4a", SOUND, tags={"comment": "Cote d'Azur"})
    path.write_bytes(path.read_bytes().replace(b"Cote", "Côte".encode("latin-1")))
    audio = open_audio(path)
    assert audio.status == "ok" and audio.duration_s == pytest.approx(7)
