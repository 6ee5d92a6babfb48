"""Tokens in their text, their neighbours, their typos, and random substitution."""

import pickle
from collections import Counter
from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.ml.attacks.victims import EXAMPLES, near, network, pieces, token
from tests.support.toys import learn_subwords
from tolmach.ml.attacks.neighbours import NEAREST, TYPO, NearVocabulary
from tolmach.ml.attacks.settings import Candidates, RandomSubstitution
from tolmach.ml.attacks.substitution import RandomPerturber
from tolmach.ml.attacks.vocabulary import SubwordVocabulary, misspell, typos_of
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
    found, distances = NearVocabulary.of(ROWS, pieces(), SEEN | {PAD, EOS}, chunk), []
    for own in SEEN:
        alike = [other for other in SEEN if pieces().starts_word[other] == pieces().starts_word[own]]
        nearest = sorted(alike, key=lambda other: -torch.cosine_similarity(ROWS[own], ROWS[other], 0))[:NEAREST]
        assert found.neighbours[own] == nearest[1:]
        distances += [float(ROWS[own].dist(ROWS[other])) for other in nearest]
    assert found.radius == pytest.approx(sum(distances) / len(distances))


def test_candidates_are_close_and_never_the_token_itself_even_beside_an_equal_row():
    rows = ROWS.clone()
    rows[token("Hund")] = rows[token("Katze")]
    found = NearVocabulary.of(rows, pieces(), SEEN)
    assert found.candidates(token("Hund"), Candidates())[0] == token("Katze")
    assert found.candidates(token("Katze"), Candidates(typos="always"))[-1] == TYPO
    lists = {own: found.candidates(own, Candidates()) for own in SEEN}
    assert [TYPO] in lists.values()
    for own, others in lists.items():
        assert others == [TYPO] or (others and all(o != own and rows[o].dist(rows[own]) < found.radius for o in others))
    assert [found.candidates(special, Candidates()) for special in (EOS, TAGS[0])] == [[EOS], [TAGS[0]]]


def test_scaling_the_embeddings_scales_only_the_radius_and_a_copy_is_the_same():
    scaled, copy = NearVocabulary.of(4 * ROWS, pieces(), SEEN), pickle.loads(pickle.dumps(NEAR))
    assert (scaled.within_radius, scaled.radius) == (NEAR.within_radius, pytest.approx(4 * NEAR.radius))
    assert (copy.within_radius, copy.radius) == (NEAR.within_radius, NEAR.radius)


def test_every_typo_is_new_and_no_piece_and_a_swap_leaves_the_last_letter():
    for own in (n for n, stem in enumerate(pieces().stems) if stem):
        for typo in typos_of(own, pieces()):
            assert typo[-1] == pieces().stems[own][-1]
            assert ("\u2581" * pieces().starts_word[own] + typo) not in pieces().tokenizer.pieces
    assert (typos_of(token("Hund"), pieces()), typos_of(token("die"), pieces())) == (["uHnd", "Hnud"], ["diee"])
    assert misspell(pieces().tokenizer.pieces.index("\u2581"), pieces(), Random()) == ""


def test_chinese_gets_a_homophone_and_a_mark_stays_with_its_letter():
    own = SubwordVocabulary(learn_subwords(["学生 किताबें"] * 20, 600))
    assert {"雪生", "学声"} <= set(typos_of(own.stems.index("学生"), own))
    assert typos_of(own.stems.index("किताबें"), own) == ["किताबेंबें"]


@given(TEXTS, st.floats(0, 1))
def test_only_whole_tokens_change_and_all_else_stays_as_written(text, rate):
    sentence = pieces().segment(text)
    assert sentence.rewritten({}) == text
    for place, (start, end) in sentence.spans.items():
        assert text[start:end] == pieces().stems[sentence.ids[place]]
        assert text[end : end + 1] != "\u0301"
    (found,) = substitute([Example(1, text, "")], rate=rate)
    assert (found.text == text) == (found.edits == 0)
    assert (len(found.text.split()), found.text.count("猫")) == (len(text.split()), text.count("猫"))
    assert "⁇" not in found.text


def test_the_tokens_after_one_that_is_spelt_in_bytes_are_still_found():
    sentence = pieces().segment("Hund 猫猫 sieht")
    assert [sentence.text[a:b] for a, b in sentence.spans.values()] == ["Hund", "sieht"]
    assert pieces().segment("Hund " * 2000).spans == {}


@pytest.mark.parametrize("budget", [0, 2, 100])
def test_a_budget_is_kept_with_edits_from_the_candidates(budget):
    sentence = pieces().segment(EXAMPLES[0].source)
    stems = RandomPerturber(RandomSubstitution(max_edits=budget), NEAR).edits(sentence, Random(0))
    assert len(stems) == min(budget, sentence.size)
    for place, stem in stems.items():
        own = sentence.ids[place]
        assert stem in ([pieces().stems[other] for other in NEAR.within_radius[own]] or typos_of(own, pieces()))


def test_a_rate_is_a_share_of_the_tokens_whatever_the_batch():
    found, tokens = substitute(EXAMPLES, rate=0.2), sum(pieces().segment(e.source).size for e in EXAMPLES)
    assert sum(perturbed.edits for perturbed in found) / tokens == pytest.approx(0.2, abs=0.01)
    assert substitute(EXAMPLES[7:8], rate=0.2) == found[7:8]
    assert [perturbed.text for perturbed in substitute(EXAMPLES, rate=0)] == [e.source for e in EXAMPLES]


def test_frequencies_follow_the_propensity_and_the_choice():
    settings = RandomSubstitution(propensity=0.9, choice="similar_length", candidates=Candidates(neighbours="all"))
    sentence, random = pieces().segment("die Lehrer"), Random(0)
    draws = [RandomPerturber(settings, NEAR).edits(sentence, random) for _ in range(8000)]
    for place, letters in enumerate([3, 6]):
        assert sum(place in stems for stems in draws) / 8000 == pytest.approx(0.9 * 11 / (12 * letters), abs=0.015)
    counts = Counter(stems[0] for stems in draws if 0 in stems)
    weights = {stem: 1 / (1 + abs(len(stem) - 3)) for stem in counts}
    for stem, count in counts.items():
        assert count / counts.total() == pytest.approx(weights[stem] / sum(weights.values()), abs=0.025)
