import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.io import savemat
from seas import SHAPES, scene
from typer.testing import CliRunner

from dolphinlab import InputError, Settings, Study
from dolphinlab.cli import app
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.traces import are_contours, read_traces

NAMES = list(SHAPES) * 6
SHORT = pd.DataFrame({"id": "1", "time_s": [0, 0.01, 0.02, 0.03], "frequency_hz": [8000.0, 8100, 8200, 8300]})


def traced(seed):
    rng, lines = np.random.default_rng(seed), []
    for number, name in enumerate(NAMES):
        steps = np.linspace(0, 1, rng.integers(45, 56))
        line_hz = np.interp(steps, np.linspace(0, 1, len(SHAPES[name])), SHAPES[name]) + rng.uniform(
            -300, 300
        )
        points = {"time_s": (number + np.arange(len(steps)) / 100).round(2), "frequency_hz": line_hz.round()}
        lines.append(pd.DataFrame({"file": f"dive {number // 3}", "id": f"{number:03}", **points}))
    return pd.concat(lines, ignore_index=True)


@pytest.fixture(scope="module")
def study():
    return Study.discover(traced(0))


def types(study):
    return study.calls.sort_values("contour_id")["type"].tolist()


def test_shapes_become_types_with_the_users_own_times_and_names(study):
    assert types(study) == types(study)[:3] * 6 and len(set(types(study)) - {""}) == 3
    rise, arch = study.calls.iloc[0], study.calls.iloc[1]
    assert (arch["contour_id"], arch["onset_s"], arch["inflections"]) == ("001", 1, 1)
    assert rise["end_hz"] - rise["start_hz"] == pytest.approx(6000, abs=1)
    assert len(study.contours) == len(traced(0)) and study.recordings["duration_s"].isna().all()


def test_the_command_writes_an_ordinary_folder(study, tmp_path):
    traced(0).rename(columns={"id": "Pfiff"}).to_csv(
        tmp_path / "points.csv", sep=";", decimal=",", index=False
    )
    words = [tmp_path / "points.csv", "--out", tmp_path / "found", "--column", "id", "Pfiff"]
    assert CliRunner().invoke(app, ["discover", *map(str, words)]).exit_code == 0
    opened = Study.open(tmp_path / "found")
    assert_frame_equal(opened.calls, study.calls, check_dtype=False)
    assert "<audio" in (tmp_path / "found/report.html").read_text()
    assert opened.regroup(lumping=10).calls["type"].nunique() < 3
    metadata = opened.recordings[["file"]].assign(context=["play", "rest"] * 3)
    assert opened.compare(metadata).pairs["p_value"][0] > 0.5
    again = Study.discover(tmp_path / "found/contours.csv")
    assert again.calls["file"].tolist() == study.calls["file"].tolist()

    traced(1).to_csv(tmp_path / "later.csv", index=False)
    words = [tmp_path / "found", tmp_path / "later.csv", "--out", tmp_path / "later", "--no-report"]
    assert CliRunner().invoke(app, ["annotate", *map(str, words)]).exit_code == 0
    assert types(Study.open(tmp_path / "later")) == types(study)


def test_its_types_reach_audio_and_other_contours(study):
    assert study.annotate((scene(SHAPES), 48_000)).calls["type"].tolist() == types(study)[:3]
    other = Study.discover(traced(1).assign(file="elsewhere"), Settings(seed=1))
    assert study.join(other).calls["type"].tolist() == types(study) * 2
    assert study.redo(weights={"place": 0.5}).calls["id"].tolist() == study.calls["id"].tolist()


def test_contours_like_the_rejected_ones_are_dropped_and_listed(study, tmp_path):
    study.save(tmp_path / "found", report=False)
    Corrections(tmp_path / "found").reject(study.calls["id"][study.calls["type"] == "t01"])
    later = Study.open(tmp_path / "found").annotate(traced(1))
    assert later.calls["type"].value_counts().to_dict() == {"t02": 6, "t03": 6}
    assert later.removed["reason"].tolist() == ["like calls rejected in review"] * 6
    assert set(later.contours["id"]) == set(later.calls["id"])
    gone = traced(1).merge(later.removed["contour_id"].rename("id"))
    assert (
        Study.open(tmp_path / "found").annotate(gone).save(tmp_path / "none").joinpath("calls.csv").exists()
    )


