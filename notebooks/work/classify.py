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
# # Classify your own clips
#
# From a table of labelled clips to an honest accuracy, a saved model and labels for new recordings.

# %% [markdown]
# Fill in `clips` below and run all cells. While it is empty, the notebook runs on an example and writes
# only to a temporary folder. Your table can be CSV or xlsx, with a row for each audio file:
#
# | file | species | group |
# |---|---|---|
# | pond/0412.wav | wood frog | north pond |
# | pond/0413.wav | spring peeper | north pond |
# | marsh/0007.flac | wood frog | marsh |
#
# `file` is relative to the table. `group` is optional, and names clips that share a recording, an
# individual or a site. [Leaving it out can flatter the result](../lessons/11_leakage.ipynb).

# %% tags=["parameters"]
clips = ""  # your table
label = "species"  # the column to learn
audio = ""  # a file or folder of new recordings to label, if you have any
out = "classified"  # the folder for the evaluation, the model and the new labels
channel = 1
overwrite = False  # replace the results of different clips or recordings in `out`
data = "simulated"  # the example's frogs: "simulated" or "public"
seed = 0

# %%
from pathlib import Path
from tempfile import TemporaryDirectory

from IPython.display import display
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from dolphinlab import classify
from dolphinlab.datasets import wants_public
from dolphinlab.datasets.animals import write_animals
from dolphinlab.datasets.public import SetUnavailable, public_set
from dolphinlab.files.audio import find_audio, read_audio
from dolphinlab.files.clips import read_clips
from dolphinlab.recognition import ClipDescriber, SpeciesClassifier, WholeGroups, description, evaluation
from dolphinlab.views import species as views
from dolphinlab.views.players import clips_table, play_file
from dolphinlab.views.report_link import link_report
from dolphinlab.views.showing import say, show_html
from dolphinlab.views.style import figure
from dolphinlab.views.widgets import explore

use_public = wants_public(data)

example = not clips
if example:
    scratch = TemporaryDirectory()
    out, label = Path(scratch.name), "species"
    clips = write_animals(out / "frogs", "frogs", seed)
    if use_public:
        try:
            clips = public_set("frogs") / "clips.csv"
        except SetUnavailable as reason:
            data = "simulated"
            say(str(reason))
    audio = write_animals(out / "new", "frogs", seed + 1).parent
    say(f"This example learns from {data} frogs, and then labels simulated frogs that it has not heard.")
out = Path(out).expanduser()
settings = {"channel": channel, "seed": seed, "overwrite": overwrite}

# %% [markdown]
# ## 1. Check the table
#
# Three or more independent recordings of each class are a fair start. More recordings help far more than
# longer ones do.

# %%
table = read_clips(clips, label)
for row, clip in table.query("status != 'ok'").head(20).iterrows():
    say(f"Row {row}, {clip['file']}: {clip['status']}")
table.query("status == 'ok'").groupby("label").size().to_frame("clips").T

# %% [markdown]
# ## 2. Measure before you trust
#
# Each clip is labelled by a model that has heard nothing of its group.

# %%
predictions = classify.evaluate(clips, label, out / "evaluation", **settings)
link_report(out / "evaluation")
say(
    "{accuracy:.0%} of {clips} clips are right. The 95% interval, from {groups} groups, is {low:.0%} to "
    "{high:.0%}.".format(**evaluation.accuracy(predictions))
)
views.draw_confusion(predictions)

# %%
views.draw_recall(predictions)

# %% [markdown]
# ## 3. Look at the hard clips
#
# The menu starts with the most confident mistakes, and goes on to the least confident successes. The upper
# picture is the clip's first half minute, and the lower one is what the classifier takes for the foreground.
# If that is another animal or a passing car, trim the clip or correct its label.

# %%
wrong = predictions["label"] != predictions["truth"]
hardest = predictions.assign(rank=predictions["confidence"].where(~wrong, -1 - predictions["confidence"]))
hardest = hardest.nsmallest(30, "rank").set_index("file")
paths = table.drop_duplicates("file").set_index("file")["path"]
model_rate_hz = predictions.attrs["rate_hz"]


def draw_clip(file):
    samples, rate_hz = read_audio(paths[file], channel=channel, offset_s=description.SEGMENT_S)
    power = description.cochleagram(samples, rate_hz, model_rate_hz)
    above = description.foreground(power, *description.backgrounds(power))
    clip, centres_hz = hardest.loc[file], description.centres_hz(model_rate_hz)
    picture, (top, bottom) = figure(2, 1, height=4.5, sharex=True)
    title = f"{clip['truth']}, labelled {clip['label']} with confidence {clip['confidence']:.2f}"
    views.draw_bands(top, power, len(samples) / rate_hz, centres_hz, title)
    views.draw_bands(bottom, above, len(samples) / rate_hz, centres_hz, "Foreground")
    return picture, play_file(paths[file], channel)


explore(draw_clip, file=list(hardest.index))

# %%
show_html(clips_table(hardest[["truth", "label", "confidence"]].head(5).reset_index(), paths, channel))

# %% [markdown]
# ## 4. Choose a threshold
#
# The model always names the closest of its classes. Its confidence is low for noise, for a close call and
# for a sound unlike any that it has learned. See what each threshold would have kept.


# %%
def draw_threshold(threshold=0.5):
    return views.draw_confidence(predictions, threshold)


explore(draw_threshold, threshold=(0.0, 1.0, 0.05))

# %% [markdown]
# ## 5. Train on everything, and label new recordings
#
# Each file gets one label. The least confident are listed first, as they are the ones to check by ear.

# %%
model = out / "classifier.model"
classify.train(clips, label, model, **settings)
if audio:
    labels = classify.predict(model, audio, out / "labels.csv", **settings)
    show_html(clips_table(labels.nsmallest(10, "confidence"), find_audio(audio), channel))
else:
    say("The model is saved. Set `audio` to label new recordings with it.")

# %% [markdown]
# For sounds that you hold as arrays, the same classifier is a scikit-learn pipeline. `WholeGroups` keeps
# each group, and any copies of a sound, on one side of every test. Here it is on a few clips of two classes.

# %%
usable = predictions[predictions["truth"].isin(predictions["truth"].value_counts().index[:2])]
few = usable.groupby("truth").head(6)
sounds = [read_audio(paths[file], channel=channel, offset_s=description.SEGMENT_S) for file in few["file"]]
pipeline = make_pipeline(ClipDescriber(), SpeciesClassifier())
if few["group"].nunique() > 1:
    display(cross_val_score(pipeline, sounds, few["truth"], groups=few["group"], cv=WholeGroups(2)))

# %% [markdown]
# The same three steps from a terminal:
#
# ```
# dolphinlab classify evaluate clips.csv --label species --out classified/evaluation
# dolphinlab classify train clips.csv --label species --out classified/classifier.model
# dolphinlab classify predict classified/classifier.model new-recordings/ --out classified/labels.csv
# ```
