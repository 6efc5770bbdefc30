import re
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
import soundfile as sf

from dolphinlab.bundled import NOTEBOOKS
from dolphinlab.datasets import public, wants_public
from dolphinlab.datasets.public import REGISTRY, SetUnavailable, public_set, public_sets
from dolphinlab.errors import InputError
from dolphinlab.files.claims import digest
from dolphinlab.files.tables import read_table, write_table

DOWNLOADS = [
    "wild-whistles",
    "field-whistles",
    "orca",
    "zebra-r402",
    "canary",
    "ships",
    "frogs",
    "insects",
    "birds",
]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder behind a server on loopback, which is the only address in the registry."""
    folder = tmp_path / "served"
    folder.mkdir()
    tone = np.sin(2 * np.pi * 1000 * np.arange(48000) / 16000) * np.repeat([0, 0.8, 0], 16000)
    sf.write(folder / "a b.wav", np.c_[tone, 0 * tone], 16000)
    (folder / "table.csv").write_text("x\n1\n")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    audio = {"url": "a%20b.wav", "sha256": digest(folder / "a b.wav"), "duration_s": 1}
    files = {
        "whole": [audio | {"file": "audio/a.wav", "call_type_major": "S01"}],
        "cut": [audio | {"file": "frog/a.flac", "offset_s": 1, "sample_rate": 8000}],
        "converted": [audio | {"file": "a.flac"}],
        "scaled": [audio | {"file": "a.flac", "gain": 1.2}],
        "table": [{"file": "table.csv", "url": "table.csv", "sha256": digest(folder / "table.csv")}],
    }
    for name, clips in files.items():
        write_table(pd.DataFrame(clips), tmp_path / f"registry/{name}.csv")
    addresses = [f"http://127.0.0.1:{server.server_port}/"] * len(files) + [""]
    sets = {
        "name": [*files, "local"],
        "data": "real",
        "credit": "A lab",
        "licence": "MIT",
        "address": addresses,
    }
    write_table(pd.DataFrame(sets), tmp_path / "registry/sets.csv")
    monkeypatch.setattr(public, "REGISTRY", tmp_path / "registry")
    monkeypatch.setattr(public.pooch, "os_cache", lambda _: tmp_path / "cache")
    monkeypatch.delenv("DOLPHINLAB_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield folder
    server.shutdown()
    server.server_close()


def test_a_set_is_downloaded_once_and_credited(served, capsys):
    folder = public_set("whole")
    assert digest(folder / "audio/a.wav") == digest(served / "a b.wav")
    assert read_table(folder / "truth.csv").to_numpy().tolist() == [["audio/a.wav", "0.0", "1", "S01"]]
    assert read_table(folder / "clips.csv")["file"].tolist() == ["audio/a.wav"]
    (served / "a b.wav").unlink()
    assert public_set("whole") == folder
    assert capsys.readouterr().out.count("Credit: A lab. Licence: MIT.") == 2
    assert [path.name for path in public_set("table").iterdir()] == ["table.csv"]


def test_an_excerpt_is_cut_mixed_and_resampled(served):
    samples, rate_hz = sf.read(public_set("cut") / "frog/a.flac")
    assert (rate_hz, samples.shape) == (8000, (8000,))
    np.testing.assert_allclose(samples[99:-99], 0.4 * np.sin(np.pi / 4 * np.arange(8000))[99:-99], atol=0.002)


@pytest.mark.parametrize(("name", "gain"), [("converted", 1), ("scaled", 1.2)])
def test_a_whole_recording_becomes_flac_at_its_gain(served, name, gain):
    path = public_set(name) / "a.flac"
    assert (sf.info(path).format, sf.info(path).samplerate) == ("FLAC", 16000)
    np.testing.assert_allclose(sf.read(path)[0], gain * sf.read(served / "a b.wav")[0], atol=2**-15)


def test_a_wrong_or_missing_file_is_not_kept_and_a_later_try_succeeds(served, tmp_path):
    shutil.move(served / "a b.wav", tmp_path)
    with pytest.raises(SetUnavailable, match="404"):
        public_set("whole")
    (served / "a b.wav").write_text("something else")
    with pytest.raises(SetUnavailable, match="not the registered file"):
        public_set("whole")
    assert not any(path.is_file() for path in (tmp_path / "cache").rglob("*"))
    shutil.copy(tmp_path / "a b.wav", served)
    assert (public_set("whole") / "audio/a.wav").exists()


def test_prepared_sets_come_first_and_the_others_say_what_is_wrong(served, tmp_path, monkeypatch):
    with pytest.raises(SetUnavailable, match="no direct download"):
        public_set("local")
    with pytest.raises(InputError, match="The sets are: whole, cut"):
        public_set("hole")
    monkeypatch.setenv("DOLPHINLAB_DATA", str(tmp_path / "prepared"))
    with pytest.raises(SetUnavailable, match="is no folder"):
        public_set("whole")
    (tmp_path / "prepared/whole").mkdir(parents=True)
    assert public_set("whole") == tmp_path / "prepared/whole"


def test_every_set_has_a_credit_and_every_download_a_hash():
    sets = public_sets()
    assert (sets[["data", "credit", "licence"]] != "").all(axis=None)
    assert set(sets.index[sets["address"] != ""]) == {*DOWNLOADS, "dolphinfree"}
    for name in [*DOWNLOADS, "dolphinfree"]:
        clips = read_table(REGISTRY / f"{name}.csv")
        assert clips["sha256"].str.fullmatch("[0-9a-f]{64}").all() and clips["file"].is_unique


def test_the_registry_describes_the_prepared_sets(real_data):
    sets = public_sets()
    assert {path.name for path in real_data.iterdir() if path.is_dir()} <= set(sets.index)
    for name in DOWNLOADS:
        clips = read_table(REGISTRY / f"{name}.csv")
        clips["url"] = sets.loc[name, "address"] + clips["url"]
        pd.testing.assert_frame_equal(clips, read_table(real_data / name / "clips.csv"))


@pytest.mark.parametrize("data", ["Public", "public ", "real", "", None, True])
def test_a_misspelt_choice_of_data_is_refused(data):
    assert wants_public("public") and not wants_public("simulated")
    with pytest.raises(InputError, match="'simulated' or 'public'"):
        wants_public(data)


def test_the_course_names_no_set_that_cannot_be_downloaded():
    sets = public_sets()
    for path in [NOTEBOOKS / "tour.py", *(NOTEBOOKS / "lessons").glob("*.py")]:
        text = path.read_text(encoding="utf-8").replace("_", "-")
        assert not [
            name for name in sets.index[sets["address"] == ""] if re.search(rf'"{name}"|\b{name}\(', text)
        ], path
