"""The table of families, the `model` section that is made from it, and each family's size."""

import subprocess
import sys

import pytest
import torch

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import FieldErrors
from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.families.model_section import ModelChanges, apply_changes
from tolmach.ml.families.table import FAMILIES, get_family
from tolmach.ml.nn.encoder_decoder import Sides
from tolmach.ml.tasks.parsing import parse_recipe

# As every resolved recipe of release 0.1.0 has them, whatever its family.
SETTINGS_OF_ALL_FAMILIES = (
    "num_encoder_layers: null, num_heads: null, feed_forward_width: null, inner_dropout: null, norm: pre, cell: lstm, "
    "embedding_width: null, input_feeding: true, attention_alpha: 1.0, combine: null, gate_alpha: 1.0, flow: null"
)


def train_recipe(model):
    return parse_recipe(f"{{kind: train, name: m, data: {{train: c}}, model: {{{model}}}}}".encode())


def tuned(base, **changes):
    return apply_changes(train_recipe(base).model.filled(), ModelChanges(**changes))


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_is_in_the_table_under_its_own_name(name):
    assert get_family(name).name == name


def test_the_table_loads_without_torch():
    code = (
        "import sys; from tolmach.ml.families import checkpoint, model_section, table; "
        "list(map(table.get_family, table.FAMILIES)); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0


@pytest.mark.parametrize("family", ["transformer", "recurrent", "flowseq", "transformer_lm", "recurrent_lm"])
def test_the_settings_of_other_families_are_ignored_at_their_defaults(family):
    assert train_recipe(f"family: {family}, {SETTINGS_OF_ALL_FAMILIES}") == train_recipe(f"family: {family}")


@pytest.mark.parametrize(
    ("model", "field", "message"),
    [
        ("cell: gru", "model", "The family transformer has no 'cell'. Leave it out."),
        ("input_feeding: perhaps", "model", "The family transformer has no 'input_feeding'."),
        ("family: flowseq, attention_alpha: 1.5", "model", "The family flowseq has no 'attention_alpha'."),
        ("family: recurrent_lm, num_encoder_layers: 2", "model", "has no 'num_encoder_layers'."),
        ("family: recurrent, width: 4", "model.width", "greater than or equal to 8"),
        ("family: pretrained", "model.family", "one of transformer, recurrent, flowseq, transformer_lm, recurrent_lm"),
        ("family: [a]", "model.family", "got ['a']"),
        ("family: Wolf", "model.family", "wolf, pixelcnn; got 'Wolf'"),
    ],
)
def test_a_mistake_in_the_model_section_has_its_path(model, field, message):
    with pytest.raises(FieldErrors) as refusal:
        train_recipe(model)
    (error,) = refusal.value.items
    assert error.field == field
    assert message in error.message


def test_a_tuning_changes_only_what_it_names():
    changed = tuned("family: recurrent, cell: gru, width: 64", dropout=0.5, norm="pre")
    assert (changed.family, changed.cell, changed.width, changed.dropout) == ("recurrent", "gru", 64, 0.5)


def test_a_tunings_preset_replaces_the_sizes_that_it_does_not_name():
    changed = tuned("preset: micro", preset="base", num_decoder_layers=1)
    assert (changed.width, changed.num_encoder_layers, changed.num_decoder_layers) == (512, 6, 1)


def test_a_flow_of_other_levels_gets_new_factors_and_keeps_the_rest():
    flow = tuned("family: flowseq, flow: {token_dropout: 0.5}", flow={"steps": [1, 1, 1]}).flow
    assert (flow.factors, flow.token_dropout) == ([2, 2], 0.5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"family": "recurrent", "cell": "gru"}, "model.family of a transformer model cannot be changed"),
        ({"combine": "serial"}, "'combine' of a transformer model cannot be changed"),
        ({"cell": "gru"}, "The family transformer has no 'cell'"),
        ({"num_heads": 7}, "width must be divisible by num_heads"),
    ],
)
def test_a_change_that_the_base_cannot_have_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        tuned("", **changes)


@pytest.mark.parametrize(
    "model",
    [
        *(f"family: {name}, preset: big" for name in ("transformer", "transformer_lm", "recurrent", "recurrent_lm")),
        "family: recurrent, preset: big, cell: gru, input_feeding: false, embedding_width: 64",
        "family: flowseq, preset: big",
        "family: pixelcnn, width: 1024",
        "family: wolf, levels: [{hidden_channels: 2048}, {hidden_channels: 2048}, {hidden_channels: 2048}]",
    ],
)
def test_the_estimate_of_the_size_is_never_above_the_real_one_and_not_far_below(model):
    recipe = train_recipe(model)
    family = recipe.family
    with torch.device("meta"):
        if family.modality == "image":
            network = family.create_network(recipe.model, ImageShape(height=32, width=32, channels=3), 0)
        else:
            vocabulary, sides = range(512), Sides(num_encoders=1 if family.translates else 0)
            network = family.create_network(recipe.model.filled(), vocabulary, sides, False)
    real = sum(parameter.numel() for parameter in network.parameters())
    assert 0.8 * real < recipe.count_parameters() <= real
