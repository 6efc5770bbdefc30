import doctest
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr

from dolphinlab import InputError, classify
from dolphinlab.datasets.animals import write_animals
from dolphinlab.files import archives
from dolphinlab.files.archives import load_model, save_model
from dolphinlab.files.species_models import KIND, read_species_model
from dolphinlab.files.tables import read_table, write_table


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("insects")
    classify.train(write_animals(folder, "insects"), "species", folder / "model")
    return folder


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


def edit(folder, change):
    write_table(change(read_table(folder / "clips.csv")), folder / "clips.csv")
    return folder / "clips.csv"


def test_new_recordings_are_labelled(trained, tmp_path):
    truth = pd.read_csv(write_animals(tmp_path / "new", "insects", seed=1)).set_index("file")["species"]
    returned = classify.predict(str(trained / "model"), str(tmp_path / "new"), str(tmp_path / "out.csv"))
    saved = pd.read_csv(tmp_path / "out.csv")
    assert saved.to_numpy().tolist() == returned.to_numpy().tolist()
    assert (saved["label"] == saved["file"].map(truth)).mean() > 0.9


def test_a_saved_model_labels_arrays_as_it_labels_files(trained):
    path = trained / "field-cricket-1.wav"
    model, (from_file,) = (
        read_species_model(trained / "model"),
        classify.predict(trained / "model", path).itertuples(),
    )
    clips = [soundfile.read(path)]
    assert model.predict(clips).tolist() == [from_file.label]
    assert model[1].confidence(model[0].transform(clips)).tolist() == [from_file.confidence]


def test_the_examples_in_the_docstrings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testmod(classify)
    assert tried and not failed


def test_the_same_seed_gives_the_same_model_and_reruns_just_work(folder):
    before = (folder / "model").read_bytes()
    classify.train(folder / "clips.csv", "species", folder / "model")
    assert (folder / "model").read_bytes() == before
    for _ in range(2):
        classify.predict(folder / "model", folder / "field-cricket-1.wav", folder / "out.csv")
    assert pd.read_csv(folder / "out.csv")["file"].tolist() == ["field-cricket-1.wav"]


