import numpy as np
import pytest
from normsgd import minimize, penalties

TARGET = np.array([3.0, 0.5, -2.0])


def noisy(x, rng):
    return x - TARGET + rng.normal(size=3)


def value(x):
    return np.sum((x - TARGET) ** 2) / 2


def soft(z, prox_step):
    return np.sign(z) * np.maximum(np.abs(z) - prox_step, 0)


@pytest.mark.parametrize("method", ["norm-sgd", "prox-sgd", "rda"])
def test_every_method_finds_the_minimiser(method):
    result = minimize(noisy, np.zeros(3), penalties.L1(1), method=method)
    np.testing.assert_allclose(result.x, [2, 0, -1], atol=0.2)
    assert (result.status, result.steps) == ("epoch-limit", 10_000)
    assert result.trace.keys() == {"step", "seconds", "structure", "last_change"}


def test_norm_sgd_keeps_its_zeros_and_prox_sgd_does_not():
    def last_change(method):
        result = minimize(noisy, np.zeros(3), penalties.L1(1), method=method, steps=5000)
        return result.trace["last_change"][-1]

    assert last_change("norm-sgd") < 2000 < 4900 < last_change("prox-sgd")


def test_steps_follow_the_formula():
    seen, z = [], np.ones(3)
    options = {"schedule": (0.5, 1, 0.75), "prox_step": 0.8, "steps": 20}
    minimize(
        lambda x, _: x - TARGET, z, penalties.L1(1), callback=lambda x, _: seen.append(x), **options
    )
    assert len(seen) == 20
    for k, given in enumerate(seen, 1):
        x = soft(z, 0.8)
        z = z - 0.5 / (1 + k) ** 0.75 * (x - TARGET + (z - x) / 0.8)
        np.testing.assert_allclose(given, soft(z, 0.8))


@pytest.mark.parametrize(
    "use",
    [
        lambda x, kept: kept.append((x[1:], x[1:].copy())),
        lambda x, _: x.fill(np.nan),
        lambda x, _: x.setflags(write=False),
        lambda x, _: x.resize(7, refcheck=False),
    ],
    ids=["keeps a view", "overwrites", "freezes", "resizes"],
)
def test_a_function_may_do_as_it_likes_with_its_x(use):
    def grad(x, rng):
        gradient = noisy(x, rng)
        use(x, kept)
        return gradient

    kept, expected = [], minimize(noisy, np.zeros(3), steps=20).x
    np.testing.assert_array_equal(minimize(grad, np.zeros(3), steps=20).x, expected)
    assert all(np.array_equal(*pair) for pair in kept)


def test_step_is_the_first_step_size():
    assert minimize(lambda x, _: 1.0, 0.0, step=0.25, steps=1).x == pytest.approx(-0.25)


def test_the_default_step_sees_through_noise():
    def loud(x, rng):
        return 4 * x + 1000 * rng.normal(size=3)

    gradients = []
    result = minimize(
        lambda x, rng: gradients.append(loud(x, rng)) or gradients[-1], [0, 0, 0], steps=1
    )
    np.testing.assert_allclose(result.x, -gradients[-1] / 8)


def test_a_seed_repeats_and_each_step_has_new_noise():
    def draws(seed):
        seen = []
        minimize(
            lambda x, rng: seen.append(rng.random()) or x, [0.0], step=0.1, steps=50, seed=seed
        )
        return seen

    assert draws(1) == draws(1)
    assert len(set(draws(1) + draws(2))) == 100


def test_exact_gradients_converge_with_a_full_trace():
    def exact(x, _=None):
        return x - TARGET

    result = minimize(exact, np.zeros(3), penalties.L1(1), value=value, full_grad=exact)
    assert result.status == "converged"
    assert result.trace["objective"][-1] == pytest.approx(value(np.array([2, 0, -1])) + 3)
    assert max(result.trace["residual"][-1], result.trace["normal_map"][-1]) < 1e-5