def test_the_band_opens_to_a_contour_just_beyond_it_and_strays_are_listed():
    odd = [SHORT.assign(id=name, frequency_hz=hz) for name, hz in {"high": 25_000, "stray": 90_000}.items()]
    points = pd.concat([traced(0)[:150].drop(columns="file"), *odd, SHORT[:1]])
    study = Study.discover(points)
    assert study.settings.clips and study.settings.high_hz == 25_000 and "high" in set(study.calls["file"])
    assert study.removed["reason"].tolist() == ["a single point", "mostly outside the band"]


def test_every_form_of_artwarp_file_gives_the_same_line(tmp_path):
    line_hz, column = SHORT["frequency_hz"].to_numpy(), "8000\n8100\n8200\n8300\n"
    savemat(tmp_path / "beluga.ctr", {"fcontour": np.r_[line_hz, 30]})
    savemat(tmp_path / "tempres.ctr", {"freqContour": line_hz, "tempres": 0.01, "ctrlength": 0.04})
    savemat(tmp_path / "length.ctr", {"freqContour": line_hz[:, None].astype(np.uint16), "ctrlength": 0.04})
    rocca = "Time [ms], Peak Frequency [Hz], Duty Cycle, Energy, WindowRMS\n" + "".join(
        f"{1504542818600 + 10 * i},{hz},0.0,0.0,0.0\n" for i, hz in enumerate(line_hz)
    )
    texts = {"rocca": rocca, "saved": rocca.replace(",", ";"), "bare": column, "headed": f"pitch\n{column}"}
    texts |= {"timed": f"{column}30\n", "row": "8000,8100,8200,8300", "beluga": "a twin", "notes": "a,b\n1,2"}
    for name, text in texts.items():
        (tmp_path / f"{name}.csv").write_text(text)
    (tmp_path / "broken.ctr").write_text("no")
    traces = read_traces(tmp_path)
    assert traces.clips and sorted(traces.unread) == ["broken.ctr", "notes.csv"]
    assert traces.points["file"].nunique() == 9
    for name, points in traces.points.groupby("file"):
        assert points["time_s"].tolist() == pytest.approx(SHORT["time_s"].tolist(), abs=1e-6), name
        assert points["frequency_hz"].tolist() == line_hz.tolist(), name


def test_a_folder_with_any_audio_is_audio(tmp_path):
    (tmp_path / "metadata.csv").touch()
    assert are_contours([tmp_path]) and not are_contours((np.zeros(9), 9)) and not are_contours([])
    (tmp_path / "a.wav").touch()
    assert not are_contours(tmp_path)


def test_a_recordings_name_cannot_lead_out_of_the_folder():
    assert set(read_traces(SHORT.assign(file=r"C:\..\sea/../a.wav")).points["file"]) == {"sea/a.wav"}


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (SHORT.assign(frequency_hz=8.5), "kHz"),
        (SHORT.assign(time_s=[0, 10, 20, 30]), "time_ms"),
        (pd.concat([SHORT, SHORT]).drop(columns="id"), "time runs backwards"),
        (pd.concat([SHORT, SHORT.assign(frequency_hz=14_000)]), "share an id"),
        (SHORT.assign(time_s=[0, np.nan, 1, 2]), "needs a time"),
        (SHORT.assign(file="a", time_s=-1), "before the start"),
        (SHORT[:0], "no points"),
    ],
)
def test_bad_contours_are_refused_with_the_cause(points, message):
    with pytest.raises(InputError, match=message):
        Study.discover(points)


def test_what_needs_audio_is_refused(study):
    with pytest.raises(InputError, match="made from contours"):
        study.plot()
    assert study.plate(2).axes and study.doubtful(2).data.count("<audio") == 2
    with pytest.raises(InputError, match="examples needs audio"):
        Study.discover(SHORT, examples="anywhere")
    with pytest.raises(InputError, match="sensitivity needs audio"):
        Study.discover(SHORT, Settings(sensitivity=2))


def test_the_true_contours_of_choruses_group_as_labelled(real_data):
    folder = real_data / "choruses"
    total = Study.discover(folder / "contours.csv").evaluate(folder / "whistles.csv").summary.iloc[0]
    assert total["f1"] == 1 and total["ari"] > 0.85
