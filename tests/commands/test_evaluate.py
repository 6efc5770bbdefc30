import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from seas import add, hiss, scene, sweep
from typer.testing import CliRunner

import dolphinlab
from dolphinlab import InputError, Study
from dolphinlab.cli import app
from dolphinlab.commands import evaluate
from dolphinlab.files.corrections import Corrections

RATE_HZ = 48_000
SHAPES = ["rise", "fall"] * 2
MARKS = pd.DataFrame({"onset_s": np.arange(4) + 0.5, "offset_s": np.arange(4) + 1.0, "label": SHAPES})
TRUTH = pd.concat([MARKS.assign(file=name) for name in ("a.wav", "b.wav")], ignore_index=True)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audio")
    too_brief = add(hiss(3), 1, sweep([9000, 9500], 0.05, amplitude=0.1))
    for name, samples in {"a": scene(SHAPES, seed=1), "b": scene(SHAPES, seed=2), "c": too_brief}.items():
        sf.write(folder / f"{name}.wav", samples, RATE_HZ)
    return Study.discover(folder, out=tmp_path_factory.mktemp("found"), report=False)


def counts(evaluation):
    return evaluation.summary[["found", "missed", "false", "recordings"]].iloc[0].tolist()


def track(rows):
    return "".join(f"{row.onset_s}\t{row.offset_s}\t{row.label}\n" for row in rows.itertuples())


def test_the_command_writes_the_scores_and_a_report_of_the_errors(study, tmp_path):
    unheard = pd.DataFrame({"file": ["c.wav"], "onset_s": 2, "offset_s": 2.5, "label": "<b>x</b>"})
    pd.concat([TRUTH[1:], unheard]).rename(columns={"onset_s": "Anfang"}).to_csv(tmp_path / "t.csv")
    words = [study.folder, "--truth", tmp_path / "t.csv", "--out", tmp_path / "out"]
    done = CliRunner().invoke(app, ["evaluate", *map(str, words), "--column", "onset_s", "Anfang"])
    assert done.exit_code == 0 and "0.875" in done.output, done.exception
    summary = pd.read_csv(tmp_path / "out/summary.csv")
    assert list(summary)[:5] == ["precision", "recall", "f1", "ari", "name_accuracy"]
    assert summary.iloc[0, :5].tolist() == [0.875, 0.875, 0.875, 1, 0]
    report = (tmp_path / "out/report.html").read_text()
    assert report.count("<audio") == 2 and "<b>x</b>" not in report
    assert (tmp_path / "out/figures/by_snr.svg").exists()


def test_only_annotated_recordings_count_and_an_unread_table_is_no_silence(study, tmp_path):
    (tmp_path / "a.txt").write_text(track(MARKS))
    assert counts(study.evaluate(tmp_path)) == [4, 0, 0, 1]
    (tmp_path / "b.txt").write_text("")
    assert counts(study.evaluate(tmp_path)) == [4, 0, 4, 2]
    (tmp_path / "b.txt").write_text("2\t1\trise\n")
    evaluation = study.evaluate(tmp_path)
    assert counts(evaluation) == [4, 0, 0, 1] and "b.wav" in " ".join(evaluation.notes)


def test_noise_and_other_channels_are_no_calls(study):
    labelled = TRUTH.assign(label=["Noise", "boat", *TRUTH["label"][2:]])
    assert counts(study.evaluate(labelled, noise="boat")) == [6, 0, 2, 2]
    assert counts(study.evaluate(TRUTH.assign(channel=[1, 1, 1, 2, 2, 2, 2, 2]))) == [3, 0, 1, 1]
    with pytest.raises(InputError, match="channel"):
        study.evaluate(TRUTH.assign(channel=2))


def test_a_missed_call_is_measured_from_the_audio(study, monkeypatch):
    truth = pd.DataFrame({"file": "c.wav", "onset_s": [1, 2], "offset_s": [1.05, 2.4]})
    evaluation = study.evaluate(truth)
    loud_db, absent_db = evaluation.matches["snr_db"]
    assert loud_db > 25 and absent_db < 5 and evaluation.by_snr["missed"].tolist() == [1, 1]
    assert evaluation.gallery("missed").data.count("<audio") == 2
    monkeypatch.setattr(evaluate, "_MOST_FRAMES", 800)
    assert study.evaluate(TRUTH).matches["snr_db"].notna().sum() == 4


def test_corrections_apply(study, tmp_path):
    folder = shutil.copytree(study.folder, tmp_path / "found")
    review = Corrections(folder)
    review.rename(study.calls["type"][0], "rise")
    review.reject([study.calls["id"][1]])
    total = dolphinlab.evaluate(folder, TRUTH).iloc[0]
    assert (total["recall"], total["name_accuracy"]) == (7 / 8, 1 / 2)
    assert Study.open(folder).evaluate(TRUTH).summary.iloc[0].equals(total)


def test_it_refuses_other_recordings_and_the_folder_of_the_study(study):
    with pytest.raises(InputError, match=r"None of the annotated recordings \(z.wav\)"):
        study.evaluate(TRUTH.assign(file="z.wav"))
    with pytest.raises(InputError, match="its own folder"):
        dolphinlab.evaluate(study.folder, TRUTH, study.folder, overwrite=True)
