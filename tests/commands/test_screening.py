"""Which recordings are effort, and what recordings.csv says of them."""

import shutil

import guano
import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from encoded import encode, triggered
from seas import add, hiss, scene, sweep

import dolphinlab
from dolphinlab.commands import screening
from dolphinlab.commands.recordings import check_all, survey_file
from dolphinlab.files.audio import Audio, find_audio, open_audio, read_audio
from dolphinlab.files.comparison_inputs import read_observations
from dolphinlab.settings import Settings


def steps(samples):
    return np.round(samples * 32768).astype(np.int16)


def skipped(folder):
    checked = check_all(find_audio(folder), Settings())
    return {name: reason for name, reason in checked.items() if isinstance(reason, str)}


@pytest.mark.parametrize(
    ("samples", "dead"),
    [
        (np.zeros(96_000), True),
        (np.full(96_000, -0.3), True),
        (np.random.default_rng(0).integers(98, 103, 96_000) / 32768, True),
        (np.r_[0.9, -0.4, np.zeros(96_000)], True),
        (hiss(2) * 1e-7, True),
        (hiss(2) * 1e-4, False),
        (np.r_[np.zeros(200_000), sweep([8e3, 9e3], 0.01)], False),
    ],
)
def test_dead_is_no_sound_and_not_a_low_gain(tmp_path, samples, dead):
    sf.write(tmp_path / "a.wav", np.c_[hiss(5)[: len(samples)], samples], 48_000, "FLOAT")
    assert (screening.glimpse(open_audio(tmp_path / "a.wav", 2)) is None) == dead
    assert screening.glimpse(open_audio(tmp_path / "a.wav"))


def test_a_dead_channel_stays_dead_through_a_codec(tmp_path):
    path = encode(tmp_path / "a.opus", np.c_[np.zeros(96_000), hiss(2)], "libopus")
    assert screening.glimpse(open_audio(path, 1)) is None and screening.glimpse(open_audio(path, 2))


def test_compressed_samples_beyond_a_stale_size_are_remarked(tmp_path):
    sf.write(path := tmp_path / "a.wav", hiss(4), 48_000, "IMA_ADPCM")
    assert open_audio(path).status == "ok"
    before, name, after = path.read_bytes().partition(b"data")
    path.write_bytes(before + name + (8192).to_bytes(4, "little") + after[4:])
    assert "more follows than its header gives" in open_audio(path).status


def test_copies_are_known_by_their_samples(tmp_path):
    sound = steps(hiss(3))
    sf.write(tmp_path / "a.wav", sound, 48_000)
    shutil.copy(tmp_path / "a.wav", tmp_path / "a copy.wav")
    sf.write(tmp_path / "b.flac", sound, 48_000, "PCM_24")
    encode(tmp_path / "c.wv", sound / 32768, "wavpack")
    sf.write(tmp_path / "slower.wav", sound, 44_100)
    sf.write(tmp_path / "other end.wav", np.r_[sound[:-1], sound[:1]], 48_000)
    assert skipped(tmp_path) == dict.fromkeys(["a copy.wav", "b.flac", "c.wv"], "it is a copy of a.wav")


def test_files_that_differ_are_not_read_whole_to_tell(tmp_path, monkeypatch):
    for seed in range(3):
        sf.write(tmp_path / f"{seed}.wav", np.r_[np.zeros(48_000), hiss(9, seed=seed)], 48_000)
    lengths, inspected = [], Audio._inspected
    monkeypatch.setattr(
        Audio, "_inspected", lambda *given: lengths.append(len(given[1])) or inspected(*given)
    )
    assert skipped(tmp_path) == {} and 0 < sum(lengths) < 3 * 100_000


