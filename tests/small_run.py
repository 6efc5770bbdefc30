"""A small finished run. Use it with `from small_run import discovered, recorded  # noqa: F401`."""

import pytest
import soundfile

import dolphinlab
from dolphinlab.datasets import simulate

ODD_NAME = "=<b>bai\u0301a & $reef$.wav"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    for seed, name in enumerate([ODD_NAME, "second.wav", "third.flac"]):
        soundfile.write(folder / name, simulate.recording("play", 10, seed=seed)[0], simulate.RATE_HZ)
    (folder / "broken.wav").write_text("not audio")
    return folder


@pytest.fixture(scope="module")
def discovered(recorded, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    dolphinlab.discover(recorded, folder, report=False)
    return folder
