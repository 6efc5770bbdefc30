"""Tiny notebooks for tests."""

import jupytext

HEADER = """# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---
"""


def notebook(*cells, title="Tiny", parameters='data = "simulated"\nseed = 0'):
    """A notebook with a title, a parameters cell and some code cells."""
    text = f"{HEADER}\n# %% [markdown]\n# # {title}\n#\n# One sentence.\n"
    text += f'\n# %% tags=["parameters"]\n{parameters}\n'
    return jupytext.reads(text + "".join(f"\n# %%\n{cell}\n" for cell in cells), "py:percent")


def write_pair(stem, *cells, **options):
    stem.parent.mkdir(parents=True, exist_ok=True)
    source = notebook(*cells, **options)
    jupytext.write(source, stem.with_suffix(".ipynb"))
    jupytext.write(source, stem.with_suffix(".py"), fmt="py:percent")
