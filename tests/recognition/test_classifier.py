import doctest

import numpy as np
import pandas as pd
import pytest
import soxr
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

from dolphinlab import InputError
from dolphinlab.datasets.animals import animal_set
from dolphinlab.recognition import (
    ClipDescriber,
    SpeciesClassifier,
    WholeGroups,
    classifier,
    describer,
    evaluation,
    leakage,
)
from dolphinlab.recognition.description import WIDTH

RATE_HZ = 44_100
DESCRIBER = ClipDescriber(RATE_HZ).fit_rates([RATE_HZ])


def hear(samples, rate_hz=RATE_HZ):
    return DESCRIBER.transform([(samples, rate_hz)])[0]


@pytest.fixture(scope="module")
def birds():
    clips = animal_set("birds").rename(columns={"species": "label"})
    return clips.assign(heard=list(DESCRIBER.transform(clips["samples"])))


def fit(clips, **parameters):
    return SpeciesClassifier(**parameters).fit(list(clips["heard"]), clips["label"], clips["group"])


@pytest.mark.parametrize("module", [classifier, describer, evaluation, leakage])
def test_the_examples_in_the_docstrings(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed


def test_unseen_recordings_are_recognised(birds):
    rows = list(birds["heard"])
    predictions = evaluation.predict_unseen(rows, birds["label"], birds["group"], folds=birds["fold"])
    assert evaluation.accuracy(predictions)["accuracy"] > 0.9
    assert predictions["confidence"].median() > 0.7


def test_a_pipeline_on_samples_is_cloned_and_cross_validated(birds):
    clips = birds[birds["label"].isin(["riser", "cooer"])]
    model = make_pipeline(ClipDescriber(RATE_HZ), SpeciesClassifier(ridge=0.2))
    assert clone(model).get_params()["speciesclassifier__ridge"] == 0.2
    scores = cross_val_score(
        model, clips["samples"], clips["label"], groups=clips["group"], cv=WholeGroups(2)
    )
    assert scores.tolist() == [1, 1]
    with pytest.raises(NotFittedError):
        model[1].predict(list(clips["heard"]))


def test_scikit_learn_gets_the_folds_and_labels_of_an_evaluation(birds):
    rows, numbers, groups = np.stack(birds["heard"]), pd.factorize(birds["label"])[0], birds["group"]
    ours = evaluation.predict_unseen(rows, numbers, groups)
    for fold, (_, tested) in enumerate(WholeGroups().split(rows, numbers, groups), start=1):
        assert tested.tolist() == ours.index[ours["fold"] == fold].tolist()
    shares = cross_val_predict(
        SpeciesClassifier(), rows, numbers, groups=groups, cv=WholeGroups(), method="predict_proba"
    )
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares.argmax(axis=1).tolist() == ours["label"].tolist()
    search = GridSearchCV(SpeciesClassifier(), {"gamma": [1e4, 0.35]}, cv=WholeGroups())
    assert search.fit(rows, numbers, groups=birds["fold"]).best_params_ == {
        "gamma": 0.35
    }  # with three groups


def test_copies_cannot_flatter_a_score(birds, caplog):
    rows = np.stack(birds["heard"]).repeat(2, axis=0)
    nonsense = np.random.default_rng(0).permutation(birds["label"]).repeat(2)
    halves = np.arange(len(rows)) % 2
    leaky = [(np.flatnonzero(halves == 0), np.flatnonzero(halves == 1))]
    assert cross_val_score(SpeciesClassifier(), rows, nonsense, cv=leaky).mean() == 1
    each_alone = range(len(rows))
    assert (
        cross_val_score(SpeciesClassifier(), rows, nonsense, groups=each_alone, cv=WholeGroups()).mean() < 0.5
    )
    answers = evaluation.predict_unseen(rows, nonsense, each_alone, folds=halves)
    assert evaluation.accuracy(answers)["accuracy"] < 0.5 and "splits the groups" in caplog.text


@pytest.mark.parametrize(
    ("groups", "message"),
    [(None, "Give `groups`"), ([1, 2], "has 2 entries"), ([1, None, 2], "empty"), ([1, 1, 1], "one group")],
)
def test_no_folds_are_dealt_without_proper_groups(groups, message):
    with pytest.raises(InputError, match=message):
        cross_val_score(SpeciesClassifier(), np.eye(3), list("aba"), groups=groups, cv=WholeGroups())


def test_arrays_are_heard_at_the_rate_that_all_classes_reach(caplog):
    clips = [(np.arange(9), 48_000), (np.arange(9), 8_000), np.arange(9)]
    assert ClipDescriber(96_000).fit(clips, ["a", "b", "a"]).rate_hz_ == 8_000
    assert "clips of 'b' have only 8000 Hz" in caplog.text


@pytest.mark.parametrize(
    ("clips", "rate_hz", "message"),
    [
        ([np.arange(9)], None, "no sample rate"),
        (np.arange(9), 8_000, "list of 1-D arrays"),
        ([np.ones((9, 2))], 8_000, "one channel"),
        (["frog.wav"], 8_000, "one channel"),
        ([[0, np.nan]], 8_000, "NaN"),
        ([np.arange(9), np.zeros(9)], 8_000, "Clip 1 is silent"),
        ([np.full(9, 0.2)], 8_000, "silent"),
    ],
)
def test_unusable_clips_are_named(clips, rate_hz, message):
    with pytest.raises(InputError, match=message):
        ClipDescriber(rate_hz).fit_transform(clips)


@pytest.mark.parametrize("clips", [np.eye(2), [np.ones(3), np.ones(4)]])
def test_samples_are_not_taken_for_descriptions(clips):
    with pytest.raises(InputError, match="ClipDescriber"):
        SpeciesClassifier().fit(clips, ["a", "b"])


def test_the_weights_are_those_of_kernel_ridge_regression(birds):
    model = fit(birds, gamma=0.5, ridge=0.3)
    targets = np.eye(6)[model.exemplar_classes_]
    points = model.exemplars_.astype(float)
    theirs = KernelRidge(0.3, kernel="rbf", gamma=0.5).fit(points, targets)
    ours = rbf_kernel(points, gamma=0.5) @ model.weights_
    np.testing.assert_allclose(ours, theirs.predict(points), atol=1e-3)


def test_a_bounded_model_keeps_every_class(birds):
    model = fit(birds[2:], max_exemplars=8)
    assert len(model.exemplars_) == 8 and set(model.exemplar_classes_) == set(range(6))
    assert model.score(list(birds["heard"]), birds["label"]) > 0.8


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
    rows = [birds["heard"][0], hear(*change(birds["samples"][0]))]
    assert model.predict(rows).tolist() == [birds["label"][0]] * 2
    assert np.ptp(model.confidence(rows)) < 0.03


def test_a_song_is_found_in_a_long_recording_and_at_a_low_rate(birds):
    song, long = birds["samples"][0], np.random.default_rng(0).normal(0, 0.003, 130 * RATE_HZ)
    long[110 * RATE_HZ :][: len(song)] += song
    answers = fit(birds.query("fold > 0")).predict(
        [hear(long), hear(soxr.resample(song, RATE_HZ, 16_000), 16_000)]
    )
    assert answers.tolist() == [birds["label"][0]] * 2


@pytest.mark.parametrize("length", [2, 50, 5_000, 6_000])
@pytest.mark.parametrize("rate_hz", [1_000, 8_000, 500_000])
def test_any_length_and_rate_gives_finite_features(length, rate_hz):
    row = hear(np.random.default_rng(length).standard_normal(length), rate_hz)
    assert row.shape == (WIDTH,) and np.isfinite(row).all()


def test_confidence_is_low_for_noise_tones_and_unlearned_species(birds):
    white = np.random.default_rng(0).standard_normal(3 * RATE_HZ)
    tone = np.sin(np.arange(3 * RATE_HZ) * 0.5)
    learned = birds["label"].isin(["riser", "chipper", "cooer"])
    model = fit(birds[learned])
    noises = [hear(x) for x in (white, white.cumsum(), (0.3 * white).round(), tone, white[:4000])]
    assert model.confidence(noises).max() < 0.15
    assert np.median(model.confidence(list(birds["heard"][~learned]))) < 0.3


@pytest.mark.parametrize("seed", range(10))
def test_folds_keep_groups_whole_and_spread_each_label(seed):
    groups = np.random.default_rng(seed).integers(20, size=60)
    clips = pd.DataFrame({"group": groups, "label": groups % 4})
    clips["fold"] = leakage.group_folds(clips, seed)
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
