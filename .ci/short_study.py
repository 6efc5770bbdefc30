"""Run the commands as a user would, reports included, with whatever versions are installed here."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import soundfile

from dolphinlab.datasets import simulate

COMMAND = Path(sys.executable).with_name("dolphinlab")
CONTEXTS = ["play", "foraging"] * 5
DURATION_S = 6


def run(folder: Path, arguments: str) -> str:
    print("dolphinlab", arguments, flush=True)
    return subprocess.check_output([COMMAND, *arguments.split()], cwd=folder, text=True)


def record(folder: Path) -> None:
    metadata = pd.DataFrame({"file": [f"{n}.wav" for n in range(len(CONTEXTS))], "context": CONTEXTS})
    metadata.to_csv(folder / "metadata.csv", index=False)
    (folder / "audio").mkdir()
    for seed, (name, context) in enumerate(metadata.itertuples(index=False)):
        samples, _ = simulate.recording(context, DURATION_S, seed=seed)
        soundfile.write(folder / "audio" / name, samples, simulate.RATE_HZ)


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    for verb in ("", "discover", "annotate", "compare", "export", "classify train", "reproduce"):
        assert "Usage" in run(folder, f"{verb} --help")

    record(folder)
    run(folder, "discover audio --out found")
    run(folder, "compare found/calls.csv --metadata metadata.csv --out compared")
    assert pd.read_csv(folder / "compared/comparisons.csv")["p_value"].item() < 0.05
    for results in ("found", "compared"):
        assert "data:image/svg+xml" in (folder / results / "report.html").read_text(encoding="utf-8")

    run(folder, "notebooks mine")
    assert (folder / "mine/jupytext.toml").is_file() and (folder / "mine/tour.ipynb").is_file()
print("The short study ran.")
