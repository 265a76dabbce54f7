"""Every layout gives the same model, and malformed data is refused."""

import tracemalloc

import numpy as np
import pytest
from normsgd import SparseClassifier, SparseRegressor
from scipy import sparse
from scipy.special import softmax


def with_indices(X, dtype):
    if X.format == "coo":
        X.row, X.col = X.row.astype(dtype), X.col.astype(dtype)
        X.coords = tuple(index.astype(dtype) for index in (X.row, X.col))
    else:
        X.indices, X.indptr = X.indices.astype(dtype), X.indptr.astype(dtype)
    return X


def shuffled(X, halves):
    """CSR with each row in a random order and, with `halves`, each entry stored as two."""
    X, copies = sparse.csr_matrix(X), 1 + halves
    rows = np.repeat(np.arange(X.shape[0]), copies * np.diff(X.indptr))
    order = np.lexsort((np.random.default_rng(1).random(len(rows)), rows))
    data, indices = np.repeat(X.data / copies, copies), np.repeat(X.indices, copies)
    return sparse.csr_matrix((data[order], indices[order], copies * X.indptr), X.shape)


def unaligned(X):
    copy = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    copy[:] = X
    return copy


def with_spare_room(X):
    X.data, X.indices = np.append(X.data, np.nan), np.append(X.indices, np.int32(-1))
    return X


LAYOUTS = {
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "fortran-float32": lambda X: np.asfortranarray(X, np.float32),
    "int": lambda X: X.astype(int),
    "big-endian": lambda X: X.astype(">f8"),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "unaligned": unaligned,
    "csr-matrix": sparse.csr_matrix,
    "csr-int64": lambda X: with_indices(sparse.csr_array(X), np.int64),
    "csr-float32": lambda X: sparse.csr_array(X, dtype=np.float32),
    "csr-int8": lambda X: sparse.csr_array(X, dtype=np.int8),
    "csr-unsorted": lambda X: shuffled(X, False),
    "csr-repeats": lambda X: shuffled(X, True),
    "csr-spare-room": lambda X: with_spare_room(sparse.csr_array(X)),
    "csc-matrix": sparse.csc_matrix,
    "csc-int64": lambda X: with_indices(sparse.csc_array(X), np.int64),
    "csc-repeats": lambda X: shuffled(X.T, True).T,
    "coo-matrix": sparse.coo_matrix,
    "coo-int64": lambda X: with_indices(sparse.coo_array(X), np.int64),
    "coo-repeats": lambda X: shuffled(X.T, True).T.tocoo(),
    "bsr": sparse.bsr_array,
}


def arrays_of(X):
    names = ("data", "indices", "indptr", "row", "col")
    return [getattr(X, name) for name in names if hasattr(X, name)] if sparse.issparse(X) else [X]


@pytest.fixture(scope="module", params=[(7, 3), (60, 150), (21_001, 50)], ids=str)
def reference(request):
    """The last is large enough for the conversions to use threads."""
    rng, shape = np.random.default_rng(0), request.param
    X = rng.integers(-3, 4, shape) * (rng.random(shape) < 0.7) * 1.0
    X[[0, 3, -1]], X[:, 1] = 0, 0
    y = X @ rng.normal(size=shape[1]) + rng.normal(size=shape[0])
    return X, y, SparseRegressor(alpha=0.3, tol=1e-12).fit(X, y)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_agree_and_stay_unchanged(layout, reference):
    X, y, expected = reference
    given = LAYOUTS[layout](X)
    before = [array.copy() for array in arrays_of(given)]
    model = SparseRegressor(alpha=0.3, tol=1e-12).fit(given, y)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-7)
    np.testing.assert_allclose(model.predict(given), X @ model.coef_ + model.intercept_, atol=1e-9)
    for array, copy in zip(arrays_of(given), before, strict=True):
        np.testing.assert_array_equal(array, copy)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_numpy_makes_no_copy(layout, dtype, rng):
    X, y = layout(rng.normal(size=(1000, 200)).astype(dtype)), rng.integers(2, size=1000)
    model = SparseClassifier().fit(X, y)
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("classes", [2, 5])
def test_many_rows_are_predicted_as_numpy_would(order, classes, rng):
    X = np.asarray(rng.normal(size=(40_001, 14)), order=order)
    model = SparseClassifier(0.02).fit(X[:500], X[:500, :classes].argmax(axis=1) * 3)
    X[-1] *= 1000
    scores = X @ model.coef_.T + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), scores.squeeze(), atol=1e-10)
    scores = np.hstack([0 * scores, scores]) if classes == 2 else scores
    np.testing.assert_allclose(model.predict_proba(X), softmax(scores, axis=1), atol=1e-100)
    np.testing.assert_array_equal(model.predict(X), scores.argmax(axis=1) * 3, strict=True)


