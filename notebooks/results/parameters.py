# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     notebook_metadata_filter: kernelspec,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Whistle parameters against the true lines
#
# How near the start, end, inflections, steps and loops in `calls.csv` come to those of the true contours.

# %% tags=["parameters"]
data = "simulated"  # or "public", which adds the semi-synthetic choruses
seed = 0
tables = "tables"

# %%
import logging
from pathlib import Path

import numpy as np
import pandas as pd

from dolphinlab import Settings, Study
from dolphinlab.datasets import wants_public
from dolphinlab.datasets.choruses import chorus
from dolphinlab.datasets.public import SetUnavailable, public_set
from dolphinlab.datasets.sounds import RATE_HZ
from dolphinlab.discovery.calls.parameters import PARAMETERS, contour_parameters
from dolphinlab.discovery.line_scoring import NEAR_HZ
from dolphinlab.files.tables import write_table
from dolphinlab.views.showing import display, say, show_table
from dolphinlab.views.style import figure

use_public = wants_public(data)

logging.getLogger("dolphinlab").setLevel("ERROR")
rng = np.random.default_rng([seed, 3])  # no scene that the map learned from
scenes = {f"scene {number}": chorus(8, rng, whistles_per_s=1, level_db=20) for number in range(8)}
audio = {name: (scene.samples, RATE_HZ) for name, scene in scenes.items()}
sets = {
    "1 whistle a second (simulated)": (
        audio,
        pd.concat(one.contours.assign(file=name) for name, one in scenes.items()),
    )
}
if use_public:
    try:
        folder = public_set("choruses")
        sets["choruses (semi-synthetic)"] = folder, pd.read_csv(folder / "contours.csv")
    except SetUnavailable as error:
        say(f"Skipped. {error}")

# %% [markdown]
# Each true whistle is paired with the call that lies along most of it, if that is at least half. So a
# whistle that was cut short, or joined to another, counts with its errors. The true parameters come from the
# same definitions, applied to the true line: this measures the tracing, not the definitions.
#
# A frequency `agrees` within 350 Hz, and a count if it is equal. Most whistles have no step and one loop,
# so `agrees_if_unusual` counts only those whose true count is not the commonest.


# %%
def paired(truth, study):
    """The id of the call that goes with each true whistle."""
    found = study.contours.merge(study.calls[["id", "file"]])
    lines, partners = {file: list(own.groupby("id")) for file, own in found.groupby("file")}, {}
    for (file, whistle), true in truth.groupby(["file", "id"]):
        shares = {}
        for call, line in lines.get(file, []):
            traced_hz = np.interp(true["time_s"], line["time_s"], line["frequency_hz"], np.nan, np.nan)
            shares[call] = np.mean(np.abs(traced_hz - true["frequency_hz"].to_numpy()) <= NEAR_HZ)
        if max(shares.values(), default=0) >= 0.5:
            partners[whistle] = max(shares, key=shares.get)
    return pd.Series(partners)


rows = []
for name, (audio, truth) in sets.items():
    study = Study.discover(audio, Settings(seed=seed))
    truth = truth.assign(id=truth["file"] + " " + truth["id"].astype(str))
    partners = paired(truth, study)
    true = contour_parameters(truth).loc[partners.index]
    found = study.calls.set_index("id").loc[partners, list(PARAMETERS)].astype(float).set_axis(partners.index)
    picture, panels = figure(1, len(PARAMETERS), height=2.4)
    for axes, parameter in zip(panels, PARAMETERS):
        ours, theirs, is_hz = found[parameter], true[parameter], parameter.endswith("_hz")
        agrees = (ours - theirs).abs() <= NEAR_HZ * is_hz
        rows.append(
            {"data": name, "parameter": parameter, "whistles": truth["id"].nunique(), "paired": len(true)}
            | {"true_mean": theirs.mean(), "found_mean": ours.mean(), "agrees": agrees.mean()}
            | {"agrees_if_unusual": np.nan if is_hz else agrees[theirs != theirs.mode()[0]].mean()}
            | {"median_error_hz": (ours - theirs).abs().median() if is_hz else np.nan}
        )
        points = np.array([theirs, ours])
        axes.scatter(
            *(points / 1000 if is_hz else points + rng.uniform(-0.2, 0.2, points.shape)), s=6, alpha=0.4
        )
        axes.locator_params(integer=True, nbins=4)
        axes.set(title=parameter.replace("_hz", " (kHz)"), xlabel="true")
    panels[0].set_ylabel("found")
    say(name)
    display(picture)
table = pd.DataFrame(rows).round(3)
write_table(table, Path(tables) / "parameters_scores.csv")
show_table(table)
