"""The default alpha, and the held-out scores that come with it."""

import json

import numpy as np
import pandas as pd
import pytest
from normsgd import SparseClassifier, SparseRegressor, load
from scipy import sparse
from sklearn import metrics
from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)


def planted(rows=300, columns=20, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] - 0.7 * X[:, 1] + 0.5 * X[:, 2] + rng.normal(size=rows)


def test_an_array_and_a_frame_give_one_model():
    X, y = load_wine(return_X_y=True)
    array, frame = SparseClassifier().fit(X, y), SparseClassifier().fit(pd.DataFrame(X), y)
    np.testing.assert_allclose(array.coef_, frame.coef_)
    assert array.standardize_ and array.held_out_["accuracy"] > 0.95
    assert cross_val_score(SparseClassifier(), X, y).mean() > 0.96


def test_only_a_chosen_alpha_standardises_dense_data():
    X, y = planted()
    thin = sparse.csr_array(X * (abs(X) > 1))
    for model, data, expected in [
        (SparseRegressor(), X, True),
        (SparseRegressor(), sparse.csr_array(X), True),
        (SparseRegressor("cv-1se"), X, True),
        (SparseRegressor(), thin, False),
        (SparseRegressor(standardize=False), X, False),
        (SparseRegressor("max/100"), X, False),
        (SparseRegressor(0.1), X, False),
        (SparseRegressor("cv", alphas=[0.1, 0.01]), X, False),
    ]:
        assert model.fit(data, y).standardize_ is expected, model


def test_alpha_and_standardize_repeat_the_fit():
    X, y = planted()
    model = SparseRegressor(l1_ratio=0.5).fit(X, y)
    again = SparseRegressor(model.alpha_, l1_ratio=0.5, standardize=model.standardize_).fit(X, y)
    np.testing.assert_array_equal(again.coef_, model.coef_)
    assert again.held_out_ is None


def test_too_few_rows_get_a_share_of_alpha_max():
    X, y = planted(rows=12)
    model = SparseRegressor().fit(X, y)
    assert model.alpha_ == model.alpha_max_ / 100 and model.held_out_ is None
    np.testing.assert_array_equal(model.coef_, SparseRegressor("max/100").fit(X, y).coef_)


