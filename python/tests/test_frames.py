"""pandas and polars frames."""

import datetime as dt
import decimal
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from normsgd import SparseClassifier, SparseRegressor, load
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import cross_val_score

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

libraries = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
NAMES = ["age", "age (missing)", "job=cook", "job=nurse", "job=pilot", "job (missing)"]
NAMES += ["owns"]


@pytest.fixture
def judged_quietly():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "left out as|taken as categories")
        yield


@pytest.fixture
def people(rng):
    """Columns as lists, the same encoded by hand, and a target."""
    age = np.where(rng.random(400) < 0.1, np.nan, rng.integers(20, 70, 400))
    job, owns = rng.choice(["cook", "nurse", "pilot", None], 400), rng.random(400) < 0.5
    columns = {
        "age": [None if np.isnan(a) else a for a in age],
        "job": list(job),
        "owns": owns.tolist(),
    }
    flags = [
        np.isnan(age),
        *(job == name for name in ("cook", "nurse", "pilot", None)),
        owns,
    ]
    X = np.column_stack([np.nan_to_num(age, nan=np.nanmean(age)), *flags])
    return columns, X, X @ [0.1, 1, 0, 2, -1, 3, 1] + rng.normal(size=400)


@libraries
def test_text_is_one_hot_encoded_and_only_numbers_are_standardised(make, people):
    columns, X, y = people
    model = SparseRegressor(0.02, l1_ratio=0.5).fit(make(columns), y)
    by_hand = SparseRegressor(0.02, l1_ratio=0.5, standardize=[True, *5 * [False], True]).fit(X, y)
    assert model.coef_names_.tolist() == NAMES
    assert (model.feature_names_in_.tolist(), model.n_features_in_) == (list(columns), 3)
    np.testing.assert_allclose(model.coef_, by_hand.coef_, atol=1e-7)
    np.testing.assert_allclose(model.predict(make(columns)), by_hand.predict(X), atol=1e-6)
    assert "mean" in model.notes_[0]


@libraries
def test_new_rows_are_matched_by_name(make, people):
    columns, _, y = people
    model = pickle.loads(pickle.dumps(SparseRegressor().fit(make(columns), y)))
    weights = dict(zip(model.coef_names_, model.coef_, strict=True))
    expected = model.intercept_ + 30 * weights["age"] + weights["owns"]
    with pytest.warns(UserWarning, match="unseen categories.*judge"):
        rows = make({"owns": [True], "other": [1], "job": ["judge"], "age": [30]})
        assert model.predict(rows) == pytest.approx([expected])
    as_array = np.array([[30, "nurse", True]], object)
    assert model.predict(as_array) == pytest.approx([expected + weights["job=nurse"]])
    with pytest.raises(ValueError, match="missing.*age"):
        model.predict(make({"owns": [True], "job": ["cook"]}))


@libraries
def test_a_frame_of_numbers_is_a_standardised_matrix(make, problem):
    X, y, _ = problem
    columns = {f"x{j}": column * 10.0**-j for j, column in enumerate(X.T[:5])}
    model = SparseRegressor(0.1).fit(make(columns), y)
    scaled = SparseRegressor(0.1).fit(X[:, :5] / X[:, :5].std(0), y)
    np.testing.assert_allclose(
        model.coef_ * [c.std() for c in columns.values()], scaled.coef_, atol=1e-7
    )
    assert model.coef_names_.tolist() == list(columns)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(make(dict(reversed(columns.items()))))
    with pytest.warns(UserWarning, match='missing in every row: "x1"'):
        filled = model.predict(make(columns | {"x1": np.full(len(y), np.nan)}))
    means = np.full(len(y), columns["x1"].mean())
    np.testing.assert_allclose(filled, model.predict(make(columns | {"x1": means})))
    model.fit(make(columns | {"x1": np.where(y > 0, np.nan, y)}), y)
    assert model.coef_names_.tolist()[1:3] == ["x1", "x1 (missing)"]


def test_category_types_and_column_options(rng):
    frame = pd.DataFrame({name: rng.choice([1, 2, 999], 60) for name in "abcd"})
    frame["a"], y = frame["a"].astype("category"), rng.normal(size=60)
    options = {"categorical": ["b"], "drop": "d", "missing": ["c=999"]}
    model = SparseRegressor(**options).fit(frame, y)
    expected = ["a=1", "a=2", "a=999", "b=1", "b=2", "b=999", "c", "c (missing)"]
    assert model.coef_names_.tolist() == expected
    unnamed = frame.set_axis([7, 0, 1, 2], axis=1)
    assert SparseRegressor(categorical=[0], drop=[2]).fit(unnamed, y).coef_.shape == (7,)
    with pytest.raises(ValueError, match="no column 'e'"):
        SparseRegressor(drop=["e"]).fit(frame, y)
    with pytest.raises(ValueError, match="data frames"):
        SparseRegressor(drop=[0]).fit(np.eye(60), y)


