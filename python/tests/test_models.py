"""Each kind of model, against known answers and scikit-learn."""

import numpy as np
import pytest
from normsgd import SparseClassifier, SparseRegressor
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, LassoCV, PoissonRegressor, lasso_path
from sklearn.model_selection import KFold

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

X_B, Y_B = np.repeat([[0], [1]], 4, axis=0), [0, 1, 0, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_weighted_elastic_net_matches_scikit_learn(positive, intercept, problem, rng):
    X, y, _ = problem
    weights, shared = rng.random(300), {"alpha": 0.05, "l1_ratio": 0.7, "positive": positive}
    ours = SparseRegressor(**shared, intercept=intercept).fit(X, y, weights)
    theirs = ElasticNet(**shared, fit_intercept=intercept, tol=1e-14).fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7)


def test_poisson_predicts_the_mean_count(problem, rng):
    X, amounts, _ = problem
    y = rng.poisson(np.exp(amounts / 4))
    ours = SparseRegressor(0.1, loss="poisson", l1_ratio=0).fit(X, y)
    theirs = PoissonRegressor(alpha=0.1, tol=1e-10, solver="newton-cholesky").fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-6)


def test_softmax_is_optimal_and_certified(problem):
    X, amounts, _ = problem
    y = np.digitize(amounts, [-1, 1])
    model = SparseClassifier(0.02).fit(X, y)
    probabilities = softmax(X @ model.coef_.T + model.intercept_, axis=1)
    np.testing.assert_allclose(model.predict_proba(X), probabilities)
    gradient, used = (probabilities - np.eye(3)[y]).T @ X / 300, model.coef_ != 0
    np.testing.assert_allclose(gradient[used], -0.02 * np.sign(model.coef_[used]), atol=1e-7)
    assert np.abs(gradient).max() <= 0.02 + 1e-7
    loss = -np.log(probabilities[np.arange(300), y]).mean()
    assert model.objective_ == pytest.approx(loss + 0.02 * np.abs(model.coef_).sum(), rel=1e-12)
    assert 0 <= model.gap_ <= 1e-6 * model.objective_


def test_groups_of_any_label_enter_together(problem):
    X, y, _ = problem
    model = SparseRegressor(0.1, groups=np.repeat(list("edcba"), 4)).fit(X, y)
    assert model.coef_.nonzero()[0].tolist() == [0, 1, 2, 3]


def test_a_column_with_no_penalty_stays(problem):
    X, y, _ = problem
    model = SparseRegressor(100, penalty_weights=[1] * 19 + [0]).fit(X, y)
    assert model.coef_.nonzero()[0].tolist() == [19]
    assert model.coef_[19] == pytest.approx(np.polyfit(X[:, 19], y, 1)[0])


def test_balanced_classes():
    with pytest.warns(UserWarning, match="alpha=1 leaves every weight at 0.*alpha_max=0.125"):
        assert SparseClassifier(1).fit(X_B, Y_B).intercept_ == pytest.approx([np.log(3)])
    with pytest.warns(UserWarning, match="alpha_max"):
        model = SparseClassifier(1, class_weight="balanced").fit(X_B, Y_B)
    assert model.intercept_ == pytest.approx([0], abs=1e-12)


def test_path_matches_scikit_learn(problem):
    X, y, _ = problem
    model = SparseRegressor("max/100", path=True, path_length=12, intercept=False).fit(X, y)
    path = model.path_
    assert (path.alphas[0], path.alphas[-1]) == (model.alpha_max_, model.alpha_)
    theirs = lasso_path(X, y, alphas=path.alphas, tol=1e-14)[1].T
    np.testing.assert_allclose(path.coefs, theirs, atol=1e-7)
    np.testing.assert_array_equal(path.nonzeros, np.count_nonzero(path.coefs, axis=1))


def test_a_softmax_path_has_the_shapes_of_the_model(problem):
    X, amounts, _ = problem
    model = SparseClassifier(path=True, path_length=4).fit(X, np.digitize(amounts, [-1, 1]))
    np.testing.assert_array_equal(model.path_.coefs[3], model.coef_, strict=True)
    np.testing.assert_array_equal(model.path_.intercepts[3], model.intercept_, strict=True)


@pytest.mark.parametrize("folds", [KFold(3), np.arange(300) // 100, np.repeat(list("abc"), 100)])
def test_cross_validation_matches_scikit_learn(folds, problem):
    X, y, _ = problem
    alphas = np.geomspace(1, 1e-3, 10)
    ours = SparseRegressor("cv", alphas=alphas, folds=folds).fit(X, y)
    theirs = LassoCV(alphas=alphas, cv=3, tol=1e-12).fit(X, y)
    assert ours.alpha_ == theirs.alpha_
    errors = np.abs(ours.validation_["loss"] / (theirs.mse_path_.mean(1) / 2) - 1)
    assert errors.max() < 1e-3


def test_warm_start_saves_work(problem):
    X, _, y = problem
    model = SparseClassifier(0.01, warm_start=True)
    cold, coef = model.fit(X, y).n_iter_, model.coef_
    assert model.fit(X, y).n_iter_ < cold
    np.testing.assert_allclose(model.coef_, coef, atol=1e-8)
    with pytest.raises(ValueError, match="expecting 20 features"):
        model.fit(X[:, :5], y)


@pytest.mark.parametrize("method", ["norm-sgd", "prox-sgd", "rda"])
def test_a_method_alone_is_traced_and_says_that_it_stopped_short(method, problem):
    X, _, y = problem
    with pytest.warns(ConvergenceWarning, match="more epochs"):
        model = SparseClassifier(method=method, epochs=3, trace=True).fit(X, y)
    objective = model.trace_["objective"]
    assert objective[-1] == pytest.approx(model.objective_, rel=1e-4)
    assert objective[-1] < objective[0]
    assert ("normal_map" in model.trace_) == (method == "norm-sgd")


def test_separable_classes_with_no_penalty_warn():
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = SparseClassifier(0).fit([[-1], [1]], [0, 1])
    assert 0 < model.coef_[0, 0] < np.inf


@pytest.mark.parametrize("loss", ["tanh", "squared-hinge"])
def test_only_the_logistic_loss_has_probabilities(loss, problem):
    X, _, y = problem
    model = SparseClassifier(loss=loss).fit(X, y)
    assert model.score(X, y) > 0.85
    assert not hasattr(model, "predict_proba")
