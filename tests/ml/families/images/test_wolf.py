"""Wolf's parts, in float64 and with random weights."""

import math

import pytest
import torch
from torch.testing import assert_close

from tests.ml.families.flow_checks import assert_is_a_flow, randomized
from tests.support import shapes
from tolmach.ml.data.images.batches import ImageBatch
from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.families.images.flow import Condition, FlowDequantizer
from tolmach.ml.families.images.network import ImageCodes
from tolmach.ml.families.images.settings import WolfSettings
from tolmach.ml.families.images.wolf import Wolf
from tolmach.ml.nn.flows.flow import Chain, FlowContext

LEVEL = {"steps": 1, "hidden_channels": 4}
VARIANTS = {
    "gaussian": {},
    "attention": {"attention": True},
    "no code": {"code": "none"},
    "label": {"code": {"kind": "label", "width": 4}, "n_bits": 5},
    "flow prior": {"code": shapes.WOLF["code"] | {"prior": "flow"}, "dequantizer": "flow"},
    "groups": {"levels": [LEVEL, LEVEL | {"groups": 2, "factor": 4}, LEVEL]},
}


def fresh(channels=3, **changes):
    settings = WolfSettings(**shapes.WOLF | changes)
    return Wolf(settings, ImageShape(height=4, width=4, channels=channels), num_labels=2).double().eval()


def wolf(channels=3, **changes):
    return randomized(fresh(channels, **changes), 0.05)


def images(count=2, channels=3):
    return ImageBatch(torch.randint(256, (count, channels, 4, 4), dtype=torch.uint8), torch.arange(count) % 2)


def one(batch, n):
    return batch.moved(lambda tensor: tensor[n : n + 1])


@pytest.mark.parametrize("bits", range(1, 9))
def test_quantising_clears_the_low_bits_wherever_in_its_bin_a_value_lies(bits):
    model, values = fresh(n_bits=bits), torch.arange(256, dtype=torch.uint8)
    for offset in (1e-6, 0.5, 1 - 1e-6):
        assert_close(model.quantize(model.dequantize(values, offset)), values >> 8 - bits << 8 - bits)
    assert model.quantize(torch.tensor([-9, 9.0])).tolist() == [0, 256 - 2 ** (8 - bits)]


@pytest.mark.parametrize("bits", [1, 5, 8])
def test_a_uniform_density_scores_exactly_the_bits_that_are_kept(bits):
    model = fresh(code="none", n_bits=bits)
    model.flow.log_density = lambda x, _: x.new_full([len(x)], -x[0].numel() * math.log(2))
    assert sum(model.bits(images(), 3).values()).tolist() == pytest.approx([bits, bits])


def test_the_bound_of_a_learned_dequantiser_estimates_the_same_probability_as_the_uniform_ones():
    model = Wolf(WolfSettings(**shapes.WOLF | {"code": "none", "n_bits": 2}), ImageShape(height=2, width=2, channels=1))
    model.flow, many = Chain([]), ImageBatch(torch.full((20_000, 1, 2, 2), 70, dtype=torch.uint8), torch.zeros(1))
    model.dequantizer = FlowDequantizer(1)
    model.dequantizer.flow.inner.flows[0].log_scale.data.fill_(0.7)  # so that it reaches the bin's edges
    with torch.no_grad():
        estimate = (-sum(model.nats(many).values())).exp().mean()
    edges = torch.distributions.Normal(0, 1).cdf(torch.tensor([-0.5, 0]))
    assert estimate.item() == pytest.approx(edges.diff().item() ** 4, rel=0.05)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_dequantisers_density_follows_from_its_jacobian(channels):
    dequantizer, (x, noise) = (
        randomized(FlowDequantizer(channels), 0.05),
        torch.randn(2, 1, channels, 4, 4, dtype=torch.float64),
    )
    offsets, density = dequantizer.offsets(x, noise)
    jacobian = torch.autograd.functional.jacobian(lambda point: dequantizer.offsets(x, point)[0], noise)
    assert_close(density, FlowContext().normal_density(noise) - jacobian.view(x.numel(), -1).slogdet().logabsdet)
    extreme, _ = dequantizer.offsets(x, 1000 * noise)
    assert 0 < min(offsets.min(), extreme.min()) < max(offsets.max(), extreme.max()) < 1


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("variant", ["gaussian", "attention", "no code", "groups"])
def test_for_a_fixed_code_the_generator_is_a_flow(variant, channels):
    model, x = wolf(channels, **VARIANTS[variant]), torch.randn(2, channels, 4, 4, dtype=torch.float64)
    assert_is_a_flow(model.flow, x, Condition(torch.randn(2, model.code_width, dtype=torch.float64)), [1, 1])