def test_settings_are_given_per_column(people):
    columns, _, y = people
    frame = pd.DataFrame(columns)
    free_job = SparseRegressor(100, penalty_weights=[1, 0, 1]).fit(frame, y)
    assert {name[:3] for name in free_job.coef_names_[free_job.coef_ != 0]} == {"job"}
    grouped = SparseRegressor(0.28, groups="categories").fit(frame, y)
    assert np.all(grouped.coef_[2:6] != 0)
    assert np.any(SparseRegressor(0.28).fit(frame, y).coef_[2:6] == 0)
    with pytest.raises(ValueError, match="each of X's 3 columns"):
        SparseRegressor(groups=range(7)).fit(frame, y)


def test_messages_name_keywords(rng):
    frame = pd.DataFrame(
        {"id": range(50), "size": rng.normal(size=50).astype(object), "kind": 25 * ["a", "b"]}
    )
    with pytest.warns(UserWarning, match="left out as ids.*; numeric= keeps"):
        SparseRegressor().fit(frame, rng.normal(size=50))
    frame.loc[7, "size"] = "large"
    with pytest.raises(ValueError, match="size.*large.*missing=WORD"):
        SparseRegressor().fit(frame, rng.normal(size=50))


def test_warnings_point_at_the_callers_line(rng):
    frame = pd.DataFrame({"id": range(50), "kind": 25 * ["a", "b"]})
    with pytest.warns(UserWarning) as caught:
        SparseRegressor().partial_fit(frame, rng.normal(size=50))
        model = SparseClassifier(10).fit(frame, np.arange(50) % 2)
        model.predict_log_proba(frame.assign(kind="c"))
    assert [warning.filename for warning in caught] == 4 * [__file__]


def test_cross_validation_and_batches(people):
    columns, _, y = people
    frame = pd.DataFrame(columns)
    assert cross_val_score(SparseRegressor(), frame, y, cv=3).min() > 0.7
    model = SparseRegressor(0.01)
    for start in 10 * [0, 200]:
        model.partial_fit(frame[start : start + 200], y[start : start + 200])
    assert model.score(frame, y) > 0.7


@pytest.mark.parametrize("used", [["age", "job", "owns"], ["height", "weight"]])
def test_models_move_both_ways(used, people, command, tmp_path, rng):
    columns, _, amounts = people
    numbers = {"height": amounts + rng.normal(size=400), "weight": 100 * rng.normal(size=400)}
    frame = pd.DataFrame(columns | numbers)[used]
    y = pd.Series(np.where(amounts > 6, "rich", "poor"))
    frame.assign(y=y).to_csv(tmp_path / "train.csv", index=False)
    frame[used[::-1]].to_csv(tmp_path / "test.csv", index=False)
    ours = SparseClassifier(l1_ratio=0.5).fit(frame, y)
    ours.save(tmp_path / "python.json")
    assert command("predict", "python.json", "test.csv") == ours.predict(frame).tolist()
    command("fit", "train.csv", "--l1-ratio", 0.5, "-o", "command.json")
    theirs = load(tmp_path / "command.json")
    assert theirs.classes_.tolist() == ["poor", "rich"]
    np.testing.assert_allclose(theirs.coef_, ours.coef_, atol=1e-6)
    np.testing.assert_allclose(theirs.predict_proba(frame), ours.predict_proba(frame), atol=1e-6)


def test_the_census_gives_the_command_lines_model(shared_data, command, tmp_path):
    path = shared_data / "csv" / "adult.data.gz"
    frame = pd.read_csv(path, header=None)
    model = SparseClassifier().fit(frame.iloc[:, :-1], frame[14])
    command("fit", path, "-o", "model.json")
    assert model.objective_ == pytest.approx(load(tmp_path / "model.json").objective_, rel=1e-6)
    assert model.score(frame.iloc[:, :-1], frame[14]) > 0.84


