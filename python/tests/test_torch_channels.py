"""Channels: what is tied, what is left whole, and that the shrunk model is the same function."""

import copy
import io
import pickle

import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
pytest.importorskip("torch_pruning", reason="Torch-Pruning is not installed")

from normsgd.torch import Channels, NormAdam, NormSGD  # noqa: E402
from torch import nn  # noqa: E402

torch.set_num_threads(1)
F = nn.functional


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


class Net(nn.Module):
    """Named layers, joined by a function."""

    def __init__(self, join, **layers):
        super().__init__()
        self.join = join
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, x):
        return self.join(self, x)


def conv(inputs, outputs, **options):
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, **options)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.SiLU())


def perceptron():
    layers = nn.Linear(12, 24), nn.Sigmoid(), nn.Linear(24, 16), nn.PReLU(16), nn.Linear(16, 3)
    return nn.Sequential(*layers), torch.randn(16, 12)


def residual():
    def join(m, x):
        x = m.stem(x)
        return m.head((x + m.back(m.inner(x))).mean((2, 3)))

    layers = dict(stem=conv(3, 12), inner=conv(12, 10), back=conv(10, 12), head=nn.Linear(12, 3))
    return Net(join, **layers).to(memory_format=torch.channels_last), torch.randn(4, 3, 5, 5)


def concatenated():
    def join(m, x):
        a = m.a(x)
        return m.head(m.c(m.norm(torch.cat([a, m.b(a)], dim=1))).flatten(1))

    layers = dict(a=conv(3, 8), b=conv(8, 10), norm=nn.BatchNorm2d(18), c=conv(18, 6))
    return Net(join, **layers, head=nn.Linear(6 * 16, 3)), torch.randn(4, 3, 4, 4)


def gated():
    """A depthwise convolution, a gate on each channel, a bare scale and a transposed reader."""

    def join(m, x):
        x = m.depthwise(m.stem(x))
        x = x * m.excite(m.squeeze(x.mean((2, 3), keepdim=True)).relu()).sigmoid()
        return m.up(x * m.scale)

    layers = dict(stem=conv(3, 16), depthwise=conv(16, 16, groups=16))
    layers.update(squeeze=nn.Conv2d(16, 6, 1), excite=nn.Conv2d(6, 16, 1))
    layers.update(scale=nn.Parameter(torch.ones(16, 1, 1)), up=nn.ConvTranspose2d(16, 2, 2, 2))
    return Net(join, **layers), torch.randn(4, 3, 4, 4)


class Attention(nn.Module):
    def __init__(self, packed):
        super().__init__()
        self.num_heads, self.head_dim = 6, 4
        widths = [72] if packed else [24] * 3
        self.qkv = nn.ModuleList(nn.Linear(10, width) for width in widths)
        self.out = nn.Linear(24, 10)

    def forward(self, x):
        shape = *x.shape[:2], -1, self.num_heads, self.head_dim
        parts = [p for f in self.qkv for p in f(x).view(shape).permute(2, 0, 3, 1, 4).unbind()]
        return self.out(F.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2))


def transformer(packed=False):
    def join(m, tokens):
        x = m.embed(tokens)
        x = x + m.attention(m.norm(x))
        return m.head(x + m.down(F.gelu(m.up(x))))

    layers = dict(embed=nn.Embedding(7, 10), norm=nn.LayerNorm(10), attention=Attention(packed))
    layers.update(up=nn.Linear(10, 20), down=nn.Linear(20, 10), head=nn.Linear(10, 3))
    return Net(join, **layers), torch.randint(7, (4, 5))


def packed_transformer():
    return transformer(packed=True)


def count(model):
    return sum(p.numel() for p in model.parameters())


def train(model, optimizer, x, steps, target=None):
    target = torch.randn_like(model(x)) if target is None else target
    for _ in range(steps):
        optimizer.zero_grad()
        F.mse_loss(model(x), target).backward()
        optimizer.step()


