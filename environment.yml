# From this folder: micromamba create -f environment.yml, or the same with conda env create.
name: dolphinlab
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - anywidget
  - charset-normalizer
  - distributed
  - filelock
  - hmmlearn
  - ipykernel
  - ipywidgets
  - joblib
  - jupyterlab
  - jupytext
  - librosa
  - markdown-it-py
  - matplotlib-base
  - mdit-py-plugins
  - numba
  - numpy>=2
  - onnxruntime
  - openpyxl
  - pandas
  - papermill
  - pillow
  - pip
  - platformdirs
  - pooch
  - pygments
  - pysoundfile
  - scikit-learn
  - scipy
  - soxr-python
  - threadpoolctl
  - tqdm
  - typer
  - pip:
      - -e .[dev]
