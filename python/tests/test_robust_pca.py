import pickle

import numpy as np
import pytest
from normsgd import RobustPCA
from sklearn.exceptions import ConvergenceWarning

BACKGROUND = np.tile(0.2 + np.arange(64) / 200, (20, 1))
FOREGROUND = 0.4 * np.eye(20, 64)
V = BACKGROUND + FOREGROUND


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("dtype", "scale"), [("f8", 1), ("f4", 255), ("u1", 200), ("i8", 200)])
def test_a_still_scene_is_recovered(order, dtype, scale):
    M = V * scale if dtype[0] == "f" else np.round(V * scale)
    model = RobustPCA().fit(np.asarray(M, dtype, order))
    assert model.sparse_.dtype == (np.float64 if dtype[1] == "8" else np.float32)
    np.testing.assert_array_equal(model.sparse_ != 0, FOREGROUND != 0)
    np.testing.assert_allclose(model.low_rank_ / scale, BACKGROUND, atol=1e-4)
    assert model.singular_values_ / scale == pytest.approx([13.2103], abs=1e-3)
    factors = model.scores_ * model.singular_values_ @ model.components_
    np.testing.assert_allclose(factors, model.low_rank_, rtol=1e-5)


def test_missing_entries_are_left_out():
    missing = np.eye(20, 64, 30, dtype=bool)
    for M in (np.where(missing, np.nan, V), np.ma.array(V + missing, mask=missing)):
        model = RobustPCA().fit(M)
        np.testing.assert_allclose(model.low_rank_, BACKGROUND, atol=1e-3)
        np.testing.assert_array_equal(model.sparse_ != 0, FOREGROUND != 0)


def test_a_new_frame_is_separated_robustly():
    model = pickle.loads(pickle.dumps(RobustPCA().fit(V)))
    frame = 1.2 * BACKGROUND[:1] + 0.4 * np.eye(1, 64, 50)
    background, foreground = model.separate(frame)
    np.testing.assert_allclose(background / BACKGROUND[:1], 1.2, atol=0.005)
    np.testing.assert_allclose(model.inverse_transform(model.transform(frame)), background)
    assert foreground.nonzero()[1].tolist() == [50]


def test_a_sampled_method_is_traced():
    with pytest.warns(ConvergenceWarning):
        model = RobustPCA(method="prox-sgd", epochs=2, trace_every=1).fit(V)
    assert model.trace_["step"].tolist() == list(range(model.n_iter_ + 1))


def test_infinity_is_refused():
    with pytest.raises(ValueError, match="infinit"):
        RobustPCA().fit(np.where(FOREGROUND > 0, np.inf, V))