@pytest.mark.parametrize("loss", ["squared", "huber"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_the_unit_of_the_target_changes_nothing(loss, l1_ratio):
    X, y = planted()
    one, other = (SparseRegressor(loss=loss, l1_ratio=l1_ratio).fit(X, y * k) for k in (1, 3e5))
    np.testing.assert_allclose(other.predict(X) / 3e5, one.predict(X), atol=1e-4)
    assert one.held_out_["r2"] > 0.55


@pytest.mark.parametrize("unit", [1e-7, 1, 1e7])
@pytest.mark.parametrize("l1_ratio", [0, 0.001, 0.5])
def test_an_unstandardised_ridge_finds_its_alpha_in_any_unit(unit, l1_ratio):
    X, y = planted(rows=100, columns=60)
    model = SparseRegressor(l1_ratio=l1_ratio, standardize=False).fit(X, y * unit)
    assert model.held_out_["r2"] > 0.25
    assert model.validation_["alpha"][0] > model.alpha_ > model.validation_["alpha"][-1]


@pytest.mark.parametrize("alpha", ["auto", "cv"])
@pytest.mark.parametrize("noisy_columns, scale", [(1, 1e3), (40, 1e7)])
def test_a_flat_stretch_does_not_end_the_search(alpha, noisy_columns, scale):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(200, 1 + noisy_columns)) * np.r_[1, np.full(noisy_columns, scale)]
        y = X[:, 0] + 0.1 * rng.normal(size=200)
        assert SparseRegressor(alpha, standardize=False).fit(X, y).score(X, y) > 0.98, seed


def test_shuffled_labels_give_an_empty_model_and_a_score_at_chance():
    X = np.random.default_rng(0).normal(size=(72, 2000))
    labels = [np.random.default_rng(seed).permutation(72) < 25 for seed in range(30)]
    models = [SparseClassifier().fit(X, y) for y in labels]
    empty = [model for model in models if not model.coef_.any()]
    assert len(empty) >= 27
    assert all(model.held_out_["auc"] == 0.5 for model in empty)
    assert empty[0].held_out_["accuracy"] == pytest.approx(47 / 72)


SPLITTERS = [KFold(4), TimeSeriesSplit(3), ShuffleSplit(3, test_size=0.3, random_state=0)]


@pytest.mark.filterwarnings("ignore:alpha=1e")
@pytest.mark.parametrize("folds", SPLITTERS, ids=lambda folds: type(folds).__name__)
@pytest.mark.parametrize("loss", ["logistic", "squared", "poisson"])
def test_held_out_scores_are_those_of_separate_fits(folds, loss):
    X, y = planted(rows=360)
    y = {"logistic": y > 0.5, "squared": y, "poisson": np.floor(np.exp(y / 2))}[loss]
    weights = np.random.default_rng(1).integers(1, 4, len(y))
    estimator = SparseClassifier if loss == "logistic" else SparseRegressor
    model = estimator(loss=loss, folds=folds).fit(X, y, weights)

    def pooled(alpha):
        parts = []
        for train, test in folds.split(X):
            own = estimator(alpha, loss=loss, standardize=True)
            own.fit(X[train], y[train], weights[train])
            found = own.predict_proba(X[test])[:, 1] if loss == "logistic" else own.predict(X[test])
            parts.append((y[test], found, weights[test]))
        true, found, weight = map(np.concatenate, zip(*parts, strict=True))
        given = {"sample_weight": weight}
        if loss == "logistic":
            pairs = [w[t].sum() * w[~t].sum() for t, _, w in parts]
            aucs = [metrics.roc_auc_score(t, p, sample_weight=w) for t, p, w in parts]
            return {
                "loss": metrics.log_loss(true, found, **given),
                "accuracy": metrics.accuracy_score(true, found > 0.5, **given),
                "balanced_accuracy": metrics.balanced_accuracy_score(true, found > 0.5, **given),
                "auc": np.average(aucs, weights=pairs),
            }
        deviance = metrics.mean_tweedie_deviance(true, found, power=int(loss == "poisson"), **given)
        return {
            "loss": deviance / 2,
            "rmse": metrics.root_mean_squared_error(true, found, **given),
            "mae": metrics.mean_absolute_error(true, found, **given),
            "r2": metrics.r2_score(true, found, **given),
        } | ({"deviance": deviance} if loss == "poisson" else {})

    scores = dict(model.held_out_)
    assert scores.pop("baseline") == pytest.approx(pooled(1e9), abs=1e-9)
    assert scores == pytest.approx(pooled(model.alpha_), rel=5e-3)


def test_class_weights_count_in_the_loss_and_not_in_the_accuracy():
    X, y = planted(rows=600)
    held_out = SparseClassifier(class_weight="balanced").fit(X, y > 1.5).held_out_
    assert held_out["baseline"]["accuracy"] == pytest.approx(np.mean(y <= 1.5))
    assert held_out["baseline"]["loss"] == pytest.approx(np.log(2), rel=1e-3)


def test_another_score_chooses_alpha():
    X, y = planted()
    model = SparseClassifier("cv", score_by="auc").fit(X, y > 0)
    assert model.held_out_["auc"] == model.validation_["score"].max()
    with pytest.raises(ValueError, match="no auc score for the squared loss"):
        SparseRegressor(score_by="auc").fit(X, y)


def test_groups_of_rows_are_held_out_whole():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(40), 5)
    X, y = rng.normal(size=(40, 100))[groups], rng.normal(size=40)[groups]
    assert SparseRegressor().fit(X, y).held_out_["r2"] > 0.9  # Copies of a row give it away.
    splits = list(GroupKFold(5).split(X, y, groups))
    by_count = SparseRegressor().fit(X, y, groups=groups.astype(str))
    by_splitter = SparseRegressor(folds=GroupKFold(5)).fit(X, y, groups=groups)
    assert by_count.held_out_["r2"] < 0.3 and by_splitter.held_out_["r2"] < 0.3
    assert SparseRegressor(folds=splits).fit(X, y).held_out_ == by_splitter.held_out_


@pytest.mark.parametrize(
    "folds, message",
    [
        ([([0, 1], [500])], "300 rows"),
        ([(1, 2, 3)], "pair"),
        ("five", "a count"),
        ([0, 1], "2 fold"),
    ],
)
def test_bad_folds_are_named(folds, message):
    with pytest.raises(ValueError, match=message):
        SparseRegressor(folds=folds).fit(*planted())


def test_scikit_learn_s_spellings_of_seed_and_threads():
    X, y = planted()
    model = SparseRegressor(seed=None, threads=-1).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), SparseRegressor().fit(X, y).predict(X))
    assert SelectFromModel(SparseRegressor(threads=-2)).fit(X, y).get_support()[:3].all()


def test_the_model_file_keeps_the_scores(tmp_path):
    X, y = planted()
    model = SparseRegressor().fit(X, y)
    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert loaded.held_out_ == model.held_out_ and loaded.standardize_
    assert json.loads((tmp_path / "model.json").read_text())["fit"]["held_out"] == model.held_out_


def test_batches_go_on_with_the_scale_of_the_fit():
    X, y = planted(rows=2000)
    X[:, 0] *= 1e-4
    model = SparseRegressor().fit(X[:1000], y[:1000]).partial_fit(X[1000:], y[1000:])
    assert model.standardize_ and model.coef_[0] == pytest.approx(1e4, rel=0.2)
