from unittest.mock import patch

import pytest
import torch

from tests.ml.families.networks import RECURRENT, Toy
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.training.objectives.terms import ForwardPass
from tolmach.ml.training.validation.diagnostics import Diagnostics, diagnostic_means


def measured(toy, groups):
    diagnostics = Diagnostics(toy.model, 2, toy.tokenizer.field_names)
    batches = [(PairBatch.of(pairs), pairs) for pairs in groups]
    return diagnostic_means(
        [
            diagnostics.measure_references(batch)
            | diagnostics.measure_attention(batch)
            | diagnostics.measure_outputs(*[pairs] * 2)
            for batch, pairs in batches
        ]
    )


def test_figures_that_can_be_worked_out_by_hand():
    toy, first, second = Toy(likelihood="sparsemax"), 70, 71
    logits = torch.full((2, 80), -2.0)
    logits[0, [EOS, first]] = torch.tensor([0, 0.5])  # shares of 0.25 and 0.75, and the guess is right
    logits[1, [EOS, first, second]] = torch.tensor([0.2, 0.25, 0.55])  # as they stand, and the guess is wrong
    diagnostics, pair = Diagnostics(toy.model, 2, []), (toy.pairs[0][0], [first, EOS])
    with patch.object(ForwardPass, "logits", logits):
        figures = diagnostic_means(
            [diagnostics.measure_references(PairBatch.of([pair])) | diagnostics.measure_outputs([pair], [pair])]
        )
    assert figures == pytest.approx(
        {
            "support": 2.5,
            "greedy_support": 2.5,
            "pruned_mass": 0.2 / 2,
            "empty_possible": 1,
            "empty_probability": 0.25,
            "empty_better": 1,  # 0.25 against 0.75 * 0.2
            "calibration_error": (0.25 + 0.55) / 2,
        },
        abs=1e-6,
    )


def test_softmax_supports_every_allowed_token_and_every_position():
    toy = Toy(multilingual={}, fields=True)
    toy.model.output.allowed[:, 10:13] = False
    figures = measured(toy, [toy.pairs[:1]])
    assert (figures["support"], figures["empty_possible"]) == (len(toy.tokenizer.target_pieces) - 3, 1)
    lemma = toy.pairs[0][0].index(EOS) + 1
    assert (figures["attention_support"], figures["attention_support_tags"]) == (lemma, len(toy.pairs[0][0]) - lemma)


def test_neither_batches_nor_padding_change_a_figure():
    toy = Toy(RECURRENT | {"attention_alpha": 1.5}, fields=True, likelihood="entmax")
    together = measured(toy, [toy.pairs])
    assert measured(toy, [[pair] for pair in toy.pairs]) == pytest.approx(together, rel=1e-6)
    assert 1 < together["support"] < len(toy.tokenizer.target_pieces) / 2