@pytest.mark.parametrize(
    ("build", "widths"),
    [
        (perceptron, [12, 24, 16]),
        (residual, [12, 10]),
        (concatenated, [8, 10, 6]),
        (gated, [16, 6]),
        (transformer, [6, 20]),
        (packed_transformer, [6, 20]),
    ],
)
@pytest.mark.parametrize("make", [NormAdam, NormSGD])
def test_the_shrunk_model_has_the_size_asked_for_and_the_same_outputs(build, widths, make):
    model, x = build()
    channels = Channels(model, x[:2])
    assert [width for _, width in channels.live().values()] == widths
    optimizer = make(model.parameters(), 0.02, sparsity=0.6, total_steps=40, channels=channels)
    train(model, optimizer, x, 40)
    small, live = channels.shrink(), [live for live, _ in channels.live().values()]
    assert count(small) == channels.count(live)
    assert 0 <= 0.4 * count(model) - count(small) <= max(channels.savings(live))
    for training in True, False:
        torch.testing.assert_close(small.train(training)(x[1:]), model.train(training)(x[1:]))
    train(small, torch.optim.Adam(small.parameters()), x, 1)


def test_keep_counts_parameters_and_the_shrunk_model_needs_only_pytorch():
    model, x = perceptron()
    channels = Channels(model, x)
    train(model, NormAdam(model.parameters(), keep=30, total_steps=20, channels=channels), x, 20)
    file = io.BytesIO()
    torch.save(channels.shrink(), file)
    assert b"normsgd" not in file.getvalue() and b"torch_pruning" not in file.getvalue()
    small = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert count(small) <= 30 and small[0][1].in_features < 12
    torch.testing.assert_close(small(x), model(x))
    torch.testing.assert_close(torch.export.export(small, (x,)).module()(x), model(x))


def test_it_leaves_the_model_and_the_random_numbers_alone():
    model, x = residual()
    model.stem[1].requires_grad_(False)
    before, random = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    with torch.no_grad():
        channels = Channels(model, x)
        torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
        model.inner[0].weight[:, :5] = model.head.weight[:, 3:7] = 0
        small = channels.shrink()
    assert torch.equal(random, torch.get_rng_state()) and model.training and small.training
    # A channel of the sum goes only if both of its readers leave it unread.
    assert channels.live() == {"stem.0": (10, 12), "inner.0": (10, 10)}
    assert small.stem[1].num_features == 10 and not small.stem[1].weight.requires_grad


@pytest.mark.parametrize(
    ("between", "reason"),
    [
        (lambda: nn.LayerNorm(8), "is a LayerNorm"),
        (lambda: nn.GroupNorm(2, 8), "is a GroupNorm"),
        (lambda: nn.RMSNorm(8), "fails|change"),
        (lambda: nn.Softmax(dim=1), "outputs change"),
        (lambda: Net(lambda _, x: x / x.norm(dim=1, keepdim=True)), "outputs change"),
        (lambda: Net(lambda _, x: x.flip(1)), "outputs change"),
        (lambda: Net(lambda _, x: x.view(len(x), 8)), "fails"),
    ],
)
def test_what_cannot_be_cut_exactly_is_named_and_left_whole(between, reason):
    layers = nn.Linear(4, 8), between(), nn.Linear(8, 30), nn.ReLU(), nn.Linear(30, 2)
    model, x = nn.Sequential(*layers), torch.randn(5, 4)
    nn.init.zeros_(model[2].weight[:, :3])
    channels = Channels(model, x, inputs=False)
    assert list(channels.live()) == ["2"] and channels.whole.keys() == {"0", "4"}
    assert any(word in channels.whole["0"] for word in reason.split("|"))
    assert count(channels.shrink()) == count(model) and "0: left whole" in repr(channels)


