"""normsgd.torch, on the CPU and on a GPU where there is one."""

import copy
import io
import math
import os
import pickle
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from normsgd import minimize, penalties

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

from normsgd.torch import NormAdam, NormSGD, Structure  # noqa: E402

torch.set_num_threads(1)
schedulers = torch.optim.lr_scheduler
SHAPE = (4, 3, 2)
ROWS, COLUMNS = np.arange(4).reshape(4, 1, 1), np.arange(3).reshape(3, 1)
PENALTIES = {
    "l1": ({"l1": 0.5}, penalties.L1(0.5)),
    "rows": ({"group": 0.8}, penalties.GroupLasso(ROWS, 0.8)),
    "columns": ({"group": 0.9, "group_dim": -2}, penalties.GroupLasso(COLUMNS, 0.9)),
    "sparse-groups": ({"group": 0.4, "l1": 0.3}, penalties.GroupLasso(ROWS, 0.4, l1=0.3)),
    "nuclear": ({"nuclear": 1.5}, penalties.Nuclear(1.5)),
    "bounds": ({"bounds": (-0.5, 0.75)}, penalties.Bounds(-0.5, 0.75)),
}
each_penalty = pytest.mark.parametrize("name", PENALTIES)
each_optimizer = pytest.mark.parametrize(
    "make",
    [NormSGD, lambda params, **options: NormSGD(params, momentum=0.9, **options), NormAdam],
    ids=["plain", "momentum", "adam"],
)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=["cpu"] + ["cuda"] * torch.cuda.is_available(), autouse=True)
def device(request):
    torch.manual_seed(0)
    with torch.device(request.param):
        yield request.param


def parameter(values, dtype=torch.float32):
    return torch.nn.Parameter(torch.as_tensor(values, dtype=dtype).clone())


def descend(optimizer, x, target, steps, scheduler=None):
    """Steps on ‖x − target‖²/2."""
    target = torch.as_tensor(target, dtype=x.dtype)
    for _ in range(steps):
        x.grad = x.detach() - target
        optimizer.step()
        if scheduler:
            scheduler.step()


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, map_location="cpu", weights_only=True)


Q = [3.0, 0.5, -2.0]


@each_penalty
def test_each_step_is_the_rust_librarys(name):
    options, penalty = PENALTIES[name]
    rng = np.random.default_rng(1)
    target, noise = rng.normal(size=SHAPE), rng.normal(size=(60, *SHAPE))
    iterates, draws = [], iter(noise)
    result = minimize(
        lambda x, _: x - target + next(draws),
        np.zeros(SHAPE),
        penalty,
        steps=60,
        schedule=(0.2, 1, 0),
        prox_step=0.7,
        callback=lambda x, _: iterates.append(x),
        trace_every=1,
    )
    x = parameter(np.zeros(SHAPE), torch.float64)
    optimizer = NormSGD([x], lr=0.2, prox_step=0.7, **options)
    found = []
    for draw, expected in zip(noise, iterates, strict=True):
        descend(optimizer, x, target - draw, 1)
        np.testing.assert_allclose(x.numpy(force=True), expected, atol=1e-12)
        np.testing.assert_array_equal(x.numpy(force=True) == 0, expected == 0)
        found.append(optimizer.structure()[x])
    np.testing.assert_allclose(optimizer.state[x]["z"].cpu(), result.z, atol=1e-12)
    assert [s.size for s in found] == result.trace["structure"][-60:].tolist()
    assert [s.last_change for s in found] == result.trace["last_change"][-60:].tolist()
    assert len({s.size for s in found}) > 1


@pytest.mark.parametrize("make", [lambda p, **o: NormSGD(p, momentum=0.9, **o), NormAdam])
def test_momentum_and_adam_solve_the_penalised_problem(make):
    x = parameter([1, 1, 1])
    optimizer = make([x], lr=0.02, l1=1, prox_step=1)
    descend(optimizer, x, Q, 1500, schedulers.LambdaLR(optimizer, lambda k: 1 - k / 1500))
    assert x.tolist() == pytest.approx([2, 0, -1], abs=1e-3)
    assert x[1] == 0


