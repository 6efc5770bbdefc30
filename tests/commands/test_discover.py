import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile as sf
import soxr
from seas import add, hiss, pulses, scene, sweep

import dolphinlab
from dolphinlab import InputError
from dolphinlab.commands import recordings, workers
from dolphinlab.files import archives, exports
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.folders import ResultFolder
from dolphinlab.files.repertoires import read_repertoire
from dolphinlab.views.review.panel import Review

SHAPES = ["rise", "arch", "fall"] * 2
TABLES = ["calls.csv", "patterns.csv", "rules.csv", "recordings.csv", "contours.csv", "repertoire.npz"]


def cli(*arguments):
    line = [sys.executable, "-c", "from dolphinlab.cli import main; main()", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)


def discover(audio, out=None, **options):
    return dolphinlab.discover(audio, out, report=False, **options)


def written(path, samples, rate=48_000, subtype=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    sf.write(path, samples, rate, subtype)
    return path


def contents(folder):
    return {name: (folder / name).read_bytes() for name in TABLES}


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audio")
    for seed in range(3):
        written(folder / f"day {seed}/a.wav", scene(SHAPES, seed=seed))
    return folder


@pytest.fixture(scope="module")
def learned(audio, tmp_path_factory):
    out = tmp_path_factory.mktemp("learned")
    discover(audio, out)
    return out


@pytest.fixture(scope="module")
def names(learned):
    return pd.read_csv(learned / "calls.csv")["type"].tolist()[:3]


def test_each_shape_becomes_one_type_and_patterns_lie_on_the_calls(learned, names):
    calls, patterns = pd.read_csv(learned / "calls.csv"), pd.read_csv(learned / "patterns.csv")
    assert sorted(names) == ["t01", "t02", "t03"] and calls["type"].tolist() == names * 6
    assert calls["file"].unique().tolist() == [f"day {seed}/a.wav" for seed in range(3)]
    assert calls["onset_s"].tolist() == pytest.approx([0.5, 1.5, 2.5, 3.5, 4.5, 5.5] * 3, abs=0.02)
    assert calls["id"].is_unique and set(pd.read_csv(learned / "contours.csv")["id"]) == set(calls["id"])
    assert (patterns["offset_s"] - patterns["onset_s"]).sum() == pytest.approx(
        calls["duration_s"].sum(), rel=0.15
    )
    assert not any(path.is_dir() for path in (learned / ".dolphinlab").iterdir())  # no work is left over


def test_the_command_line_on_one_core_gives_the_same_bytes(audio, learned, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    done = cli("discover", audio, "--out", tmp_path, "--no-report")
    assert "Recordings: 3. Calls: 18 (0 untyped). Types: 3." in done.stderr
    assert contents(tmp_path) == contents(learned)


def test_annotating_the_same_audio_repeats_the_result(audio, learned, tmp_path):
    dolphinlab.annotate(learned, audio, tmp_path, report=False)
    assert contents(tmp_path) == contents(learned)


@pytest.mark.parametrize(
    ("name", "rate", "gain", "offset"),
    [
        ("a.wav", 44_100, 1, 0.3),
        ("a.aiff", 96_000, 1, 0),
        ("a.flac", 250_000, 5, 0),
        ("a.mp3", 48_000, 5, 0),
        ("f.wav", 48_000, 1e-5, 0),
        ("f.wav", 48_000, 3e4, 0),
    ],
)
def test_any_format_rate_gain_or_offset_gives_the_same_calls(
    learned, names, tmp_path, name, rate, gain, offset
):
    samples = scene(SHAPES[:3], seed=9)
    plain = dolphinlab.annotate(learned, written(tmp_path / "plain.wav", samples))
    path = written(
        tmp_path / name,
        gain * soxr.resample(samples, 48_000, rate) + offset,
        rate,
        "FLOAT" if name == "f.wav" else None,
    )
    calls = dolphinlab.annotate(learned, path)
    assert calls["type"].tolist() == plain["type"].tolist() == names
    np.testing.assert_allclose(calls[["onset_s", "offset_s"]], plain[["onset_s", "offset_s"]], atol=0.02)
    np.testing.assert_allclose(calls[["low_hz", "high_hz"]], plain[["low_hz", "high_hz"]], atol=200)


def test_new_sounds_stay_untyped(learned, tmp_path):
    samples = add(scene([(9_000, 12_000) * 5, (4_000, 4_100)]), 2.3, pulses(400, 0.4))
    calls = dolphinlab.annotate(learned, written(tmp_path / "new.wav", samples))
    assert calls[["kind", "type", "confidence"]].to_numpy().tolist() == [["tonal", "", 0]] * 2 + [
        ["pulsed", "", 0]
    ]


def test_overlapping_whistles_are_typed_by_their_own_lines(audio, tmp_path):
    both = scene(["rise"] * 6) + scene([(19_000, 5_000)] * 6, seed=1)
    calls = discover([audio, written(tmp_path / "both.wav", both / 1.4)])
    flagged, single = calls[calls["overlap"]], calls[~calls["overlap"]]
    assert set(flagged["file"]) == {"both.wav"} and len(flagged) == 12 and len(single) == 18
    (rise,), (dive,) = (set(own["type"]) for _, own in flagged.groupby(flagged["high_hz"] > 16_000))
    assert rise in set(single["type"]) and dive not in {"", *single["type"]}
    assert flagged["id"].is_unique and flagged["onset_s"].duplicated().any()


def test_channels_are_chosen_and_never_mixed(learned, tmp_path):
    path = written(tmp_path / "two.wav", np.c_[hiss(2), scene(["rise"])])
    assert dolphinlab.annotate(learned, path).empty
    assert len(dolphinlab.annotate(learned, path, tmp_path / "out", channel=2, report=False)) == 1
    assert pd.read_csv(tmp_path / "out/recordings.csv")["channel"].tolist() == [2]


def test_bad_files_are_named_and_stop_nothing(learned, tmp_path, caplog):
    folder, samples = tmp_path / "in", scene(SHAPES)
    written(folder / "good.wav", samples)
    written(folder / "empty.wav", [])
    written(folder / "slow.wav", hiss(1, 4_000), 4_000)
    written(folder / "narrow.wav", hiss(1, 22_050), 22_050)
    written(folder / "wild.wav", np.r_[samples, np.nan, 1e30], subtype="FLOAT")
    (folder / "junk.wav").write_bytes(bytes(range(256)) * 9)
    (folder / "._good.wav").write_bytes(b"\0\5\26\7")
    (folder / "gone.wav").symlink_to(tmp_path / "nowhere.wav")
    for name in ("cut.wav", "cut.flac"):
        whole = written(folder / name, samples).read_bytes()
        (folder / name).write_bytes(whole[: int(len(whole) * 0.47)])
    calls = dolphinlab.annotate(learned, folder, tmp_path / "out", report=False)
    assert calls["file"].value_counts().to_dict() == {
        "good.wav": 6,
        "wild.wav": 6,
        "cut.wav": 3,
        "cut.flac": 3,
    }
    status = pd.read_csv(tmp_path / "out/recordings.csv").set_index("file")["status"]
    skipped = status[status.str.startswith("skipped")]
    assert set(skipped.index) == {"empty.wav", "slow.wav", "junk.wav", "gone.wav"} and len(status) == 9
    assert "4000 Hz is too low" in status["slow.wav"] and "11025 Hz" in status["narrow.wav"]
    assert all(name in caplog.text for name in status.index.drop("good.wav"))


@pytest.mark.parametrize(
    ("samples", "code", "message"),
    [
        (None, 1, "No audio files"),
        (hiss(2), 0, "No calls were found"),
        (add(hiss(2), 1, sweep([8e3, 9e3], 0.15)), 0, "too little signal"),
    ],
)
def test_too_little_gets_a_plain_message(tmp_path, samples, code, message):
    (tmp_path / "in").mkdir()
    if samples is not None:
        written(tmp_path / "in/a.wav", samples)
    done = cli("discover", tmp_path / "in", "--out", tmp_path / "out", "--no-report")
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (code, True, False)
    assert (tmp_path / "out/calls.csv").exists() == (code == 0)


def test_clips_are_whole_calls_and_their_repertoire_serves_long_recordings(audio, tmp_path):
    for seed, shape in enumerate(SHAPES * 2):
        written(tmp_path / f"clips/{seed:02}.wav", scene([shape], seed=seed)[19_200:57_600])
    written(tmp_path / "clips/zeros.wav", np.zeros(38_400))
    calls = discover(tmp_path / "clips", tmp_path / "out", clips=True)
    assert calls[["onset_s", "offset_s", "duration_s"]].drop_duplicates().to_numpy().tolist() == [
        [0, 0.8, 0.8]
    ]
    names = calls["type"].tolist()[:3]
    assert len(set(names)) == 3 and calls["type"].tolist() == names * 4  # the dead clip is no call
    clip = dolphinlab.annotate(tmp_path / "out", tmp_path / "clips/01.wav", clips=True)
    assert clip["offset_s"].tolist() == [0.8]
    for repeats in (1, 4):
        path = written(tmp_path / "recording.wav", scene(SHAPES[:3] * repeats, seed=5))
        assert dolphinlab.annotate(tmp_path / "out", path)["type"].tolist() == names * repeats


@pytest.mark.parametrize("form", ["raven", "folders"])
def test_examples_of_noise_teach_the_forest_to_turn_it_down(tmp_path, caplog, form):
    def with_rattles(seed):
        samples = scene(SHAPES, seed=seed)
        for onset_s in (1.2, 3.2):
            add(samples, onset_s, pulses(500, 0.15))
        return samples

    path = written(tmp_path / "in/a.wav", with_rattles(0))
    if form == "raven":
        rows = [f"{i + 1}\t{i + 0.5}\t{i + 1}\twhistle" for i in range(6)] + ["7\t1.2\t1.35\tBoat noise"]
        examples = tmp_path / "a.Table.1.selections.txt"
        examples.write_text("\n".join(["Selection\tBegin Time (s)\tEnd Time (s)\tAnnotation", *rows]))
        assert len(discover(path, examples=examples)) == 8 and "taken for calls: 'Boat noise'" in caplog.text
        with pytest.raises(InputError, match=r"noise label 'boat'.*'Boat noise'"):
            discover(path, examples=examples, noise="boat")
    else:
        examples = tmp_path / "catalogue"
        written(examples / "noise/1.wav", add(hiss(1), 0.4, pulses(500, 0.15)))
        for shape in SHAPES[:3]:
            written(examples / f"rain call/{shape}.wav", scene([shape]))
    assert len(discover(path)) == 8
    noise = ["boat Noise"] if form == "raven" else []
    assert discover(path, tmp_path / "out", examples=examples, noise=noise)["kind"].tolist() == ["tonal"] * 6
    removed = ResultFolder(tmp_path / "out").removed
    assert (
        removed["onset_s"].tolist() == pytest.approx([1.2, 3.2], abs=0.03)
        and "examples of noise): 2." in caplog.text
    )
    assert len(dolphinlab.annotate(tmp_path / "out", written(tmp_path / "b.wav", with_rattles(1)))) == 6


def test_a_folder_keeps_its_run_unless_asked_and_its_corrections_always(audio, learned, tmp_path):
    out = shutil.copytree(learned, tmp_path / "out")
    with pytest.raises(InputError, match="--overwrite"):
        discover(audio, out, seed=1)
    with pytest.raises(InputError, match="of their own"):
        dolphinlab.annotate(out, audio, out, overwrite=True)
    assert contents(out) == contents(learned)
    discover(audio / "day 0", out, overwrite=True)
    assert [path.name for path in (out / "raven").rglob("*.txt")] == ["a.wav.selections.txt"]
    Corrections(out).rename("t01", "mine")
    with pytest.raises(InputError, match="corrections"):
        discover(audio, out, overwrite=True)
    assert "mine" in set(discover(audio / "day 0", out)["type"])


@pytest.mark.parametrize("shapes", [SHAPES, []])
def test_the_same_command_again_keeps_what_the_user_edited(tmp_path, shapes):
    path, out = written(tmp_path / "a.wav", scene(shapes)), tmp_path / "out"
    first = discover(path, out)
    (table := out / "raven/a.wav.selections.txt").write_text("edited in Raven")
    pd.testing.assert_frame_equal(discover(path, out), first, check_dtype=False, check_index_type=False)
    assert table.read_text() == "edited in Raven"
    discover(path, out, overwrite=True)
    dolphinlab.export(out)
    assert table.read_text() == "edited in Raven"


def test_the_users_own_tables_survive_results_in_their_project(tmp_path, caplog):
    written(tmp_path / "audio/a.wav", scene(SHAPES))
    mine = {
        "raven/a.Table.1.selections.txt": "Selection\tBegin Time (s)\tEnd Time (s)\tType\n1\t0.5\t1\tup\n"
    }
    mine["audacity/a.wav.txt"] = "0.5\t1\tup\n"
    for name, text in mine.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    discover(tmp_path / "audio", tmp_path, examples=tmp_path / "raven", overwrite=True)
    assert all((tmp_path / name).read_text() == text and name in caplog.text for name, text in mine.items())


def test_a_folder_of_format_1_is_set_aside_and_its_exports_are_replaced(learned, tmp_path):
    out = shutil.copytree(learned, tmp_path / "out", ignore=shutil.ignore_patterns(".*"))
    shutil.copy(Path(__file__).parents[1] / "stored/format-1/run.json", out)
    for name, text in exports.texts(Corrections(out).calls(), pd.read_csv(out / "recordings.csv")).items():
        (out / name).write_bytes(text.encode())  # format 1 gave no paths
    (out / "rules.csv").write_text("rule,sequences\np01 p02,3\n")  # an empty table would equal its successor
    before = contents(out)
    discover(written(tmp_path / "b.wav", hiss(1)), out, overwrite=True)
    assert contents(out / "kept-1") == before and not (out / "repertoire.npz").exists()
    assert [path.name for path in (out / "raven").rglob("*.txt")] == ["b.wav.selections.txt"]


@pytest.mark.parametrize("mishap", ["gone", "replaced"])
@pytest.mark.parametrize("verb", ["discover", "annotate"])
def test_audio_lost_after_its_calls_are_found_stops_the_run(learned, tmp_path, monkeypatch, verb, mishap):
    samples = scene(SHAPES, seed=8)  # unlike any that `learned` has surveyed
    path, out = written(tmp_path / "a.wav", samples), shutil.copytree(learned, tmp_path / "out")
    arguments, survey = [learned] * (verb == "annotate") + [path, out], recordings.survey_file

    def survey_then_lose(*others, **options):
        found = survey(*others, **options)
        path.unlink() if mishap == "gone" else written(path, hiss(7))
        return found

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"a\.wav (can no longer|changed)"):
        patch.setattr(recordings, "survey_file", survey_then_lose)
        getattr(dolphinlab, verb)(*arguments, report=False, overwrite=True)
    assert contents(out) == contents(learned)
    written(path, samples)
    types = getattr(dolphinlab, verb)(*arguments, report=False, overwrite=True)["type"].tolist()
    assert len(set(types)) == 3 and types[:3] == types[3:]


def test_a_run_of_other_code_is_not_returned_as_our_own(tmp_path, monkeypatch):
    path, weights = written(tmp_path / "a.wav", hiss(1)), tmp_path / "package/discovery/calls/map.onnx"
    weights.parent.mkdir(parents=True)
    weights.write_text("old")
    monkeypatch.setattr(workers, "_PACKAGE", tmp_path / "package")
    discover(path, tmp_path / "out")
    (weights.parent / "__pycache__").mkdir()
    (weights.parent / "__pycache__/kernel.nbc").touch()
    discover(path, tmp_path / "out")
    weights.write_text("new")
    with pytest.raises(InputError, match=r"differs in: code\)"):
        discover(path, tmp_path / "out")


@pytest.mark.parametrize("ledger", [True, False])
def test_types_changed_in_the_table_reach_annotate_and_the_review_builds_on_them(
    audio, learned, names, tmp_path, ledger
):
    ignore = None if ledger else shutil.ignore_patterns(".*")
    folder = shutil.copytree(learned, tmp_path / "edited", ignore=ignore)
    calls = pd.read_csv(folder / "calls.csv")
    calls["type"] = calls["type"].replace({names[0]: "rise", names[1]: names[2], names[2]: names[1]})
    calls.loc[4, "type"] = "odd one"
    calls.to_csv(folder / "calls.csv", index=False)
    assert dolphinlab.annotate(folder, audio)["type"].tolist() == calls["type"].tolist()
    Corrections(folder).rename(names[1], "fall")
    new = dolphinlab.annotate(folder, written(tmp_path / "new.wav", scene(["rise", "fall"], seed=9)))
    assert new["type"].tolist() == ["rise", "fall"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channel": "2"}, "channel must be a whole number, not '2'"),
        ({"seed": 1.5}, "seed must be a whole number"),
        ({"clips": "no"}, "clips must be True or False"),
        ({"low_hz": "4 kHz"}, "low_hz must be a number"),
        ({"preset": ["orca"]}, "preset must be text"),
        ({"audio": [None]}, "audio must be text or a path or a list of such"),
        ({"out": 3}, "out must be text or a path"),
        ({"noise": "boat"}, "there are no examples"),
        ({"out": "a.wav/out"}, "Cannot make or write to the folder"),
        ({"out": "loop"}, "Cannot make or write to the folder"),
        ({"audio": "loop"}, "loop cannot be read .*symbolic links"),
        ({"examples": "loop"}, "loop does not exist"),
    ],
)
def test_a_wrong_argument_gets_a_plain_message(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    written(tmp_path / "a.wav", hiss(1))
    Path("loop").symlink_to("loop")
    with pytest.raises(InputError, match=message):
        discover(**{"audio": "a.wav"} | options)


def test_numpy_numbers_and_generators_are_good_arguments(learned, audio):
    assert len(dolphinlab.annotate(learned, audio.glob("day 0/*"), channel=np.int64(1))) == 6


def test_what_cannot_be_read_is_listed_with_its_cause(learned, tmp_path, monkeypatch):
    def forbidding(function):  # as permissions would, which do not bind root
        def attempt(path, *others, **options):
            if "private" in str(path):
                raise PermissionError(13, "Permission denied", str(path))
            return function(path, *others, **options)

        return attempt

    for name in ("good.wav", "private.wav", "private/a.wav"):
        written(tmp_path / "in" / name, hiss(1))
    for name in ("loop", "loop.wav"):
        (tmp_path / "in" / name).symlink_to(name)
    with monkeypatch.context() as patch:
        for owner, name in [(os, "scandir"), (os, "listdir"), (Path, "open")]:
            patch.setattr(owner, name, forbidding(getattr(owner, name)))
        dolphinlab.annotate(learned, tmp_path / "in", tmp_path / "out", report=False)
        with pytest.raises(InputError, match=r"private cannot be read \(Permission denied"):
            discover(tmp_path / "in/private")
    status = pd.read_csv(tmp_path / "out/recordings.csv").set_index("file")["status"]
    assert status[["private", "private.wav"]].str.contains("skipped: .*Permission denied").all()
    assert status[["loop", "loop.wav"]].str.contains("skipped: .*symbolic links").all()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("descriptions.npy", b"'shape': (", b"'shape': ((", "descriptions.npy is missing or damaged"),
        ("descriptions.npy", b"\nc", b"\nd", "descriptions.npy is missing or damaged"),
        ("run.json", b"}", b"", "run.json is damaged"),
        ("run.json", b'"hop_s"', b'"hop"', "run.json is damaged"),
        ("run.json", b'"path"', b'"pat"', "run.json is damaged"),
        ("run.json", b'"channel": 1', b'"channel": "left"', "run.json is damaged"),
        ("calls.csv", b"kind", b"sort", "calls.csv has no column 'kind'"),
        ("calls.csv", b"confidence", b"sure", "calls.csv has no column 'confidence'"),
    ],
)
def test_a_damaged_part_of_a_folder_is_named(learned, tmp_path, name, old, new, message):
    path = shutil.copytree(learned, tmp_path / "copy") / name
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        Review(path.parent)


