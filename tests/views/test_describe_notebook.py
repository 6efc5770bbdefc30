"""The analyses of notebooks/work/describe, against known values."""

from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import jupytext
import numpy as np
import pandas as pd
import pytest
from small_run import discovered, recorded  # noqa: F401

from dolphinlab.bundled import NOTEBOOKS
from dolphinlab.comparison.sequences import from_lists

CELLS = [cell for cell in jupytext.read(NOTEBOOKS / "work/describe.py").cells if cell.cell_type == "code"]


def run(only=None, **parameters):
    names = {}
    for cell in CELLS:
        tags = cell.metadata.get("tags", [])
        if only is None or only in tags:
            exec(cell.source, names)
        if "parameters" in tags:
            names |= parameters
    return SimpleNamespace(**names)


@pytest.fixture(scope="module")
def book():
    return run("method")


def recordings_of(book, starts, duration_s=10.0, **more):
    table = pd.DataFrame(
        {"file": list(starts), "start_time": list(starts.values()), "duration_s": duration_s}
    )
    return book.with_clock(table.assign(**{"status": "ok"} | more))


def calls_at(*rows, length_s=0.5):
    calls = pd.DataFrame(rows, columns=["file", "onset_s", "type"]).astype({"onset_s": float})
    return calls.assign(offset_s=calls["onset_s"] + length_s, kind="tonal", id=calls.index.astype(str))


def test_rates_are_over_the_minutes_searched_in_each_hour(book):
    starts = {
        "a": "2024-06-03T23:30:00+02:00",
        "b": "2024-06-04T00:30:00.000Z",
        "c": "",
        "d": "2024-06-04T05:00:00",
    }
    status, skipped_s = ["ok", "ok", "ok", "skipped: damaged"], [600.0, 0, 0, 0]
    recordings = recordings_of(book, starts, [3600.0, 1800, 60, 60], status=status, skipped_s=skipped_s)
    hours = book.by_hour(
        calls_at(("a", 700, "x"), ("a", 1799, ""), ("a", 1801, "x"), ("c", 1, "x")), recordings
    )
    assert book.rates(hours, hours.index.hour, "hour").to_numpy().tolist() == [
        [0, 60, 1, 1 / 60],
        [23, 20, 2, 0.1],
    ]
    assert book.rates(hours, hours.index.day, "day")["minutes"].tolist() == [20, 60]


@pytest.mark.parametrize(
    ("starts", "sessions"),
    [
        ({"a": "2024-06-03T23:59:50", "b": "2024-06-04T00:00:00", "c": "2024-06-04T00:00:20"}, "aac"),
        ({"x/a": "2024-06-03T10:00:00", "y/b": "2024-06-03T10:00:10"}, ["x/a", "y/b"]),
        ({"a": "2024-06-03T10:00:00", "b": "2024-06-03T10:00:00", "c": "2024-06-03T10:00:10"}, "abc"),
        ({"s_030624_105950.wav": "", "s_030624_110000.wav": ""}, ["s_030624_105950.wav"] * 2),
        (
            {"s_030624_105950.wav": "", "s_040624_110000.wav": ""},
            ["s_030624_105950.wav", "s_040624_110000.wav"],
        ),
        ({"a": "", "b": ""}, "ab"),
    ],
)
def test_which_recordings_follow_each_other(book, starts, sessions):
    assert book.sessions(recordings_of(book, starts)).loc[list(starts), "session"].tolist() == list(sessions)


def test_sigid(book):
    onsets_s = {
        "signature": [0, 5, 9, 14],
        "three of four": [0, 5, 9, 90],
        "too few": [0, 5, 9],
        "too slow": [0, 11, 22, 33, 44],
        "two of four": [0, 5, 40, 80],
        "too quick": [0, 0.9, 40, 40.9],
        "loops": [0, 0.6, 1.2, 5, 5.6, 6.2],
    }
    calls = calls_at(*(("a", time_s, name) for name in onsets_s for time_s in onsets_s[name]), ("a", 1, ""))
    recordings = recordings_of(book, {"a": ""}, 100.0)
    table = book.signatures(book.with_bouts(book.whole_whistles(calls, recordings))).set_index("type")
    assert list(table.index[table["candidate"]]) == ["signature", "three of four"] and len(table) == 7
    assert list(table.loc["three of four", ["share_in_bouts", "longest_bout", "median_gap_s"]]) == [
        0.75,
        3,
        4,
    ]
    assert table.loc["loops", "whistles"] == 2
    assert book.signatures(book.with_bouts(book.whole_whistles(calls[:0], recordings))).empty


