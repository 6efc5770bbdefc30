"""Public data sets by name: taken from DOLPHINLAB_DATA, or downloaded once and checked by their hashes."""

import os
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pooch
import soundfile as sf
import soxr

from dolphinlab.bundled import DATA
from dolphinlab.errors import InputError
from dolphinlab.files.atomic import atomic
from dolphinlab.files.tables import read_table, write_table
from dolphinlab.progress import progress

REGISTRY = DATA / "registry"


class SetUnavailable(InputError):
    """A known set that can be neither found nor downloaded. Work that needs it is skipped."""


def public_sets() -> pd.DataFrame:
    """Every known set by name, with its credit, its licence and, if it can be downloaded, its address."""
    return read_table(REGISTRY / "sets.csv").set_index("name")


def _cut(original: Path, target: Path, offset_s: float, duration_s: float, rate_hz: int) -> None:
    # Decoded from the start, because seeking in an MP3 is not exact.
    with sf.SoundFile(original) as file:
        source_hz = file.samplerate
        start, length = round(offset_s * source_hz), round(duration_s * source_hz)
        mono = file.read(start + length, dtype="float32", always_2d=True)[start:].mean(axis=1)
    sf.write(target, soxr.resample(mono, source_hz, rate_hz).clip(-1, 1), rate_hz, "PCM_16")


def _convert(original: Path, target: Path, gain: float) -> None:
    samples, rate_hz = sf.read(original)
    sf.write(target, (gain * samples).clip(-1, 1), rate_hz, "PCM_16")


def _fetch(clip: pd.Series, target: Path) -> None:
    with tempfile.TemporaryDirectory() as downloads, atomic(target) as scratch:
        name = f"original{Path(clip['url']).suffix}"  # some MP3s are recognised by their suffix alone
        original = pooch.retrieve(clip["url"], f"sha256:{clip['sha256']}", name, downloads)
        if "offset_s" in clip:
            offset_s, duration_s = float(clip["offset_s"]), float(clip["duration_s"])
            _cut(Path(original), scratch, offset_s, duration_s, int(clip["sample_rate"]))
        elif target.suffix == ".flac":
            _convert(Path(original), scratch, gain=float(clip.get("gain", 1)))
        else:
            shutil.copyfile(original, scratch)


def _download(name: str, address: str, folder: Path) -> None:
    """Fetch whatever `folder` still lacks, so that an interrupted download resumes."""
    clips = read_table(REGISTRY / f"{name}.csv")
    clips["url"] = address + clips["url"]
    lacking = [clip for _, clip in clips.iterrows() if not (folder / clip["file"]).exists()]
    pooch.get_logger().setLevel("WARNING")  # one bar, not a line for each file
    for clip in progress(lacking, f"Downloading {name}"):
        try:
            _fetch(clip, folder / clip["file"])
        except (OSError, ValueError, sf.LibsndfileError) as error:
            # pooch reports a wrong hash as a ValueError, and the network's troubles are OSErrors.
            cause = "it is not the registered file" if type(error) is ValueError else str(error)[:80]
            raise SetUnavailable(
                f"The set {name} is not available: {clip['url']} could not be fetched ({cause}). "
                "Try again later, or set DOLPHINLAB_DATA to a folder that holds the set."
            ) from error
    if not clips["file"].str.endswith(".csv").all():
        write_table(clips, folder / "clips.csv")
    if "call_type_major" in clips:  # a catalogue: each clip is one call from start to end
        truth = clips.assign(onset_s=0.0, offset_s=clips["duration_s"], label=clips["call_type_major"])
        write_table(truth[["file", "onset_s", "offset_s", "label"]], folder / "truth.csv")


def public_set(name: str) -> Path:
    """The folder of a public set. Prints who is to be credited for it, and its licence."""
    sets = public_sets()
    if name not in sets.index:
        raise InputError(f"There is no public set named {name!r}. The sets are: {', '.join(sets.index)}.")
    facts = sets.loc[name]
    prepared = os.environ.get("DOLPHINLAB_DATA")
    folder = Path(prepared or "").expanduser().absolute() / name
    if prepared and not folder.parent.is_dir():
        raise SetUnavailable(f"The set {name} is not available: DOLPHINLAB_DATA ({prepared}) is no folder.")
    if not (prepared and folder.is_dir()):
        if not facts["address"]:
            raise SetUnavailable(
                f"The set {name} is not available: it has no direct download. "
                f"Set DOLPHINLAB_DATA to a folder that holds {name}/."
            )
        folder = Path(pooch.os_cache("dolphinlab")) / "public" / name
        _download(name, facts["address"], folder)
    print(f"{name} ({facts['data']}). Credit: {facts['credit']}. Licence: {facts['licence']}.")
    return folder
