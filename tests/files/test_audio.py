import os
import struct
import sys
from dataclasses import replace

import guano
import numpy as np
import pytest
import soundfile as sf
from encoded import encode, triggered
from seas import hiss, sweep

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
        ("a.AU", "AU", "PCM_16"),
        ("a.caf", "CAF", "PCM_24"),
        ("a.caf", "CAF", "ALAC_16"),
        ("a.w64", "W64", "PCM_16"),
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


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
def test_ogg_is_decoded_as_by_libsndfile(tmp_path, subtype):
    sf.write(path := tmp_path / "a.ogg", TONE, 48_000, subtype)
    np.testing.assert_allclose(read_audio(path)[0], sf.read(path)[0], atol=1e-3)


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
    assert str in map(type, names) and bytes not in map(type, names)  # Windows misreads bytes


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


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + b"\0" * (len(content) % 2)


def wav_with(path, samples, rate_hz=48_000, *, before=b"", after=b"", size=None):
    data = np.round(np.asarray(samples) * 32768).astype("<i2").tobytes()
    form = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, rate_hz, 2 * rate_hz, 2, 16))
    declared = b"data" + struct.pack("<I", len(data) if size is None else size)
    path.write_bytes(chunk(b"RIFF", b"WAVE" + form + before + declared + data + after))
    return path


@pytest.mark.parametrize("declared", [0, 48_000])
@pytest.mark.parametrize(
    ("layout", "subtype"),
    [("WAV", "PCM_24"), ("WAV", "FLOAT"), ("RF64", "PCM_16"), ("AIFF", "PCM_16"), ("AU", "PCM_16")],
)
def test_a_header_that_was_not_brought_up_to_date_hides_nothing(tmp_path, layout, subtype, declared):
    path, both = tmp_path / "a.wav", np.c_[TONE[::-1], TONE]
    sf.write(path, both[:0], 48_000, subtype, format=layout)
    header = path.stat().st_size
    sf.write(path, both[:declared], 48_000, subtype, format=layout)
    stale = path.read_bytes()[:header]
    sf.write(path, both, 48_000, subtype, format=layout)
    path.write_bytes(stale + path.read_bytes()[header:])
    audio = open_audio(path, channel=2)
    np.testing.assert_allclose(audio.read(), TONE, atol=1e-4)
    np.testing.assert_allclose(audio.read(100_001, 100_100), TONE[100_001:100_100], atol=1e-4)
    assert audio.status == f"ok; its header gives only {declared / 48_000:.1f} s, but all of it is analysed"


@pytest.mark.parametrize("size", [None, 0, 1_000])
def test_what_follows_the_samples_is_not_taken_for_sound(tmp_path, size):
    notes = chunk(b"LIST", b"INFO" + chunk(b"ICMT", b"truncated\0")) + chunk(b"guan", b"TE: 2\n")
    (tmp_path / "truncated").mkdir()
    audio = open_audio(wav_with(tmp_path / "truncated/a.wav", TONE, after=notes, size=size))
    assert (audio.frames, audio.rate_hz) == (len(TONE), 96_000) and "cut short" not in audio.status
    for number, after in enumerate([bytes(9_000), b"TAG" + b"x" * 125, chunk(b"odd1", b"abc" * 99)]):
        audio = open_audio(wav_with(tmp_path / f"truncated/{number}.wav", TONE, after=after))
        assert (audio.frames, audio.status) == (len(TONE), "ok")


@pytest.mark.skipif(sys.platform == "win32", reason="the file would really take 4 GB")
@pytest.mark.parametrize("size", [(2**32 + 4 * len(TONE)) % 2**32, 2**32 - 1])
def test_a_wav_over_4_gb_is_read_to_its_end(tmp_path, size):
    path = wav_with(tmp_path / "a.wav", TONE, size=size)
    with path.open("r+b") as stream:
        data = stream.read()[44:]
        stream.seek(2**32, os.SEEK_CUR)
        stream.write(data)
    audio = open_audio(path)
    assert audio.frames == 2**31 + 2 * len(TONE)
    np.testing.assert_allclose(audio.read(audio.frames - len(TONE)), TONE, atol=1e-4)


@pytest.mark.parametrize("declared", [0, 48_000])
def test_a_flac_left_by_a_power_cut_gives_all_its_whole_frames(tmp_path, declared):
    sf.write(path := tmp_path / "a.flac", TONE, 48_000)
    data = path.read_bytes()
    path.write_bytes(data[:22] + declared.to_bytes(4, "big") + bytes(16) + data[42:-20])
    samples = open_audio(path).read()
    assert len(samples) == len(TONE) // 4096 * 4096
    np.testing.assert_allclose(samples, TONE[: len(samples)], atol=1e-4)


def test_damage_inside_a_flac_costs_only_that_place(tmp_path):
    sf.write(path := tmp_path / "a.flac", sound := hiss(6), 48_000)
    data = path.read_bytes()
    path.write_bytes(data[:150_000] + bytes(500) + data[150_500:])
    audio = open_audio(path)
    assert 0 < (np.abs(audio.read() - sound) > 1e-4).sum() <= 5 * 4096 and "damaged" in audio.status