def test_your_own_prox_takes_the_same_steps_as_ours():
    class Mine:
        prox = staticmethod(soft)
        value = staticmethod(lambda x: np.abs(x).sum())

    ours, bare, mine = (
        minimize(noisy, np.zeros(3), penalty, value=value, steps=300)
        for penalty in (penalties.L1(1), soft, Mine())
    )
    np.testing.assert_allclose(bare.x, ours.x)
    np.testing.assert_allclose(mine.trace["objective"], ours.trace["objective"])
    assert "objective" not in bare.trace


@pytest.mark.parametrize("shape", [(6, 4), (70, 60)])
def test_a_matrix_in_either_order_reaches_low_rank(shape, rng):
    target = np.outer(rng.normal(size=shape[0]), rng.normal(size=shape[1])) * 5
    target += 0.01 * rng.normal(size=shape)
    x0 = np.asfortranarray(rng.normal(size=shape))
    result = minimize(
        lambda x, _: np.asfortranarray(x - target), x0, penalties.Nuclear(1), steps=100
    )
    u, s, vt = np.linalg.svd(target, full_matrices=False)
    np.testing.assert_allclose(result.x, u * np.maximum(s - 1, 0) @ vt, atol=1e-3)
    assert result.structure == 1


@pytest.mark.parametrize(
    ("penalty", "prox", "penalty_value"),
    [
        (penalties.L1([0, 1, 3]), [3, 0, 0], 6.5),
        (penalties.ElasticNet(1, 1), [1, 0, -0.5], 12.125),
        (penalties.GroupLasso(list("abc"), 1, l1=0.5), [1.5, 0, -0.5], 8.25),
        (penalties.Bounds([0, 1, -1], 2), [2, 1, -1], np.inf),
        (penalties.L1Ball(3), [2, 0, -1], np.inf),
        (penalties.L2Ball(4), TARGET, 0),
        (penalties.Simplex(), [1, 0, 0], np.inf),
        (penalties.Blocks([((1, 1), penalties.Nuclear(1)), (2, penalties.L1(2))]), [2, 0, 0], 8),
    ],
)
def test_penalties(penalty, prox, penalty_value):
    np.testing.assert_allclose(penalty.prox(TARGET), prox)
    assert penalty.value(TARGET) == pytest.approx(penalty_value)


@pytest.mark.parametrize("where", ["grad", "value", "full_grad", "callback", "prox", "penalty"])
@pytest.mark.parametrize("after", [0, 40])
def test_an_exception_reaches_the_caller_unchanged(where, after):
    error, calls = KeyboardInterrupt("mine"), []
    working = {"grad": noisy, "value": value, "full_grad": lambda x: x - TARGET}
    working |= {"callback": lambda x, k: None, "prox": soft, "penalty": lambda x: 0.0}

    def failing(*arguments):
        calls.append(None)
        if len(calls) > after:
            raise error
        return working[where](*arguments)

    functions = working | {where: failing}
    penalty = penalties.Custom(functions.pop("prox"), functions.pop("penalty"))
    with pytest.raises(KeyboardInterrupt) as caught:
        minimize(x0=np.zeros(3), penalty=penalty, **functions)
    assert caught.value is error
    assert caught.traceback[-1].name == "failing"


def test_a_callback_stops_the_run_and_divergence_is_reported():
    result = minimize(noisy, np.zeros(3), callback=lambda x, step: step == 7)
    assert (result.status, result.steps) == ("interrupted", 7)
    assert minimize(lambda x, _: x, [1.0], schedule=(1e9, 0, 0)).status == "diverged"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grad": lambda x, _: x[:2]}, r"grad must return .* shape \(3,\)"),
        ({"grad": lambda x, _: None}, "grad must return"),
        ({"x0": [0, 0, np.nan]}, "finite"),
        ({"penalty": penalties.L1(-1)}, "L1 weight"),
        ({"penalty": penalties.L1([1, 2])}, "does not fit"),
        ({"penalty": penalties.Nuclear(1)}, "needs a matrix"),
        ({"penalty": penalties.Blocks([(2, penalties.L1(1))])}, "cover 2 entries"),
        ({"method": "adam"}, "norm-sgd"),
        ({"step": 0.1, "schedule": (1, 0, 1)}, "not both"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        minimize(**{"grad": noisy, "x0": np.zeros(3)} | arguments)
