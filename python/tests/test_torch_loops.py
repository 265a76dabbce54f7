"""normsgd.torch in the training loops that people have."""

import copy
import json
import pickle
from collections import defaultdict
from pathlib import Path

import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

from normsgd.torch import NormAdam, NormSGD  # noqa: E402
from torch import nn  # noqa: E402

torch.set_num_threads(1)
RELEASED = Path(__file__).parents[3] / "shared" / "released" / "0.1.0"
each_penalty = pytest.mark.parametrize(
    "penalty",
    [{}, {"l1": 0.01}, {"group": 0.01}, {"l1": 0.01, "group": 0.01}, {"nuclear": 0.01}],
    ids=str,
)
each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def descend(optimizer, steps, target=1.0):
    for _ in range(steps):
        for group in optimizer.param_groups:
            for p in group["params"]:
                p.grad = p.detach() - target
        optimizer.step()


def test_a_strong_penalty_does_not_empty_a_network_before_it_learns():
    x = torch.randn(6000, 500)
    y = (x[:, :5].sum(1) > 0).long()
    model = nn.Sequential(nn.Linear(500, 64), nn.ReLU(), nn.Linear(64, 2))
    first = {"params": model[0].parameters(), "group": 0.05, "group_dim": 1}
    optimizer = NormAdam([first, {"params": model[2].parameters()}], lr=0.01)
    for rows in torch.randint(5000, (400, 64)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        optimizer.step()
    assert (model(x[5000:]).argmax(1) == y[5000:]).float().mean() > 0.85
    live = model[0].weight.any(dim=0)
    assert live[:5].all() and live.sum() < 25


@each_dtype
@pytest.mark.parametrize("options", [{}, {"bounds": (-9, 9)}], ids=["free", "in a block"])
def test_decoupled_weight_decay_is_adamws(dtype, options):
    x = torch.randn(3, 4, dtype=dtype)
    y, decay = x.clone(), {"weight_decay": 0.5}
    descend(
        NormAdam([{"params": [x], "decoupled_weight_decay": True}], 0.05, **decay, **options), 30
    )
    descend(torch.optim.AdamW([y], 0.05, **decay), 30)
    torch.testing.assert_close(x, y)


@pytest.mark.parametrize(
    "options", [{"group": 0.01}, {"nuclear": 0.01}, {"sparsity": 0.5, "total_steps": 4}], ids=str
)
def test_the_trainer_of_transformers(options, tmp_path):
    pytest.importorskip("accelerate", reason="Accelerate is not installed")
    transformers = pytest.importorskip("transformers", reason="Transformers is not installed")
    sizes = dict(hidden_size=8, num_attention_heads=2, num_hidden_layers=1, intermediate_size=8)
    model = transformers.BertForSequenceClassification(
        transformers.BertConfig(vocab_size=9, max_position_embeddings=4, **sizes)
    )
    trainer = transformers.Trainer(
        model,
        transformers.TrainingArguments(tmp_path, max_steps=4, use_cpu=True, report_to=[]),
        train_dataset=[{"input_ids": [1, 2, i], "label": i % 2} for i in range(8)],
        optimizer_cls_and_kwargs=(NormAdam, {"lr": 0.01, **options}),
    )
    trainer.train()
    report = trainer.optimizer.optimizer.structure()
    assert report.keys() == {p for p in model.parameters() if p.ndim == 2}
    if "sparsity" in options:
        assert 2 * sum(int(p.count_nonzero()) for p in report) == sum(p.numel() for p in report)


@pytest.mark.parametrize("options", [{"group": 9}, {"nuclear": 9}, {"keep": 1}], ids=str)
def test_a_group_of_biases_takes_no_penalty(options):
    weight, bias = torch.randn(3, 3), torch.randn(3)
    groups = [{"params": [bias], "weight_decay": 0}, {"params": [weight]}]
    descend(NormSGD(groups, 0.5, total_steps=50, warmup_steps=0, **options), 50)
    assert bias.tolist() == pytest.approx([1] * 3) and weight.count_nonzero() <= 1


@each_penalty
@pytest.mark.parametrize("change", ["append", "replace", "channels_last", "double", "bfloat16"])
def test_a_parameter_that_changes_after_a_step_is_still_trained(penalty, change):
    layer = nn.Conv2d(3, 4, 2, bias=False)
    optimizer = NormAdam(layer.parameters(), 0.05, **penalty)
    descend(optimizer, 3)
    twin, params = copy.deepcopy(optimizer), optimizer.param_groups[0]["params"]
    new = nn.Parameter(torch.randn(2, 5) / 9)
    if change == "append":
        params.append(new)
    elif change == "replace":
        params[0] = new
    elif change == "channels_last":
        layer.to(memory_format=torch.channels_last)
    else:
        getattr(layer, change)()
    descend(optimizer, 5)
    descend(twin, 5)
    if change != "replace":
        expected, slack = twin.param_groups[0]["params"][0], 0.01 if change == "bfloat16" else 1e-5
        torch.testing.assert_close(layer.weight.float(), expected, atol=slack, rtol=0)
    if change == "double":
        assert all(optimizer.state[layer.weight][k].dtype == torch.float64 for k in ["exp_avg"])
        assert optimizer.state[layer.weight].get("z", layer.weight).dtype == torch.float64
    descend(optimizer, 120)
    assert all((p - 1).abs().max() < 0.05 for p in params)


@pytest.fixture
def process_group(monkeypatch):
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
    yield
    torch.distributed.destroy_process_group()


@pytest.mark.parametrize("version", [1, 2])
def test_sharded_parameters_are_refused(process_group, version):
    from torch.distributed import fsdp

    model = nn.Linear(4, 4)
    early = NormAdam(model.parameters(), group=0.1)
    if version == 1:
        fsdp.FullyShardedDataParallel(model, device_id=torch.device("cpu"), use_orig_params=True)
        with pytest.raises(ValueError, match="FSDP"):
            early.step()
    else:
        fsdp.fully_shard(model, mesh=torch.distributed.init_device_mesh("cpu", (2,)))
    with pytest.raises(ValueError, match="FSDP"):
        NormAdam(model.parameters(), group=0.1)


@each_penalty
@each_dtype
@pytest.mark.parametrize("make", [NormSGD, NormAdam])
def test_a_rising_rate_or_penalty_reuses_the_buffers_and_moves_no_weight(penalty, dtype, make):
    x, resting = torch.randn(5, 4, dtype=dtype), torch.randn(5, 4, dtype=dtype)
    optimizer = make([x, resting], 0.01, **penalty)
    descend(optimizer, 2)
    resting.grad, z, group = None, optimizer.state[x].get("z"), optimizer.param_groups[0]
    x.grad, expected = torch.zeros_like(x), [x.clone(), resting.clone()]
    for _ in range(4):
        group.update(lr=0, peak_stride=2 * group["peak_stride"])
        group.update(l1=3 * group["l1"], group=group["group"] / 2, nuclear=2 * group["nuclear"])
        optimizer.step()
    resting.grad = x.grad
    optimizer.step()
    assert optimizer.state[x].get("z") is z
    torch.testing.assert_close([x, resting], expected)


@pytest.mark.parametrize("group_dim", [None, 0, 1])
@pytest.mark.parametrize("shape", [(700, 1601), (150, 90, 9, 9), (400, 301, 3, 3)])
def test_large_tensors_step_alike_in_rust_on_any_threads_and_in_torch(shape, group_dim):
    penalty = {"l1": 0.5} if group_dim is None else {"group": 0.5, "group_dim": group_dim}
    start, found = torch.randn(shape) / 30 * torch.rand(shape[1:]), []
    for threads, dtype in (1, torch.float32), (2, torch.float32), (1, torch.float64):
        torch.set_num_threads(threads)
        found.append(start.to(dtype, copy=True))
        descend(NormSGD(found[-1:], 0.1, 0.5, prox_step=1, **penalty), 2, 0.0)
    assert torch.equal(found[0], found[1])
    torch.testing.assert_close(found[0], found[2].float(), atol=1e-6, rtol=0)


def test_a_step_counts_as_a_write_for_autograd():
    x = nn.Parameter(torch.ones(3))
    loss = x.square().sum()
    descend(NormAdam([x], l1=1), 1)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.skipif(not RELEASED.exists(), reason="../shared/released is not there")
def test_a_state_saved_by_the_first_release_goes_on_as_it_did():
    saved = torch.load(RELEASED / "adam.pt")
    optimizer = NormAdam([saved["x"]])
    optimizer.load_state_dict(saved["optimizer"])
    descend(optimizer, 10, torch.tensor([3, 0.5, -2]))
    expected = json.loads((RELEASED / "expected.json").read_text())["adam.pt"]
    assert saved["x"].tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("index", range(10))
def test_states_of_the_first_release_go_on_under_every_penalty(index):
    run = torch.load(Path(__file__).parent / "fixtures" / "optimizers-0.1.0.pt")[index]
    optimizer = {"NormAdam": NormAdam, "NormSGD": NormSGD}[run["class"]](run["x"])
    optimizer.load_state_dict(run["state"])
    for _ in range(10):
        for x, target in zip(run["x"], run["targets"], strict=True):
            x.grad = x - target
        optimizer.step()
    torch.testing.assert_close(run["x"], run["later"])


def test_pickles_of_the_first_format_load_and_later_formats_are_refused():
    optimizer = NormAdam([torch.ones(3)], 0.1, l1=0.1, warmup_steps=0)
    descend(optimizer, 3, 2.0)
    first = "lr betas eps weight_decay prox_step l1 group group_dim nuclear bounds".split()
    group = {k: optimizer.param_groups[0][k] for k in [*first, "steps", "peak_stride", "params"]}
    state = {"defaults": {k: group[k] for k in first}, "param_groups": [group]}
    old = NormAdam.__new__(NormAdam)
    old.__setstate__(pickle.loads(pickle.dumps({**state, "state": optimizer.state})))
    for each in old, optimizer:
        descend(each, 3, 2.0)
    assert torch.equal(old.param_groups[0]["params"][0], group["params"][0])
    saved = optimizer.state_dict()
    saved["param_groups"][0]["format"] += 1
    with pytest.raises(ValueError, match="newer normsgd"):
        optimizer.load_state_dict(saved)


@pytest.mark.parametrize("penalty", [{"l1": 0.01}, {"group": 0.01}], ids=str)
def test_tensors_that_are_swapped_between_steps_are_followed(penalty):
    found, start = [], torch.randn(3, 4)
    for dtype in torch.float32, torch.float64:
        x = nn.Parameter(start.to(dtype, copy=True))
        descend(optimizer := NormAdam([x], 0.1, **penalty), 3)
        x.data = x.data.clone()
        descend(optimizer, 3)
        optimizer.state[x]["exp_avg"] = torch.zeros_like(x)
        descend(optimizer, 3)
        optimizer.state = defaultdict(dict)
        descend(optimizer, 3)
        assert optimizer.state[x]["step"] == 3
        found.append(x.float())
    torch.testing.assert_close(*found)