@each_optimizer
@pytest.mark.parametrize("lr", [0.03, 0.3])
def test_the_default_prox_step_keeps_zeros_under_noise(make, lr):
    x = parameter([1, 1, 1])
    optimizer = make([x], lr=lr, l1=1)
    scheduler = schedulers.LambdaLR(optimizer, lambda k: 1 - k / 800)
    for noise in 0.5 * torch.randn(800, 3):
        descend(optimizer, x, torch.tensor(Q) + noise, 1, scheduler)
    assert x.tolist() == pytest.approx([2, 0, -1], abs=0.25)
    kind, size, total, last_change = optimizer.structure()[x]
    assert (kind, size, total) == ("nonzeros", 2, 3)
    assert 0 < last_change < 400


@each_penalty
def test_adams_default_finds_the_minimiser_and_its_structure(name):
    options, penalty = PENALTIES[name]
    target = np.random.default_rng(1).normal(size=SHAPE)
    x = parameter(np.zeros(SHAPE))
    optimizer = NormAdam([x], lr=0.05, **options)
    descend(optimizer, x, target, 400, schedulers.CosineAnnealingLR(optimizer, 400))
    np.testing.assert_allclose(x.numpy(force=True), penalty.prox(target), atol=5e-3)
    np.testing.assert_array_equal(x.numpy(force=True) == 0, penalty.prox(target) == 0)


def test_l1_with_bounds():
    x = parameter([1, 1, 1])
    descend(NormSGD([x], lr=0.5, l1=1, bounds=(None, 1.5), prox_step=1), x, Q, 60)
    assert x.tolist() == pytest.approx([1.5, 0, -1])


@pytest.mark.parametrize(
    ("ours", "theirs", "options"),
    [(NormSGD, torch.optim.SGD, {"momentum": 0.9}), (NormAdam, torch.optim.Adam, {})],
)
def test_without_a_penalty_it_is_torchs_optimizer(ours, theirs, options):
    found = []
    for make in (ours, theirs):
        x = parameter([1, 1, 1])
        descend(make([x], lr=0.05, weight_decay=0.1, **options), x, Q, 30)
        found.append(x)
    torch.testing.assert_close(*found)


@each_penalty
def test_given_weights_are_the_starting_point(name):
    weights = torch.rand(SHAPE) - 0.5
    weights[0] = weights[:, 0] = 0
    x = parameter(torch.ones(SHAPE))
    optimizer = NormAdam([x], lr=0.01, **PENALTIES[name][0])
    assert (x == 1).all()
    x.data.copy_(weights)
    optimizer.param_groups[0]["lr"] = 0
    descend(optimizer, x, 1.0, 1)
    torch.testing.assert_close(x.data, weights, atol=2e-6, rtol=0)
    assert optimizer.structure()[x].last_change == 0


@each_penalty
@pytest.mark.parametrize("change", ["weights", "prox_step", "penalty", "no penalty"])
def test_changes_between_steps_do_not_move_the_weights(name, change):
    x = parameter(torch.zeros(SHAPE), torch.float64)
    optimizer = NormSGD([x], lr=0.3, prox_step=1, **PENALTIES[name][0])
    descend(optimizer, x, torch.randn(SHAPE), 20)
    group = optimizer.param_groups[0]
    if change == "weights":
        torch.nn.init.uniform_(x[1], -0.5, 0.5)
    elif change == "prox_step":
        group["prox_step"] = 3
    else:
        group.update(l1=2.0 * (change == "penalty"), group=0, nuclear=0, bounds=None)
    expected, group["lr"] = x.detach().clone(), 0
    descend(optimizer, x, 1.0, 1)
    torch.testing.assert_close(x.data, expected)


@pytest.mark.parametrize("name", ["l1", "rows"])
def test_a_mask_applied_through_data_is_followed(name):
    x = parameter(torch.zeros(SHAPE), torch.float64)
    optimizer = NormSGD([x], lr=0.3, prox_step=1, **PENALTIES[name][0])
    descend(optimizer, x, 3 * torch.randn(SHAPE), 20)
    assert x[1].any()
    x.data[1] = 0
    expected, optimizer.param_groups[0]["lr"] = x.detach().clone(), 0
    descend(optimizer, x, 1.0, 1)
    torch.testing.assert_close(x.data, expected)


