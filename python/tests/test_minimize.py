import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from normsgd import compare, minimize, penalties

ROOT = Path(__file__).resolve().parents[2]

TARGET = np.array([3.0, 0.5, -2.0])


def noisy(x, rng):
    return x - TARGET + rng.normal(size=3)


def value(x):
    return np.sum((x - TARGET) ** 2) / 2


def soft(z, prox_step):
    return np.sign(z) * np.maximum(np.abs(z) - prox_step, 0)


class Lasso:
    """Least squares in which columns 0, 10 and 20 matter."""

    def __init__(self):
        rng = np.random.default_rng(0)
        self.a = rng.normal(size=(300, 30))
        self.y = self.a[:, ::10].sum(axis=1) + 0.3 * rng.normal(size=300)
        self.x0 = np.zeros(30)

    def rows(self, x, rows):
        return self.a[rows].T @ (self.a[rows] @ x - self.y[rows]) / len(rows)

    def grad(self, x, rng):
        return self.rows(x, rng.integers(300, size=8))

    def value(self, x):
        return np.mean((self.a @ x - self.y) ** 2) / 2


@pytest.mark.parametrize("method", ["auto", "norm-sgd", "prox-sgd", "rda"])
def test_every_method_finds_the_minimiser(method):
    result = minimize(noisy, np.zeros(3), penalties.L1(1), method=method)
    np.testing.assert_allclose(result.x, [2, 0, -1], atol=0.2)
    assert method == "prox-sgd" or (result.status, result.moving) == ("settled", None)
    assert 9900 < result.steps + result.probes <= 10_000
    assert result.trace["step"][-1] == result.steps
    assert result.trace["structure"][-1] == result.structure
    assert result.trace.keys() == {"step", "seconds", "structure", "last_change"}


def test_norm_sgd_keeps_its_zeros_and_prox_sgd_does_not():
    def last_change(method):
        result = minimize(noisy, np.zeros(3), penalties.L1(1), method=method, steps=5000)
        return result.trace["last_change"][-1]

    assert last_change("norm-sgd") < 2000 < 4400 < last_change("prox-sgd")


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

    assert minimize(loud, [0, 0, 0], steps=1).schedule == pytest.approx((0.7 / 4, 0, 0))


def test_the_result_has_the_steps_that_were_used():
    given = minimize(noisy, np.zeros(3), penalties.L1(1), step=0.1, steps=50)
    used = {"schedule": given.schedule, "prox_step": given.prox_step}
    again = minimize(noisy, np.zeros(3), penalties.L1(1), steps=50, **used)
    np.testing.assert_array_equal(again.x, given.x)
    assert (given.probes, given.metric) == (0, None)

    scales = np.array([1e-3, 1, 1e3])
    tuned = minimize(
        lambda x, rng: scales * noisy(scales * x, rng), np.zeros(3), penalties.L1(scales)
    )
    np.testing.assert_allclose(scales * tuned.x, [2, 0, -1], atol=0.1)
    np.testing.assert_allclose(soft(tuned.z, tuned.prox_step * tuned.metric * scales), tuned.x)


def test_a_finite_sum_is_reshuffled_and_finished():
    f, seen = Lasso(), []

    def grad(x, rows):
        seen.append(rows)
        return f.rows(x, rows)

    minimize(grad, f.x0, samples=300, batch=30, step=0.01, steps=20)
    first, second = np.concatenate(seen).reshape(2, 300)
    assert sorted(first) == sorted(second) == list(range(300)) and any(first != second)

    result = minimize(grad, f.x0, penalties.L1(0.1), samples=300)
    residual = np.linalg.norm(result.x - soft(result.x - f.rows(result.x, np.arange(300)), 0.1))
    assert result.status == "converged" and residual < 1e-6
    assert result.residual == pytest.approx(residual, abs=1e-12)


@pytest.mark.parametrize("options", [{}, {"step": 0.01}, {"size": 2}, {"method": "prox-sgd"}])
def test_a_pickled_result_resumes_exactly_and_more_than_once(options):
    f, l1 = Lasso(), penalties.L1(0.1)
    whole = minimize(f.grad, f.x0, l1, steps=1500, seed=3, **options)
    first = minimize(f.grad, f.x0, l1, steps=777, seed=3, **options)
    for stopped in first, first, pickle.loads(pickle.dumps(first)):
        resumed = minimize(f.grad, f.x0, l1, steps=723, resume=stopped)
        np.testing.assert_array_equal(resumed.x, whole.x)
        assert resumed.steps == whole.steps == resumed.trace["step"][-1]
    with pytest.raises(ValueError, match="keeps its seed"):
        minimize(f.grad, f.x0, l1, seed=4, resume=first)
    with pytest.raises(ValueError, match="shape"):
        minimize(f.grad, np.zeros(3), l1, resume=first)


def test_a_size_finds_its_weight_and_the_log_penalty_s_stationary_point():
    f = Lasso()
    result = minimize(f.rows, f.x0, penalties.L1(1.0), samples=300, size=3)
    x, gradient = result.x, f.rows(result.x, np.arange(300))
    assert x.nonzero()[0].tolist() == [0, 10, 20] and abs(x[::10] - 1).max() < 0.07
    weights = result.weight / (1 + abs(x) / result.knee)
    np.testing.assert_allclose(soft(x - gradient, weights), x, atol=1e-6)


