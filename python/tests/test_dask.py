import gc
import os
import pickle
import signal
import threading
import time
from itertools import count, product
from pathlib import Path

import normsgd
import numpy as np
import pandas as pd
import pytest
from normsgd import SparseClassifier, SparseRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

dask = pytest.importorskip("dask")
da, dd, distributed = map(pytest.importorskip, ["dask.array", "dask.dataframe", "distributed"])

from normsgd._dask.cluster import Cluster  # noqa: E402

# Uneven blocks, one of them empty. With rows sorted by label, most hold one class.
CHUNKS = (1, 89, 0, 45, 105, 60)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr("normsgd._dask.fitting.PART_VALUES", 1)
    monkeypatch.setattr("normsgd._dask.fitting.VALUES_PER_COLUMN", 0)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    options |= {"n_workers": 2, "threads_per_worker": 1, "memory_limit": 0}
    with distributed.LocalCluster(**options) as cluster:
        yield cluster
    # What Dask left open warns when it is collected, which must not be during another test.
    del cluster
    gc.collect()


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def rows(problem):
    order = np.argsort(problem[1])
    return tuple(values[order] for values in problem)


def cut(values, chunks=CHUNKS):
    return da.from_array(values, chunks=(chunks, *values.shape[1:]))


def assert_same_fit(model, X, y, whole_X, whole_y, weights=None, whole_weights=None):
    parts, whole = (
        clone(model).fit(X, y, weights),
        clone(model).fit(whole_X, whole_y, whole_weights),
    )
    assert parts.status_ == "converged"
    assert parts.alpha_ == pytest.approx(whole.alpha_, rel=1e-7)
    assert parts.objective_ == pytest.approx(whole.objective_, rel=1e-7)
    assert_allclose(parts.coef_, whole.coef_, atol=1e-4)
    return parts, whole


def unknown_sizes(X):
    return cut(X)[cut(np.ones(len(X), bool))]


def repeated_entries(block):
    half = sparse.csr_matrix(block / 2)
    parts = np.repeat(half.data, 2), np.repeat(half.indices, 2), 2 * half.indptr
    return sparse.csr_matrix(parts, half.shape)


