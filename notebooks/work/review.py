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
# # Review your calls
#
# See and hear the calls of a result folder, correct their types, and mend what was missed or drawn wrong.

# %% [markdown]
# Set `folder` to a folder written by `discover` or `annotate`, and run all cells. While it is empty, you can
# practise on a small simulated study, and nothing is kept.

# %% tags=["parameters"]
folder = ""
audio = ""  # the folder of the recordings, only if they have moved since the analysis
data = "simulated"  # the example is always simulated
seed = 0

# %%
from tempfile import TemporaryDirectory

from dolphinlab import Settings, Study
from dolphinlab.datasets import wants_public
from dolphinlab.datasets.simulated_study import study_folder
from dolphinlab.views.report_link import link_report
from dolphinlab.views.review.panel import Review

if wants_public(data):
    print("This notebook has simulated data only.")

results = folder
if not folder:
    scratch = TemporaryDirectory()
    results = scratch.name
    Study.discover(sorted(study_folder(seed).glob("[!u]*_0[123].wav")), Settings(seed=seed), out=results)
link_report(results)

# %% [markdown]
# Click the panel once, and its keys work. Each button shows its own.
#
# - **Queue** brings the most doubtful calls of all types. Press Enter to confirm one, `r` to reject it, or
#   `1` to `5` for one of the nearest types. After a while, **Retype…** lets the other calls follow yours.
# - **Types** has an island for each type and a gallery of its calls. Tick calls to move several at once.
#   Merge two types that are one, ask for a split of one that is two, and give each a name.
# - **Recordings** lets you scroll through any recording. Drag a box around a missed call, or drag the
#   edges of a found one. **Cut**, **Join** and **Pin** mend the rest. This works in the other tabs too.
#
# There is no button for saving: each correction is on disk when it appears, and Undo also works another day.

# %%
review = Review(results, audio)
review

# %% [markdown]
# ## What happens to your corrections
# They are logged in `corrections.jsonl`, and `calls.csv` stays as it was. The Raven and Audacity files
# in the folder follow by themselves. If you have edited one, **Take in edits…** makes corrections of your
# changes. [`compare`](compare.ipynb) counts the corrected calls, and `annotate` looks for their types in new
# recordings. Run the next cell again for the study as it stands now.

# %%
Study.open(results, audio or None)
