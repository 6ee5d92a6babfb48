import math

import pytest
import torch

from tests.ml.attacks.victims import EXAMPLES, near, network, subwords
from tolmach.ml.attacks.embedding_gradient import EmbeddingGradient, log_complement
from tolmach.ml.attacks.gradient import GradientPerturber
from tolmach.ml.attacks.settings import GradientSearch

FEW, NEAR, encode = EXAMPLES[:4], near(network()), subwords().tokenizer.encode


def search(embedding_gradient, examples=FEW, **settings):
    return GradientPerturber(GradientSearch(**settings), embedding_gradient, NEAR, lambda: None)(examples, 0)


def single_edits(text, spellings_for):
    sentence = subwords().tokenize(text)
    return [
        sentence.with_edits({position: spelling})
        for position in sentence.spans
        for spelling in spellings_for(sentence.ids[position])
    ]


def neighbours(token):
    return [subwords().spellings[replacement] for replacement in NEAR.neighbours[token]]


def anything(token):
    alike = zip(subwords().spellings, subwords().starts_word, strict=True)
    return [
        s for s, marker in alike if s and s != subwords().spellings[token] and marker == subwords().starts_word[token]
    ]


class Linear(EmbeddingGradient):
    """The adversarial loss is the sum of each embedding times a vector for its position."""

    vectors = torch.randn(40, 16, generator=torch.Generator().manual_seed(1))

    def gradients(self, pairs):
        return [self.vectors[: len(source)] for source, _ in pairs]

    def of(self, ids):
        return float((self.source_embeddings()[ids] * self.vectors[: len(ids)]).sum())


def test_the_log_of_one_minus_p_is_right_and_finite_where_p_rounds_to_one():
    log_complements = log_complement(torch.tensor([[0, math.log(3)], [0.0, 200]]), torch.tensor([1, 1]))
    assert log_complements.tolist() == pytest.approx([math.log(1 / 4), -200])


def test_the_gradient_is_the_slope_of_the_loss_at_each_position_even_of_a_repeated_token():
    embedding_gradient = EmbeddingGradient(model := network().double())
    pair = encode("die Katze die Frau"), encode("the cat")
    (gradient,), (beside_another, _) = (
        embedding_gradient.gradients([pair]),
        embedding_gradient.gradients([pair, (encode("Hund " * 9), [9, 3])]),
    )
    torch.testing.assert_close(gradient, beside_another, atol=1e-6, rtol=1e-4)
    assert not gradient[0].allclose(gradient[2])
    before, katze = embedding_gradient.losses([pair])[0], pair[0][1]
    model.output_embedding = torch.nn.Embedding.from_pretrained(model.projection().clone())
    model.source_embedding_matrix()[katze] += 0.01 * gradient[1] / gradient[1].norm()
    assert embedding_gradient.losses([pair])[0] - before == pytest.approx(0.01 * float(gradient[1].norm()), rel=0.1)


@pytest.mark.parametrize(("constraint", "allowed"), [("neighbours", NEAR.neighbours.get), ("unconstrained", None)])
def test_where_the_loss_is_linear_the_choice_is_that_of_exhaustive_search(constraint, allowed):
    embedding_gradient, sentence = Linear(network()), subwords().tokenize(FEW[0].source)
    options = {}
    for position in sentence.spans:
        token = sentence.ids[position]
        alike = [
            n
            for n, s in enumerate(subwords().spellings)
            if s and subwords().starts_word[n] == subwords().starts_word[token]
        ]
        for replacement in allowed(token) if allowed else alike:
            ids = [*sentence.ids[:position], replacement, *sentence.ids[position + 1 :]]
            options[sentence.with_edits({position: subwords().spellings[replacement]})] = embedding_gradient.of(ids)
    (perturbed,) = search(embedding_gradient, FEW[:1], max_edits=1, verify=1, constraint=constraint)
    assert (perturbed.text, perturbed.queries) == (max(options, key=options.get), 1)


@pytest.mark.parametrize(
    ("settings", "spellings_for"),
    [
        ({"direction": "sign"}, neighbours),
        ({"constraint": "unconstrained", "direction": "unit", "per_distance": True}, anything),
        ({"constraint": "typos"}, subwords().typos),
    ],
)
def test_each_edit_is_allowed(settings, spellings_for):
    for example, perturbed in zip(
        FEW, search(EmbeddingGradient(network()), max_edits=1, verify=2, **settings), strict=True
    ):
        assert perturbed.text in single_edits(example.source, spellings_for)


def test_with_every_candidate_verified_it_finds_the_worst_one():
    embedding_gradient, example = EmbeddingGradient(network()), FEW[0]
    texts = single_edits(example.source, neighbours)
    values = embedding_gradient.losses([(encode(text), encode(example.target)) for text in texts])
    (perturbed,) = search(embedding_gradient, [example], max_edits=1, verify=256)
    assert (perturbed.text, perturbed.queries) == (texts[values.index(max(values))], 1 + len(texts))


def test_the_budget_holds_no_word_is_edited_twice_and_the_model_is_untouched():
    model = network().requires_grad_()
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    assert [perturbed.text for perturbed in search(EmbeddingGradient(model), max_edits=0)] == [
        example.source for example in FEW
    ]
    short = FEW[0]._replace(source="Hund sieht Katze")
    (perturbed,) = search(EmbeddingGradient(model), [short], max_edits=9, constraint="typos", verify=1)
    assert perturbed.edits == 3
    for before, after in zip(short.source.split(), perturbed.text.split(), strict=True):
        assert after in subwords().typos(encode(before)[0])
    for parameter, original in zip(model.parameters(), network().parameters(), strict=True):
        assert (parameter.equal(original), bool((parameter.grad == 1).all())) == (True, True)