FORMS = {
    "dense": cut,
    "column-major": lambda X: cut(X).map_blocks(np.asfortranarray),
    "csr": lambda X: cut(X).map_blocks(sparse.csr_matrix),
    "coo array": lambda X: cut(X).map_blocks(sparse.coo_array),
    "repeated entries": lambda X: cut(X).map_blocks(repeated_entries, dtype=float),
    "cut columns": lambda X: da.from_array(X, chunks=(CHUNKS, 7)),
    "cut sparse columns": lambda X: da.from_array(X, (CHUNKS, 7)).map_blocks(sparse.csc_matrix),
    "unknown sizes": unknown_sizes,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_array_gives_the_model_of_the_whole(rows, form):
    X, _, y = rows
    model = SparseClassifier("max/100")
    parts, whole = assert_same_fit(model, FORMS[form](X), cut(y), X, y)
    assert parts.traffic_["parts"] == 5 and whole.traffic_ is None
    assert_allclose(parts.predict_proba(FORMS[form](X)).compute(), parts.predict_proba(X))


@pytest.mark.parametrize("loss", ["squared", "huber", "poisson"])
def test_regression_with_targets_and_weights_cut_otherwise(rows, rng, loss):
    X, amounts, _ = rows
    y, weights = amounts - amounts.min(), rng.integers(0, 3, 300)
    weights[:90] = 0
    given = unknown_sizes(X), cut(y, (7, 0, 200, 93))
    for each in weights, cut(weights, 150):
        parts, _ = assert_same_fit(SparseRegressor(loss=loss), *given, X, y, each, weights)
        assert parts.score(*given, each) == pytest.approx(parts.score(X, y, weights), rel=1e-12)


@pytest.mark.parametrize("class_weight", ["balanced", {"low": 3, "mid": 1, "top": 0.5}])
def test_text_labels_and_class_weights(rows, class_weight):
    X, amounts, _ = rows
    y = np.array(["top", "low", "mid"], object)[np.digitize(amounts, [-1, 1.5])]
    model = SparseClassifier(class_weight=class_weight, l1_ratio=0.9)
    parts, whole = assert_same_fit(model, cut(X), cut(y, 110), X, y)
    assert_array_equal(parts.classes_, whole.classes_)
    assert parts.score(cut(X), y) == parts.score(X, y) > 0.7


def test_small_blocks_are_joined(rows, monkeypatch):
    monkeypatch.setattr("normsgd._dask.fitting.PART_VALUES", 2100)
    X, _, y = rows
    for blocks in cut(X, 10), cut(X, 10).map_blocks(sparse.csr_array):
        parts, _ = assert_same_fit(SparseClassifier("max/100"), blocks, cut(y, 7), X, y)
        assert 1 < parts.traffic_["parts"] <= 3


def test_small_data_is_fitted_in_one_task(rows, client, monkeypatch):
    monkeypatch.setattr("normsgd._dask.fitting.PART_VALUES", 10_000)
    X, _, y = rows
    parts, whole = assert_same_fit(SparseClassifier(), cut(X), cut(y), X, y)
    assert parts.traffic_["rounds"] == 2 and parts.held_out_ == whole.held_out_


def test_cross_validation_paths_and_warm_starts(rows):
    X, y, _ = rows
    model = SparseRegressor("cv", folds=2, path_length=4, path=True).fit(cut(X, 150), y)
    assert model.alpha_ == model.validation_["alpha"][model.validation_["loss"].argmin()]
    assert len(model.path_) > 1
    model.set_params(alpha=0.1, path=False, warm_start=True).fit(cut(X), y)
    assert_allclose(model.coef_, SparseRegressor(0.1).fit(X, y).coef_, atol=1e-6)


@pytest.fixture
def frame(rows, rng):
    X, _, y = rows
    frame = pd.DataFrame(X[:, :4] * [1, 100, 0.01, 1], columns=list("abcd"))
    return frame.assign(label=np.where(y, "yes", "no"), d=rng.integers(0, 3, 300))


def test_a_filtered_frame_of_numbers_is_standardised(frame):
    lazy, frame = dd.from_pandas(frame, npartitions=4), frame[frame.a > -1]
    lazy, columns = lazy[lazy.a > -1], list("abcd")
    model = SparseClassifier()
    parts, _ = assert_same_fit(model, lazy[columns], lazy.label, frame[columns], frame.label)
    assert parts.feature_names_in_.tolist() == columns
    predicted = lazy.assign(guess=parts.predict(lazy[columns])).compute()
    assert predicted.guess.tolist() == parts.predict(frame[columns]).tolist()
    with pytest.raises(ValueError, match="feature names"):
        parts.predict(lazy[columns[::-1]])


def test_a_shuffled_frame_keeps_its_targets_beside_their_rows(frame):
    frame = frame.assign(label=frame.a + frame.c)
    lazy, columns = dd.from_pandas(frame, npartitions=6).shuffle("d"), list("abc")
    model = SparseRegressor(tol=1e-12)  # The order of the rows may vary, and the answer must not.
    assert_same_fit(model, lazy[columns], lazy.label, frame[columns], frame.label)


@pytest.fixture
def parquet(rng, tmp_path):
    """A frame of 16 files and 32 columns, with y = 2 * c0 and a key whose values recur."""
    frame = pd.DataFrame(rng.normal(size=(800, 30))).add_prefix("c")
    frame = frame.assign(k=rng.integers(0, 20, 800), y=2 * frame.c0)
    dd.from_pandas(frame, npartitions=16).to_parquet(tmp_path / "rows")
    return dd.read_parquet(tmp_path / "rows")


def keys():
    return dd.from_pandas(pd.DataFrame({"k": range(20), "z": range(20)}), npartitions=3)


REORDERINGS = {
    "set_index": lambda frame: frame.set_index("k"),
    "shuffle": lambda frame: frame.shuffle("k"),
    "merge": lambda frame: frame.merge(keys(), on="k", broadcast=False),
    "broadcast": lambda frame: frame.merge(keys(), on="k", broadcast=True),
    "drop_duplicates": lambda frame: frame.drop_duplicates("c1"),
}


@pytest.mark.parametrize(
    ("reordering", "method"),
    [*product(REORDERINGS, ["disk"]), *product(["set_index", "merge"], ["tasks", "p2p"])],
)
def test_rows_that_are_shuffled_apart_are_never_fitted(parquet, reordering, method, request):
    def assert_right(X, y):
        model.fit(X, y)
        assert_allclose(model.coef_, 2 * np.eye(16)[0], atol=0.01)
        assert model.score(X, y) > 0.999

    if method == "p2p":
        request.getfixturevalue("client")
    # So many columns that Dask, left alone, cuts X into other blocks than y.
    model, columns = SparseRegressor(1e-3), [f"c{j}" for j in range(16)]
    with dask.config.set({"dataframe.shuffle.method": method}):
        frame = REORDERINGS[reordering](parquet)
        X, y = frame[columns], frame.y
        assert_right(X, y)
        for apart in (X.values, y.values), (X, y.values), (X, y.compute()):
            try:
                assert_right(*apart)
            except ValueError as error:
                assert "do not come out of one shuffle" in str(error)
        frame = frame.persist()
        assert_right(frame[columns].values, frame.y.values)


def test_arrays_from_shuffles_that_agree_are_fitted(frame):
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        lazy = dd.from_pandas(frame.assign(y=2 * frame.a), npartitions=4).set_index("d")
        model = SparseRegressor(1e-4).fit(lazy[["a"]].values, lazy.y.values)
    assert_allclose(model.coef_, [2], atol=0.01)


@pytest.mark.parametrize("key", [[], ["k"]])
def test_only_the_columns_in_use_are_read_and_only_once(parquet, key, monkeypatch):
    def recording(*arguments, **keywords):
        table = read(*arguments, **keywords)
        reads.append(frozenset(table.column_names) & frozenset(parquet.columns))
        return table

    reads, read = [], pytest.importorskip("pyarrow.parquet").ParquetFile.read
    monkeypatch.setattr("pyarrow.parquet.ParquetFile.read", recording)
    frame = parquet.shuffle(key) if key else parquet
    model = SparseRegressor(1e-3).fit(frame[["c0"]], frame.y)
    assert reads == 16 * [{"c0", "y", *key}]
    assert model.score(frame[["c0"]], frame.y) > 0.999
    dropping = SparseRegressor(1e-3, drop=list(frame.columns[1:])).fit(frame, frame.y)
    assert_allclose(dropping.coef_, model.coef_)
    assert model.predict(parquet[["c0"]]).compute().shape == (800,)
    assert frozenset.union(*reads) == {"c0", "y", *key}


def test_a_frame_with_categories_and_gaps_is_encoded_as_in_memory(frame, rng, client, tmp_path):
    y = frame.pop("label")
    frame["colour"] = pd.Categorical(rng.choice(["red", "blue", None], 300), ["red", "blue", "x"])
    frame["town"] = np.where(y == "yes", "Ely", "Rye")[np.r_[40:300, :40]]
    frame["flag"], frame["note"] = frame.c > 0, [f"row {i}" for i in range(300)]
    frame.loc[::7, "a"] = np.nan
    lazy = dd.from_pandas(frame, npartitions=5)
    model = SparseClassifier("max/100", categorical=["town", "d"], drop=["note"], l1_ratio=0.8)
    parts, whole = assert_same_fit(model, lazy, y, frame, y)
    assert_array_equal(parts.coef_names_, whole.coef_names_)
    parts.save(tmp_path / "model.json")
    scores = normsgd.load(tmp_path / "model.json").decision_function(lazy)
    assert_allclose(scores.compute(), whole.decision_function(frame), atol=1e-3)
    with pytest.raises(ValueError, match="columns that are missing: .a."):
        parts.predict(lazy.drop(columns="a"))
    with pytest.warns(UserWarning, match='left out as ids.*"note"'):
        model = SparseClassifier("max/100", missing=["d=1"], l1_ratio=0.8)
        parts, whole = assert_same_fit(model, lazy, y, frame, y)
    assert parts.notes_ == whole.notes_


@pytest.mark.parametrize("classes", [2, 3])
def test_predictions_are_lazy_and_keep_the_model_of_the_moment(rows, classes):
    X, amounts, _ = rows
    model, read = SparseClassifier().fit(X, np.digitize(amounts, [0, 1][: classes - 1])), []
    blocks = cut(X).map_blocks(lambda block: read.append(1) or block, meta=X[:0])
    methods = "predict", "decision_function", "predict_proba", "predict_log_proba"
    results = [(getattr(model, name)(blocks), getattr(model, name)(X)) for name in methods]
    assert not read
    model.coef_[:] = 0
    for lazy, expected in results:
        assert (lazy.shape, lazy.dtype, lazy.chunks[0]) == (expected.shape, expected.dtype, CHUNKS)
        assert_allclose(lazy.compute(), expected)


def test_a_subclass_changes_its_predictions_once(rows):
    class Doubled(SparseRegressor):
        def predict(self, X):
            return 2 * super().predict(X)

    X, y, _ = rows
    model = Doubled().fit(cut(X), y)
    assert_allclose(model.predict(cut(X)).compute(), model.predict(X))
    assert model.score(cut(X), y) == pytest.approx(model.score(X, y))


def test_bad_input_is_refused_with_the_reason(rows, client):
    X, amounts, y = rows
    spoilt = X.copy()
    spoilt[200, 4] = np.nan
    model = SparseClassifier()
    for message, call in {
        "299 targets for 300 rows": lambda: model.fit(cut(X), cut(y[1:], 100)),
        "2 sample weights for 300 rows": lambda: model.fit(cut(X), y, [1, 2]),
        "not negative": lambda: model.fit(cut(X), y, cut(amounts)),
        "column 4 of the data contains NaN": lambda: model.fit(cut(spoilt), y),
        "continuous": lambda: model.fit(cut(X), cut(amounts)),
        "class": lambda: model.fit(cut(X), cut(0 * y)),
        "no rows": lambda: model.fit(cut(X)[:0], y[:0]),
        "y is None": lambda: model.fit(cut(X), None),
        "rows and columns": lambda: model.fit(cut(amounts), y),
        "compute_chunk_sizes": lambda: model.fit(cut(X)[:, cut(X)[1] > 0], y),
        "folds must be a count": lambda: SparseClassifier(folds=KFold()).fit(cut(X), y),
        "batch in memory": lambda: model.partial_fit(cut(X), y, [0, 1]),
        "expecting 20 features": lambda: clone(model).fit(X, y).predict(cut(X)[:, 1:]),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(FileNotFoundError, match="no-such-block"):
        model.fit(cut(X).map_blocks(lambda _: np.load("no-such-block.npy"), meta=X[:0]), y)
    with pytest.raises(NotFittedError):
        model.predict(cut(X))


def test_the_manuals_example_runs(capsys):
    manual = (Path(__file__).resolve().parents[2] / "docs" / "dask.md").read_text(encoding="utf-8")
    exec(manual.split("```python\n")[1].split("```")[0], {})
    assert capsys.readouterr().out.startswith("converged [0 1]")


def made_on_workers(rows=40_000, columns=200):
    X = da.random.default_rng(0).standard_normal((rows, columns), chunks=(rows // 5, -1))
    return X, X[:, 0] - X[:, 1] + X[:, 2] * X[:, 3] > 0


def wait_until(condition):
    """The limit only keeps a fault from hanging the tests."""
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        gc.collect()
        time.sleep(0.05)


def assert_workers_end_empty(client):
    wait_until(lambda: not any(client.has_what().values()))


@pytest.fixture(scope="module")
def local_fit():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("normsgd._dask.fitting.PART_VALUES", 1)
        return SparseClassifier(0.02, threads=2).fit(*made_on_workers())


def test_a_cluster_gives_the_same_bits_and_no_rows_reach_the_client(local_fit, client, monkeypatch):
    received, gather = [], client.gather
    monkeypatch.setattr(
        client, "gather", lambda *a, **k: received.append(gather(*a, **k)) or received[-1]
    )
    X, y = made_on_workers()
    model = SparseClassifier(0.02).fit(X, y)
    assert_array_equal(model.coef_, local_fit.coef_)
    assert len(received) == model.traffic_["rounds"] <= 30
    assert model.score(X, y) > 0.8
    # Less than the labels alone would take, at a byte each.
    assert model.traffic_["received"] < len(pickle.dumps(received)) < len(y)
    assert_workers_end_empty(client)


def test_parts_can_be_moved_and_spilled(local_fit, frame, rng):
    def pickling(graph, keys, **_):
        """As between workers, where arrays are rebuilt on any bytes of a message."""
        buffers = []
        rest = pickle.dumps(dask.get(graph, keys), protocol=5, buffer_callback=buffers.append)
        return pickle.loads(rest, buffers=[memoryview(b"." + each.raw())[1:] for each in buffers])

    y, frame["code"] = frame.pop("label"), pd.Categorical(rng.integers(0, 40, 300))
    with dask.config.set(scheduler=pickling):
        assert_array_equal(SparseClassifier(0.02).fit(*made_on_workers()).coef_, local_fit.coef_)
        assert_same_fit(SparseClassifier(), dd.from_pandas(frame, npartitions=2), y, frame, y)


def test_workers_with_another_version_are_refused(rows, client, monkeypatch):
    monkeypatch.setattr("normsgd._normsgd.VERSION", "0.0.1")
    with pytest.raises(RuntimeError, match="and the client 0.0.1"):
        SparseClassifier().fit(cut(rows[0]), rows[2])


def before_round(number, action, monkeypatch):
    rounds, ask = count(1), Cluster.ask

    def asking(*arguments):
        if next(rounds) == number:
            action()
        return ask(*arguments)

    monkeypatch.setattr(Cluster, "ask", asking)


def test_a_worker_killed_mid_fit_changes_nothing(local_fit, client, monkeypatch):
    def kill():
        held = client.has_what()
        victims.append(max(held, key=lambda worker: len(held[worker])))
        os.kill(pids[victims[0]], signal.SIGKILL)

    victims, pids = [], client.run(os.getpid)
    before_round(4, kill, monkeypatch)
    assert_array_equal(SparseClassifier(0.02).fit(*made_on_workers()).coef_, local_fit.coef_)
    # Neither the next test nor the cluster's shutdown may meet a worker that is still starting.
    (victim,) = victims
    wait_until(lambda: len(client.nthreads().keys() - {victim}) == 2)


def test_ctrl_c_ends_a_wait_for_the_workers(rows, client, monkeypatch, ctrl_c):
    def press(*_, **__):
        assert threading.current_thread() is threading.main_thread()
        signal.raise_signal(signal.SIGINT)

    model = SparseClassifier()
    before_round(3, lambda: monkeypatch.setattr(client, "gather", press), monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        model.fit(cut(rows[0]), rows[2])
    assert not hasattr(model, "classes_")
    assert_workers_end_empty(client)
