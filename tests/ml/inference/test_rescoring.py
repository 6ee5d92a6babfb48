"""A second model reorders the hypotheses of a search."""

import math
from types import SimpleNamespace

import pytest

from tolmach.ml.inference.options import SearchOptions, TokenHypothesis
from tolmach.ml.inference.rescoring import LanguageModelRescorer, RescoringEngine, TranslationModelRescorer

HYPOTHESES = [TokenHypothesis([n], score) for n, score in enumerate([-1, -1.5, -1.5, -2])]
SECOND_SCORES = {"[0]": -math.inf, "[1]": -3, "[2]": -3, "[3]": -1}


def rescored(rescorer, n_best=4):
    engine = SimpleNamespace(search=lambda sources, _, options, guides: [HYPOTHESES[: options.n_best]] * len(sources))
    rescoring = RescoringEngine(engine, SimpleNamespace(decode=str, decode_source=str), rescorer, "")
    first, second = rescoring.search([[7], [8]], [9, 9], SearchOptions(beam_size=4, n_best=n_best))
    assert first == second
    return [HYPOTHESES.index(hypothesis) for hypothesis in first]


@pytest.mark.parametrize(("weight", "order"), [(0, [0, 1, 2, 3]), (0.1, [1, 2, 3, 0]), (1, [3, 1, 2, 0])])
def test_a_language_model_adds_its_weighted_score_and_a_weight_of_zero_keeps_the_order(weight, order):
    assert rescored(LanguageModelRescorer(lambda texts: [SECOND_SCORES[text] for text in texts], weight)) == order


def test_a_translation_model_chooses_from_the_whole_beam_by_its_score_alone():
    rescorer = TranslationModelRescorer(lambda pairs: [SECOND_SCORES[target] for _, target in pairs])
    assert rescored(rescorer, n_best=2) == [3, 1]
