import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import soundfile

import dolphinlab
from dolphinlab.commands.compare import read_comparison
from dolphinlab.comparison.contexts import compare_contexts
from dolphinlab.datasets.designs import dolphinfree, simulate_design
from dolphinlab.errors import InputError
from dolphinlab.files.claims import claim
from dolphinlab.files.comparison_inputs import read_observations
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.tables import write_table

METADATA = pd.DataFrame({"file": [f"r{n}.wav" for n in range(10)], "context": ["01"] * 5 + ["NA"] * 5})


def calls_of(spelled):
    """A call every second, from a string of types for each recording; "-" is untyped."""
    rows = [
        (f"r{n}.wav", t, t + 0.5, c.strip("-")) for n, text in enumerate(spelled) for t, c in enumerate(text)
    ]
    return pd.DataFrame(rows, columns=["file", "onset_s", "offset_s", "type"])


@pytest.fixture
def folder(tmp_path):
    """Results as `discover` leaves them: "x y" in one context, and "y z" twice as often in the other."""
    calls = calls_of(["xy-"] * 5 + ["yzyzyz"] * 5)
    write_table(calls.assign(id=[f"c{n}" for n in calls.index]), tmp_path / "calls.csv")
    write_table(
        METADATA[["file"]].assign(duration_s=30, sample_rate_hz=48_000, status="ok"),
        tmp_path / "recordings.csv",
    )
    return tmp_path


def run(folder, metadata=METADATA, calls=None):
    calls = folder / "calls.csv" if calls is None else calls
    dolphinlab.compare(calls, metadata, folder / "out", report=False, overwrite=True)
    return read_comparison(folder / "out")


def append(path, text):
    path.write_text(path.read_text() + text)


def noted(result, text):
    return any(text in note for note in result.notes)


def test_every_table_on_a_case_small_enough_to_check(folder):
    result = run(folder)
    pair = result.comparisons.iloc[0]
    assert list(pair[:5]) == ["01", "NA", 0.5, pytest.approx(2 / 252), pytest.approx(2 / 252)]
    assert (pair["rate_difference"], pair["exact"]) == (-6, True)
    assert list(result.contexts["calls_per_min"]) == [6, 12]
    assert list(result.contexts["untyped_share"]) == pytest.approx([1 / 3, 0])
    types = result.drivers[result.drivers["kind"] == "type"]
    assert dict(zip(types["name"], types["difference"])) == {"x": 0.5, "y": 0, "z": -0.5}
    assert result.transitions.iloc[:, :4].to_numpy().tolist() == [
        ["01", "x", "y", 5],
        ["NA", "y", "z", 15],
        ["NA", "z", "y", 10],
    ]
    assert result.notes == ["Untyped calls (5 of 45, 11%) count in call rates, but not in the mix of types."]
    assert "45 calls of 3 types in 10 recordings" in (folder / "out/methods.txt").read_text()


def test_silent_recordings_are_effort_and_skipped_ones_are_not(folder):
    append(
        folder / "recordings.csv",
        "quiet.wav,150,48000,ok; cut short\nbad.wav,99,,skipped: damaged\nextra.wav,9,48000,ok\n",
    )
    more = pd.DataFrame({"file": ["QUIET", "bad.wav", "typo.wav"], "context": "01"})
    result = run(folder, pd.concat([METADATA, more]))
    assert list(result.contexts["calls_per_min"]) == [3, 12]
    assert noted(result, "left out: bad.wav") and noted(result, "typo.wav (row 12)")
    assert noted(result, "without a context are left out (1): extra.wav")


def test_the_name_of_a_copy_means_the_recording_that_was_analysed(folder):
    append(folder / "recordings.csv", "r0.mp4,0,,skipped: it is a copy of r0.wav\n")
    result = run(folder, METADATA.replace({"file": {"r0.wav": "r0.mp4"}}))
    assert list(result.contexts["recordings"]) == [5, 5]


@pytest.mark.parametrize("status", [{}, {"status": ""}, {"status": "OK"}])
def test_own_recordings_need_no_status(folder, status):
    metadata = pd.concat([METADATA, pd.DataFrame({"file": ["quiet.wav"], "context": "01"})])
    write_table(metadata[["file"]].assign(duration_s=30, **status), folder / "recordings.csv")
    assert list(run(folder, metadata).contexts["calls_per_min"]) == [5, 12]


def test_without_durations_there_are_no_rates(folder):
    (folder / "recordings.csv").unlink()
    result = run(folder)
    assert result.contexts["calls_per_min"].isna().all() and result.comparisons["rate_p_value"].isna().all()
    assert noted(result, "no call rates")


