"""LIBSVM files, and models on their way to and from the command line."""

import bz2
import json

import numpy as np
import pytest
from normsgd import SparseClassifier, SparseRegressor, load, read_libsvm
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file, load_svmlight_file


def write(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize(("shape", "density"), [((50, 7), 1), ((50, 7), 0.9), ((9000, 400), 0.1)])
def test_reading_gives_back_what_was_written(shape, density, rng, tmp_path):
    X, y = rng.integers(1, 99, shape) / 10 * (rng.random(shape) < density), rng.random(shape[0])
    X[:, 2] = 0
    dump_svmlight_file(X, y, str(tmp_path / "rows.svm"), zero_based=False)
    read, targets = read_libsvm(tmp_path / "rows.svm")
    np.testing.assert_allclose(read.toarray(), X, rtol=1e-15)
    np.testing.assert_allclose(targets, y, rtol=1e-15)
    assert (read.nnz, read.indices.dtype) == (np.count_nonzero(X), np.int32)
    np.testing.assert_allclose(
        read_libsvm(tmp_path / "rows.svm", n_features=4)[0].toarray(), X[:, :4]
    )


def test_a_real_file_reads_as_in_scikit_learn(shared_data):
    path = shared_data / "libsvm" / "a9a.bz2"
    (X, y), (expected, labels) = read_libsvm(path), load_svmlight_file(bz2.open(path))
    assert (X != expected).nnz == 0
    np.testing.assert_array_equal(y, labels)


def test_an_id_is_the_same_column_in_every_file(tmp_path):
    train, test = write(tmp_path / "a", "-1 0:1\n1 1:1\n"), write(tmp_path / "b", "1 1:1 9:5\n")
    with pytest.raises(ValueError, match="give first_id=0"):
        read_libsvm(train)
    model = SparseClassifier(0.01).fit(*read_libsvm(train, first_id=0))
    assert model.predict(read_libsvm(test, first_id=0, n_features=2)[0]) == [1]


def test_faults_name_the_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        read_libsvm(tmp_path / "absent")
    with pytest.raises(ValueError, match=r"bad\.svm, line 2"):
        read_libsvm(write(tmp_path / "bad.svm", "1 1:1\n1 2:x\n"))
    with pytest.raises(ValueError, match=r"half\.json"):
        load(write(tmp_path / "half.json", '{"format": "normsgd-model", "version": 1, "lo'))


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_model_of_the_command_line_opens_and_saves_unchanged(
    zero_based, problem, command, tmp_path
):
    X, amounts, _ = problem
    y, X[:, 7] = np.digitize(amounts, [-1, 1]) * 2, 0
    dump_svmlight_file(X, y, str(tmp_path / "rows.svm"), zero_based=zero_based)
    command("fit", "rows.svm", "--alpha", 0.02, "--l1-ratio", 0.5, "-o", "model.json")
    model = load(tmp_path / "model.json")
    np.testing.assert_allclose(model.coef_, clone(model).fit(X, y).coef_, atol=1e-7)
    rows, _ = read_libsvm(tmp_path / "rows.svm", ids=model.feature_ids_)
    assert model.predict(rows).astype(str).tolist() == command("predict", "model.json", "rows.svm")
    model.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "model.json").read_text()


def test_hashed_ids_take_no_room(command, tmp_path):
    rows = write(tmp_path / "rows.svm", "-1 1:1\n1 4294967297:1\n-1 1:1\n1 4294967297:2\n")
    with pytest.raises(ValueError, match="too many"):
        read_libsvm(rows)
    command("fit", rows, "--l1-ratio", 0.5, "-o", "model.json")
    model = load(tmp_path / "model.json")
    assert model.feature_ids_.tolist() == [1, 4294967297]
    assert model.score(*read_libsvm(rows, ids=model.feature_ids_)) == 1
    model.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "model.json").read_text()


@pytest.mark.parametrize("kind", ["amounts", "numbers", "text"])
def test_a_model_of_python_saves_and_opens(kind, problem, command, tmp_path):
    X, amounts, signs = problem
    y = {"amounts": amounts, "numbers": 3 * signs - 1, "text": np.array(["no", "yes"])[signs]}[kind]
    model = SparseRegressor(0.1) if kind == "amounts" else SparseClassifier(class_weight={y[0]: 2})
    model.fit(X, y).save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    assert (loaded.summary_, type(loaded)) == (model.summary_, type(model))
    np.testing.assert_array_equal(clone(loaded).fit(X, y).coef_, model.coef_)
    assert json.loads((tmp_path / "model.json").read_text())["version"] == 1
    shown = [line.split(",") for line in command("show", "model.json", "--csv")]
    weights = {int(name): float(weight) for name, weight in shown if name.isdigit()}
    assert weights == {j: weight for j, weight in enumerate(model.coef_.ravel()) if weight}