def test_a_few_rows_of_a_wide_model(rng):
    X = sparse.random(90, 500, 0.05, "csr", random_state=0)
    model = SparseClassifier().fit(X, rng.integers(3, size=90))
    for rows in (X[:1], X[3:6], sparse.csr_array((2, 500))):
        expected = rows @ model.coef_.T + model.intercept_
        np.testing.assert_allclose(model.decision_function(rows), expected, atol=1e-12)


@pytest.mark.parametrize(
    "layout", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]
)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_nan_and_infinity_are_refused_even_where_they_have_no_weight(layout, bad, problem):
    X, y, _ = problem
    model = SparseRegressor(alpha=0.3).fit(X, y)
    assert model.coef_[19] == 0
    X[0, 19] = bad
    with pytest.raises(ValueError, match="NaN, infinity"):
        model.predict(layout(X))
    with pytest.raises(ValueError, match="NaN, infinity"):
        model.predict(layout(X[:1]))
    with pytest.raises(ValueError, match="NaN, infinity"):
        model.fit(layout(X), y, sample_weight=1 + np.arange(300))


def test_masked_entries_are_not_read_as_data(problem):
    X, y, _ = problem
    with pytest.raises(ValueError, match="NaN"):
        SparseRegressor().fit(np.ma.masked_greater(X, 2), y)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_malformed_sparse_structure_is_refused(layout, dtype, problem):
    X, y, _ = problem
    model = SparseRegressor().fit(X, y)

    def put(position, value):
        return lambda array: np.where(np.arange(len(array)) == position, value, array).astype(dtype)

    outside = [-1, np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max // 2 + 2]
    damages = [put(position, value) for position in (0, 5) for value in outside]
    damages += [lambda array: array[:-1], lambda array: array[:0]]
    for name in ("row", "col") if layout == "coo" else ("indptr", "indices"):
        for damage in damages:
            broken = with_indices(sparse.coo_array(X).asformat(layout), dtype)
            setattr(broken, name, damage(getattr(broken, name)))
            with pytest.raises(ValueError, match="sparse|outside"):
                SparseRegressor().fit(broken, y)
            with pytest.raises(ValueError, match="sparse|outside"):
                model.predict(broken)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([1, 2, 3], [1, 2, 3], "2D"),
        (np.ones((3, 2, 2)), [1, 2, 3], "dim 3"),
        (np.ones((3, 2)), [1, 2], "2 targets for 3 rows"),
        (np.ones((3, 2)), np.ones((3, 2, 2)), "dim 3"),
        (np.ones((3, 2)), [1, 2, np.nan], "NaN"),
        (sparse.csr_array((0, 2)), [], "rows and columns"),
        (sparse.csr_array((3, 2**40)), [1, 2, 3], "at most"),
        (np.array([["a"], ["b"]]), [1, 2], "strings"),
    ],
)
def test_wrong_shapes_are_refused(X, y, message):
    for model in (SparseClassifier(), SparseRegressor()):
        with pytest.raises(ValueError, match=message):
            model.fit(X, y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": "best"}, "alpha cannot be 'best'"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": np.nan}, "alpha must be"),
        ({"loss": "hinge"}, "expected one of .*squared-hinge"),
        ({"loss": "huber"}, "needs a SparseRegressor"),
        ({"seed": -1}, "seed cannot be -1"),
        ({"threads": 0}, "threads must be"),
        ({"l1_ratio": "all"}, "l1_ratio cannot be 'all'"),
        ({"groups": [0, 1]}, "groups has 2 entries"),
        ({"schedule": (1, 2)}, "schedule cannot be"),
        ({"alpha": "cv", "folds": [0, 1]}, "2 fold labels"),
        ({"class_weight": {"1": 2}}, "not a class"),
    ],
)
def test_wrong_settings_are_named(settings, message, problem):
    X, _, y = problem
    with pytest.raises(ValueError, match=message):
        SparseClassifier(**settings).fit(X, y)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-1, 1], np.int8),
        np.array([2**60, 2**60 + 1]),
        np.array([4.0, 9.0], np.float32),
        np.array(["no", "yes"]),
        np.array(["no", "yes"], object),
    ],
    ids=str,
)
def test_labels_come_back_as_given(labels, problem):
    X, _, y = problem
    model = SparseClassifier(class_weight={labels[1]: 2}).fit(X, labels[y])
    expected = labels[SparseClassifier().fit(X, y, sample_weight=1 + y).predict(X)]
    np.testing.assert_array_equal(model.predict(X), expected, strict=True)