def test_a_run_goes_on_after_an_interrupted_step_or_a_cleared_state(monkeypatch):
    x = parameter([1, 1, 1], torch.float64)
    optimizer = NormSGD([x], lr=0.5, l1=1, prox_step=1)
    descend(optimizer, x, Q, 60)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(torch, "_foreach_add_", Mock(side_effect=KeyboardInterrupt))
        optimizer.step()
    descend(optimizer, x, Q, 1)
    assert x.tolist() == pytest.approx([2, 0, -1])
    optimizer.state.clear()
    descend(optimizer, x, Q, 1)
    assert optimizer.state[x]["z"].tolist() == pytest.approx([3, 0.25, -2])


def test_a_new_prox_step_keeps_the_subgradient():
    x = parameter([1, 1, 1], torch.float64)
    optimizer = NormSGD([x], lr=0.5, l1=1, prox_step=1)
    descend(optimizer, x, Q, 80)
    optimizer.param_groups[0]["prox_step"] = 4
    descend(optimizer, x, Q, 1)
    assert optimizer.state[x]["z"].tolist() == pytest.approx([6, 2, -5])


def test_bfloat16_accumulates_in_float32_across_a_save():
    x, y = parameter([1], torch.bfloat16), parameter([1], torch.bfloat16)
    x.grad = y.grad = torch.ones_like(x)
    unbroken, resumed = NormSGD([x], lr=1e-3), NormSGD([y], lr=1e-3)
    for step in range(100):
        if step == 50:
            saved, resumed = through_a_file(resumed.state_dict()), NormSGD([y])
            resumed.load_state_dict(saved)
        unbroken.step()
        resumed.step()
    z = resumed.state[y]["z"]
    assert z.dtype == torch.float32 and z.item() == pytest.approx(0.9, abs=1e-5)
    assert torch.equal(z, unbroken.state[x]["z"]) and torch.equal(y, z.bfloat16())


@each_optimizer
@each_penalty
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_resumed_or_pickled_run_has_the_same_bits(make, name, dtype):
    x, target = parameter(torch.randn(SHAPE) / 4, dtype), torch.randn(SHAPE)
    first = make([x], lr=0.05, **PENALTIES[name][0])
    descend(first, x, target, 8)
    second = make([parameter(x.detach(), dtype)])
    second.load_state_dict(through_a_file(first.state_dict()))
    results = []
    for optimizer in (first, second, pickle.loads(pickle.dumps(first))):
        (y,) = optimizer.param_groups[0]["params"]
        optimizer.param_groups[0]["lr"] = 0.06
        descend(optimizer, y, target, 8)
        results.append((y.tolist(), optimizer.state[y]["z"].tolist(), optimizer.structure()[y]))
    assert results[0] == results[1] == results[2]


def test_a_state_in_the_first_format_still_loads():
    rule = {"lr": 0.5, "momentum": 0.0, "weight_decay": 0.0, "prox_step": 1}
    penalty = {"l1": 1, "group": 0.0, "group_dim": 0, "nuclear": 0.0, "bounds": None}
    group = {**rule, **penalty, "steps": 60, "peak_stride": 0.5, "params": [0]}
    prox = (1.0, 1.0, 0.0, 0, 0.0, -math.inf, math.inf)
    state = {"z": torch.tensor(Q), "prox": prox, "changed": torch.tensor([3])}
    x = parameter([2, 0, -1])
    optimizer = NormSGD([x])
    optimizer.load_state_dict({"state": {0: state}, "param_groups": [group]})
    descend(optimizer, x, Q, 1)
    assert optimizer.state[x]["z"].tolist() == Q
    assert optimizer.structure()[x] == Structure("nonzeros", 2, 3, 3)


@each_optimizer
@each_penalty
def test_tensors_step_together_as_they_do_alone(make, name):
    """Also with missing gradients, and with mixed shapes, dtypes and layouts."""
    weights = [
        torch.randn(30, 40),
        torch.randn(SHAPE).double(),
        torch.randn(3, 2),
        torch.randn(0, 2),
        torch.randn(30, 40),
        torch.randn(3, 2),
    ]
    weights.append(torch.randn(4, 3, 2, 2).contiguous(memory_format=torch.channels_last))
    together, alone = ([parameter(w / 9, w.dtype) for w in weights] for _ in range(2))
    options = {"lr": 0.05, "prox_step": 1, **PENALTIES[name][0]}
    joint, singles = make(together, **options), [make([p], **options) for p in alone]
    for step in range(9):
        for i, (p, q) in enumerate(zip(together, alone, strict=True)):
            p.grad = q.grad = torch.randn_like(p) if (step + i) % 3 else None
        resting = [(p, p.detach().clone()) for p in together if p.grad is None]
        for optimizer in (joint, *singles):
            optimizer.step()
        assert all(torch.equal(*pair) for pair in resting)
    torch.testing.assert_close(together, alone)
    assert list(joint.structure().values()) == [s for o in singles for s in o.structure().values()]


