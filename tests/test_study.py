import gc
import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from pandas.testing import assert_frame_equal
from seas import add, hiss, pulses, scene
from typer.testing import CliRunner

import dolphinlab
from dolphinlab import InputError, Settings, Study, notes, progress
from dolphinlab.cli import app
from dolphinlab.commands import discover, recordings
from dolphinlab.commands.holdings import TABLES
from dolphinlab.discovery.calltypes import founding
from dolphinlab.files.corrections import Corrections

RATE_HZ = 48_000
SHAPES = ["rise", "arch", "fall"] * 2
METADATA = pd.DataFrame({"file": ["dive 1", "dive 2"], "context": ["play", "rest"]})


def dive(seed):
    return add(scene(SHAPES, seed=seed), 6.3, pulses(400 + 50 * seed, 0.3)), RATE_HZ


@pytest.fixture(scope="module")
def dives():
    return {"dive 1": dive(1), "dive 2": dive(2)}


@pytest.fixture(scope="module")
def study(dives):
    return Study.discover(dives)


def forbid(monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail(f"{name} was done again"))


def test_arrays_give_what_files_give(study, dives, tmp_path):
    for name, (samples, rate_hz) in dives.items():
        sf.write(tmp_path / f"{name}.wav", samples.astype(np.float32), rate_hz, "FLOAT")
    calls = dolphinlab.discover({name: tmp_path / f"{name}.wav" for name in dives})
    assert_frame_equal(calls, study.calls, check_dtype=False)
    assert len(study.contours) and len(study.patterns) and len(study.descriptions) == len(calls)
    assert f"Calls: {len(calls)}" in repr(study) and "t01" in study._repr_html_()


@pytest.mark.parametrize(
    ("audio", "message"),
    [
        (np.zeros(99), "needs its sample rate"),
        ((np.zeros((2, 9000)), RATE_HZ), "time must be the first axis"),
        ((np.zeros(99), 44.1), "whole number of hertz"),
        ((np.zeros(0), RATE_HZ), "real numbers"),
        ({"../a": (np.zeros(99), RATE_HZ)}, "cannot name a recording"),
    ],
)
def test_a_wrong_array_gets_a_plain_message(audio, message):
    with pytest.raises(InputError, match=message):
        Study.discover(audio)


def test_a_saved_study_opens_equal_with_its_sound_wherever_it_is_moved(study, tmp_path):
    for _ in range(2):
        study.save(tmp_path / "found", report=False)
    opened = Study.open(shutil.move(tmp_path / "found", tmp_path / "moved"))
    for name in TABLES:
        assert_frame_equal(getattr(opened, name), getattr(study, name))
    call = opened.calls.iloc[0]
    left_s, right_s = opened.plot(call["id"]).axes[0].get_xlim()
    assert left_s < call["onset_s"] < call["offset_s"] < right_s < call["offset_s"] + 0.5
    assert "<audio" in opened.play("dive 2", 1, 2).data and "<img" in opened.gallery().data
    with pytest.raises(InputError, match="lumping"):
        opened.regroup(3).save(opened.folder, report=False)
    opened.regroup(3).save(opened.folder, report=False, overwrite=True)
    assert Study.open(opened.folder).settings.lumping == 3 and opened.audio.has_audio("dive 1")
    with pytest.raises(InputError, match="neither"):
        opened.plot("dive 9")


def test_regrouping_after_discovery_warps_no_calls_again(dives):
    study, before = Study.discover(dives), founding._all_pairs.cache_info().misses
    study.regroup(2)
    assert founding._all_pairs.cache_info().misses == before


def test_regrouping_gives_what_discovery_would(study, dives):
    coarse, fresh = study.regroup(lumping=5), Study.discover(dives, Settings(lumping=5))
    assert coarse.calls["type"].nunique() < study.calls["type"].nunique()
    assert_frame_equal(coarse.calls, fresh.calls, atol=2e-3)
    assert_frame_equal(coarse.regroup(1).calls, study.calls, atol=2e-3)
    assert coarse.annotate(dives).calls["type"].tolist() == coarse.calls["type"].tolist()


