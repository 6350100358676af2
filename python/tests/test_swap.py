"""swap_triangle_updates, on Hugging Face's ESMFold and on stand-ins for the other projects' layouts."""

import copy
import pickle

import plain
import pytest
import torch
from conftest import calls_of
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from transformers.models.esm import configuration_esm, modeling_esmfold

import heddle_torch as heddle

pytestmark = pytest.mark.filterwarnings("error:triangle_update calls its layers")


def randomized(module):
    """The projects start some layers at zero, which would hide a mix-up."""
    for each in module.parameters():
        nn.init.normal_(each, std=each.shape[-1] ** -0.5)
    return module


def esmfold_block():
    config = configuration_esm.TrunkConfig(
        sequence_state_dim=16, pairwise_state_dim=16, sequence_head_width=8, pairwise_head_width=8, dropout=0
    )
    return randomized(modeling_esmfold.EsmFoldTriangularSelfAttentionBlock(config))


def swapped(model):
    ours = copy.deepcopy(model)
    heddle.swap_triangle_updates(ours)
    return ours


def saves_planes(run):
    return torch.ops.heddle.triangle_update_saving.default in calls_of(run)


def assert_same_training(ours, theirs, run):
    found, expected = run(ours), run(theirs)
    assert_close(found, expected, rtol=1e-4, atol=1e-4)
    dy = torch.randn_like(found)
    both = [torch.autograd.grad(y, list(each.parameters()), dy) for y, each in ((found, ours), (expected, theirs))]
    assert_close(*both, rtol=1e-3, atol=1e-3)


def test_keeps_esmfolds_parameters_and_keys():
    block = esmfold_block()
    before = block.state_dict(keep_vars=True)
    for _ in range(2):
        assert heddle.swap_triangle_updates(block) == ["tri_mul_out", "tri_mul_in"]
    after = block.state_dict(keep_vars=True)
    assert list(after) == list(before)
    assert all(after[name] is each for name, each in before.items())
    z = torch.randn(1, 5, 5, 16)
    assert torch.equal(pickle.loads(pickle.dumps(block.tri_mul_in))(z), block.tri_mul_in(z))


@pytest.mark.parametrize("name", ["tri_mul_out", "tri_mul_in"])
def test_gives_esmfolds_outputs_and_gradients(device, name):
    theirs = getattr(esmfold_block(), name)
    ours, z, mask = swapped(theirs), torch.randn(2, 9, 9, 16), torch.rand(2, 9, 9).round()
    assert saves_planes(lambda: ours(z, mask=mask))
    assert_same_training(ours, theirs, lambda module: module(z, mask=mask))
    with torch.no_grad():
        for adds in (False, True):
            both = [each(z.clone(), mask, True, adds) for each in (ours, theirs)]
            assert_close(*both, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("autocasts", "tolerance"), [(False, 1e-3), (True, 2e-2)])
def test_follows_esmfolds_loss_curve(device, autocasts, tolerance):
    theirs = esmfold_block()
    s, (z, target), mask = torch.randn(1, 12, 16), torch.randn(2, 1, 12, 12, 16), (torch.arange(12) < 10)[None].float()

    def curve(block):
        optimizer = torch.optim.Adam([*block.tri_mul_out.parameters(), *block.tri_mul_in.parameters()], 1e-2)
        losses = []
        for _ in range(20):
            with torch.autocast(device, torch.bfloat16, enabled=autocasts):
                loss = functional.mse_loss(block(s, z, mask=mask)[1], target)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses)

    found, expected = curve(swapped(theirs)), curve(theirs)
    assert expected[-1] < 0.9 * expected[0]
    assert_close(found, expected, rtol=tolerance, atol=0)


class Linear(nn.Linear):
    """As OpenFold's and Protenix's, it has a `forward` of its own."""

    def forward(self, x):
        return functional.linear(x, self.weight.to(x.dtype), None if self.bias is None else self.bias.to(x.dtype))


class LayerNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight, self.bias, self.eps = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width)), 1e-3

    def forward(self, x):
        return functional.layer_norm(x, self.weight.shape, self.weight.to(x.dtype), self.bias.to(x.dtype), self.eps)


def contract(a, b, mask, outgoing):
    return torch.einsum("bikc,bjkc->bijc" if outgoing else "bkic,bkjc->bijc", a * mask[..., None], b * mask[..., None])


class OpenFoldUpdate(nn.Module):
    """Without biases, it is Protenix's."""

    def __init__(self, outgoing, is_joint, bias=True):
        super().__init__()
        self._outgoing, self.sides = outgoing, ["ab"] if is_joint else ["a", "b"]
        self.linear_g, self.linear_z = Linear(8, 8, bias), Linear(6, 8, bias)
        self.layer_norm_in, self.layer_norm_out, self.sigmoid = LayerNorm(8), LayerNorm(6), nn.Sigmoid()
        for name in (f"linear_{side}_{role}" for side in self.sides for role in "pg"):
            setattr(self, name, Linear(8, 12 if is_joint else 6, bias))

    def forward(self, z, mask, triangle_multiplicative="torch"):
        n = self.layer_norm_in(z)
        sides = [getattr(self, f"linear_{s}_p")(n) * getattr(self, f"linear_{s}_g")(n).sigmoid() for s in self.sides]
        o = contract(*torch.cat(sides, -1).chunk(2, -1), mask, self._outgoing)
        return self.linear_z(self.layer_norm_out(o)) * self.linear_g(n).sigmoid()


