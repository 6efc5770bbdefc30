import shutil
from pathlib import Path

import pandas as pd
import pytest

import dolphinlab
from dolphinlab import Findings, InputError, Study
from dolphinlab.commands.compare import read_comparison
from dolphinlab.datasets import simulate
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.tables import write_table

FORMAT_1 = Path(__file__).parents[1] / "stored/format-1"


def season(folder, names, duration_s, spelled):
    """A user's own folder. Its last recording is silent."""
    rows = [(name, t, t + 0.5, one) for name in names[:-1] for t, one in enumerate(spelled)]
    write_table(pd.DataFrame(rows, columns=["file", "onset_s", "offset_s", "type"]), folder / "calls.csv")
    write_table(pd.DataFrame({"file": names, "duration_s": duration_s}), folder / "recordings.csv")
    return folder


def contexts(**files):
    return pd.DataFrame([(file, name) for name in files for file in files[name]], columns=["file", "context"])


def test_each_folder_keeps_its_effort(tmp_path):
    folders = [season(tmp_path / "one", [*"abc"], 60, "xy"), season(tmp_path / "two", [*"def"], 20, "xxx")]
    dolphinlab.compare(folders, contexts(p="abc", q="def"), tmp_path / "out", report=False)
    result = read_comparison(tmp_path / "out")
    assert result.contexts[["calls", "minutes"]].to_numpy().tolist() == [[4, 3], [6, 1]]
    assert result.comparisons["distance"][0] == 0.5


def test_namesakes_are_told_apart_and_never_guessed(tmp_path):
    folders = [season(tmp_path / name, ["a.wav", f"{name}.wav"], 60, name) for name in ("may", "june")]
    with pytest.raises(InputError, match=r"could mean (may|june)/a.wav or (may|june)/a.wav"):
        Findings(folders, contexts(p=["a.wav"], q=["june.wav"]))
    found = Findings(folders, contexts(p=["may/a.wav", "may.wav"], q=["june\\A", "june.wav"]))
    assert found.contexts[["calls", "minutes"]].to_numpy().tolist() == [[3, 2], [4, 2]]


def test_tables_of_one_folder_speak_of_the_same_recordings(tmp_path):
    calls = pd.read_csv(season(tmp_path, [*"abc"], 60, "xyz") / "calls.csv")
    (tmp_path / "calls.csv").unlink()
    write_table(calls.query("type != 'x'"), tmp_path / "first.csv")
    write_table(calls.query("type != 'z'"), tmp_path / "second.csv")
    found = Findings([tmp_path / "first.csv", tmp_path / "second.csv"], contexts(p="a", q="bc"))
    assert found.contexts[["calls", "minutes"]].to_numpy().tolist() == [[3, 1], [3, 2]]
    for twice in ([tmp_path, tmp_path], [tmp_path / "first.csv", tmp_path], []):
        with pytest.raises(InputError, match="Give"):
            Findings(twice, contexts(p="a", q="bc"))


def test_columns_are_chosen_in_files_and_frames(tmp_path):
    calls = pd.read_csv(season(tmp_path, [*"abc"], 60, "xy") / "calls.csv").assign(Mine="m")
    write_table(calls, tmp_path / "calls.csv")
    metadata = contexts(p="a", q="b").rename(columns={"context": "Doing"})
    for source in (calls, tmp_path):
        found = Findings(source, metadata, columns={"type": "Mine", "context": "Doing"})
        assert found.types[["context", "type"]].to_numpy().tolist() == [["p", "m"], ["q", "m"]]
    with pytest.raises(InputError, match="'Nowhere'"):
        dolphinlab.compare(calls, metadata, columns={"type": "Nowhere", "context": "Doing"})


def dives(names, seed):
    return {
        name: (simulate.recording("play", 25, seed=seed + n)[0], simulate.RATE_HZ)
        for n, name in enumerate(names)
    }


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    first = Study.discover(dives("ab", 0), out=root / "first", report=False)
    later = first.annotate(dives("cd", 5), out=root / "annotated", report=False)
    later.regroup(lumping=1.5).save(root / "own", report=False)
    return root


def test_types_are_compared_only_within_one_repertoire(runs, tmp_path):
    metadata = contexts(p="ab", q="cd")
    shared = Findings([runs / "first", runs / "annotated"], metadata)
    joined = Study.open(runs / "first").join(Study.open(runs / "annotated")).compare(metadata)
    pd.testing.assert_frame_equal(shared.types, joined.types)
    pd.testing.assert_frame_equal(
        *(one.measures.set_index(["type", "measure"]).sort_index() for one in (shared, joined))
    )
    assert shared.pairs[["pattern_p_value", "call_rule_p_value"]].notna().all(axis=None)

    shutil.copytree(runs / "first", tmp_path / "renamed")
    Corrections(tmp_path / "renamed").rename("t01", "mine")
    for folders in ([runs / "first", runs / "own"], [tmp_path / "renamed", runs / "annotated"]):
        apart = Findings(folders, metadata)
        assert apart.types.empty and apart.drivers.empty and "do not share one repertoire" in apart.notes[0]
        assert apart.contexts["calls_per_min"].equals(shared.contexts["calls_per_min"])
        assert set(apart.measures["type"]) == {""} and "start_hz" in set(apart.measures["measure"])
    with pytest.raises(InputError, match="would count twice"):
        Findings([runs / "annotated", runs / "own"], metadata)


def test_rules_over_calls_follow_the_types(runs, tmp_path):
    def names(rules):
        return {word for rule in rules for word in rule.translate(str.maketrans("(|)", "   ")).split()} - {
            ".*"
        }

    study = Study.open(runs / "first")
    over_calls = study.rules.query("over == 'calls'")["rule"]
    assert set() < names(over_calls) <= set(study.calls["type"])
    assert study.redo(rule_threshold=99).rules.empty
    one_type = study.regroup(group=lambda distances: [0] * len(distances))
    assert one_type.rules.query("over == 'patterns'").equals(study.rules.query("over == 'patterns'"))
    assert names(one_type.rules.query("over == 'calls'")["rule"]) <= set(one_type.calls["type"])
    assert one_type.regroup(lumping=1).rules.equals(study.regroup(lumping=1).rules)

    shutil.copytree(runs / "first", tmp_path / "renamed")
    Corrections(tmp_path / "renamed").rename(old := min(names(over_calls)), "mine")
    used = names(Findings(tmp_path / "renamed", contexts(p="a", q="b")).observations.call_rules)
    assert "mine" in used and old not in used


def test_the_rules_of_format_1_are_over_patterns(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "old")
    (folder / "rules.csv").write_text("rule,sequences,shuffled,score,gap_s\np01 .* p02,3,0.5,1.5,0.75\n")
    study = Study.open(folder)
    files = study.recordings["file"]
    ranges = [
        pd.DataFrame({"file": files, "context": n, "onset_s": 5 * n, "offset_s": 5 * n + 5}) for n in (0, 1)
    ]
    found = Findings(folder, pd.concat(ranges))
    assert found.observations.rules == ["p01 .* p02"] and "rule_p_value" in found.pairs
    assert study.regroup(lumping=2).rules.query("over == 'patterns'")["rule"].equals(study.rules["rule"])