@pytest.mark.parametrize(
    ("changes", "shows"),
    [
        ({"patch_size": 5}, lambda made: made.codebook.shape[1] == 5),
        ({"codes": 7}, lambda made: len(made.codebook) == 7),
        ({"trees": 3}, lambda made: len(made.forest.roots) == 3),
        ({"states": 5}, lambda made: made.patterns.patterns.states == 5),
        ({"states": 1}, lambda made: made.patterns.patterns.states == 1),
        ({"least_gain": 1}, lambda made: len(made.patterns.patterns) == 1),
        ({"linkage_threshold": 1}, lambda made: len(made.patterns.patterns) == 1),
        ({"pattern_s": 1}, lambda made: made.patterns is None),
    ],
)
def test_each_of_the_papers_parameters_acts_and_detects_nothing_again(study, monkeypatch, changes, shows):
    forbid(monkeypatch, recordings, "survey_file")
    assert shows(study.redo(**changes).repertoire) and not shows(study.repertoire)


def test_weights_and_the_rule_threshold_leave_the_patterns_alone(study, dives, monkeypatch):
    changes = {"weights": {"pitch": 2}}
    fresh = Study.discover(dives, Settings(**changes))
    forbid(monkeypatch, discover, "learn_patterns")
    assert_frame_equal(study.redo(**changes).calls, fresh.calls)
    assert (fresh.descriptions != study.descriptions).any(axis=(1, 2)).all()
    forbid(monkeypatch, discover, "learn_types")
    assert study.redo(rule_threshold=99).rules.empty


def test_own_functions_decide_the_types_and_are_recorded(study, tmp_path):
    def rising(call):
        return [len(call.contour_hz) and call.contour_hz[-1] - call.contour_hz[0] > 3000]

    mine = study.redo(describe=rising)
    assert mine.calls["type"].nunique() == 2 and mine.calls["type"].value_counts().min() == 4
    folder = mine.save(tmp_path, report=False)
    assert "def rising" in json.loads((folder / "run.json").read_text())["describe"]["source"]
    with pytest.raises(InputError, match="your function rising"):
        dolphinlab.annotate(folder, dive(1))
    with pytest.raises(InputError, match="not made with"):
        Study.open(folder, describe=len)
    again = Study.open(folder, describe=rising).annotate(dive(1))
    assert again.calls["type"].tolist() == mine.select("dive 1").calls["type"].tolist()

    by_turns = study.regroup(group=lambda distances: np.arange(len(distances)) % 3 - 1)
    assert by_turns.calls["type"].tolist()[:6] == ["", "t01", "t02"] * 2
    with pytest.raises(InputError, match="whole number for each"):
        study.regroup(group=lambda distances: [0])
    with pytest.raises(InputError, match="finite numbers"):
        study.redo(describe=lambda call: np.nan)


def test_parts_join_to_the_whole_and_outlive_it(dives):
    whole = Study.discover(dives)
    calls, one, two = whole.calls, whole.select("dive 1"), whole.select(["dive 2"])
    del whole
    gc.collect()
    both = one.join(two)
    assert_frame_equal(both.calls, calls)
    assert both.audio.has_audio("dive 2") and set(one.contours["id"]) <= set(one.calls["id"])
    with pytest.raises(InputError, match="Both studies have"):
        one.join(both)


def test_a_study_with_its_own_types_is_annotated_when_joined(study):
    other = Study.discover({"dive 3": (scene(["fall"] * 3 + ["rise"] * 2), RATE_HZ)})
    rise, _, fall = study.calls["type"][:3]
    assert study.join(other).calls["type"].tolist()[-5:] == [fall] * 3 + [rise] * 2
    with pytest.raises(InputError, match="would be lost"):
        study.join(other.select(where="onset_s > 1"))


def test_selecting_calls_keeps_the_effort_and_takes_their_patterns(study):
    early = study.select(where="onset_s < 2 and file == 'dive 1'")
    assert len(early.calls) == 2 and early.patterns["onset_s"].max() < 2.2
    assert early.compare(METADATA).contexts["minutes"].gt(0).tolist() == [True, True]
    with pytest.raises(InputError, match="Cannot select"):
        study.select(where="loudness > 3")


