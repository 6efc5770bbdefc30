"""Saved models: plain arrays and JSON in one zip file, with a format version and no pickle."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dolphinlab.errors import InputError
from dolphinlab.files.atomic import atomic

FORMAT_VERSION = 2


def save_model(path: Path, kind: str, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """Write `facts` (anything JSON holds) and `arrays`. The same model always gives the same bytes."""
    header = {"kind": kind, "format_version": FORMAT_VERSION, "facts": facts}
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header, indent=1))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load_model(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Read the facts and arrays of a model, which must be of this `kind`."""
    if not path.is_file():
        raise InputError(f"There is no {kind} at {path}.")
    try:
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
            header = json.loads(archive["model.json"])
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} was saved by a newer dolphinlab (format {header['format_version']}; "
                    f"this one reads up to {FORMAT_VERSION}). Upgrade dolphinlab."
                )
            if header["kind"] != kind:
                raise InputError(f"{path} holds a {header['kind']}, not a {kind}.")
            return header["facts"], {name: archive[name] for name in archive.files if name != "model.json"}
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged, or is not a dolphinlab {kind}.") from error