def test_a_killed_run_resumes_and_redoes_what_changed(audio, tmp_path, monkeypatch):
    folder, surveyed, survey = shutil.copytree(audio, tmp_path / "in"), [], recordings.survey_file

    def counted(source, *others, **options):
        surveyed.append(source.audio.path.parent.name)
        return survey(source, *others, **options)

    def killed(*_, **__):
        raise KeyboardInterrupt

    def run(**options):
        surveyed.clear()
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(recordings, "transcribe", killed)
            discover(folder, tmp_path / "out", **options)
        return sorted(surveyed)

    monkeypatch.setattr(recordings, "survey_file", counted)
    assert run() == run(low_hz=3_000) == ["day 0", "day 1", "day 2"]
    assert run() == [] and not (tmp_path / "out/calls.csv").exists()
    changed = folder / "day 1/a.wav"
    shutil.copystat(audio / "day 1/a.wav", written(changed, scene(SHAPES[::-1])))  # same size and date
    assert run() == ["day 1"]
    discover(folder, tmp_path / "out")
    discover(folder, tmp_path / "fresh")
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")


@pytest.mark.parametrize("damage", ["cut", "flipped", "text", "part missing", "newer"])
def test_a_damaged_or_newer_repertoire_gets_a_clear_error(audio, learned, tmp_path, monkeypatch, damage):
    path = shutil.copytree(learned, tmp_path / "copy") / "repertoire.npz"
    whole, (facts, arrays) = path.read_bytes(), archives.load_model(path, "repertoire")
    if damage == "newer":
        with monkeypatch.context() as patch:
            patch.setattr(archives, "FORMAT_VERSION", 99)
            archives.save_model(path, "repertoire", facts, arrays)
    elif damage == "part missing":
        archives.save_model(path, "repertoire", facts, {name: arrays[name] for name in list(arrays)[1:]})
    else:
        path.write_bytes(
            {"cut": whole[:9000], "flipped": whole[:9000] + b"????" + whole[9004:], "text": b"hello"}[damage]
        )
    with pytest.raises(InputError, match="newer" if damage == "newer" else "damaged"):
        dolphinlab.annotate(path.parent, audio)


def test_a_folder_of_format_1_opens_whole(tmp_path):
    folder = Path(__file__).parents[1] / "stored/format-1"
    assert json.loads((folder / "run.json").read_text())["format_version"] == 1
    assert len(read_repertoire(folder).patterns.patterns) > 1
    calls = dolphinlab.annotate(folder, written(tmp_path / "a.wav", scene(SHAPES[:3], seed=7)))
    assert calls["type"].tolist() == ["rise", "arch", "fall"]


def test_help_imports_nothing_heavy():
    code = "import sys, dolphinlab.cli; print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
