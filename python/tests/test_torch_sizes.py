"""Training to a size, and fine-tuning with the structure held."""

import copy
import io
import math

import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

from normsgd.torch import NormAdam, NormSGD  # noqa: E402
from torch import nn  # noqa: E402

torch.set_num_threads(1)
each_structure = pytest.mark.parametrize("structure", ["weights", "slices", "rank"])
each_optimizer = pytest.mark.parametrize(
    "make",
    [lambda params, lr, **options: NormSGD(params, lr, 0.9, **options), NormAdam],
    ids=["momentum", "adam"],
)


@pytest.fixture(params=["cpu"] + ["cuda"] * torch.cuda.is_available(), autouse=True)
def device(request):
    torch.manual_seed(0)
    with torch.device(request.param):
        yield request.param


def network():
    return nn.Sequential(
        nn.Linear(20, 16), nn.Tanh(), nn.Linear(16, 12), nn.Tanh(), nn.Linear(12, 4)
    )


def batches(steps, dtype=torch.float32):
    """Four outputs that depend on the first three inputs."""
    x = torch.randn(steps, 32, 20, dtype=dtype)
    y = torch.stack([x[..., 0], x[..., 1], x[..., 2], x[..., 0] - x[..., 1]], dim=-1).tanh()
    return list(zip(x, y, strict=True))


def train(model, optimizer, data, scale=1):
    for x, y in data:
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), y)
        (scale * loss).backward()
        optimizer.step()
    return loss.item()


def sizes(model, structure):
    """Counted from the weights alone."""
    count = {
        "weights": torch.count_nonzero,
        "slices": lambda w: w.any(dim=0).sum(),
        "rank": lambda w: torch.linalg.matrix_rank(w.float(), rtol=1e-5),
    }[structure]
    return [int(count(layer.weight)) for layer in model[::2]]


@each_optimizer
@pytest.mark.parametrize(
    ("structure", "sparsity", "expected"),
    [("weights", 0.9, 56), ("slices", 0.75, 12), ("rank", 0.7, 9)],
)
@pytest.mark.parametrize(("lr", "steps"), [(0.02, 200), (1e-5, 50), (0.02, 1)])
def test_the_run_ends_at_the_size_and_holds_it(make, structure, sparsity, expected, lr, steps):
    model, data = network(), batches(steps + 10)
    size = {"sparsity": sparsity, "structure": structure, "group_dim": 1, "total_steps": steps}
    optimizer = make(model.parameters(), lr, **size)
    fixed = math.ceil((0.9 if structure == "weights" else 0.6) * steps)
    train(model, optimizer, data[:fixed])
    found, zeros = sizes(model, structure), [p == 0 for p in model.parameters()]
    assert sum(found) == expected and all(found)
    train(model, optimizer, data[fixed:])
    report = [optimizer.structure()[layer.weight] for layer in model[::2]]
    assert [s.size for s in report] == sizes(model, structure) == found
    assert max(s.last_change for s in report) <= fixed
    assert all(torch.equal(p == 0, z) for p, z in zip(model.parameters(), zeros, strict=True))
    assert all(layer.bias.all() for layer in model[::2])


@each_optimizer
@pytest.mark.parametrize("scale", [1, 1000])
def test_it_keeps_the_inputs_that_matter_at_any_scale_of_the_loss(make, scale):
    model = network()
    first, *rest = model.parameters()
    inputs = {"params": [first], "keep": 3, "structure": "slices", "group_dim": 1}
    lr = 0.02 if make is NormAdam else 0.05 / scale
    optimizer = make([inputs, {"params": rest}], lr, total_steps=300)
    assert train(model, optimizer, batches(300), scale) < 0.02
    assert first.any(dim=0).nonzero().flatten().tolist() == [0, 1, 2]


def test_spare_places_go_to_correlated_inputs_and_not_to_noise():
    signal = torch.randn(600, 3)
    x = torch.cat([signal.repeat(1, 3) + torch.randn(600, 9) / 20, torch.randn(600, 91)], dim=1)
    y = (signal.sum(dim=1) + torch.randn(600) / 2 > 0).long()
    model = nn.Sequential(nn.Linear(100, 32), nn.ReLU(), nn.Linear(32, 2))
    first, *rest = model.parameters()
    inputs = {"params": [first], "keep": 9, "structure": "slices", "group_dim": 1}
    optimizer = NormAdam([inputs, {"params": rest}], 0.01, total_steps=800)
    for rows in torch.randint(600, (480, 64)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        optimizer.step()
    assert first[:, :9].any(dim=0).sum() >= 5


def test_it_finds_a_planted_rank_without_shrinking_it():
    target = torch.randn(12, 2) @ torch.randn(2, 9) / 4
    x = nn.Parameter(torch.randn(12, 9) / 4)
    optimizer = NormAdam([x], 0.02, keep=2, structure="rank", total_steps=400, weight_decay=0)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 400)
    for _ in range(400):
        x.grad = x.detach() - target + 0.1 * torch.randn(12, 9)
        optimizer.step()
        scheduler.step()
    assert (x - target).norm() < 0.05 * target.norm()


