"""pandas and polars frames."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from normsgd import SparseClassifier, SparseRegressor, load
from sklearn.model_selection import cross_val_score

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

libraries = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
NAMES = ["age", "age (missing)", "job=cook", "job=nurse", "job=pilot", "job (missing)"]
NAMES += ["owns=false", "owns=true"]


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
        ~owns,
        owns,
    ]
    X = np.column_stack([np.nan_to_num(age, nan=np.nanmean(age)), *flags])
    return columns, X, X @ [0.1, 1, 0, 2, -1, 3, 0, 1] + rng.normal(size=400)


@libraries
def test_text_is_one_hot_encoded_and_only_numbers_are_standardised(make, people):
    columns, X, y = people
    model = SparseRegressor(0.02, l1_ratio=0.5).fit(make(columns), y)
    by_hand = SparseRegressor(0.02, l1_ratio=0.5, standardize=[True] + 7 * [False]).fit(X, y)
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
    expected = model.intercept_ + 30 * weights["age"] + weights["owns=true"]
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
    with pytest.raises(ValueError, match="NaN"):
        model.fit(make(columns | {"x1": np.where(y > 0, np.nan, y)}), y)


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
        SparseRegressor(groups=range(8)).fit(frame, y)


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