@pytest.mark.parametrize("name", sorted(PENALTIES.keys() - {"nuclear"}))
def test_more_tensors_of_the_same_shapes_take_no_more_operations(name):
    class Counting(torch.utils._python_dispatch.TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
            self.count += 1
            return operation(*arguments, **(keywords or {}))

    counts = []
    for layers in 1, 20:
        # Float64 takes the route of a GPU.
        shapes = layers * [SHAPE, (5, 3), (5,)]
        params = [parameter(torch.randn(shape), torch.float64) for shape in shapes]
        optimizer = NormAdam(params, **PENALTIES[name][0])
        for p in params:
            p.grad = torch.ones_like(p)
        optimizer.step()
        with Counting() as counting:
            optimizer.step()
        counts.append(counting.count)
    assert 0 < counts[0] == counts[1]


def test_a_state_keeps_its_z_when_the_weights_were_rounded_otherwise():
    x = parameter(torch.randn(SHAPE))
    optimizer = NormSGD([x], lr=0.3, prox_step=1, group=0.8)
    descend(optimizer, x, torch.randn(SHAPE), 20)
    z, optimizer.param_groups[0]["lr"] = optimizer.state[x]["z"].clone(), 0
    assert 0 < optimizer.structure()[x].size < 4
    with torch.no_grad():
        x.mul_(1 + 3e-7)
    optimizer.step()
    torch.testing.assert_close(optimizer.state[x]["z"], z)


def test_param_groups_closures_and_vectors():
    layer, x = torch.nn.Linear(3, 2), parameter([1, 1, 1])
    optimizer = NormSGD(layer.parameters(), lr=0.2, group=10, prox_step=1)
    optimizer.add_param_group({"params": [x], "group": 0, "l1": 1})

    def closure():
        optimizer.zero_grad()
        loss = (
            (x - torch.tensor(Q)).square().sum() + (layer(torch.ones(3)) - 1).square().sum()
        ) / 2
        loss.backward()
        return loss

    losses = [optimizer.step(closure).item() for _ in range(100)]
    assert losses[-1] == pytest.approx((1 + 0.25 + 1) / 2)
    assert not layer.weight.any() and layer.bias.tolist() == pytest.approx([1, 1])
    report = optimizer.structure()
    assert len(report) == 2
    assert report[layer.weight] == Structure("live groups", 0, 2, 1)


@each_optimizer
@pytest.mark.parametrize(
    "schedule",
    [
        lambda optimizer: schedulers.OneCycleLR(optimizer, 0.1, total_steps=601),
        lambda optimizer: schedulers.LambdaLR(optimizer, lambda k: min(k / 50, 1 - k / 600)),
    ],
    ids=["one-cycle", "warm-up"],
)
def test_schedulers(make, schedule):
    x = parameter([1, 1, 1])
    optimizer = make([x], lr=0.1, l1=1)
    descend(optimizer, x, Q, 600, schedule(optimizer))
    assert x.tolist() == pytest.approx([2, 0, -1], abs=0.01) and x[1] == 0


def test_gradient_scaling_skips_overflows_and_leaves_the_penalty_unscaled(device):
    x = parameter([1, 1, 1])
    optimizer = NormSGD([x], lr=0.5, l1=1, prox_step=1)
    scaler = torch.amp.GradScaler(device)
    for step in range(60):
        optimizer.zero_grad()
        loss = (x - torch.tensor(Q)).square().sum() / 2
        scaler.scale(loss * (math.inf if step == 5 else 1)).backward()
        scaler.step(optimizer)
        scaler.update()
    assert x.tolist() == pytest.approx([2, 0, -1])


@pytest.mark.parametrize("make", [lambda p, **o: NormSGD(p, momentum=0.9, **o), NormAdam])
def test_dead_weights_never_decay_into_slow_denormals(make):
    x = torch.full((3,), 0.01, device="cpu")
    x.grad = torch.zeros_like(x)
    optimizer = make([x], lr=0.01, l1=1, prox_step=0.1)
    for _ in range(2500):
        optimizer.step()
        z = optimizer.state[x]["z"][0].item()
        assert not 0 < abs(z) < torch.finfo().tiny
    assert z == 0


def test_sparse_gradients():
    table = torch.nn.Embedding(5, 2, sparse=True)
    optimizer = NormSGD(table.parameters(), lr=0.5, group=0.5, prox_step=1)
    for _ in range(50):
        optimizer.zero_grad()
        ((table(torch.tensor([3])) - 2).square().sum() / 2).backward()
        optimizer.step()
    assert table.weight.sum(1).tolist() == pytest.approx([0, 0, 0, 3, 0])


@pytest.mark.parametrize("name", sorted(PENALTIES.keys() - {"nuclear"}))
def test_divergence_does_not_look_like_sparsity(name):
    x = parameter(torch.randn(SHAPE))
    descend(NormAdam([x], **PENALTIES[name][0]), x, math.nan, 1)
    assert x.isnan().all()


@needs_gpu
@each_optimizer
@pytest.mark.parametrize("name", sorted(PENALTIES.keys() - {"nuclear"}))
def test_a_step_does_not_wait_for_the_gpu(make, name):
    layer = torch.nn.Conv1d(3, 4, 2, device="cuda")
    optimizer = make(layer.parameters(), **PENALTIES[name][0])
    layer(torch.randn(3, 5, device="cuda")).sum().backward()
    torch.cuda.set_sync_debug_mode("error")
    try:
        for lr in (0.01, 0.01, 0.02):
            optimizer.param_groups[0]["lr"] = lr
            optimizer.step()
        with pytest.raises(RuntimeError, match="synchroniz"):
            optimizer.structure()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (NormSGD, {"lr": -1}, "lr must"),
        (NormSGD, {"l1": math.nan}, "l1 must"),
        (NormSGD, {"momentum": 1}, "momentum must"),
        (NormSGD, {"lr": 2, "prox_step": 1}, "diverges"),
        (NormAdam, {"prox_step": 0}, "prox_step must"),
        (NormAdam, {"betas": (0.9, 1)}, "betas must"),
        (NormAdam, {"bounds": (1, 0)}, "no number lies"),
        (NormAdam, {"l1": 1, "nuclear": 1}, "no exact prox"),
        (NormAdam, {"group": 1, "group_dim": 2}, "has no dim 2"),
    ],
)
def test_bad_settings_are_refused(make, options, message):
    with pytest.raises(ValueError, match=message):
        make([{"params": [parameter([[1]])], **options}])


