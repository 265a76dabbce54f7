"""The estimators behave as scikit-learn's own."""

import inspect
import pickle

import numpy as np
import pytest
import sklearn
from normsgd import RobustPCA, SparseClassifier, SparseRegressor, _normsgd, minimize
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        SparseClassifier(),
        SparseClassifier(loss="squared-hinge"),
        SparseRegressor(),
        SparseRegressor(loss="huber"),
        SparseRegressor(loss="poisson"),
        SparseRegressor(loss="gamma"),
        RobustPCA(),
    ]
)
def test_estimator_checks(estimator, check):
    is_binary = getattr(estimator, "loss", None) == "squared-hinge"
    if is_binary and sklearn.__version__.startswith("1.6") and "weight_equivalence" in repr(check):
        pytest.skip("1.6 makes two classes from the first row's label, and then shuffles the rows")
    if "weight_equivalence" in repr(check):
        # Random folds split the copies of a row. The next test gives both fits the same folds.
        estimator = clone(estimator).set_params(alpha="max/100")
    check(estimator)


@pytest.mark.parametrize("estimator", [SparseClassifier, SparseRegressor])
def test_weights_equal_repeated_rows_in_the_same_folds(estimator, problem, rng):
    X, amounts, labels = problem
    y = labels if estimator is SparseClassifier else amounts
    counts, folds = rng.integers(0, 5, len(y)), np.arange(len(y)) % 3
    weighted = estimator(folds=folds).fit(X, y, counts)
    repeated = estimator(folds=folds.repeat(counts)).fit(X.repeat(counts, 0), y.repeat(counts))
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, rtol=1e-7, atol=1e-9)


def test_every_setting_is_a_keyword_with_the_library_default():
    linear = _normsgd.linear_defaults() | {"standardize": None}
    given = SparseRegressor().get_params() | SparseClassifier().get_params()
    assert linear.items() <= given.items()
    assert _normsgd.lowrank_defaults().items() <= RobustPCA().get_params().items()
    parameters = inspect.signature(minimize).parameters
    assert _normsgd.minimize_defaults().keys() <= parameters.keys()


def test_grid_search_in_two_processes(problem):
    X, _, y = problem
    pipeline = make_pipeline(StandardScaler(), SparseClassifier())
    grid = {"sparseclassifier__alpha": np.array([0.01, 10.0])}
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"sparseclassifier__alpha": 0.01}
    assert search.best_score_ > 0.8


def test_select_from_model_keeps_the_whole_support(problem):
    X, y, _ = problem
    selector = SelectFromModel(SparseRegressor(alpha=0.01)).fit(X, y)
    assert selector.get_support().sum() > 3
    np.testing.assert_array_equal(selector.get_support(), selector.estimator_.coef_ != 0)


def test_pickle_keeps_the_path(problem):
    X, _, y = problem
    model = SparseClassifier(path=True, path_length=5).fit(X, y)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(copy.path_.coefs, model.path_.coefs)


def test_predictions_follow_edited_coefficients(problem):
    X, y, _ = problem
    model = SparseRegressor().fit(X, y)
    model.coef_[:], model.intercept_ = np.arange(20), 7
    np.testing.assert_allclose(model.predict(X), X @ np.arange(20) + 7)


def test_a_failed_fit_changes_nothing(problem):
    X, _, y = problem
    model, broken = SparseClassifier(), np.full((300, 2), np.nan)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(broken, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(broken, y + 5)
    np.testing.assert_array_equal(model.predict(X), before)