def test_cut_out_calls_give_no_rates(folder):
    write_table(calls_of("xxxxxyyyyy").assign(offset_s=30), folder / "calls.csv")
    assert run(folder).contexts["calls_per_min"].isna().all()


def test_a_dataframe_gives_the_same_as_its_file(folder):
    calls = pd.read_csv(folder / "calls.csv").sample(frac=1, random_state=0)
    calls.attrs["folder"] = str(folder)
    pd.testing.assert_frame_equal(dolphinlab.compare(calls, METADATA), dolphinlab.compare(folder, METADATA))


def test_time_ranges_make_a_file_its_own_control(folder):
    ranges = [
        METADATA.assign(context="early", onset_s=0, offset_s=1),
        METADATA.assign(context="late", onset_s=1, offset_s=4),
    ]
    result = run(folder, pd.concat(ranges))
    assert list(result.comparisons.iloc[0][["groups_in_both", "permutations"]]) == [10, 1024]
    assert list(result.contexts["calls"]) == [10, 25]
    assert list(result.contexts["minutes"]) == pytest.approx([10 / 60, 30 / 60])
    assert list(result.transitions["context"].unique()) == ["late"]
    assert noted(result, "outside every time range of their recording are left out (10)")


def test_groups_are_the_unit_and_too_few_are_named(folder):
    result = run(folder, METADATA.assign(group=list("aaabbcccdd")))
    assert result.comparisons["p_value"][0] == pytest.approx(1 / 3)
    assert noted(result, "too few groups for any result") and noted(result, "together with group in 01 / NA")
    assert not noted(run(folder, METADATA.assign(group=list("abcdeabcde"))), "together with group")


def test_the_correction_for_pairs_counts_towards_too_few(folder):
    result = run(folder, METADATA.assign(context=list("aaaabbbccc")))
    assert result.comparisons["p_smallest"].min() < 0.05 < result.comparisons["p_adjusted"].min()
    assert noted(result, "too few recordings for any result")


@pytest.mark.parametrize("confounded", [True, False])
def test_recorder_and_loudness_are_warned_of(folder, confounded):
    high = np.arange(10) < 5 if confounded else np.arange(10) % 2 == 0
    write_table(
        METADATA[["file"]].assign(duration_s=30, sample_rate_hz=np.where(high, 96_000, 48_000), status="ok"),
        folder / "recordings.csv",
    )
    calls = calls_of(["xy"] * 10)
    write_table(calls.assign(snr_db=np.repeat(10 + 5 * high, 2)), folder / "calls.csv")
    result = run(folder)
    assert noted(result, "sample rate in 01 / NA (more 96000 Hz in 01)") == confounded
    assert noted(result, "signal-to-noise ratio in 01 / NA (+5 dB in 01)") == confounded


def test_rules_are_matched_with_their_own_gap(folder):
    write_table(calls_of(["pq"] * 5 + ["qp"] * 5), folder / "patterns.csv")
    for gap_s, share in ((0.6, 1), (0.4, None)):
        write_table(pd.DataFrame({"rule": ["p q", "unheard p"], "gap_s": gap_s}), folder / "rules.csv")
        result = run(folder)
        rules = result.drivers[result.drivers["kind"] == "rule"]
        assert dict(zip(rules["name"], rules["share_a"])).get("p q") == share
        assert result.comparisons["pattern_p_value"][0] == 1
    append(folder / "rules.csv", "(p,0.4\n")
    with pytest.raises(InputError, match="row 4"):
        run(folder)


def test_corrections_are_honoured(folder):
    Corrections(folder).merge(["z"], "x")
    result = run(folder)
    assert set(result.types["type"]) == {"x", "y"}
    assert result.comparisons["p_value"][0] == 1


def test_raven_and_audacity_files_beside_their_audio(tmp_path, caplog):
    header = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tAnnotation\n"
    (tmp_path / "r0.Table.1.selections.txt").write_text(f"{header}1\tS\t1\t1\t2\t01\n2\tS\t1\t29\t45\tNA\n")
    (tmp_path / "r1.Table.1.selections.txt").write_text(header)
    (tmp_path / "r5.txt").write_text("1\t2\t01\n")
    for name in ("r0", "r1", "r5"):
        soundfile.write(tmp_path / f"{name}.wav", np.zeros(30_000), 1000)
    result = run(tmp_path, METADATA.iloc[[0, 1, 5]], tmp_path)
    assert result.contexts[["recordings", "minutes", "calls_per_min"]].to_numpy().tolist() == [
        [2, 1, 2],
        [1, 0.5, 2],
    ]
    assert set(result.types["type"]) == {"01", "NA"}
    assert "row 3 ends at 45 s" in caplog.text