class BoltzUpdate(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm_in, self.p_in, self.g_in = nn.LayerNorm(8), nn.Linear(8, 16, False), nn.Linear(8, 16, False)
        self.norm_out, self.p_out, self.g_out = nn.LayerNorm(8), nn.Linear(8, 8, False), nn.Linear(8, 8, False)

    def forward(self, x, mask, use_kernels=False):
        n = self.norm_in(x)
        o = contract(*(self.p_in(n) * self.g_in(n).sigmoid()).chunk(2, -1), mask, isinstance(self, BoltzOutgoing))
        return self.p_out(self.norm_out(o)) * self.g_out(n).sigmoid()


class BoltzOutgoing(BoltzUpdate):
    pass


class BoltzIncoming(BoltzUpdate):
    pass


STAND_INS = {
    "openfold": (lambda: OpenFoldUpdate(True, False), {}),
    "openfold_fused": (lambda: OpenFoldUpdate(False, True), {}),
    "protenix": (lambda: OpenFoldUpdate(False, False, bias=False), {"triangle_multiplicative": "torch"}),
    "boltz_outgoing": (BoltzOutgoing, {"use_kernels": True}),
    "boltz_incoming": (BoltzIncoming, {}),
}


@pytest.mark.parametrize("layout", STAND_INS)
def test_takes_each_layout(device, layout):
    make, choices = STAND_INS[layout]
    theirs = randomized(make())
    ours, z, mask = swapped(theirs), torch.randn(2, 7, 7, 8), torch.rand(2, 7, 7).round()
    assert saves_planes(lambda: ours(z, mask))
    assert_same_training(ours, theirs, lambda module: module(z, mask, **choices))


def test_takes_bf16_data_with_float32_weights_where_the_project_does(device):
    theirs, z, mask = randomized(OpenFoldUpdate(True, False)), torch.randn(1, 7, 7, 8).bfloat16(), torch.ones(1, 7, 7)
    assert_close(swapped(theirs)(z, mask), theirs(z.float(), mask).bfloat16(), rtol=0.05, atol=0.05)


def test_calls_a_layer_that_is_changed_later(device):
    theirs = randomized(OpenFoldUpdate(True, True))
    ours, z, mask = swapped(theirs), torch.randn(1, 5, 5, 8), torch.ones(1, 5, 5)
    calls = []
    for module in (ours, theirs):
        module.linear_ab_p.register_forward_hook(lambda layer, x, y: calls.append(layer) or y + 1)
    with pytest.warns(UserWarning, match="not plain: a, b$"):
        assert_same_training(ours, theirs, lambda module: module(z, mask))
    assert calls == [ours.linear_ab_p, theirs.linear_ab_p]


def test_refuses_what_it_does_not_know():
    with_extra, wrapped = BoltzOutgoing(), BoltzOutgoing()
    with_extra.dropout = nn.Dropout()
    wrapped.forward = wrapped.forward
    for model in (plain.TriangleUpdate(4, 4, "incoming"), with_extra):
        with pytest.raises(ValueError, match="has no triangle update"):
            heddle.swap_triangle_updates(model)
    with pytest.raises(ValueError, match="BoltzUpdate has .* nor a direction"):
        heddle.swap_triangle_updates(BoltzUpdate())
    model = nn.Sequential(BoltzIncoming(), wrapped)
    with pytest.raises(ValueError, match="the triangle update '1' has been replaced"):
        heddle.swap_triangle_updates(model)
    assert type(model[0]) is BoltzIncoming
    with pytest.raises(TypeError, match="takes x, mask, use_kernels$"):
        swapped(BoltzIncoming())(x=torch.ones(1, 2, 2, 8), scale=2)


def test_refuses_updates_that_may_compute_something_else():
    class Subclass(modeling_esmfold.EsmFoldTriangleMultiplicativeUpdate):
        pass

    class ScaledIncoming(BoltzUpdate):
        def forward(self, x, mask, scale=1):
            return super().forward(x, mask) * scale

    with pytest.raises(ValueError, match="a subclass from another package"):
        heddle.swap_triangle_updates(Subclass(configuration_esm.TrunkConfig()))
    with pytest.raises(ValueError, match="takes 'scale'"):
        heddle.swap_triangle_updates(ScaledIncoming())


def test_a_frozen_model_saves_no_planes():
    frozen = swapped(BoltzIncoming()).requires_grad_(False)
    assert not saves_planes(lambda: frozen(torch.ones(1, 2, 2, 8), torch.ones(1, 2, 2)))
