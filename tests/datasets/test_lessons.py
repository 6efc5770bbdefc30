import numpy as np
import pandas as pd
import pytest

from dolphinlab.datasets import lessons
from dolphinlab.datasets.public import SetUnavailable
from dolphinlab.errors import InputError


def test_simulated_material_takes_the_contexts_in_turn_and_marks_its_calls():
    study = lessons.material("simulated", files=4)
    assert [name.split("_")[0] for name in study.paths] == ["aggression", "foraging", "play", "reunion"]
    ratio, signal = study.joined()
    voiced = study.truth[study.truth["kind"] != "clicks"]
    assert len(ratio) == len(signal)
    assert signal.sum() * study.scales.hop_s == pytest.approx(
        (voiced.offset_s - voiced.onset_s).sum(), rel=0.2
    )


def test_a_download_needs_only_its_list_of_clips(tmp_path, monkeypatch):
    clips = pd.DataFrame({"file": ["a.wav"], "duration_s": [1.5], "call_type_major": ["S01"]})
    clips.to_csv(tmp_path / "clips.csv", index=False)
    monkeypatch.setattr(lessons, "public_set", lambda name: tmp_path)
    orca = lessons.material("public", public="orca")
    assert orca.clips and orca.truth[["offset_s", "label"]].values.tolist() == [[1.5, "S01"]]
    assert lessons.material("public").truth is None


def test_an_absent_set_gives_way_to_the_simulation_and_says_so(monkeypatch, capsys):
    def absent(name):
        raise SetUnavailable("Not here.")

    monkeypatch.setattr(lessons, "public_set", absent)
    assert "simulated" in lessons.material("public").source and "Not here." in capsys.readouterr().out
    with pytest.raises(InputError, match="'real'"):
        lessons.material("real")


def test_a_probe_moves_by_its_shift():
    rng = np.random.default_rng(0)
    low, high = (lessons.probe("rise", rng, shift_hz=hz).argmax(axis=1) for hz in (0, 1000))
    assert np.median(high - low) == 10
