"""The simulated study: as many recordings of each context as Kohlsdorf and colleagues had."""

import hashlib
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import platformdirs
import soundfile

from dolphinlab.datasets import simulate, sounds
from dolphinlab.errors import InputError

RECORDINGS = {"aggression": 7, "foraging": 5, "play": 6, "reunion": 7, "": 65}
_CONTEXTS = {
    f"{context or 'unlabelled'}_{number:02}.wav": context
    for context, count in RECORDINGS.items()
    for number in range(1, count + 1)
}


def write_study(folder: Path, seed: int = 0) -> None:
    """Write the WAVs, `clips.csv` (file, context; empty where unlabelled) and `truth.csv`."""
    folder.mkdir(parents=True, exist_ok=True)
    truths = []
    for (name, context), rng in zip(_CONTEXTS.items(), np.random.default_rng(seed).spawn(len(_CONTEXTS))):
        duration_s = round(rng.uniform(9, 12) if context else rng.uniform(3.8, 4.8), 1)
        samples, truth = simulate.recording(context, duration_s, seed=rng)
        soundfile.write(folder / name, samples, sounds.RATE_HZ, "PCM_16")
        truths.append(truth.assign(file=name))
    pd.concat(truths).to_csv(folder / "truth.csv", index=False)
    pd.DataFrame(_CONTEXTS.items(), columns=["file", "context"]).to_csv(folder / "clips.csv", index=False)


def study_folder(seed: int = 0) -> Path:
    """The study's folder in the user's cache, written on first use. Treat it as read-only."""
    sources = b"".join(
        Path(str(file)).read_bytes() for file in (sounds.__file__, simulate.__file__, __file__)
    )
    key = hashlib.sha256(sources + np.__version__.encode()).hexdigest()[:12]
    folder = platformdirs.user_cache_path("dolphinlab") / f"study-{key}-{seed}"
    missing = [name for name in (*_CONTEXTS, "truth.csv", "clips.csv") if not (folder / name).is_file()]
    if not missing:
        return folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Files arrive whole, and notebooks that race write the same bytes, so no lock is needed.
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            write_study(Path(scratch), seed)
            for name in missing:
                with suppress(FileExistsError):  # Windows, when another notebook came first
                    Path(scratch, name).rename(folder / name)
    except (OSError, soundfile.LibsndfileError) as error:
        raise InputError(f"Cannot write the simulated study to {folder}: {error}") from error
    return folder
