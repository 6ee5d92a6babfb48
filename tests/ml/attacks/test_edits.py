"""Tokens in their text, their neighbours, their typos, and random substitution."""

import pickle
from collections import Counter
from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.ml.attacks.victims import EXAMPLES, near, network, subwords, token
from tests.support.toys import learn_subwords
from tolmach.ml.attacks.neighbours import NUM_NEAREST, TYPO, NearVocabulary
from tolmach.ml.attacks.settings import Candidates, RandomSubstitution
from tolmach.ml.attacks.substitution import RandomPerturber
from tolmach.ml.attacks.vocabulary import EditableVocabulary
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.special_ids import EOS, PAD, TAGS

ROWS, NEAR = network().source_embedding_matrix(), near(network())
SEEN = set(NEAR.neighbours)
PARTS = ["Hund", "sieht", "die", "Ärztin", ".", "é", "e\u0301", "猫", "<unk>", "\u2581", " ", " ", "\t"]
TEXTS = st.lists(st.sampled_from(PARTS)).map("".join)


def substitute(examples, **settings):
    return RandomPerturber(RandomSubstitution(**settings), NEAR)(examples, 1)


@pytest.mark.parametrize("chunk", [1, 7, 1024])
def test_neighbours_and_radius_are_those_of_brute_force_in_chunks_of_any_size(chunk):
    near_vocabulary, distances = NearVocabulary.build(ROWS, subwords(), SEEN | {PAD, EOS}, chunk), []
    for source_token in SEEN:
        alike = [
            candidate for candidate in SEEN if subwords().starts_word[candidate] == subwords().starts_word[source_token]
        ]
        nearest = sorted(alike, key=lambda candidate: -torch.cosine_similarity(ROWS[source_token], ROWS[candidate], 0))[
            :NUM_NEAREST
        ]
        assert near_vocabulary.neighbours[source_token] == nearest[1:]
        distances += [float(ROWS[source_token].dist(ROWS[candidate])) for candidate in nearest]
    assert near_vocabulary.radius == pytest.approx(sum(distances) / len(distances))


def test_candidates_are_close_and_never_the_token_itself_even_beside_an_equal_row():
    rows = ROWS.clone()
    rows[token("Hund")] = rows[token("Katze")]
    near_vocabulary = NearVocabulary.build(rows, subwords(), SEEN)
    assert near_vocabulary.candidates(token("Hund"), Candidates())[0] == token("Katze")
    assert near_vocabulary.candidates(token("Katze"), Candidates(typos="always"))[-1] == TYPO
    by_token = {source_token: near_vocabulary.candidates(source_token, Candidates()) for source_token in SEEN}
    assert [TYPO] in by_token.values()
    for source_token, candidates in by_token.items():
        assert candidates == [TYPO] or (
            candidates
            and all(
                candidate != source_token and rows[candidate].dist(rows[source_token]) < near_vocabulary.radius
                for candidate in candidates
            )
        )
    assert [near_vocabulary.candidates(special, Candidates()) for special in (EOS, TAGS[0])] == [[EOS], [TAGS[0]]]


def test_scaling_the_embeddings_scales_only_the_radius_and_a_copy_is_the_same():
    scaled, copy = NearVocabulary.build(4 * ROWS, subwords(), SEEN), pickle.loads(pickle.dumps(NEAR))
    assert (scaled.within_radius, scaled.radius) == (NEAR.within_radius, pytest.approx(4 * NEAR.radius))
    assert (copy.within_radius, copy.radius) == (NEAR.within_radius, NEAR.radius)


def test_every_typo_is_new_and_no_piece_and_a_swap_leaves_the_last_letter():
    for editable in (n for n, spelling in enumerate(subwords().spellings) if spelling):
        for typo in subwords().typos(editable):
            assert typo[-1] == subwords().spellings[editable][-1]
            assert ("\u2581" * subwords().starts_word[editable] + typo) not in subwords().tokenizer.pieces
    assert (subwords().typos(token("Hund")), subwords().typos(token("die"))) == (["uHnd", "Hnud"], ["diee"])
    assert subwords().misspell(subwords().tokenizer.pieces.index("\u2581"), Random()) == ""


def test_chinese_gets_a_homophone_and_a_mark_stays_with_its_letter():
    vocabulary = EditableVocabulary(learn_subwords(["学生 किताबें"] * 20, 600))
    assert {"雪生", "学声"} <= set(vocabulary.typos(vocabulary.spellings.index("学生")))
    assert vocabulary.typos(vocabulary.spellings.index("किताबें")) == ["किताबेंबें"]


@given(TEXTS, st.floats(0, 1))
def test_only_whole_tokens_change_and_all_else_stays_as_written(text, rate):
    sentence = subwords().tokenize(text)
    assert sentence.with_edits({}) == text
    for position, (start, end) in sentence.spans.items():
        assert text[start:end] == subwords().spellings[sentence.ids[position]]
        assert text[end : end + 1] != "\u0301"
    (perturbed,) = substitute([Example(1, text, "")], rate=rate)
    assert (perturbed.text == text) == (perturbed.edits == 0)
    assert (len(perturbed.text.split()), perturbed.text.count("猫")) == (len(text.split()), text.count("猫"))
    assert "⁇" not in perturbed.text


def test_the_tokens_after_one_that_is_spelt_in_bytes_are_still_found():
    sentence = subwords().tokenize("Hund 猫猫 sieht")
    assert [sentence.text[a:b] for a, b in sentence.spans.values()] == ["Hund", "sieht"]
    assert subwords().tokenize("Hund " * 2000).spans == {}


@pytest.mark.parametrize("budget", [0, 2, 100])
def test_a_budget_is_kept_with_edits_from_the_candidates(budget):
    sentence = subwords().tokenize(EXAMPLES[0].source)
    edits = RandomPerturber(RandomSubstitution(max_edits=budget), NEAR).draw_edits(sentence, Random(0))
    assert len(edits) == min(budget, sentence.num_tokens)
    for position, spelling in edits.items():
        original = sentence.ids[position]
        assert spelling in (
            [subwords().spellings[neighbour] for neighbour in NEAR.within_radius[original]]
            or subwords().typos(original)
        )


def test_a_rate_is_a_share_of_the_tokens_whatever_the_batch():
    sources, tokens = substitute(EXAMPLES, rate=0.2), sum(subwords().tokenize(e.source).num_tokens for e in EXAMPLES)
    assert sum(perturbed.edits for perturbed in sources) / tokens == pytest.approx(0.2, abs=0.01)
    assert substitute(EXAMPLES[7:8], rate=0.2) == sources[7:8]
    assert [perturbed.text for perturbed in substitute(EXAMPLES, rate=0)] == [e.source for e in EXAMPLES]


def test_frequencies_follow_the_propensity_and_the_choice():
    settings = RandomSubstitution(propensity=0.9, choice="similar_length", candidates=Candidates(neighbours="all"))
    sentence, random = subwords().tokenize("die Lehrer"), Random(0)
    draws = [RandomPerturber(settings, NEAR).draw_edits(sentence, random) for _ in range(8000)]
    for position, letters in enumerate([3, 6]):
        assert sum(position in edits for edits in draws) / 8000 == pytest.approx(0.9 * 11 / (12 * letters), abs=0.015)
    counts = Counter(edits[0] for edits in draws if 0 in edits)
    weights = {spelling: 1 / (1 + abs(len(spelling) - 3)) for spelling in counts}
    for spelling, count in counts.items():
        assert count / counts.total() == pytest.approx(weights[spelling] / sum(weights.values()), abs=0.025)
