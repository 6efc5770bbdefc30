import shutil

import numpy as np
import pytest
import soundfile
from small_run import discovered, recorded  # noqa: F401

from dolphinlab.errors import InputError
from dolphinlab.files import analysed_audio
from dolphinlab.files.audio import Audio, read_audio
from dolphinlab.files.folders import ResultFolder


@pytest.fixture
def result(discovered):  # noqa: F811
    return ResultFolder(discovered)


def test_a_whistle_lies_in_its_spectrogram_where_its_contour_says(result):
    call = result.calls.query("kind == 'tonal'").sort_values("snr_db").iloc[-1]
    level, points = result.spectrogram(call.file, call.onset_s, call.offset_s), result.contours([call.id])
    assert level.times_s[[0, -1]] == pytest.approx([call.onset_s, call.offset_s], abs=result.scales.hop_s)
    loudest_hz = np.interp(points["time_s"], level.times_s, level.frequencies_hz[level.values.argmax(axis=1)])
    assert np.median(np.abs(loudest_hz - points["frequency_hz"])) < 100
    assert set(points["id"]) == {call.id} and result.contours([]).empty


def test_every_table_spells_a_file_so_that_its_audio_is_found(result):
    for table in (result.calls, result.patterns):
        assert table["file"].nunique() == 3 and all(map(result.has_audio, table["file"]))


def test_samples_are_the_files_own(result):
    file = result.calls["file"][0]
    whole, rate_hz = read_audio(result.paths[file])
    assert np.array_equal(result.samples(file, 1, 2)[0], whole[rate_hz : 2 * rate_hz])
    assert np.array_equal(result.samples(file, -1, 99)[0], whole)


def test_times_beyond_a_recording_give_what_there_is(result):
    file, duration_s = result.recordings.query("status == 'ok'").iloc[0][["file", "duration_s"]]
    assert len(result.spectrogram(file, -5, 99).values) == result.scales.frames(duration_s)
    assert len(result.spectrogram(file, 98, 99).values) == 1


def test_only_the_surroundings_are_read(result, monkeypatch):
    asked, blocks = [], Audio.blocks
    monkeypatch.setattr(Audio, "blocks", lambda self, a, b: asked.append(b - a) or blocks(self, a, b))
    result.spectrogram(result.calls["file"][0], 4, 4.2)
    assert 0 < sum(asked) < 2 * 48_000


def test_corrections_are_applied(discovered, tmp_path):  # noqa: F811
    folder = shutil.copytree(discovered, tmp_path / "copy")
    before = ResultFolder(folder).calls
    ResultFolder(folder).corrections.reject([before["id"][0]])
    assert list(ResultFolder(folder).calls["id"]) == list(before["id"][1:])


def test_moved_audio_is_named_and_can_be_pointed_at(result, recorded, tmp_path):  # noqa: F811
    file = result.calls["file"][0]
    expected = result.samples(file, 0, 1)[0]
    moved = recorded.rename(tmp_path / "moved")
    try:
        assert not result.has_audio(file)
        with pytest.raises(InputError, match="no longer where"):
            result.spectrogram(file, 0, 1)
        assert np.array_equal(ResultFolder(result.folder, moved).samples(file, 0, 1)[0], expected)
    finally:
        moved.rename(recorded)


def test_other_recordings_of_the_same_names_are_refused(result, tmp_path):
    samples, rate_hz = read_audio(result.paths["second.wav"])
    soundfile.write(tmp_path / "second.wav", samples[::-1], rate_hz)
    other = ResultFolder(result.folder, tmp_path)
    assert not other.has_audio("second.wav")
    with pytest.raises(InputError, match=r"is not the recording second\.wav that was analysed"):
        other.samples("second.wav", 0, 1)


def test_a_recording_is_read_whole_only_if_it_was_touched_and_then_once(result, tmp_path, monkeypatch):
    read, digest = [], analysed_audio.digest
    monkeypatch.setattr(analysed_audio, "digest", lambda path: read.append(path) or digest(path))
    copy = shutil.copy(result.paths["second.wav"], tmp_path / "second.wav")
    for opened in (result, ResultFolder(result.folder, tmp_path)) * 2:
        assert opened.has_audio("second.wav")
    assert copy in read and len(read) == len(set(read)) == 1


def test_other_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match="not a dolphinlab result folder"):
        ResultFolder(tmp_path)
    (tmp_path / "run.json").write_text('{"format_version": 1, "command": "compare"}')
    with pytest.raises(InputError, match="no finished run"):
        ResultFolder(tmp_path)
