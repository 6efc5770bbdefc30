"""Telling species apart: the default classifier, and the wavelets and pooler of Main and Thornton."""

from dolphinlab.recognition.brainstem import Brainstem
from dolphinlab.recognition.classifier import SpeciesClassifier
from dolphinlab.recognition.describer import ClipDescriber
from dolphinlab.recognition.evaluation import accuracy, class_scores, confusion, predict_unseen
from dolphinlab.recognition.frontends import GammatoneMeans, MfccMeans, MorletMeans, cut_frames
from dolphinlab.recognition.leakage import WholeGroups
from dolphinlab.recognition.pooler import SpatialPooler

__all__ = [
    "Brainstem",
    "ClipDescriber",
    "GammatoneMeans",
    "MfccMeans",
    "MorletMeans",
    "SpatialPooler",
    "SpeciesClassifier",
    "WholeGroups",
    "accuracy",
    "class_scores",
    "confusion",
    "cut_frames",
    "predict_unseen",
]
