import math

import pytest
import torch

from tests.ml.attacks.victims import EXAMPLES, near, network, pieces
from tolmach.ml.attacks.embedding_gradient import EmbeddingGradient, log_complement
from tolmach.ml.attacks.gradient import GradientPerturber
from tolmach.ml.attacks.settings import GradientSearch
from tolmach.ml.attacks.vocabulary import typos_of

SOME, NEAR, encode = EXAMPLES[:4], near(network()), pieces().tokenizer.encode


def search(slope, examples=SOME, **settings):
    return GradientPerturber(GradientSearch(**settings), slope, NEAR, lambda: None)(examples, 0)


def single_edits(text, stems_for):
    sentence = pieces().segment(text)
    return [sentence.rewritten({place: stem}) for place in sentence.spans for stem in stems_for(sentence.ids[place])]


def neighbours(own):
    return [pieces().stems[other] for other in NEAR.neighbours[own]]


def anything(own):
    alike = zip(pieces().stems, pieces().starts_word, strict=True)
    return [s for s, marker in alike if s and s != pieces().stems[own] and marker == pieces().starts_word[own]]


class Linear(EmbeddingGradient):
    """J is the sum of each embedding times a vector for its position."""

    vectors = torch.randn(40, 16, generator=torch.Generator().manual_seed(1))

    def gradients(self, pairs):
        return [self.vectors[: len(source)] for source, _ in pairs]

    def of(self, ids):
        return float((self.rows()[ids] * self.vectors[: len(ids)]).sum())


def test_the_log_of_one_minus_p_is_right_and_finite_where_p_rounds_to_one():
    found = log_complement(torch.tensor([[0, math.log(3)], [0.0, 200]]), torch.tensor([1, 1]))
    assert found.tolist() == pytest.approx([math.log(1 / 4), -200])


def test_the_gradient_is_the_slope_of_j_at_each_position_even_of_a_repeated_token():
    slope = EmbeddingGradient(model := network().double())
    pair = encode("die Katze die Frau"), encode("the cat")
    (gradient,), (beside_another, _) = slope.gradients([pair]), slope.gradients([pair, (encode("Hund " * 9), [9, 3])])
    torch.testing.assert_close(gradient, beside_another, atol=1e-6, rtol=1e-4)
    assert not gradient[0].allclose(gradient[2])
    before, katze = slope.values([pair])[0], pair[0][1]
    model.output_embedding = torch.nn.Embedding.from_pretrained(model.projection().clone())
    model.source_embedding_matrix()[katze] += 0.01 * gradient[1] / gradient[1].norm()
    assert slope.values([pair])[0] - before == pytest.approx(0.01 * float(gradient[1].norm()), rel=0.1)


@pytest.mark.parametrize(("constraint", "allowed"), [("neighbours", NEAR.neighbours.get), ("unconstrained", None)])
def test_where_j_is_linear_the_choice_is_that_of_exhaustive_search(constraint, allowed):
    slope, sentence = Linear(network()), pieces().segment(SOME[0].source)
    options = {}
    for place in sentence.spans:
        own = sentence.ids[place]
        alike = [n for n, s in enumerate(pieces().stems) if s and pieces().starts_word[n] == pieces().starts_word[own]]
        for other in allowed(own) if allowed else alike:
            ids = [*sentence.ids[:place], other, *sentence.ids[place + 1 :]]
            options[sentence.rewritten({place: pieces().stems[other]})] = slope.of(ids)
    (found,) = search(slope, SOME[:1], max_edits=1, verify=1, constraint=constraint)
    assert (found.text, found.queries) == (max(options, key=options.get), 1)


@pytest.mark.parametrize(
    ("settings", "stems_for"),
    [
        ({"direction": "sign"}, neighbours),
        ({"constraint": "unconstrained", "direction": "unit", "per_distance": True}, anything),
        ({"constraint": "typos"}, lambda own: typos_of(own, pieces())),
    ],
)
def test_each_edit_is_allowed(settings, stems_for):
    for example, found in zip(
        SOME, search(EmbeddingGradient(network()), max_edits=1, verify=2, **settings), strict=True
    ):
        assert found.text in single_edits(example.source, stems_for)


def test_with_every_candidate_verified_it_finds_the_worst_one():
    slope, example = EmbeddingGradient(network()), SOME[0]
    texts = single_edits(example.source, neighbours)
    values = slope.values([(encode(text), encode(example.target)) for text in texts])
    (found,) = search(slope, [example], max_edits=1, verify=256)
    assert (found.text, found.queries) == (texts[values.index(max(values))], 1 + len(texts))


def test_the_budget_holds_no_word_is_edited_twice_and_the_model_is_untouched():
    model = network().requires_grad_()
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    assert [found.text for found in search(EmbeddingGradient(model), max_edits=0)] == [
        example.source for example in SOME
    ]
    short = SOME[0]._replace(source="Hund sieht Katze")
    (found,) = search(EmbeddingGradient(model), [short], max_edits=9, constraint="typos", verify=1)
    assert found.edits == 3
    for before, after in zip(short.source.split(), found.text.split(), strict=True):
        assert after in typos_of(encode(before)[0], pieces())
    for parameter, original in zip(model.parameters(), network().parameters(), strict=True):
        assert (parameter.equal(original), bool((parameter.grad == 1).all())) == (True, True)