def test_bad_tensors_and_foreign_states_are_refused():
    x = parameter([1])
    with pytest.raises(ValueError, match="two dimensions"):
        NormAdam([x], nuclear=1)
    with pytest.raises(ValueError, match="complex"):
        NormAdam([parameter([1], torch.complex64)])
    with pytest.raises(ValueError, match="not a state of NormAdam"):
        NormAdam([x]).load_state_dict(torch.optim.Adam([x]).state_dict())


def fit(model, inputs):
    optimizer = NormAdam(model.parameters(), lr=0.05, l1=0.1)
    for _ in range(60):
        optimizer.zero_grad()
        (model(inputs) - inputs[:, :1]).square().mean().backward()
        optimizer.step()
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach()


def fit_one_half(rank, folder, model, inputs, saved):
    torch.distributed.init_process_group(
        "gloo", init_method=(folder / "store").as_uri(), rank=rank, world_size=2
    )
    shared = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(model))
    torch.save(fit(shared, inputs[rank::2]), folder / f"{rank}.pt")
    saved.wait()
    # With any optimizer, gloo's threads outlive destroy_process_group. One that frees its last
    # all-reduce while Python shuts down asks for the GIL, and that aborts the process.
    os._exit(0)


def test_two_processes_agree_with_one(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    model, inputs = torch.nn.Linear(6, 1).double(), torch.randn(32, 6).double()
    saved = torch.multiprocessing.get_context("spawn").Barrier(2)
    torch.multiprocessing.spawn(fit_one_half, (tmp_path, model, inputs, saved), nprocs=2)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    assert torch.equal(first, second) and 0 < first.count_nonzero() < 7
    torch.testing.assert_close(first, fit(model, inputs))
