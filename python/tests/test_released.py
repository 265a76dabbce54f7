"""What users saved with 0.1.0 opens, whole. fixtures/make.py shows what the pickle holds."""

import json
import pickle
from pathlib import Path

import normsgd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

FIXTURES = Path(__file__).parent / "fixtures"


def unpickle(path):
    # NumPy itself could not read NumPy 2's pickles before 1.26.1.
    pytest.importorskip("numpy", "1.26.1")
    return pickle.loads(path.read_bytes())


@pytest.fixture
def models():
    return unpickle(FIXTURES / "estimators-0.1.0.pickle")


@pytest.fixture
def saved():
    return json.loads((FIXTURES / "estimators-0.1.0.json").read_text())


@pytest.fixture
def samples(shared_data):
    return shared_data.parent / "released" / "0.1.0"


@pytest.fixture
def expected(samples):
    return json.loads((samples / "expected.json").read_text())


def assert_whole(model, method, X, expected, tmp_path):
    """It predicts as it did, also once it is saved again in either way, and can be cloned."""
    model.save(tmp_path / "model.json")
    for each in model, pickle.loads(pickle.dumps(model)), normsgd.load(tmp_path / "model.json"):
        assert_allclose(getattr(each, method)(X), expected, rtol=1e-9)
    assert repr(clone(model)) == repr(model)


def assert_path_is_whole(model):
    path = model.path_
    assert path.alphas[-1] == model.alpha_ and set(path.statuses) == {"converged"}
    assert_array_equal(path.coefs[-1], model.coef_)


def assert_learning_goes_on(model, X, y):
    """The next batch adds to what was learned, where a fresh start would fall behind."""

    def objective(model):
        loss = -np.log(model.predict_proba(X)[np.arange(len(y)), model.classes_.searchsorted(y)])
        return loss.mean() + alpha * abs(model.coef_).sum()

    rows, alpha = model.summary_["rows"], model.alpha_
    before, fresh = objective(model), clone(model).partial_fit(X, y, model.classes_)
    model.partial_fit(X, y)
    assert (model.summary_["rows"], model.alpha_) == (rows + len(y), alpha)
    assert objective(model) < min(1.02 * before, objective(fresh))


def test_a_pickled_classifier_of_a_frame(models, saved, tmp_path):
    model, frame = models["frame"], pd.DataFrame(saved["table"])
    assert_whole(model, "predict_proba", frame, saved["frame"], tmp_path)
    assert_path_is_whole(model)
    assert model.classes_.tolist() == ["left", "stayed"]
    assert "job=student" in model.coef_names_ and "age" in model.notes_[0]
    assert model.fit(frame, model.predict(frame)).status_ == "converged"


def test_a_pickled_regressor_with_its_validation(models, saved, tmp_path):
    model = models["validated"]
    assert_whole(model, "predict", saved["X"], saved["validated"], tmp_path)
    assert model.alpha_ in model.validation_["alpha"] and len(model.trace_["objective"])


def test_a_pickled_classifier_between_batches(models, saved, tmp_path):
    model, X = models["batches"], np.array(saved["X"])
    assert_whole(model, "predict_proba", X, saved["batches"], tmp_path)
    assert_learning_goes_on(model, X, np.array(saved["classes"]))


def test_a_pickled_robust_pca(models, saved):
    model = models["pca"]
    assert_allclose(model.transform(saved["pictures"]), saved["pca"], rtol=1e-3, atol=1e-3)
    assert repr(clone(model)) == repr(model)


def test_the_sample_model_files(samples, expected):
    table, (rows, _) = pd.read_csv(samples / "table.csv"), normsgd.read_libsvm(samples / "rows.svm")
    for name, X in ("table.json", table.drop(columns="y")), ("rows.json", rows):
        assert_allclose(normsgd.load(samples / name).predict_proba(X), expected[name], rtol=1e-9)


def test_the_sample_pickle(samples, expected, tmp_path):
    models, expected = unpickle(samples / "estimators.pickle"), expected["estimators.pickle"]
    frame, X = pd.read_csv(samples / "table.csv").drop(columns="y"), np.load(samples / "rows.npy")
    assert_whole(models["frame"], "predict_proba", frame, expected["frame"], tmp_path)
    assert_path_is_whole(models["frame"])
    assert_whole(models["batches"], "predict_proba", X, expected["batches"], tmp_path)
    assert_learning_goes_on(models["batches"], X, normsgd.read_libsvm(samples / "rows.svm")[1])
    pca = models["pca"]
    assert_allclose(pca.separate(pca.low_rank_)[0], pca.low_rank_, atol=1e-3)