@pytest.mark.parametrize("structure", [np.diff, lambda x: np.count_nonzero(np.diff(x))])
def test_your_own_penalty_may_say_what_its_structure_is(structure):
    def grad(x, rng):
        return x - np.repeat([1.0, 5.0], 4) + 0.1 * rng.normal(size=8)

    mine = penalties.Custom(penalties.TotalVariation(1).prox, structure=structure)
    result = minimize(grad, np.zeros(8), mine, steps=1000)
    assert (result.structure, result.trace["structure"][-1], result.status) == (1, 1, "settled")


def test_a_separable_prox_of_your_own_follows_each_entry_s_scale():
    scales = np.array([[1e-3, 1, 1e3]])
    mine = penalties.Custom(lambda z, steps: soft(z, steps * scales), separable=True)
    result = minimize(lambda x, rng: scales * noisy(scales * x, rng), np.zeros((1, 3)), mine)
    np.testing.assert_allclose(scales * result.x, [[2, 0, -1]], atol=0.1)


def test_compare_gives_a_page_for_any_problem(tmp_path):
    f, l1 = Lasso(), penalties.L1(0.1)
    grid = {"value": f.value, "decades": 2, "per_decade": 1, "seeds": 1}
    found = compare(f.rows, f.x0, l1, samples=300, batch=4, steps=3000, title="<mine>", **grid)
    best = {name: column[found.runs["best"]] for name, column in found.runs.items()}
    assert best["method"].tolist() == ["Norm-SGD", "Prox-SGD", "RDA", "Prox-SVRG"]
    assert best["extra"][0] == best["extra"][3] == 0 < best["extra"][1]
    assert f"Norm-SGD keeps 3 members, Prox-SGD {best['structure'][1]:.0f}," in str(found)
    optimum = minimize(f.rows, f.x0, l1, samples=300).x
    least = f.value(optimum) + l1.value(optimum)
    gaps = (best["objective"] - least) / (f.value(f.x0) - least)
    np.testing.assert_allclose(best["gap"], gaps, atol=1e-9)
    found.save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "&lt;mine&gt;" in page and "Prox-SVRG" in page

    found = compare(f.grad, f.x0, l1, steps=300, **grid)
    assert "After 300 steps" in found.verdict and "SVRG" not in found.html
    with pytest.raises(ValueError, match="penalty's value"):
        compare(f.grad, f.x0, soft, **grid)
    with pytest.raises(ZeroDivisionError):
        compare(lambda x, rng: 1 / 0, f.x0, l1, **grid)


def test_the_matrix_completion_example_recovers_the_matrix():
    found = runpy.run_path(str(ROOT / "examples/matrix_completion.py"))
    assert (found["result"].status, found["result"].structure) == ("converged", 3)
    assert np.sqrt(np.mean(found["unseen"] ** 2)) < 0.15


@pytest.mark.parametrize("seed", [0, 3])
def test_the_shared_problems_are_solved_with_no_tuning(seed):
    script = ROOT.parent / "shared/cases/problems.py"
    if not script.exists():
        pytest.skip("../shared/cases/problems.py is not there")
    for name, f in runpy.run_path(str(script))["problems"](seed):
        best = f.optimum()
        left, _, _ = f.score(minimize(f.grad, f.x0, f.penalty()).x, best)
        assert left < (6e-3 if name == "portfolio" else 1e-3), name
        exact = minimize(f.grad, f.x0, f.penalty(), value=f.value, full_grad=f.full_grad)
        left, wrong, _ = f.score(exact.x, best)
        assert (exact.status, wrong) == ("converged", 0) and left < 1e-9, name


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
        (penalties.TotalVariation(1), [2, 0.5, -1], 5),
        (penalties.SortedL1([2, 1, 0.25]), [1, 0.25, -1], 8.125),
        (penalties.L1(1) + penalties.Bounds(0.5, 1), [1, 0.5, 0.5], np.inf),
        (
            penalties.L1(0.5) + penalties.TotalVariation(1) + penalties.L2Ball(9),
            [1.5, 0, -0.5],
            7.75,
        ),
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
        minimize(x0=np.zeros(3), penalty=penalty, trace_every=1, **functions)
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
        ({"penalty": penalties.L1(1) + penalties.Simplex()}, "no exact prox"),
        ({"penalty": penalties.L1(1) + penalties.Custom(soft)}, "no exact prox"),
        ({"penalty": penalties.TotalVariation(1), "x0": np.eye(2)}, "one axis"),
        ({"penalty": penalties.SortedL1([1, 2, 3])}, "largest down"),
        ({"penalty": penalties.L1(1), "size": 4}, "size must be between"),
        ({"samples": 0}, "samples must be"),
        ({"method": "adam"}, "norm-sgd"),
        ({"step": 0.1, "schedule": (1, 0, 1)}, "not both"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        minimize(**{"grad": noisy, "x0": np.zeros(3)} | arguments)