def test_a_comparison_has_the_tables_of_the_command_and_can_be_saved_twice(study, tmp_path):
    findings, folder = study.compare(METADATA), study.save(tmp_path / "found", report=False)
    assert_frame_equal(findings.pairs, dolphinlab.compare(folder / "calls.csv", METADATA))
    for _ in range(2):
        findings.save(tmp_path / "compared", report=False)
    assert len(pd.read_csv(tmp_path / "compared/units.csv")) == len(findings.units) == 2
    assert "lumping 2" in study.regroup(2).compare(METADATA).methods


def test_corrections_are_opened_kept_and_passed_on(study, tmp_path):
    folder, (first, second) = study.save(tmp_path / "found", report=False), study.calls.head(2).itertuples()
    Corrections(folder).rename(first.type, "rise")
    Corrections(folder).reject([second.id])
    before = (folder / "calls.csv").read_bytes()
    reviewed = Study.open(folder)
    for same in (study, reviewed):
        same.save(folder, report=False)
    with pytest.raises(InputError, match="holds corrections"):
        reviewed.regroup(2).save(folder, report=False, overwrite=True)
    assert (folder / "calls.csv").read_bytes() == before
    copy = Study.open(reviewed.save(tmp_path / "copy", report=False))
    assert second.id not in set(copy.regroup().calls["id"]) and second.onset_s in set(copy.removed["onset_s"])
    assert copy.calls["type"][0] == copy.annotate(dive(3)).calls["type"][0] == "rise"


def test_format_1_opens_regroups_and_saves_without_its_audio(tmp_path):
    old = Study.open(Path(__file__).parent / "stored/format-1")
    new = Study.open(old.save(tmp_path, report=False))
    assert (
        new.calls["type"].tolist() == old.calls["type"].tolist()
        and old.regroup().calls["type"].nunique() == 3
    )
    assert new.annotate((scene(SHAPES[:3], seed=7), RATE_HZ)).calls["type"].tolist() == SHAPES[:3]
    with pytest.raises(InputError, match="no longer where"):
        old.redo(states=4)


def test_a_study_without_calls_is_still_a_study(study, tmp_path):
    quiet = Study.open(Study.discover({"quiet": (hiss(2), RATE_HZ)}).save(tmp_path, report=False))
    assert "Calls: 0" in quiet.regroup(2)._repr_html_() and quiet.plot().axes
    assert_frame_equal(quiet.join(study).calls, study.calls)
    with pytest.raises(InputError, match="no repertoire"):
        quiet.annotate(dive(1))


def test_the_command_sets_anything_and_reuses_its_detections(tmp_path, monkeypatch):
    sf.write(tmp_path / "a.wav", *dive(1))

    def run(options):
        line = ["discover", str(tmp_path / "a.wav"), "--out", str(tmp_path / "out"), "--no-report"]
        return CliRunner().invoke(app, [*line, *options.split()])

    assert run("").exit_code == 0
    forbid(monkeypatch, recordings, "survey_file")
    assert run("--set states 4 --lumping 2 --set weights.pitch 0.5 --overwrite").exit_code == 0
    assert Study.open(tmp_path / "out").settings == Settings(states=4, lumping=2, weights={"pitch": 0.5})
    assert "given twice" in str(run("--lumping 2 --set lumping 3").exception)
    assert "Unknown setting" in str(run("--set out elsewhere").exception)
    assert "weights.pitch" in CliRunner().invoke(app, ["settings"]).output


def test_a_notebook_sees_decisions_and_progress_on_standard_output(monkeypatch, capsys):
    for module in (notes, progress):
        monkeypatch.setattr(module, "in_notebook", lambda: True)
    monkeypatch.setattr(logging.getLogger("dolphinlab"), "propagate", False)  # pytest listens at the root
    dolphinlab.discover((hiss(2), RATE_HZ))
    printed = capsys.readouterr()
    assert "Calls: 0" in printed.out and "No calls were found" in printed.out and not printed.err
    assert not logging.getLogger("dolphinlab").handlers
