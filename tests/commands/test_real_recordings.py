import json
import subprocess
import sys

import pandas as pd
import pytest

import dolphinlab
from dolphinlab.bundled import DATA
from dolphinlab.discovery import scoring


@pytest.mark.parametrize(
    ("name", "preset", "least"),
    [
        ("whistle-scenes", "dolphin", {"f1": 0.95, "ari": 0.88, "type_f1": 0.88}),
        ("orca", "orca", {"ari": 0.43}),  # one seed; the median of five is higher
        ("finch-gy6or6", "songbird", {"f1": 0.95, "ari": 0.96, "type_f1": 0.95, "homogeneity": 0.8}),
        ("finch-bl26lb16", "songbird", {"f1": 0.9, "ari": 0.85, "type_f1": 0.7}),
    ],
)
def test_call_types_agree_with_the_labels_and_with_our_table(real_data, tmp_path, name, preset, least):
    calls = dolphinlab.discover(real_data / name, tmp_path, preset=preset, clips=name == "orca", report=False)
    truth, patterns = (
        pd.read_csv(real_data / name / "truth.csv", dtype={"label": str}),
        pd.read_csv(tmp_path / "patterns.csv"),
    )
    ours = scoring.score(truth, calls) | {"homogeneity": scoring.homogeneity(truth, patterns)}
    assert {key: ours[key] for key in least if ours[key] < least[key]} == {}
    assert patterns["type"].nunique() <= 80
    table = pd.read_csv(DATA / "results/public/call_types_seeds.csv")
    stored = table[table["data"].str.startswith(name) & (table["seed"] == 0)].iloc[0]
    assert ours == pytest.approx(stored[list(ours)].to_dict(), abs=0.06)
    if (scorer := real_data.parent / "score.py").exists():
        theirs = json.loads(
            subprocess.check_output(
                [sys.executable, scorer, real_data / name / "truth.csv", tmp_path / "calls.csv"]
            )
        )
        assert all(ours[key] == pytest.approx(theirs[key], abs=0.002) for key in ("f1", "ari", "type_f1"))


def test_wild_whistles_are_found_and_the_noise_is_left_alone(real_data):
    whistles = dolphinlab.discover(real_data / "wild-whistles").query("kind != 'clicks'")
    marks = pd.read_csv(real_data / "wild-whistles/boxes.csv")
    marks = marks.query("label == 'Odontocete whistle' and offset_s - onset_s > 0.4")
    assert (scoring.coverage(marks, whistles) >= 0.5).mean() >= 0.8
    assert whistles["duration_s"].sum() < 25


def test_sea_noise_gives_under_one_call_a_minute(real_data):
    minutes = pd.read_csv(real_data / "sea-noise/clips.csv")["duration_s"].sum() / 60
    assert len(dolphinlab.discover(real_data / "sea-noise")) <= minutes


def test_mixed_sample_rates(real_data):
    calls = dolphinlab.discover(real_data / "spotted-dolphins")
    assert calls["file"].nunique() >= 45 and calls["type"].nunique() > 2


def test_files_from_real_recorders(real_data, tmp_path):
    folder = real_data.parent / "field-files/audio"
    if not folder.exists():
        pytest.skip("the field files do not lie beside the public sets")
    calls = dolphinlab.discover(folder, tmp_path, preset="songbird", report=False)
    recordings = pd.read_csv(tmp_path / "recordings.csv")
    assert len(recordings) == 7 and recordings["status"].str.startswith("ok").all()
    assert not calls["file"].str.startswith("extensible").any()
    assert calls.drop(columns="click_rate_hz").notna().all(axis=None)
