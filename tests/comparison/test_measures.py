import numpy as np
import pandas as pd
import pytest

from dolphinlab import Findings
from dolphinlab.comparison.measures import Contrasts, unit_means
from dolphinlab.datasets.designs import simulate_design
from dolphinlab.files.measure_columns import names_a_measure
from dolphinlab.files.tables import write_table

METADATA = pd.DataFrame({"file": [f"r{n}.wav" for n in range(10)], "context": ["a"] * 5 + ["b"] * 5})


def small_study():
    """Each recording has three x and three y. In b, x is 3 kHz higher and y is as in a."""
    rows = [
        (f"r{n}.wav", t, t + 0.5, name, 8000 + 10 * (n % 5) + t + 3000 * (name == "x" and n >= 5))
        for n in range(10)
        for t, name in enumerate("xyxyxy")
    ]
    return pd.DataFrame(rows, columns=["file", "onset_s", "offset_s", "type", "peak_hz"])


def test_a_case_small_enough_to_check():
    found = Findings(small_study(), METADATA)
    table = found.measures.set_index("type")
    assert list(table.index) == ["", "x", "y"] and set(table["measure"]) == {"peak_hz"}
    assert list(table["difference"]) == pytest.approx([-1500, -3000, 0], abs=1e-6)
    assert list(table["p_value"]) == list(table["p_adjusted"]) == pytest.approx([2 / 252, 2 / 252, 1])
    assert list(table.loc["x", ["mean_a", "groups_a", "calls_b"]]) == pytest.approx([8022, 5, 15])
    assert table.loc["x", "difference_high"] + 3000 == pytest.approx(2.306 * 10, rel=0.02)  # Student's
    assert found.pairs["p_value"][0] == 1 and found.pairs["measure_p_value"][0] == pytest.approx(2 / 252)
    assert "The measures were peak_hz." in found.methods


def test_means_are_those_of_pandas():
    rng = np.random.default_rng(0)
    calls = simulate_design(rng, 3, 3, 2).measures(rng)
    values = calls.iloc[:, 2:]
    means = unit_means(
        values.to_numpy(), calls["unit"].to_numpy(), calls["code"].to_numpy(), units=10, types=10
    )
    ours = np.where(means.calls > 0, means.values, np.nan).reshape(10, 11, -1)
    np.testing.assert_allclose(ours[:, 0], values.groupby(calls["unit"]).mean())
    by_type = values.groupby([calls["unit"], calls["code"]]).mean()
    np.testing.assert_allclose(ours[by_type.index.codes[0], by_type.index.codes[1] + 1], by_type)


def test_each_column_is_the_plain_statistic_of_its_own_units():
    rng = np.random.default_rng(1)
    design = simulate_design(rng, 4, 5, 5)
    values, weights = rng.normal(size=(19, 8)), rng.random((19, 8)) * (rng.random((19, 8)) > 0.3)
    contrasts = Contrasts(values, weights, design.in_a, design.groups)
    mean_a, mean_b, _ = contrasts.estimates()
    for column, (v, w) in enumerate(zip(values.T, weights.T)):
        pairs = [(a, a + 5) for a in range(9, 14) if w[a] and w[a + 5]]
        loose = [unit for unit in np.flatnonzero(w) if not any(unit in pair for pair in pairs)]
        pair_weights = np.array([w[a] * w[b] / (w[a] + w[b]) for a, b in pairs])
        terms = pair_weights * [v[a] - v[b] for a, b in pairs]
        rest, w, in_a = v[loose] - np.average(v[loose], weights=w[loose]), w[loose], design.in_a[loose]
        total, spread = terms.sum() + w[in_a] @ rest[in_a], w[in_a].sum() * w[~in_a].sum() / w.sum()
        expected = total**2 / ((terms**2).sum() + spread * np.mean(w * rest**2))
        assert contrasts.statistics()[1][0, column] == pytest.approx(expected, rel=1e-3, abs=1e-5)
        assert mean_a[column] - mean_b[column] == pytest.approx(total / (pair_weights.sum() + spread))