def test_mp3s_without_a_tag_or_joined_are_read_whole(tmp_path):
    fading = np.r_[hiss(1) * 20, TONE]  # the bit rate of its start would make it seem short
    sf.write(path := tmp_path / "a.mp3", fading, 48_000, bitrate_mode="VARIABLE", compression_level=0.2)
    data, slower = path.read_bytes(), encode(tmp_path / "b.mp3", np.c_[TONE, TONE], "libmp3lame", 24_000)
    joined = {
        "bare": data[data.index(b"\xff\xfb", 9) :],
        "two": data * 2,
        "mixed": data + slower.read_bytes(),
    }
    for (name, content), length_s in zip(joined.items(), [4, 8, 10]):
        (path := tmp_path / f"{name}.mp3").write_bytes(content)
        samples, rate_hz = read_audio(path)
        assert len(samples) / rate_hz == pytest.approx(length_s, abs=0.15)
        assert samples[-rate_hz : -rate_hz // 2].std() == pytest.approx(0.5 / np.sqrt(2), rel=0.1)


def test_an_mp3_far_beyond_full_scale_keeps_its_low_bands(tmp_path):
    path = encode(tmp_path / "a.mp3", 150 + 100 * hiss(1), "libmp3lame")
    assert np.median(read_audio(path)[0]) == pytest.approx(150, rel=0.1)


def test_joined_wavs_do_not_pass_for_the_first_alone(tmp_path):
    path = wav_with(tmp_path / "a.wav", TONE)
    path.write_bytes(path.read_bytes() * 2)
    assert "joined WAVs" in open_audio(path).status


@pytest.mark.parametrize(("header_hz", "factor", "true_hz"), [(38_400, 10, 384_000), (384_000, 10, 384_000)])
def test_time_expansion_is_undone_once(tmp_path, header_hz, factor, true_hz):
    sf.write(path := tmp_path / "a.wav", TONE, header_hz)
    notes = guano.GuanoFile(str(path))
    notes["GUANO|Version"], notes["TE"], notes["Samplerate"] = "1.0", factor, true_hz
    notes.write(make_backup=False)
    assert (open_audio(path).rate_hz, open_audio(path).frames) == (true_hz, len(TONE))


@pytest.mark.parametrize(("minute", "second", "status"), [(0, 2, "ok"), (5, 0, "ok; duty-cycled")])
def test_an_x_wav_says_if_it_is_duty_cycled(tmp_path, minute, second, status):
    starts = [(21, 0, 0), (21, minute, second)]
    parts = [struct.pack("<6BH4I8x", 24, 6, 3, *at, 0, 0, 192_000, 0, 48_000) for at in starts]
    harp = chunk(b"harp", b"\1" + bytes(55) + b"".join(parts))
    audio = open_audio(wav_with(tmp_path / "a.x.wav", hiss(4), before=harp))
    assert audio.status.split(":")[0] == status and ("298 s" in audio.status) == bool(minute)


@pytest.mark.parametrize("name", ["20240603_210000T.WAV", "renamed.wav", "20240603_210000T.flac"])
def test_a_triggered_file_has_its_silences_back(tmp_path, name):
    stored, whole = triggered(hiss(12), [(1, 2.36), (5, 5.1), (8, 11)], lead=12)
    sf.write(tmp_path / name, stored, 48_000)
    audio = open_audio(tmp_path / name)
    np.testing.assert_array_equal(audio.read(), whole)
    for start in np.random.default_rng(0).integers(0, len(whole), 20):
        np.testing.assert_array_equal(audio.read(start, start + 70_000), whole[start : start + 70_000])
    assert audio.status == "ok; triggered: 4.5 s were stored, and the rest counts as silent"


@pytest.mark.parametrize(
    ("samples", "clipped"),
    [
        (TONE * 1.99, False),
        (hiss(3) * 15, False),
        (hiss(3) / 300, False),
        (np.clip(TONE * 2.2, -1, 1), True),
        (np.clip(TONE * 2.2, -1, 1) / 4, True),
        (np.clip(hiss(3) * 35, -1, 1), True),
    ],
)
def test_clipping_is_remarked_at_any_level(tmp_path, samples, clipped):
    sf.write(tmp_path / "a.wav", samples, 48_000)
    (audio := open_audio(tmp_path / "a.wav")).read()
    assert ("clipped" in audio.status) == clipped


def test_a_channel_that_dies_on_the_way_is_remarked(tmp_path):
    sf.write(tmp_path / "a.wav", np.r_[hiss(1), np.zeros(15 * 48_000)], 48_000)
    (audio := open_audio(tmp_path / "a.wav")).read()
    assert "about 14 s are digital silence" in audio.status


def test_other_recorders_files_are_named_unless_they_were_converted(tmp_path):
    for name in ("a.sud", "a.wav", "b.SUD", "c.w4v", "d.MP4", "e.jpg"):
        (tmp_path / name).write_bytes(b"?")
    assert list(find_audio(tmp_path)) == ["a.wav", "b.SUD", "c.w4v", "d.MP4"]
    with pytest.raises(InputError, match=r"b\.SUD .* Convert it to WAV with SoundTrap Host"):
        open_audio(tmp_path / "b.SUD")