@pytest.mark.parametrize(("second", "longest"), [("2024-06-03T10:00:10", 4), ("2024-06-03T10:05:00", 2)])
def test_a_bout_runs_across_files_without_a_break(book, second, longest):
    recordings = recordings_of(book, {"a": "2024-06-03T10:00:00", "b": second})
    calls = calls_at(("a", 2, "x"), ("a", 7, "x"), ("b", 2, "x"), ("b", 7, "x"))
    (row,) = book.signatures(book.with_bouts(book.whole_whistles(calls, recordings))).itertuples()
    assert (row.longest_bout, row.candidate, row.median_gap_s) == (longest, longest == 4, 4.5)


def test_the_discovery_curve_is_the_mean_over_all_choices_of_recordings(book):
    heard = {"a": "xyz", "b": "xw", "c": "xxy", "d": "v", "silent": ""}
    calls = calls_at(*((file, 0, name) for file in heard for name in heard[file]), ("d", 1, ""))
    curve, summary = book.discovery_curve(calls, pd.Series(list(heard), list(heard)))
    naive = [
        np.mean([len(set("".join(some))) for some in combinations(heard.values(), n)]) for n in range(1, 6)
    ]
    assert curve["types"].tolist() == pytest.approx(naive)
    assert summary == {"units": 5, "types": 5, "heard_once": 3, "types_at_least": 6.2, "coverage": 5 / 8}
    assert curve["high"].iloc[-1] == pytest.approx(5 + 1.96 * np.sqrt(5 - 25 / 6.2))


def chain(rng, memory, count=12, length=40):
    """Three types, each mostly set by the last one or by that `memory` back. Recordings have tastes."""
    lists = []
    for taste in rng.dirichlet([1] * 3, count):
        codes = list(rng.choice(3, length, p=taste))
        for at in range(memory, length if memory else 0):
            if rng.random() < 0.7:
                codes[at] = (codes[at - rng.choice([1, memory])] + 1) % 3
        lists.append(["xyz"[code] for code in codes])
    return from_lists(lists)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_the_markov_order_is_recovered(book, order):
    rng = np.random.default_rng(order)
    found = [book.markov_order(book.entropies(chain(rng, order), rng, shuffles=19)) for _ in range(10)]
    assert found.count(order) >= 8


def test_entropy_and_transitions_of_a_fixed_cycle(book):
    sequences = from_lists([[*"wxyz" * 5, "", "z"]] * 4 + [["w", "", "x", "", "y"]] * 4)
    assert [book.entropy_bits(sequences, memory) for memory in (0, 1)] == pytest.approx([2, 0])
    table = book.transitions(sequences, np.random.default_rng(0), 99).set_index(["first", "then"])
    assert table["count"].sum() == 4 * 19 and list(table.loc[("w", "x"), ["count", "p_adjusted"]]) == [
        20,
        0.01,
    ]
    assert table.loc[("w", "x"), "by_chance"] == pytest.approx(4 * (25 / 22 + 1 / 5), rel=0.15)


def test_a_folder_of_format_1_gets_its_parameters(tmp_path):
    done = run(folder=Path(__file__).parents[1] / "stored/format-1", out=tmp_path, shuffles=9)
    whistles = done.calls.query("kind == 'tonal'")
    first_hz = done.study.contours.groupby("id")["frequency_hz"].first()
    assert len(whistles) and whistles["start_hz"].tolist() == first_hz[whistles["id"]].tolist()
    saved = pd.read_csv(tmp_path / "parameters.csv").set_index("type")
    name = whistles["type"].mode()[0]
    assert saved.loc[name, "end_hz_mean"] == pytest.approx(
        whistles["end_hz"][whistles["type"] == name].mean()
    )


def test_metadata_gives_start_times_and_groups(discovered, tmp_path):  # noqa: F811
    files = pd.read_csv(discovered / "recordings.csv").query("status.str.startswith('ok')")
    table = files[["file"]].assign(context="any", group="pod", start_time="2024-06-03 08:30")
    table.to_csv(tmp_path / "metadata.csv", index=False)
    done = run(folder=discovered, metadata=tmp_path / "metadata.csv", clock_shift_h=2, shuffles=9)
    (hour,) = done.kept_tables["hours"].itertuples()
    assert (hour.hour, hour.calls, done.unit) == (10, len(done.calls), "groups")


def test_the_commonest_wild_whistle_is_a_candidate(real_data):
    done = run(data="public", shuffles=9)
    assert done.candidates["type"].iloc[0] == done.calls["type"].replace("", None).mode()[0]
    assert 4 <= done.candidates["median_gap_s"].iloc[0] <= 10