@pytest.mark.parametrize("spelled", [[], ["--"] * 10, ["xy"] * 5])
def test_no_typed_calls_in_a_context_is_said(folder, spelled):
    write_table(calls_of(spelled), folder / "calls.csv")
    write_table(calls_of(spelled), folder / "patterns.csv")
    write_table(pd.DataFrame({"rule": ["x y"], "gap_s": 1}), folder / "rules.csv")
    result = run(folder)
    assert result.comparisons["p_value"].isna().all() and result.comparisons["rate_p_value"].notna().all()
    assert noted(result, "no typed calls")


def test_thousands_of_types_are_pooled(folder):
    calls = calls_of(["x" * 200] * 10)
    result = run(folder, calls=calls.assign(type=calls.index))
    types = result.drivers[result.drivers["kind"] == "type"]
    assert len(types) == 301 and types["share_a"].sum() == pytest.approx(1, abs=1e-5)


def test_contexts_can_be_pooled(folder):
    study = read_observations(folder, METADATA.assign(context=list("aabbccddee"))).renamed(
        {"a": "x", "b": "x", "e": "y"}
    )
    assert (study.contexts, len(study.calls)) == (["x", "y"], 4 * 3 + 2 * 6)


@pytest.mark.parametrize(
    ("calls", "metadata", "message"),
    [
        (calls_of(["x"] * 10), METADATA.assign(context="a"), "recordings have 1: a"),
        (calls_of(["x"] * 10), METADATA.assign(context=""), "recordings have 0"),
        (calls_of(["x"] * 40), calls_of(["x"] * 40)[["file"]].assign(context=range(40)), "2 to 30 contexts"),
        (calls_of(["x"] * 10), METADATA.assign(file="other"), "No file in the metadata"),
        (calls_of(["x"] * 10), METADATA[:0], "no rows"),
        (calls_of(["x"] * 10), METADATA[["file"]], "column 'context'"),
        (calls_of(["x"]).drop(columns="type"), METADATA, "column 'type'"),
        (calls_of(["xx"]).assign(offset_s=0.7), METADATA, "row 1"),
        ("nowhere.csv", METADATA, "does not exist"),
    ],
)
def test_bad_input_is_named(calls, metadata, message):
    with pytest.raises(InputError, match=message):
        dolphinlab.compare(calls, metadata)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("run.json", "{", "run.json is damaged"),
        ("run.json", '{"format_version": 1, "scales": 3}', "run.json is damaged"),
        ("out/run.json", "[]", "run.json is damaged"),
        ("calls.csv", "id,file,onset_s,type\nc1,r0.wav,1,x\n", "no column 'offset_s'"),
        ("calls.csv", "id,onset_s,offset_s,type\nc1,1,2,x\n", "names no sound file"),
    ],
)
def test_damaged_files_are_named(folder, name, text, message):
    (folder / "out").mkdir()
    (folder / name).write_text(text)
    with pytest.raises(InputError, match=message):
        run(folder)


def test_wrong_settings_are_named(folder):
    for settings, message in [
        ({"out": folder / "calls.csv/out"}, "Cannot make"),
        ({"seed": 0.5}, "seed must be a whole number"),
        ({"out": 3}, "out must be text or a path"),
    ]:
        with pytest.raises(InputError, match=message):
            dolphinlab.compare(folder, METADATA, **settings)


def test_no_result_or_input_is_lost(folder):
    out = folder / "out"
    for _ in range(2):
        dolphinlab.compare(folder, METADATA, out, report=False)
    with pytest.raises(InputError, match="different run"):
        dolphinlab.compare(folder, METADATA[1:], out, report=False)
    write_table(METADATA, folder / "contexts.csv")
    with pytest.raises(InputError, match="would replace"):
        dolphinlab.compare(folder, folder / "contexts.csv", folder, overwrite=True)
    (folder / "run.json").write_text('{"format_version": 1, "command": "discover", "outputs": ["*.csv"]}')
    with pytest.raises(InputError, match="its own folder"):
        dolphinlab.compare(folder, METADATA, folder, overwrite=True)


