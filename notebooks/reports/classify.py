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
# # Evaluation of a classifier
#
# How well the labels were recognised in recordings that the classifier had not heard.

# %% tags=["parameters"]
folder = ""  # written by `dolphinlab classify evaluate`; empty for a simulated example
paths = {}  # where each clip lies, for the players
seed = 0

# %%
from pathlib import Path
from tempfile import TemporaryDirectory

from dolphinlab.files.claims import read_run
from dolphinlab.files.tables import read_table
from dolphinlab.recognition import evaluation
from dolphinlab.views import species as views
from dolphinlab.views.players import clips_table
from dolphinlab.views.showing import say, show_figure, show_html, show_table
from dolphinlab.wording import listed

if not folder:
    from dolphinlab import classify
    from dolphinlab.datasets.animals import write_animals

    say("This is an example on simulated frogs.")
    scratch = TemporaryDirectory()
    folder = Path(scratch.name, "result")
    clips = write_animals(Path(scratch.name), "frogs", seed)
    answers = classify.evaluate(clips, "species", folder, seed=seed, report=False)
    paths = {file: clips.parent / file for file in answers["file"]}

run = read_run(Path(folder))
predictions = read_table(Path(folder, "predictions.csv"), ("file", "truth")).astype({"confidence": float})
recordings = read_table(Path(folder, "recordings.csv"), ("file", "status"))
total, classes = evaluation.summary(predictions).iloc[0], evaluation.class_scores(predictions)
say(
    f"Accuracy for {run['label']!r}: {total.accuracy:.1%}, with a 95% interval of {total.low:.1%} to "
    f"{total.high:.1%}. The mean recall over the {len(classes)} classes is {total.mean_recall:.1%}. "
    f"Always naming the commonest class would score {total.commonest_share:.1%}."
)

# %% [markdown]
# ## Read this first

# %%
notes = Path(folder, "notes.txt")
if notes.exists():  # folders of format 1 have none
    for note in notes.read_text(encoding="utf-8").splitlines() or ["There were no warnings."]:
        say(note)

# %% [markdown]
# ## What was tested

# %%
say(
    f"{len(predictions)} clips in {total.groups:.0f} groups, over {predictions['fold'].nunique()} folds. "
    "No group was split, and the intervals count groups, not clips. "
    f"Channel {run['channel']} was used, with seed {run['seed']}."
)
if total.groups == total.clips:
    say(
        "Every clip is a group of its own. If some share a recording, an individual or a site, say so in a "
        "group column: until then, the accuracy may be too high."
    )
if len(lonely := classes.loc[predictions.groupby("truth")["fold"].nunique().to_numpy() == 1, "label"]):
    say(
        f"These classes lie in one fold, so had nothing to be learned from when tested: {listed(lonely, 50)}."
    )
if len(remarks := recordings.query("status != 'ok'")):
    say(f"{len(remarks)} of {len(recordings)} rows were left out or have a remark: see recordings.csv.")

# %% [markdown]
# ## Confusion matrix
#
# Each row is a true class. Clips on the diagonal were named rightly.

# %%
show_figure(views.draw_confusion(predictions), "confusion", evaluation.confusion(predictions))

# %% [markdown]
# ## Recall per class
#
# Recall is the share of a class's clips that were found. Precision is the share of the clips given that
# label that deserved it. A wide interval means that the class needs more recordings.

# %%
show_figure(views.draw_recall(predictions), "recall", classes)
show_table(classes, top=200, float_format="{:.2f}")

# %% [markdown]
# ## Confidence
#
# Accepting only confident answers leaves fewer clips, of which more are right. All of these clips hold one
# of the classes. Field recordings also hold other sounds, so choose a threshold with some room to spare.

# %%
show_figure(views.draw_confidence(predictions), "confidence", views.confidence_table(predictions))

# %% [markdown]
# ## The most confident mistakes
#
# Listen to these first. A confident mistake is often a wrong label, or a second animal in the clip.

# %%
mistakes = predictions.query("label != truth").nlargest(20, "confidence")
if mistakes.empty:
    say("There were none.")
else:
    show_html(clips_table(mistakes[["file", "truth", "label", "confidence"]], paths, run["channel"]))
