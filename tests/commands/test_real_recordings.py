import json
import subprocess
import sys
from ast import literal_eval

import pandas as pd
import pytest

import dolphinlab
from dolphinlab.bundled import DATA
from dolphinlab.discovery import scoring
from dolphinlab.discovery.calls.parameters import PARAMETERS
from dolphinlab.discovery.line_scoring import score_lines


@pytest.mark.parametrize(
    ("name", "preset", "least"),
    [
        ("whistle-scenes", "dolphin", {"f1": 0.98, "ari": 0.95, "type_f1": 0.93}),
        ("orca", "orca", {"ari": 0.5}),  # one merge moves it by 0.05
        ("finch-gy6or6", "songbird", {"f1": 0.95, "ari": 0.96, "type_f1": 0.95, "homogeneity": 0.8}),
        ("finch-bl26lb16", "songbird", {"f1": 0.9, "ari": 0.95, "type_f1": 0.8}),
        ("zebra-r402", "songbird", {"f1": 0.84, "ari": 0.8}),
        ("canary", "songbird", {"f1": 0.92, "ari": 0.9}),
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
    stored = stored[list(ours)].dropna().to_dict()  # clips have no F1
    assert {key: ours[key] for key in stored} == pytest.approx(stored, abs=0.06)
    if (scorer := real_data.parent / "score.py").exists():
        theirs = json.loads(
            subprocess.check_output(
                [sys.executable, scorer, real_data / name / "truth.csv", tmp_path / "calls.csv"]
            )
        )
        assert all(ours[key] == pytest.approx(theirs[key], abs=0.002) for key in ("f1", "ari", "type_f1"))


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("choruses", {"whole_f1": 0.79, "line_f1": 0.95, "ari": 0.7}),
        ("spotted-dolphins", {"whole_f1": 0.6, "line_f1": 0.85}),
        ("wild-whistles", {"whole_f1": 0.7, "line_f1": 0.92}),
        ("field-whistles", {"whole_f1": 0.83, "line_f1": 0.95}),
    ],
)
def test_whistles_agree_with_the_reference_and_with_our_table(real_data, tmp_path, name, least):
    calls = dolphinlab.discover(real_data / name, tmp_path, report=False)
    truth, contours = real_data / name / "contours.csv", pd.read_csv(tmp_path / "contours.csv")
    ours = score_lines(pd.read_csv(truth), calls, contours)
    assert {key: ours[key] for key in least if ours[key] < least[key]} == {}
    assert contours.groupby("id")["time_s"].diff().max() < 0.011
    table = pd.read_csv(DATA / "results/public/whistles_scores.csv")
    stored = table[table["data"].str.startswith(name)].iloc[0]
    assert ours == pytest.approx(stored[list(ours)].to_dict(), abs=0.06, nan_ok=True)
    if (scorer := real_data.parent / "score_contours.py").exists():
        theirs = literal_eval(subprocess.check_output([sys.executable, scorer, truth, tmp_path], text=True))
        assert all(ours[key] == pytest.approx(theirs[key], abs=0.003) for key in ours.keys() & theirs.keys())


@pytest.mark.parametrize("name", ["sea-noise", "ships"])
def test_noise_gives_at_most_half_a_call_a_minute(real_data, name):
    minutes = pd.read_csv(real_data / name / "clips.csv")["duration_s"].sum() / 60
    assert len(dolphinlab.discover(real_data / name)) <= minutes / 2


def test_mixed_sample_rates(real_data):
    calls = dolphinlab.discover(real_data / "spotted-dolphins")
    assert calls["file"].nunique() >= 45 and calls["type"].nunique() > 2


def test_files_from_real_recorders(real_data, tmp_path):
    folder = real_data.parent / "field-files/audio"
    if not folder.exists():
        pytest.skip("the field files do not lie beside the public sets")
    calls = dolphinlab.discover(folder, tmp_path, preset="songbird", report=False)
    recordings = pd.read_csv(tmp_path / "recordings.csv")
    assert recordings["status"].str.startswith("ok").tolist() == [True, True, False, True, True, True, True]
    assert recordings["duration_s"][0] == 10  # an AudioMoth that stored 0.1 s of it
    assert not calls["file"].str.startswith("extensible").any()
    assert calls.drop(columns=["click_rate_hz", *PARAMETERS]).notna().all(axis=None)