def test_an_edited_table_is_kept_and_two_runs_do_not_mix(folder):
    run(folder)
    append(folder / "out/notes.txt", "My own remark.\n")
    run(folder, METADATA[1:])
    assert "My own remark" in (folder / "out/kept-1/notes.txt").read_text()
    with claim(folder / "out", {"command": "compare"}, [], overwrite=True), ThreadPoolExecutor() as pool:
        assert "Another run" in str(pool.submit(run, folder).exception())
    assert read_comparison(folder / "out").contexts["recordings"].tolist() == [4, 5]


def test_a_pair_depends_on_no_other_context_and_on_no_name():
    rng = np.random.default_rng(0)
    calls, metadata = simulate_design(rng, 14, 14, 4, calls=(200, 200), types=25).tables(rng)
    metadata.loc[[0, 1, 2, 20, 21], "context"] = "a third"
    alone = metadata[metadata["context"] != "a third"]
    pairs = pd.concat(
        [
            dolphinlab.compare(calls, metadata).query("context_a == 'a' and context_b == 'b'"),
            dolphinlab.compare(calls, alone),
            dolphinlab.compare(calls, alone.replace({"context": {"a": "z"}})[::-1]),
            compare_contexts(
                read_observations(calls, metadata).renamed({"a": "y", "b": "x"}), rng=np.random.default_rng(0)
            ).comparisons,
        ]
    )
    assert not pairs["exact"].any()
    assert (pairs[["p_value", "transition_p_value", "effect", "effect_low"]].nunique() == 1).all()


@pytest.mark.parametrize("column", ["individual", "Encounter", "animal_id", "subject"])
def test_an_individual_groups_the_test(folder, column):
    result = run(folder, METADATA.assign(**{column: list("aaabbcccdd")}))
    assert result.comparisons["p_value"][0] == pytest.approx(1 / 3)
    assert noted(result, "count as one group")


def test_warnings_on_reading_reach_the_notes_though_the_log_is_muted(folder, caplog):
    append(folder / "calls.csv", "r0.wav,29,45,x,late\n")
    with caplog.at_level("ERROR", "dolphinlab"):
        assert noted(run(folder), "ends at 45 s")
        assert logging.getLogger("dolphinlab").level == logging.ERROR


def test_the_report_says_that_calls_without_types_were_not_tested(folder):
    write_table(calls_of(["xy"] * 10).drop(columns="type"), folder / "calls.csv")
    dolphinlab.compare(folder / "calls.csv", METADATA, folder / "out")
    page = (folder / "out/report.html").read_text(encoding="utf-8")
    assert "Nothing was tested" in page and "column named type or label is missing" in page
    assert "differs in 0" not in page and "No pair differs" not in page


def test_the_seed_decides_the_result():
    rng = np.random.default_rng(0)
    tables = simulate_design(rng, 12, 12).tables(rng)
    one, again, other = (dolphinlab.compare(*tables, seed=seed) for seed in (1, 1, 2))
    assert one.equals(again) and not one.equals(other)


def test_the_report_keeps_labels_as_text(folder):
    metadata = METADATA.assign(context=["<b>$x^$</b>"] * 5 + ["=1+1"] * 5)
    dolphinlab.compare(folder / "calls.csv", metadata, folder / "out")
    page = (folder / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page and "<b>$" not in page
    assert page.count("<img") == 5 and "Holm" in page
    assert ",'=1+1," in (folder / "out/comparisons.csv").read_text()


def test_whistle_scenes_differ_except_c_and_d(real_data):
    pairs = dolphinlab.compare(real_data / "whistle-scenes/truth.csv", real_data / "whistle-scenes/clips.csv")
    assert list(pairs["p_adjusted"] <= 0.05) == [True] * 5 + [False]
    assert list(pairs["effect_low"] > 0) == [True] * 5 + [False]


def test_dolphinfree_is_a_mixed_design(real_data):
    pairs = dolphinlab.compare(*dolphinfree())
    assert len(pairs) == 10 and (pairs["groups_in_both"] < pairs["groups_a"]).any()
    assert any("87%" in note for note in pairs.attrs["notes"])


def test_labels_that_may_be_slips_are_named(folder):
    result = run(folder, METADATA.assign(context=["play"] * 4 + ["Play."] + ["rest"] * 5))
    assert noted(result, "different contexts: play, Play.")


def test_the_methods_name_the_settings_that_found_the_calls(folder):
    (folder / "run.json").write_text(
        '{"format_version": 1, "command": "discover", "scales": {"low_hz": 2000}, "seed": 3}'
    )
    run(folder)
    assert "dolphinlab discover (low_hz 2000, seed 3)." in (folder / "out/methods.txt").read_text()