@each_structure
def test_no_layer_dies_even_if_the_loss_ignores_it(structure):
    model, unused, frozen = network(), nn.Linear(9, 9), nn.Linear(9, 9).requires_grad_(False)
    params = [*model.parameters(), unused.weight, frozen.weight]
    optimizer = NormAdam(params, 0.1, keep=4, structure=structure, group_dim=1, total_steps=100)
    for batch in batches(100):
        train(model, optimizer, [batch])
        assert all(p.any() for p in params)
    assert sizes([*model, None, unused], structure) == [1] * 4 and frozen.weight.all()


@each_optimizer
@each_structure
def test_the_rust_kernel_takes_the_step_of_the_torch_operations(make, structure):
    found, data, start = [], batches(12), network()
    for dtype in torch.float32, torch.float64:
        model = copy.deepcopy(start).to(dtype)
        size = {"sparsity": 0.6, "structure": structure, "group_dim": 1, "total_steps": 10}
        optimizer = make(model.parameters(), 0.01, weight_decay=0.1, **size)
        train(model, optimizer, [(x.to(dtype), y.to(dtype)) for x, y in data])
        found.append([p.float() for p in model.parameters()])
    torch.testing.assert_close(*found, atol=2e-4, rtol=0)


@each_optimizer
@each_structure
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("stop", [7, 12, 18, 19])
def test_a_resumed_run_has_the_same_bits(make, structure, dtype, stop):
    model, data = network().to(dtype), batches(20, dtype)
    optimizer = make(model.parameters(), 0.02, sparsity=0.7, structure=structure, total_steps=20)
    train(model, optimizer, data[:stop])
    twin = copy.deepcopy(model)
    torch.save(optimizer.state_dict(), file := io.BytesIO())
    resumed = make(twin.parameters(), 1)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    train(model, optimizer, data[stop:])
    train(twin, resumed, data[stop:])
    torch.testing.assert_close(twin.state_dict(), model.state_dict(), atol=0, rtol=0)


@each_structure
def test_a_size_can_be_set_and_lowered_in_mid_run(structure):
    model = network()
    optimizer = NormAdam(model.parameters(), 0.02, structure=structure, group_dim=1)
    train(model, optimizer, batches(10))
    for keep, total_steps in (15, 30), (8, 50):
        optimizer.param_groups[0].update(keep=keep, total_steps=total_steps)
        train(model, optimizer, batches(20))
        assert sum(sizes(model, structure)) == keep


@each_optimizer
@each_structure
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_new_optimizer_fine_tunes_with_the_structure_frozen(make, structure, dtype):
    model, data = network().to(dtype), batches(100, dtype)
    size = {"structure": structure, "group_dim": 1}
    train(model, make(model.parameters(), 0.01, sparsity=0.5, total_steps=5, **size), data[:5])
    before, zeros = sizes(model, structure), model[0].weight == 0
    optimizer = make(model.parameters(), 0.02, freeze_zeros=True, weight_decay=1e-4, **size)
    assert train(model, optimizer, data[:1]) > 1.5 * train(model, optimizer, data)
    assert sizes(model, structure) == before and torch.equal(model[0].weight == 0, zeros)


def test_freezing_in_mid_run_undoes_the_shrinkage_of_a_penalty():
    x, target = nn.Parameter(torch.ones(3)), torch.tensor([3, 0.5, -2])
    optimizer = NormSGD([x], lr=0.5, l1=1, prox_step=1)
    for frozen, expected in (False, [2, 0, -1]), (True, [3, 0, -2]), (False, [2, 0, -1]):
        optimizer.param_groups[0]["freeze_zeros"] = frozen
        for _ in range(60):
            x.grad = x.detach() - target
            optimizer.step()
        assert x.tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sparsity": 0.5, "total_steps": None}, "need total_steps"),
        ({"sparsity": 90}, "below 1"),
        ({"sparsity": 0.5, "keep": 3}, "not both"),
        ({"keep": 0.5}, "whole number"),
        ({"keep": 2}, "it takes 3 to keep every layer alive"),
        ({"keep": 9, "l1": 1}, "leave out l1"),
        ({"keep": 9, "structure": "rows"}, "structure must"),
        ({"keep": 9, "structure": "slices", "group_dim": 2}, "has no dim 2"),
        ({"keep": 9, "freeze_zeros": True}, "leave out sparsity"),
    ],
)
def test_bad_sizes_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        NormAdam(network().parameters(), **{"total_steps": 10, **options})
