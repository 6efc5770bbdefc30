"""A trained species classifier on disk, as `classify train` saves it."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline

from dolphinlab.errors import InputError
from dolphinlab.files.archives import load_model, save_model
from dolphinlab.recognition import ClipDescriber, SpeciesClassifier
from dolphinlab.recognition.description import FEATURES, PROJECTION_SHAPE
from dolphinlab.recognition.leakage import RATES_HZ

KIND = "species classifier"
# Each is stored under the name of the classifier's attribute, without its last underscore.
_LEARNED = ("centre", "scale", "exemplars", "exemplar_classes", "weights", "usual_distance")


def write_species_model(
    path: Path, describer: ClipDescriber, classifier: SpeciesClassifier, *, label: str, clips: int
) -> None:
    """Save a classifier that has the default `gamma`, which the format does not hold."""
    if classifier.gamma != SpeciesClassifier.gamma:
        raise InputError(f"A model file holds only a classifier with gamma={SpeciesClassifier.gamma}.")
    facts = {"label": label, "rate_hz": describer.rate_hz_, "seed": describer.random_state, "clips": clips}
    arrays = {"projection": describer.projection_, "labels": np.array(classifier.classes_.tolist(), str)}
    save_model(path, KIND, facts, arrays | {name: getattr(classifier, f"{name}_") for name in _LEARNED})


def _is_whole(arrays: dict[str, np.ndarray]) -> bool:
    """Whether the arrays fit together, as those from a damaged file may not."""
    exemplars, classes = arrays["exemplar_classes"].size, arrays["labels"].size
    shapes = {
        "projection": PROJECTION_SHAPE,
        "centre": (FEATURES,),
        "scale": (FEATURES,),
        "exemplars": (exemplars, FEATURES),
        "exemplar_classes": (exemplars,),
        "weights": (exemplars, classes),
        "usual_distance": (),
    }
    return all(
        arrays[name].shape == shape and np.isfinite(arrays[name]).all() for name, shape in shapes.items()
    )


def read_species_model(path: str | os.PathLike[str]) -> Pipeline:
    """The model in a file as a fitted pipeline, which takes clips as pairs `(samples, rate_hz)`."""
    facts, arrays = load_model(Path(path).expanduser(), KIND)
    with suppress(KeyError, TypeError):
        if _is_whole(arrays) and facts["rate_hz"] in RATES_HZ:
            seed = facts["seed"]
            describer, classifier = ClipDescriber(random_state=seed), SpeciesClassifier(random_state=seed)
            describer.projection_, describer.rate_hz_ = arrays["projection"], facts["rate_hz"]
            classifier.classes_ = arrays["labels"]
            for name in _LEARNED:
                setattr(classifier, f"{name}_", arrays[name])
            return make_pipeline(describer, classifier)
    raise InputError(f"{path} is damaged. Train the model again.")