def test_the_prior_of_the_code_is_a_flow():
    assert_is_a_flow(wolf(**VARIANTS["flow prior"]).code.prior, torch.randn(2, 4).double(), FlowContext(), [1, 1])


@torch.no_grad()
def test_the_sampled_kl_approaches_the_analytic_one():
    code, x = wolf().code, torch.randn(1, 3, 4, 4).double().expand(20_000, -1, -1, -1)
    code.heads.mean.length.shift.fill_(1)
    code.heads.log_variance.length.shift.fill_(-1)
    exact = code.sample_posterior(x, None, None)[1].mean()
    code.prior = Chain([])
    assert code.sample_posterior(x, None, None)[1].mean().item() == pytest.approx(exact.item(), rel=0.02)


def test_the_cost_of_a_label_is_its_surprise():
    model = fresh(**VARIANTS["label"])
    model.code.logits.data = torch.tensor([0.25, 0.75]).double().log()
    assert model.nats(images())["kl"].tolist() == pytest.approx([math.log(4), math.log(4 / 3)])


def test_attention_maps_sum_to_one_and_change_nothing():
    model, batch, maps = wolf(attention=True), images(), []
    assert_close(model.encode(batch, attention_maps=maps), model.encode(batch))
    assert [attention_map.shape[1:] for attention_map in maps] == [(4, 4)] * 4 + [(2, 2)] * 4
    assert torch.cat([attention_map.sum((1, 2)) for attention_map in maps]).tolist() == pytest.approx([1] * 16)


@pytest.mark.parametrize("variant", VARIANTS)
def test_decoding_an_encoding_returns_the_image_even_in_float32(variant):
    model, batch = wolf(**VARIANTS[variant]).float(), images(8)
    quantized = model.values(model.levels(batch.values))
    assert_close(model.decode(model.encode(batch)), quantized)
    assert_close(model.decode(model.encode(batch, torch.Generator())), quantized)
    assert_close(model.switch(batch, batch), (quantized, quantized))


def test_the_corners_of_an_interpolation_are_the_images_and_their_switches():
    model, pair = wolf(**VARIANTS["label"] | {"n_bits": 8}), images()
    switches, grid = model.switch(one(pair, 0), one(pair, 1)), model.interpolate(pair, 3)
    assert_close(grid[[0, 8, 6, 2]], torch.cat([pair.values, *switches]))
    assert len(grid.unique(dim=0)) == 9


def test_the_temperature_scales_the_local_code_alone():
    def drawn(model, temperature, label=None):
        return model.synthesize(6, temperature, torch.Generator().manual_seed(1), label, lambda: None)

    model = wolf(**VARIANTS["label"] | {"n_bits": 8})
    fixed = ImageCodes(model.code.likeliest(None, torch.ones(6).long()), torch.zeros(6, 3, 4, 4).double())
    assert_close(drawn(model, 0, label=1), model.decode(fixed))
    assert [len(samples.unique(dim=0)) for samples in (drawn(model, 0), drawn(model, 1, 1), drawn(wolf(), 0))] == [
        2,
        6,
        6,
    ]
