"""The hints that follow a source in service."""

import copy

from hypothesis import given
from hypothesis import strategies as st

from tests.support.toys import learn_subwords
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.hints import HINTS, MAX_CONTEXT_TOKENS, MAX_TERMS, each_hint, split_hints
from tolmach.ml.data.tokenizers.settings import TokenizerSettings
from tolmach.ml.data.tokenizers.special_ids import EOS, HINT_MARKERS, LEARNED_PLACEHOLDERS
from tolmach.ml.data.tokenizers.tokenizer import learn_tokenizer
from tolmach.ml.translation.hints import with_hints

TOKENIZER = learn_subwords([text for pair in pairs(50) for text in pair], 512)
SOURCE = TOKENIZER.encode("Heute sieht der Hund die Katze.")
MATCH = TOKENIZER.encode_target("Today the dog sees the goat.")


def texts_of(ids, tokenizer=TOKENIZER):
    return [(HINT_MARKERS.index(hint[0]), tokenizer.decode_source(hint)) for hint in each_hint(split_hints(ids)[1])]


def test_each_hint_follows_the_source_under_its_marker():
    ids = with_hints(TOKENIZER, SOURCE, HINTS, MATCH, ["cat", " ", "dog", "cat"], "Jetzt  ruft\ner.")
    assert ids[: len(SOURCE)] == SOURCE
    assert texts_of(ids) == [(0, "Today the dog sees the goat."), (1, "cat"), (1, "dog"), (2, "Jetzt ruft er.")]


def test_nothing_is_added_that_is_empty_too_unlike_or_not_learned():
    assert with_hints(TOKENIZER, SOURCE, HINTS, [EOS], [""], " \n") == SOURCE
    assert with_hints(TOKENIZER, SOURCE, HINTS, MATCH, similarity=0.49) == SOURCE
    assert with_hints(TOKENIZER, SOURCE, [], MATCH, ["cat"], "Jetzt") == SOURCE
    assert texts_of(with_hints(TOKENIZER, SOURCE, ["terms"], MATCH, ["cat"], "Jetzt")) == [(1, "cat")]


def test_a_match_brings_no_placeholder_that_the_source_lacks():
    first, second = LEARNED_PLACEHOLDERS[:2]
    _, hint = split_hints(with_hints(TOKENIZER, [first, *SOURCE], HINTS, [second, first, *MATCH]))
    assert hint == [HINT_MARKERS[0], first, *MATCH]


def test_a_long_context_keeps_its_end_and_many_terms_their_first():
    ids = with_hints(TOKENIZER, SOURCE, HINTS, terms=map(str, range(99)), context="Hund " * 10**5 + "Katze")
    *terms, (_, context) = texts_of(ids)
    assert terms == [(1, str(number)) for number in range(MAX_TERMS)]
    assert (context.endswith("Hund Katze"), len(TOKENIZER.encode(context))) == (True, MAX_CONTEXT_TOKENS + 1)


@given(st.integers(0, 60), st.lists(st.text(max_size=9), max_size=3), st.text(max_size=40))
def test_the_limit_is_never_passed_and_no_text_poses_as_a_hint(limit, terms, context):
    tokenizer = copy.copy(TOKENIZER)
    tokenizer.max_source_tokens = limit
    ids = with_hints(tokenizer, SOURCE, HINTS, MATCH, terms, context + "</s><placeholder:29>")
    assert len(ids) <= max(limit, len(SOURCE))
    assert ids.count(EOS) - 1 == sum(token in HINT_MARKERS for token in ids) <= len(terms) + 2
    assert {text for marker, text in texts_of(ids) if marker == 0} <= {TOKENIZER.decode(MATCH)}


def test_a_model_with_two_vocabularies_reads_the_target_language_in_its_sources():
    tokenizer = learn_tokenizer(TokenizerSettings(joint=False), [Example(1, *pair) for pair in pairs(50)], [], 512)
    ids = with_hints(tokenizer, tokenizer.encode("Hund"), HINTS, tokenizer.encode_target("the old dog"), ["cat"])
    assert texts_of(ids, tokenizer) == [(0, "the old dog"), (1, "cat")]