@pytest.mark.parametrize(
    ("sizes", "calls"), [((8, 8, 0), (50, 50)), ((4, 5, 5), (50, 50)), ((5, 20, 0), (100, 5))]
)
def test_false_alarms_are_near_five_percent_and_three_kilohertz_are_found(sizes, calls):
    rng = np.random.default_rng(0)
    alarms, power = (
        np.mean([simulate_design(rng, *sizes, calls=calls).measure_differs(rng, hz) for _ in range(count)])
        for hz, count in ((0, 500), (3000, 30))
    )
    assert 0.025 <= alarms <= 0.08 and power >= 0.75


def test_the_result_depends_on_no_name_and_no_other_context():
    rng = np.random.default_rng(0)
    calls, metadata = simulate_design(rng, 10, 10, 3).measured_tables(rng, shift_hz=500)
    one = Findings(calls, metadata[2:]).measures
    other = Findings(calls, metadata[2:].replace({"context": {"a": "z"}})).measures
    metadata.loc[:1, "context"] = "third"
    with_third = Findings(calls, metadata).measures.query("context_b == 'b'")
    assert one["p_value"].tolist() == other["p_value"].tolist() == with_third["p_value"].tolist()
    assert one["difference"].tolist() == pytest.approx((-other["difference"]).tolist())
    assert with_third["p_adjusted"].tolist() == pytest.approx((3 * one["p_adjusted"]).clip(upper=1).tolist())


def test_names_of_measures():
    measures = "start_hz,End Freq (Hz),Delta Time (s),duration_s,Dur 90% (s),snr_db,loops,number_of_harmonics"
    others = "onset_s,Begin Time (s),File Offset (s),Peak Time (s),id,Selection,row,call_number,Unnamed: 0,"
    others += "score,confidence,Channel,start,sample_rate_hz,category,individual"
    assert all(map(names_a_measure, measures.split(",")))
    assert not any(map(names_a_measure, others.split(",")))


def test_measures_of_a_table_as_people_save_it(tmp_path):
    calls = small_study()
    calls = calls.assign(Slope=calls["peak_hz"] / 16, count=calls.index + 1, Remark="faint", score=0.5)
    calls["Bandwidth (Hz)"] = ["unclear", *range(0, 590, 10)]
    calls.loc[1, "Slope"] = np.nan
    calls.to_csv(tmp_path / "calls.csv", sep=";", decimal=",", index=False)
    found = Findings(tmp_path / "calls.csv", METADATA)
    differences = found.measures.query("type == 'x'").set_index("measure")["difference"]
    assert dict(differences) == pytest.approx({"peak_hz": -3000, "slope": -187.5})
    assert any("bandwidth_hz is not tested" in note and "'unclear'" in note for note in found.notes)


def test_calls_without_types_are_measured_and_too_few_are_named():
    calls = small_study().assign(type="", steps=pd.array([0, None] * 30, "Int64"), overlap=True)
    found = Findings(calls, METADATA[3:8])
    assert found.measures["measure"].tolist() == ["peak_hz", "steps"] and found.measures["p_value"][1] == 1
    assert any("too few recordings" in note for note in found.notes)


@pytest.mark.parametrize("flaw", ["", " x", "(untyped)", "blank line", "total", "comma", "NA"])
def test_a_long_table_reads_as_a_short_one(tmp_path, monkeypatch, flaw):
    from dolphinlab.files import plain_tables
    from dolphinlab.files.columns import Choices

    calls = small_study().astype({"peak_hz": object})
    calls.loc[3, ["type", "peak_hz"]] = flaw if flaw in (" x", "(untyped)", "NA") else "", None
    calls.loc[4, "peak_hz"] = "8004,5" if flaw == "comma" else 8004.5
    write_table(calls, path := tmp_path / "calls.csv")
    path.write_text(path.read_text() + {"blank line": "\n\n", "total": "Total,,,,9\n"}.get(flaw, ""))
    careful = Findings(path, METADATA).observations
    monkeypatch.setattr(plain_tables, "LONG_BYTES", 0)
    assert (plain_tables.read_plain(path, Choices({})) is not None) == (flaw in ("", "NA"))
    quick = Findings(path, METADATA).observations
    pd.testing.assert_frame_equal(quick.calls, careful.calls)
    pd.testing.assert_frame_equal(quick.measures, careful.measures)
