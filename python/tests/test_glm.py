"""Offsets, Gamma and Tweedie, bounds and several targets, beside glum and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from normsgd import SparseClassifier, SparseRegressor, load
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import MultiTaskLasso

ROWS, COLUMNS = 600, 12
TRUTH = np.r_[0.5, -0.4, 0.3, -0.2, np.zeros(COLUMNS - 4)]
LOWER, UPPER = np.r_[-1, -0.1, 0, -1, 0.05, [-np.inf] * 7], np.r_[0.2, [np.inf] * 10, -0.02]


@pytest.fixture
def X(rng):
    return rng.normal(size=(ROWS, COLUMNS)) * (rng.random((ROWS, COLUMNS)) < 0.6)


@pytest.fixture
def offset(rng):
    return np.log(rng.uniform(0.1, 2, ROWS))


def targets(loss, scores, rng):
    if loss == "logistic":
        return 1.0 * (scores > rng.logistic(size=ROWS))
    if loss == "squared":
        return scores + rng.normal(size=ROWS)
    counts = rng.poisson(np.exp(scores))
    amounts = {"gamma": rng.gamma(2, np.exp(scores) / 2), "tweedie": rng.gamma(2 * counts, 0.5)}
    return amounts.get(loss, 1.0 * counts)


def estimator(loss, *alpha, **settings):
    kind = SparseClassifier if loss == "logistic" else SparseRegressor
    return kind(*alpha, loss=loss, **settings)


@pytest.mark.filterwarnings("ignore:.*starting value")
@pytest.mark.parametrize("bounds", [None, (LOWER, UPPER)])
@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson", "gamma", "tweedie"])
def test_the_model_is_glums(X, offset, rng, loss, bounds):
    glum = pytest.importorskip("glum")
    y, weights = targets(loss, X @ TRUTH + offset, rng), rng.uniform(0.5, 2, ROWS)
    family = {"squared": "normal", "logistic": "binomial", "tweedie": "tweedie (1.5)"}
    limits = dict(zip(["lower_bounds", "upper_bounds"], bounds or [], strict=False))
    theirs = glum.GeneralizedLinearRegressor(
        family=family.get(loss, loss), alpha=0.02, l1_ratio=0.8, gradient_tol=1e-10, **limits
    )
    theirs.fit(X, y, sample_weight=weights, offset=offset)
    for matrix in X, sparse.csr_array(X):
        ours = estimator(loss, 0.02, l1_ratio=0.8, bounds=bounds)
        ours.fit(matrix, y, weights, offset=offset)
        assert ours.status_ == "converged" and ours.gap_ <= 1e-6 * ours.objective_
        assert_allclose(ours.coef_.ravel(), theirs.coef_, atol=1e-6)
        predict = ours.predict_proba if loss == "logistic" else ours.predict
        means = predict(matrix, offset=offset).reshape(ROWS, -1)[:, -1]
        assert_allclose(means, theirs.predict(X, offset=offset), rtol=1e-5, atol=1e-5)


def test_several_targets_are_scikit_learns_multi_task_lasso(X, rng):
    Y = np.outer(X @ TRUTH, [1, -2, 0.5]) + rng.normal(size=(ROWS, 3)) + [0, 10, -3]
    ours, theirs = SparseRegressor(0.1).fit(X, Y), MultiTaskLasso(0.1, tol=1e-14).fit(X, Y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7)
    assert_array_equal(ours.coef_.any(axis=0), ours.coef_.all(axis=0))


def test_an_exposure_counts_in_validation_and_in_the_constant_model(X, offset, rng):
    y = rng.poisson(5 * np.exp(offset))
    model = SparseRegressor(loss="poisson").fit(X, y, offset=offset)
    assert not model.coef_.any()
    assert np.exp(model.intercept_) == pytest.approx(y.sum() / np.exp(offset).sum())
    assert model.held_out_["baseline"]["deviance"] < 1.2


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_batches_learn_with_offsets_and_keep_the_bounds(X, offset, rng, loss):
    y, settings = targets(loss, X @ TRUTH + offset, rng), {"bounds": (LOWER, UPPER)}
    exact = estimator(loss, 0.02, **settings).fit(X, y, offset=offset)
    model = estimator(loss, 0.02, **settings)
    for _ in range(30):
        model.partial_fit(X, y, offset=offset)
    assert np.all((LOWER <= model.coef_) & (model.coef_ <= UPPER))
    assert_allclose(model.coef_, exact.coef_, atol=0.05)


def test_dask_gives_the_model_of_the_whole(X, offset, rng, monkeypatch):
    da = pytest.importorskip("dask.array")
    monkeypatch.setattr("normsgd._dask.fitting.PART_VALUES", 1)
    monkeypatch.setattr("normsgd._dask.fitting.VALUES_PER_COLUMN", 0)
    one = targets("tweedie", X @ TRUTH + offset, rng)
    lazy_X, lazy_offset = da.from_array(X, (200, -1)), da.from_array(offset, 170)
    for y, bounds in (one, (LOWER, UPPER)), (np.c_[one, one * np.exp(X[:, 5])], None):
        whole = estimator("tweedie", 0.02, bounds=bounds).fit(X, y, offset=offset)
        parts = estimator("tweedie", 0.02, bounds=bounds)
        parts.fit(lazy_X, da.from_array(y, 250), offset=lazy_offset)
        assert parts.status_ == "converged" and parts.traffic_["parts"] == 3
        assert_allclose(parts.coef_, whole.coef_, atol=1e-5)
        predicted = parts.predict(lazy_X, offset=lazy_offset).compute()
        assert_allclose(predicted, parts.predict(X, offset=offset))
        assert parts.predict(lazy_X).shape == y.shape
        assert parts.score(lazy_X, da.from_array(y, 250)) == pytest.approx(parts.score(X, y))


@pytest.mark.parametrize(
    "settings, given, message",
    [
        ({"loss": "gamma"}, {"y": np.arange(ROWS)}, "above 0"),
        ({"loss": "tweedie", "power": 2.5}, {}, "between 1 and 2"),
        ({"bounds": (1, 0)}, {}, "no weight lies"),
        ({"bounds": ([0, 0], 1)}, {}, "bounds"),
        ({}, {"offset": np.zeros(3)}, "3 offsets for 600 rows"),
        ({}, {"offset": np.full(ROWS, -np.inf)}, "NaN or infinity"),
    ],
)
def test_bad_input_is_named(X, settings, given, message):
    with pytest.raises(ValueError, match=message):
        SparseRegressor(**settings).fit(X, **{"y": np.exp(X[:, 0])} | given)


def test_models_move_between_python_and_the_command_line(X, offset, rng, command, tmp_path):
    Y = np.c_[targets("poisson", X @ TRUTH + offset, rng), targets("poisson", offset, rng)]
    np.savez(tmp_path / "rows.npz", X=X, y=np.asfortranarray(Y), o=offset)
    model = estimator("poisson", 0.02).fit(X, Y, offset=offset)
    model.save(tmp_path / "python.json")
    command("fit", "rows.npz", "--loss=poisson", "--alpha=0.02", "--offset-column=o", "-o=cli.json")
    assert_allclose(load(tmp_path / "cli.json").coef_, model.coef_, atol=1e-7)
    for flags in ["cli.json"], ["python.json", "--offset-column=o"]:
        predicted = np.loadtxt(command("predict", flags[0], "rows.npz", *flags[1:]), delimiter=",")
        assert_allclose(predicted, model.predict(X, offset=offset), rtol=1e-6)


def test_a_loaded_model_reads_its_exposure_from_the_frame(command, tmp_path):
    frame = pd.DataFrame({"years": [1, 3, 0.5, 2], "b": [0, 0, 1, 1], "claims": [1, 3, 1, 4]})
    frame.to_csv(tmp_path / "d.csv", index=False)
    command("fit", "d.csv", "--exposure-column=years", "--alpha=0", "-o=m.json")
    model = load(tmp_path / "m.json")
    assert_allclose(model.predict(frame), frame.claims)
    assert_allclose(model.predict(frame[["b"]], offset=0), [1, 1, 2, 2])
    with pytest.raises(ValueError, match="needs the column 'years'"):
        model.predict(frame[["b"]])
    lazy = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2)
    assert_allclose(model.predict(lazy).compute(), frame.claims)