def test_a_video_beside_a_wav_counts_unless_that_is_its_own_sound(tmp_path):
    extracted, _ = read_audio(encode(tmp_path / "a.mp4", hiss(4), picture_s=0))
    sf.write(tmp_path / "a.wav", extracted[1_000:], 48_000)
    encode(tmp_path / "b.mp4", hiss(4, seed=1), picture_s=0)
    sf.write(tmp_path / "b.wav", hiss(4, seed=2), 48_000)
    assert skipped(tmp_path) == {"a.mp4": "it is a copy of a.wav"}


def test_the_silences_of_a_triggered_file_make_no_calls(tmp_path):
    sound, onsets_s = hiss(30) + 0.02, [4.2, 21.2]
    for onset_s in onsets_s:
        add(sound, onset_s, sweep([7e3, 13e3], 0.5))
    noises_s = [(at, at + 0.043) for at in np.arange(8, 12, 0.2)] + [(28, 28.34)]
    stored, _ = triggered(sound, sorted([(4, 5), (21, 22), *noises_s]))
    sf.write(tmp_path / "20240603_210000T.WAV", stored, 48_000)
    (source,) = check_all(find_audio(tmp_path), Settings()).values()
    calls = survey_file(source, scales := Settings().scales).survey.calls
    assert calls["start"] * scales.hop_s == pytest.approx(onsets_s, abs=0.02)


def test_the_table_gives_effort_and_start_times(tmp_path):
    (folder := tmp_path / "in").mkdir()
    sf.write(folder / "a.wav", steps(scene(["rise"] * 2)), 48_000)
    shutil.copy(folder / "a.wav", folder / "again.wav")
    notes = guano.GuanoFile(str(folder / "a.wav"))
    notes["GUANO|Version"], notes["Timestamp"] = "1.0", guano.parse_timestamp("2024-06-03T21:00:05-04:00")
    notes.write(make_backup=False)
    made = {"creation_time": "2024-06-04T08:00:00Z"}
    encode(folder / "b.MP4", scene(["rise"] * 3, seed=1), picture_s=0, sound_s=1, tags=made)
    encode(
        folder / "c.wav",
        hiss(1),
        "pcm_s16le",
        write_bext="1",
        tags={"origination_date": "2024-06-05", "origination_time": "09:30:00"},
    )
    sf.write(folder / "dead.wav", np.zeros(48_000), 48_000)
    for name in ("dT.WAV", "eT.WAV"):  # never triggered
        with sf.SoundFile(folder / name, "w", 48_000, 1) as file:
            file.comment = "Recorded at 22:00:00 03/06/2024 (UTC+1) by AudioMoth. Amplitude threshold was 9."
            file.write(triggered(np.zeros(192_000), [])[0])
    (folder / "5100.240603210005.sud").write_bytes(b"?")

    calls = dolphinlab.discover(folder, tmp_path / "out", report=False)
    table = pd.read_csv(tmp_path / "out/recordings.csv", index_col="file", keep_default_na=False)
    assert calls["onset_s"].tolist() == pytest.approx([0.5, 1.5, 1.5, 2.5, 3.5], abs=0.02)
    assert table["start_time"].to_dict() == {
        "5100.240603210005.sud": "2024-06-03T21:00:05",
        "a.wav": "2024-06-03T21:00:05-04:00",
        "again.wav": "",
        "b.MP4": "2024-06-04T08:00:00+00:00",
        "c.wav": "2024-06-05T09:30:00",
        "dT.WAV": "2024-06-03T22:00:00+01:00",
        "dead.wav": "",
        "eT.WAV": "2024-06-03T22:00:00+01:00",
    }
    metadata = pd.DataFrame({"file": table.index, "context": ["play", "rest"] * 4})
    effort_s = (
        read_observations(tmp_path / "out", metadata).stretches.set_index("file")["minutes"].dropna() * 60
    )
    assert effort_s.to_dict() == pytest.approx(
        {"a.wav": 3, "b.MP4": 5, "c.wav": 1, "dT.WAV": 4, "eT.WAV": 4},
        abs=0.022,  # an AAC packet
    )
