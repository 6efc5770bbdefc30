import numpy as np
import pandas as pd
import pytest
import soxr
from scipy.stats import binomtest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from dolphinlab.datasets.animals import animal_set
from dolphinlab.recognition import classifier, evaluation
from dolphinlab.recognition.classifier import fit_classifier
from dolphinlab.recognition.description import BLOCKS, describe, random_projection, segment_length

RATE_HZ = 44_100


def hear(samples, rate_hz=RATE_HZ):
    length = segment_length(len(samples), rate_hz)
    segments = (samples[start : start + length] for start in range(0, len(samples), length))
    return describe(segments, rate_hz, RATE_HZ, random_projection(0))


@pytest.fixture(scope="module")
def birds():
    clips = animal_set("birds").rename(columns={"species": "label"})
    return clips.assign(heard=[hear(samples) for samples in clips["samples"]])


def fit(clips):
    return fit_classifier(list(clips["heard"]), clips["label"], clips["group"])


def test_unseen_recordings_are_recognised(birds):
    predictions = evaluation.cross_validate(list(birds["heard"]), birds)
    assert evaluation.accuracy(predictions)["accuracy"] > 0.9
    assert predictions["confidence"].median() > 0.7


def test_the_weights_are_those_of_kernel_ridge_regression(birds):
    model = fit(birds)
    targets = np.eye(6)[model.exemplar_classes]
    points = model.exemplars.astype(float)
    theirs = KernelRidge(classifier.RIDGE, kernel="rbf", gamma=classifier.GAMMA).fit(points, targets)
    ours = rbf_kernel(points, gamma=classifier.GAMMA) @ model.weights
    np.testing.assert_allclose(ours, theirs.predict(points), atol=1e-3)


def test_a_bounded_model_keeps_every_class(birds, monkeypatch):
    monkeypatch.setattr(classifier, "MAX_EXEMPLARS", 8)
    model = fit(birds[2:])
    assert len(model.exemplars) == 8 and set(model.exemplar_classes) == set(range(6))
    assert (model.predict(list(birds["heard"]))["label"] == birds["label"]).mean() > 0.8


@pytest.mark.parametrize(
    "change",
    [
        lambda x: (1e-5 * x, RATE_HZ),
        lambda x: (30_000 * x, RATE_HZ),
        lambda x: (0.1 * x + 0.5, RATE_HZ),
        lambda x: (np.pad(x, 3 * RATE_HZ), RATE_HZ),
        lambda x: (soxr.resample(x, RATE_HZ, 250_000), 250_000),
    ],
    ids=["quiet", "loud", "offset", "padded", "250 kHz"],
)
def test_how_a_sound_was_saved_changes_nothing(birds, change):
    model = fit(birds.query("fold > 0"))
    answers = model.predict([birds["heard"][0], hear(*change(birds["samples"][0]))])
    assert answers["label"].tolist() == [birds["label"][0]] * 2
    assert np.ptp(answers["confidence"]) < 0.03


def test_a_song_is_found_in_a_long_recording_and_at_a_low_rate(birds):
    song, long = birds["samples"][0], np.random.default_rng(0).normal(0, 0.003, 130 * RATE_HZ)
    long[110 * RATE_HZ :][: len(song)] += song
    answers = fit(birds.query("fold > 0")).predict(
        [hear(long), hear(soxr.resample(song, RATE_HZ, 16_000), 16_000)]
    )
    assert answers["label"].tolist() == [birds["label"][0]] * 2


@pytest.mark.parametrize("length", [2, 50, 5_000, 6_000])
@pytest.mark.parametrize("rate_hz", [1_000, 8_000, 500_000])
def test_any_length_and_rate_gives_finite_features(length, rate_hz):
    features, prominence_db = hear(np.random.default_rng(length).standard_normal(length), rate_hz)
    assert features.shape == (sum(BLOCKS.values()),)
    assert np.isfinite(features).all() and np.isfinite(prominence_db)


def test_confidence_is_low_for_noise_tones_and_unlearned_species(birds):
    white = np.random.default_rng(0).standard_normal(3 * RATE_HZ)
    tone = np.sin(np.arange(3 * RATE_HZ) * 0.5)
    learned = birds["label"].isin(["riser", "chipper", "cooer"])
    model = fit(birds[learned])
    noises = [hear(x) for x in (white, white.cumsum(), (0.3 * white).round(), tone, white[:4000])]
    assert model.predict(noises)["confidence"].max() < 0.15
    assert model.predict(list(birds["heard"][~learned]))["confidence"].median() < 0.3
    assert hear(np.zeros(100)) is None and hear(np.full(100, 0.2)) is None


@pytest.mark.parametrize("seed", range(10))
def test_folds_keep_groups_whole_and_spread_each_label(seed):
    groups = np.random.default_rng(seed).integers(20, size=60)
    clips = pd.DataFrame({"group": groups, "label": groups % 4})
    clips["fold"] = evaluation.group_folds(clips, seed)
    assert (clips.groupby("group")["fold"].nunique() == 1).all()
    spread = clips.groupby("label")[["group", "fold"]].nunique()
    assert (spread["group"] == spread["fold"]).all()


def test_scores_by_hand():
    predictions = pd.DataFrame({"truth": list("aaabc"), "label": list("aabbb"), "group": range(5)})
    total, wilson = evaluation.summary(predictions).iloc[0], binomtest(3, 5).proportion_ci(method="wilson")
    assert [total.accuracy, total.low, total.high] == pytest.approx([0.6, *wilson], abs=1e-4)
    assert total.mean_recall == pytest.approx(5 / 9)
    classes = evaluation.class_scores(predictions)
    assert classes["precision"].tolist() == pytest.approx([1, 1 / 3, np.nan], nan_ok=True)
    assert evaluation.confusion(predictions).to_numpy().tolist() == [[2, 1, 0], [0, 1, 0], [0, 1, 0]]
    assert evaluation.accuracy(pd.concat([predictions] * 9))["low"] == pytest.approx(total.low)
