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
# See and hear the calls of a result folder, and correct their types.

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
from dolphinlab.datasets.simulated_study import study_folder
from dolphinlab.views.report_link import link_report
from dolphinlab.views.review.panel import Review

results = folder
if not folder:
    scratch = TemporaryDirectory()
    results = scratch.name
    Study.discover(sorted(study_folder(seed).glob("[!u]*_0[123].wav")), Settings(seed=seed), out=results)
link_report(results)

# %% [markdown]
# - **Look.** Each island on the map is a type, and each dot a call. Click a dot or a card to see the call in
#   its recording and to hear it. A gallery starts with the calls whose type is least certain.
# - **Correct calls.** Tick some, then move them, split them off as a new type, or reject them as not being
#   calls. With none ticked, these buttons act on the call shown.
# - **Correct types.** Merge two that are one, ask for a split of one that is two, and give each a name.
#
# There is no button for saving: each correction is on disk when it appears, and Undo also works another day.

# %%
review = Review(results, audio)
review

# %% [markdown]
# ## What happens to your corrections
# They are logged in `corrections.jsonl`, and `calls.csv` stays as it was. The Raven and Audacity files
# in the folder follow by themselves, except any that you have edited. [`compare`](compare.ipynb) counts the
# corrected types, and `annotate` looks for them in new recordings. Run the next cell again for the study as
# it stands now.

# %%
Study.open(results, audio or None)
