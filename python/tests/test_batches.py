"""partial_fit."""

import pickle

import numpy as np
import pytest
from normsgd import SparseClassifier, SparseRegressor, load
from scipy import sparse

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def batches(count, rng, late=None):
    """Columns 0 to 2 matter, and so does column 39, which is empty before batch `late`."""
    for index in range(count):
        X = rng.normal(size=(200, 40))
        X[:, 39] *= late is not None and index >= late
        yield X, X[:, [0, 1, 2, 39]] @ [2, -1.5, 1, 2] + 0.5 * rng.normal(size=200)


def test_the_support_settles_and_a_late_column_enters(rng):
    model, supports = SparseClassifier(0.03), []
    for X, y in batches(100, rng, late=50):
        model.partial_fit(sparse.csr_array(X), np.where(y > 0, "yes", "no"), ["no", "yes"])
        supports.append(model.coef_.nonzero()[1].tolist())
    assert supports[20:50] == 30 * [[0, 1, 2]]
    assert supports[70:] == 30 * [[0, 1, 2, 39]]
    assert (model.gap_, model.summary_["rows"]) == (None, 20_000)


def test_a_stream_approaches_the_exact_fit(rng):
    parts, model = list(batches(60, rng)), SparseRegressor(0.1)
    for X, y in parts:
        model.partial_fit(X, y + 5)
    X, y = map(np.concatenate, zip(*parts, strict=True))
    exact = SparseRegressor(0.1).fit(X, y + 5)
    np.testing.assert_allclose(model.coef_, exact.coef_, atol=0.1)
    assert model.intercept_ == pytest.approx(exact.intercept_, abs=0.05)


def test_a_pickle_or_a_refused_batch_does_not_change_the_stream(rng):
    unbroken, broken = SparseClassifier(), SparseClassifier()
    for X, amounts in batches(5, rng):
        y = np.digitize(amounts, [-1, 1])
        unbroken.partial_fit(X, y, [0, 1, 2])
        broken = pickle.loads(pickle.dumps(broken.partial_fit(X, y, [0, 1, 2])))
        with pytest.raises(ValueError, match="NaN"):
            broken.partial_fit(X * np.nan, y)
        with pytest.raises(ValueError, match="label 3"):
            broken.partial_fit(X, y + 1)
    np.testing.assert_array_equal(broken.coef_, unbroken.coef_)


def test_it_continues_a_fit_and_follows_new_settings(rng, tmp_path):
    X, y = map(np.concatenate, zip(*batches(10, rng), strict=True))
    model = SparseRegressor("cv-1se").fit(X, y)
    alpha, coef = model.alpha_, model.coef_
    model.partial_fit(X[:200], y[:200]).save(tmp_path / "model.json")
    assert model.alpha_ == alpha
    np.testing.assert_allclose(load(tmp_path / "model.json").coef_, coef, atol=0.2)
    for X, y in batches(30, rng):
        model.set_params(alpha=1.25).partial_fit(X, y)
    assert model.coef_.nonzero()[0].tolist() == [0, 1]


def test_the_first_batch_needs_the_classes_but_not_all_their_rows():
    model = SparseClassifier()
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit([[1.0]], [1])
    assert model.partial_fit([[1.0]], [1], [0, 1]).predict([[1.0]]) == [1]
    with pytest.raises(ValueError, match="not the model's classes"):
        model.partial_fit([[1.0]], [1], [0, 1, 2])