@pytest.mark.usefixtures("judged_quietly")
@pytest.mark.parametrize("used", [None, ["id", "size", "member"], ["member", "count"]])
def test_one_table_gives_one_model_in_every_form(used, command, tmp_path, rng):
    import dask.dataframe as dd

    seconds = rng.integers(1, 86_000, 200)
    frame = pd.DataFrame(
        {
            "id": rng.permutation(10**6)[:200],
            "size": np.where(rng.random(200) < 0.1, np.nan, rng.normal(size=200)),
            "member": rng.random(200) < 0.5,
            "count": rng.integers(9, size=200),
            "wait": pd.to_timedelta(seconds * 3.5, "s").where(seconds % 7 > 0),
            "start": [dt.time(s // 3600, s // 60 % 60) for s in rng.permutation(seconds)],
            "day": pd.to_datetime(seconds * 1000, unit="s"),
            "zip": rng.choice(["02134", "10001", "94110"], 200),
            "price": [f"${amount:,.2f}" for amount in 3000 * rng.random(200)],
            "region": pd.Categorical(rng.choice(["EU", "US"], 200)),
        }
    )
    y = frame["size"].fillna(2) + frame.member + seconds / 3e4 + rng.normal(size=200)
    frame = frame[used or frame.columns]
    whole = frame.assign(y=y).set_axis(frame.index * 7 % 200)
    whole.to_csv(tmp_path / "d.csv", index=False)
    whole.rename_axis("key").to_parquet(tmp_path / "d.parquet")
    pl.from_pandas(whole).write_parquet(tmp_path / "polars.parquet")
    files = ["d.csv", "d.parquet", "polars.parquet"]
    frames = [frame, pl.from_pandas(frame), dd.from_pandas(frame, npartitions=3)]
    if used is None:
        frames.append(frame.astype({"wait": "timedelta64[ms]", "member": "Int8", "zip": object}))

    models = [SparseRegressor(0.01, tol=1e-12).fit(each, y.to_numpy()) for each in frames]
    for name in files:
        command("fit", name, "--alpha", 0.01, "--tol", 1e-12, "-o", "model.json")
        models.append(load(tmp_path / "model.json"))
    expected = models[0].predict(frame)
    assert "id" not in models[0].coef_names_
    for model in models:
        assert model.coef_names_.tolist() == models[0].coef_names_.tolist()
        model.save(tmp_path / "model.json")
        results = [model.predict(each) for each in frames]
        results += [command("predict", "model.json", name) for name in files]
        for result in results:
            np.testing.assert_allclose(np.asarray(result).astype(float), expected, atol=1e-5)


def test_parquet_types_are_read_as_their_export(command, tmp_path):
    amounts = ["1.5", "-2.25", "123456789012345678901234567890.5", "7"]
    columns = {
        "wide": pa.array(map(decimal.Decimal, amounts), pa.decimal256(76, 38)),
        "time": pa.array([dt.time(hour, 30) for hour in (1, 5, 2, 9)], pa.time64("ns")),
        "single": pa.array([0.5, -99.9, 2, 1], pa.float32()),
        "region": pa.array(["NA", "EU", "NA", None]).dictionary_encode(),
        "y": [1.5, 2.5, 0.5, 7.25],
    }
    pq.write_table(pa.table(columns), tmp_path / "d.parquet")
    pa.table(columns).to_pandas().to_csv(tmp_path / "d.csv", index=False)
    models = []
    for flags in ["d.parquet"], ["d.csv", "--categorical", "region"]:
        command("fit", *flags, "--missing=-99.9", "--alpha", 0.01, "-o", "model.json")
        models.append(load(tmp_path / "model.json"))
    expected = ["wide", "time", "single", "single (missing)", "region=EU", "region=NA"]
    assert models[0].coef_names_.tolist() == [*expected, "region (missing)"]
    assert models[0].coef_.tolist() == models[1].coef_.tolist()


@libraries
def test_category_types_are_taken_as_written(make):
    frame = make({"version": 2 * ["3.1", "3.10", "NA"]})
    frame = frame.astype("category") if make is pd.DataFrame else frame.cast(pl.Categorical)
    model = SparseRegressor(1e-6).fit(frame, 2 * [1, 9, 4])
    assert model.predict(make({"version": ["3.10", "NA"]})) == pytest.approx([9, 4], abs=1e-3)


@libraries
def test_lists_can_be_dropped(make):
    frame, y = make({"tags": [[1], [], [2, 3], [4]], "x": [1.0, 2, 4, 3]}), [2, 4, 8, 6]
    assert SparseRegressor(1e-6, drop="tags").fit(frame, y).score(frame, y) > 0.99
    with pytest.raises(ValueError, match="'tags' holds lists.*drop="):
        SparseRegressor().fit(frame, y)


@pytest.mark.parametrize("others", [{}, {"x": np.sin(np.arange(3000))}])
def test_sparse_dummies(others, rng):
    frame = pd.DataFrame({"word": rng.choice(list("abcdefgh"), 3000)} | others)
    y = (frame.word == "c") + rng.normal(size=3000)
    dummies = [pd.get_dummies(frame, sparse=is_sparse) for is_sparse in (False, True)]
    dense, sparse = (SparseRegressor(0.01, tol=1e-12).fit(X, y).predict(X) for X in dummies)
    np.testing.assert_allclose(sparse, dense, atol=1e-5)


@pytest.mark.usefixtures("judged_quietly")
@pytest.mark.parametrize("words", ["ab", "abcd"])
def test_selectors_get_one_importance_for_each_column(words, rng):
    signal, noise = rng.normal(size=(2, 400))
    kind = rng.choice(list(words), 400)
    frame = pd.DataFrame({"id": range(400), "signal": 1e6 * signal, "noise": noise, "kind": kind})
    for y, expected in (signal, ["signal"]), (signal + 3 * (kind == "b"), ["signal", "kind"]):
        selector = SelectFromModel(SparseRegressor(0.1)).fit(frame, y)
        assert selector.get_feature_names_out().tolist() == expected
        assert selector.estimator_.coef_.shape == (2 + len(words),)