def test_ignored_frozen_and_shared_layers_stay_whole():
    model = nn.Sequential(*(nn.Linear(6, 6) for _ in range(7)))
    model[2].requires_grad_(False)
    model[5].weight = model[4].weight
    channels = Channels(model, torch.randn(2, 6), ignore=[model[0]], inputs=False)
    assert list(channels.live()) == ["2"]
    assert "ignored" in channels.whole["0"] and "not trained" in channels.whole["1"]
    assert "shares" in channels.whole["3"]


def test_pytorchs_encoder_layer_loses_hidden_neurons():
    model, x = nn.TransformerEncoderLayer(8, 2, 64, 0, batch_first=True), torch.randn(3, 5, 8)
    channels = Channels(model, x)
    optimizer = NormAdam(model.parameters(), sparsity=0.5, total_steps=10, channels=channels)
    train(model, optimizer, x, 10)
    torch.testing.assert_close(channels.shrink()(x), model(x))
    assert channels.shrink().linear1.out_features < 32


@pytest.mark.parametrize("name", ["Bert", "DistilBert", "Llama"])
def test_the_heads_of_transformers_models(name):
    transformers = pytest.importorskip("transformers", reason="Transformers is not installed")
    sizes = dict(hidden_size=24, num_attention_heads=6, num_hidden_layers=2, vocab_size=9)
    sizes.update(intermediate_size=20, hidden_dim=20, max_position_embeddings=8)
    config = getattr(transformers, f"{name}Config")(**sizes, num_key_value_heads=3)
    model = transformers.AutoModel.from_config(config).eval()
    batch = {"input_ids": torch.randint(9, (2, 5))}
    channels = Channels(model, batch)
    assert sorted(channels.widths) == [3 if name == "Llama" else 6] * 2 + [20] * 2
    optimizer = NormAdam(model.parameters(), sparsity=0.55, total_steps=5, channels=channels)
    for _ in range(5):
        model(**batch)[0][..., 0].sum().backward()
        optimizer.step()
    assert any(live < width < 20 for live, width in channels.live().values())
    torch.testing.assert_close(channels.shrink()(**batch)[0], model(**batch)[0])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
@pytest.mark.parametrize("stop", [13, 24, 35])
def test_a_resumed_run_has_the_same_bits(dtype, stop):
    def start(model):
        channels = Channels(model, x)
        return NormAdam(model.parameters(), 0.02, sparsity=0.7, total_steps=40, channels=channels)

    model, x = gated()
    model, x, target = model.to(dtype), x.to(dtype), torch.randn(4, 2, 8, 8, dtype=dtype)
    train(model, optimizer := start(model), x, stop, target)
    resumed = start(twin := copy.deepcopy(model))
    torch.save(optimizer.state_dict(), file := io.BytesIO())
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    train(model, optimizer, x, 40 - stop, target)
    train(twin, resumed, x, 40 - stop, target)
    torch.testing.assert_close(twin.state_dict(), model.state_dict(), atol=0, rtol=0)


def test_a_pickled_optimizer_keeps_its_channels():
    model, x = perceptron()
    channels = Channels(model, x)
    optimizer = NormAdam(model.parameters(), keep=99, total_steps=9, channels=channels)
    channels, optimizer = pickle.loads(pickle.dumps((channels, optimizer)))
    train(channels.model, optimizer, x, 9)
    assert 80 < count(channels.shrink()) <= 99


def test_bad_uses_are_refused():
    model, x = transformer()
    size = {"total_steps": 9, "channels": Channels(model, x)}
    with pytest.raises(ValueError, match="see `channels.whole`"):
        NormAdam(model.parameters(), sparsity=0.99, **size)
    with pytest.raises(ValueError, match="needs sparsity or keep"):
        NormAdam(model.parameters(), **size)
    with pytest.raises(ValueError, match="its own model"):
        NormAdam(copy.deepcopy(model).parameters(), sparsity=0.5, **size)
    with pytest.raises(ValueError, match="one param group"):
        NormAdam(model.down.parameters(), sparsity=0.5, **size)
