"""The rule for replacing files, through the two ways in which commands claim a place."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dolphinlab.errors import InputError
from dolphinlab.files.atomic import write_text
from dolphinlab.files.claims import claim, claim_file, read_run
from dolphinlab.files.ownership import HIDDEN, update

OUTPUTS = ["a.csv", "b.csv", "raven/*.txt"]


def run(folder, seed, names=("a.csv", "b.csv", "raven/x.txt"), **options):
    with claim(folder, {"seed": seed}, OUTPUTS, shared=["raven/*.txt"], **options) as claimed:
        for name in names:
            write_text(claimed.draft / name, f"run {seed}")
        claimed.publish()


def train(path, seed, **options):
    with claim_file(path, {"seed": seed}, **options) as draft:
        draft.write_text(f"run {seed}")


def texts(folder):
    files = (path for path in folder.rglob("*.*") if HIDDEN not in path.parts and path.name != "run.json")
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_different_run_must_ask_and_then_leaves_nothing_of_the_old_one(tmp_path, caplog):
    run(tmp_path, 1)
    run(tmp_path, 1)
    with pytest.raises(InputError, match=r"differs in: seed.*--overwrite"):
        run(tmp_path, 2)
    run(tmp_path, 2, ["a.csv"], overwrite=True)
    assert texts(tmp_path) == {"a.csv": "run 2"} and read_run(tmp_path)["seed"] == 2 and not caplog.text


def test_what_the_user_wrote_is_kept_and_named(tmp_path, caplog):
    run(tmp_path, 1)
    mine = dict.fromkeys(["a.csv", "raven/x.txt", "raven/own.txt"], "mine")
    for name in mine:
        (tmp_path / name).write_text("mine")
    run(tmp_path, 1)
    assert texts(tmp_path) == mine | {"b.csv": "run 1"}
    run(tmp_path, 2, overwrite=True)
    assert texts(tmp_path) == mine | {"a.csv": "run 2", "b.csv": "run 2", "kept-1/a.csv": "mine"}
    assert all(name in caplog.text for name in [*mine, "kept-1"])


def test_a_failed_run_leaves_the_good_one(tmp_path):
    run(tmp_path, 1)
    before = texts(tmp_path)
    with pytest.raises(ZeroDivisionError), claim(tmp_path, {"seed": 2}, OUTPUTS, overwrite=True) as claimed:
        write_text(claimed.draft / "a.csv", str(1 / 0))
    assert texts(tmp_path) == before and read_run(tmp_path)["seed"] == 1


def test_a_file_held_open_is_named_and_nothing_changes(tmp_path, monkeypatch):
    run(tmp_path, 1)
    before, replace = texts(tmp_path), os.replace

    def as_on_windows(source, target):
        if tmp_path / "b.csv" in (Path(source), Path(target)):
            raise PermissionError(13, "Access is denied", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    for attempt in (lambda: run(tmp_path, 2, overwrite=True), lambda: write_text(tmp_path / "b.csv", "")):
        with pytest.raises(InputError, match=r"b\.csv: Access is denied.*close it"):
            attempt()
    assert texts(tmp_path) == before and read_run(tmp_path)["seed"] == 1


def test_a_second_run_at_the_same_time_is_refused(tmp_path):
    with ThreadPoolExecutor(1) as other, claim(tmp_path, {}, OUTPUTS), claim_file(tmp_path / "m.npz", {}):
        for second in (other.submit(run, tmp_path, 2), other.submit(train, tmp_path / "m.npz", 2)):
            with pytest.raises(InputError, match="Another run is writing"):
                second.result()
    run(tmp_path, 2)
    assert read_run(tmp_path)["seed"] == 2


def test_a_review_that_begins_during_a_run_keeps_its_calls(tmp_path):
    run(tmp_path, 1)
    with claim(tmp_path, {"seed": 2}, OUTPUTS, overwrite=True) as claimed:
        (tmp_path / "corrections.jsonl").touch()
        with pytest.raises(InputError, match="holds corrections"):
            claimed.publish()
    assert texts(tmp_path)["a.csv"] == "run 1"


@pytest.mark.parametrize("outputs", [["../*"], ["/*"], [""], [1], "a.csv"])
def test_an_edited_run_file_points_nowhere_else(tmp_path, outputs):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 1, "outputs": outputs}))
    with pytest.raises(InputError, match=r"run\.json is damaged"):
        run(tmp_path, 1, overwrite=True)


def test_a_single_file_follows_the_same_rule(tmp_path):
    train(path := tmp_path / "model.npz", 1)
    train(path, 1)
    with pytest.raises(InputError, match="--overwrite"):
        train(path, 2)
    train(path, 2, overwrite=True)
    assert texts(tmp_path) == {"model.npz": "run 2"}
    path.write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        train(path, 2)
    train(path, 2, overwrite=True)
    assert texts(tmp_path) == {"model.npz": "run 2", "kept-1/model.npz": "mine"}


def test_an_update_takes_a_file_equal_to_ours_for_ours(tmp_path):
    (tmp_path / "a.txt").write_text("first")
    (tmp_path / "b.txt").write_text("mine")
    for text in ("first", "second"):
        assert update(tmp_path, dict.fromkeys(["a.txt", "b.txt", "c.txt"], text)) == {"b.txt"}
    assert texts(tmp_path) == {"a.txt": "second", "b.txt": "mine", "c.txt": "second"}


@pytest.mark.parametrize("place", ["file/out", "loop", "loop/out"])
def test_a_place_that_cannot_be_made_gets_a_plain_message(tmp_path, place):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    for attempt in (lambda: run(tmp_path / place, 1), lambda: train(tmp_path / place / "m.npz", 1)):
        with pytest.raises(InputError, match=f"Cannot make or write to the folder .*{place}"):
            attempt()