def test_other_files_are_not_overwritten(folder):
    clips, model, notes = folder / "clips.csv", folder / "model", folder / "notes.txt"
    notes.write_text("mine")
    before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    for work, message in [
        (lambda: classify.train(clips, "species", clips, overwrite=True), "one of the inputs"),
        (lambda: classify.train(clips, "species", notes), "--overwrite"),
        (lambda: classify.train(clips, "species", folder), "is a folder"),
        (lambda: classify.train(clips, "species", notes / "model"), "Cannot make"),
        (lambda: classify.train(clips, "kind", model), "--overwrite"),
        (lambda: classify.predict(model, folder, clips), "--overwrite"),
        (lambda: classify.predict(model, folder, model, overwrite=True), "one of the inputs"),
    ]:
        with pytest.raises(InputError, match=message):
            work()
    assert before == {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_edited_predictions_are_kept_even_with_overwrite(folder, caplog):
    job = folder / "model", folder / "field-cricket-1.wav", folder / "labels.csv"
    classify.predict(*job)
    edited = job[2].read_text().replace("field cricket", "my cricket")
    job[2].write_text(edited)
    with pytest.raises(InputError, match="--overwrite"):
        classify.predict(*job)
    classify.predict(*job, overwrite=True)
    assert (folder / "kept-1/labels.csv").read_text() == edited != job[2].read_text()
    assert "kept-1: labels.csv" in caplog.text


@pytest.mark.parametrize("verb", [classify.train, classify.evaluate])
def test_a_failed_run_leaves_the_good_result(folder, verb):
    options = {"report": False} if verb is classify.evaluate else {}
    clips = edit(folder, lambda t: t[:6])
    verb(clips, "species", folder / "new/out", **options)
    files = [path for path in (folder / "new").rglob("*") if path.is_file()]
    before = list(map(Path.read_bytes, files))
    with pytest.raises(InputError, match="two classes"):
        verb(clips, "kind", folder / "new/out", overwrite=True, **options)
    assert list(map(Path.read_bytes, files)) == before


def test_the_sample_rate_does_not_give_a_class_away(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for number in range(60):
        label, rate_hz = [("fast", 22_050), ("fast", 22_050), ("slow", 8_000)][number % 3]
        sound = soxr.resample(rng.normal(0, 0.1, 8_000), 22_050, rate_hz)
        soundfile.write(tmp_path / f"{number}.wav", sound, rate_hz)
        rows.append((f"{number}.wav", label))
    write_table(pd.DataFrame(rows, columns=["file", "species"]), tmp_path / "clips.csv")
    classify.evaluate(tmp_path / "clips.csv", "species", tmp_path / "out", report=False)
    assert pd.read_csv(tmp_path / "out/summary.csv")["mean_recall"][0] < 0.7  # all is the same noise
    assert "no sound above 3600 Hz" in (tmp_path / "out/notes.txt").read_text()
    classify.train(tmp_path / "clips.csv", "species", tmp_path / "model")
    assert load_model(tmp_path / "model", KIND)[0]["rate_hz"] == 8_000


def test_a_model_of_format_1_listens_at_its_own_rate(folder, monkeypatch):
    model = load_model(folder / "model", KIND)
    monkeypatch.setattr(archives, "FORMAT_VERSION", 1)
    save_model(folder / "old", KIND, *model)
    monkeypatch.undo()
    soundfile.write(folder / "slow.wav", np.random.default_rng(0).normal(0, 0.1, 8000), 8000)
    answers = classify.predict(folder / "old", [folder / "buzzing-katydid-1.wav", folder / "slow.wav"])
    assert answers["label"][0] == "buzzing katydid" and "the model at 44100 Hz" in answers["status"][1]


@pytest.mark.parametrize("verb", [classify.train, classify.evaluate])
@pytest.mark.parametrize(
    ("settings", "message"),
    [({"seed": "1"}, "whole number"), ({"seed": -1}, "0 or more"), ({"label": 3}, "label must be text")],
)
def test_wrong_settings_are_named(trained, tmp_path, verb, settings, message):
    with pytest.raises(InputError, match=message):
        verb(trained / "clips.csv", out=tmp_path / "out", **{"label": "species"} | settings)


def test_a_link_to_itself_is_named_and_left_out(folder, caplog):
    clips = edit(folder, lambda t: t[:6])
    (loop := folder / "field-cricket-1.wav").unlink()
    loop.symlink_to(loop)
    assert len(classify.evaluate(clips, "species", folder / "out", report=False)) == 5
    assert "field-cricket-1.wav (row 2): unreadable" in caplog.text


def test_bad_files_are_named_and_the_rest_labelled(folder, caplog):
    (folder / "broken.wav").write_bytes(b"RIFF nonsense")
    (folder / "cut.wav").write_bytes((folder / "field-cricket-1.wav").read_bytes()[:50_000])
    soundfile.write(folder / "silent.wav", np.zeros(8000), 8000)
    answers = classify.predict(folder / "model", folder).set_index("file")
    assert (
        answers.loc[["broken.wav", "silent.wav"], ["label", "confidence"]].to_numpy().tolist()
        == [["", 0]] * 2
    )
    assert answers["label"]["cut.wav"] == "field cricket"
    assert all(f"{name}.wav: " in caplog.text for name in ("broken", "cut", "silent"))
    with pytest.raises(InputError, match="No recording could be read"):
        classify.predict(folder / "model", folder / "broken.wav")


def test_the_chosen_channel_is_heard(folder):
    pair = [soundfile.read(folder / f"{name}-1.wav")[0] for name in ("field-cricket", "buzzing-katydid")]
    soundfile.write(folder / "two.wav", np.column_stack(pair), 44_100)
    labels = [classify.predict(folder / "model", folder / "two.wav", channel=n)["label"][0] for n in (1, 2)]
    assert labels == ["field cricket", "buzzing katydid"]


def test_memory_does_not_grow_with_a_files_length(trained, tmp_path):
    peaks = []
    for minutes in (3, 9):
        noise = np.random.default_rng(0).normal(0, 0.1, minutes * 60 * 8000)
        soundfile.write(tmp_path / "long.wav", noise, 8000)
        tracemalloc.start()
        classify.predict(trained / "model", tmp_path / "long.wav")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_unusable_rows_are_named_and_a_lone_recording_is_learned(folder, caplog):
    (folder / "field-cricket-2.wav").unlink()
    clips = edit(
        folder, lambda t: t.assign(species=t["species"].mask(t["file"] == "field-cricket-3.wav", ""))
    )
    status = classify.train(clips, "species", folder / "model", overwrite=True)["status"]
    assert (status == "ok").sum() == 22
    assert "field-cricket-2.wav (row 3): left out: no such file" in caplog.text
    assert "field-cricket-3.wav (row 4): left out: its species is empty" in caplog.text
    assert "Only one recording or group of 'field cricket'" in caplog.text
    assert classify.predict(folder / "model", folder / "field-cricket-3.wav")["label"][0] == "field cricket"


@pytest.mark.parametrize("verb", [classify.train, classify.evaluate])
@pytest.mark.parametrize(
    "change", [{"species": "same"}, {"species": ""}, {"file": lambda t: "x" + t["file"]}]
)
def test_too_little_to_learn_from(folder, verb, change):
    with pytest.raises(InputError, match="at least two classes"):
        verb(edit(folder, lambda t: t.assign(**change)), "species", folder / "out")


@pytest.mark.parametrize("damage", ["cut", "missing", "shape", "nan", "rate", "text"])
def test_a_damaged_model(folder, damage):
    model = folder / "model"
    facts, arrays = load_model(model, KIND)
    arrays |= {
        "shape": {"weights": arrays["weights"][1:]},
        "nan": {"scale": arrays["scale"] * np.nan},
        "text": {"centre": arrays["centre"].astype(str)},
    }.get(damage, {})
    if damage == "missing":
        del arrays["labels"]
    save_model(model, KIND, facts | ({"rate_hz": 0} if damage == "rate" else {}), arrays)
    if damage == "cut":
        model.write_bytes(model.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        classify.predict(model, folder)


def test_evaluation_uses_given_folds_and_guards_its_folder(folder):
    clips, out = folder / "clips.csv", folder / "out"
    for _ in range(2):
        predictions = classify.evaluate(clips, "species", out, report=False)
    assert predictions["fold"].tolist() == read_table(clips)["fold"].tolist()
    right = (predictions["label"] == predictions["truth"]).sum()
    assert np.trace(pd.read_csv(out / "confusion.csv", index_col=0)) == right > 21
    with pytest.raises(InputError, match="different run"):
        classify.evaluate(clips, "kind", out, report=False)
    classify.evaluate(clips, "kind", out, report=False, overwrite=True)
    assert len(pd.read_csv(out / "classes.csv")) == 4


def test_groups_and_copies_are_never_split(folder, caplog):
    shutil.copy(folder / "field-cricket-1.wav", folder / "field-cricket-2.wav")
    clips = edit(folder, lambda t: t.assign(group=t["group"].where(t["kind"] != "cicada", t["species"])))
    predictions = classify.evaluate(clips, "species").set_index("file")
    assert "New folds that keep every group whole" in caplog.text
    assert (predictions.groupby("group")["fold"].nunique() == 1).all()
    assert predictions["group"]["field-cricket-2.wav"] == predictions["group"]["field-cricket-1.wav"]
    cicadas = predictions[predictions["truth"].str.contains("cicada")]
    assert (cicadas["label"] != cicadas["truth"]).all()  # each has one group, so it was never heard


def test_an_individual_is_never_split(folder):
    clips = edit(folder, lambda t: t[["file", "species"]].assign(individual=t["fold"]))
    predictions = classify.evaluate(clips, "species")
    assert predictions.groupby("group")["fold"].nunique().to_dict() == {"0": 1, "1": 1, "2": 1}


def test_each_file_is_a_group_where_none_is_given(folder):
    predictions = classify.evaluate(edit(folder, lambda t: t[["file", "species"]]), "species")
    assert predictions["group"].equals(predictions["file"]) and predictions["fold"].nunique() == 5
    assert len(classify.evaluate(edit(folder, lambda t: t[2:4]), "species")) == 2
    with pytest.raises(InputError, match="one group"):
        classify.evaluate(edit(folder, lambda t: t.assign(group="pond")), "species")


def test_labels_stay_text_in_tables_and_the_report(folder):
    odd = ["<script>alert(1)</script>", "=1+1", r"$\frac{$", "01", "NA", "truth", "**b**", "grenouille é"]
    clips = edit(folder, lambda t: t.assign(species=np.repeat(odd, 3)).rename(columns={"group": "subject"}))
    classify.evaluate(clips, "species", folder / "out")
    assert set(read_table(folder / "out" / "predictions.csv")["truth"]) == set(odd)
    assert ",=1+1" not in (folder / "out" / "confusion.csv").read_text(encoding="utf-8")
    page = (folder / "out" / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert "95% interval" in page and page.count("<img") == 3
    assert "count as one group" in page


@pytest.mark.parametrize(("animal", "target"), [("frogs", 0.56), ("insects", 0.72), ("birds", 0.55)])
def test_accuracy_on_real_recordings(real_data, animal, target):
    predictions = classify.evaluate(real_data / animal / "clips.csv", "species")
    assert (predictions["label"] == predictions["truth"]).mean() >= target
