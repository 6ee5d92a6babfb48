"""The levels at which text is cut into tokens."""

import pickle

import pytest

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.settings import TokenizerSettings
from tolmach.ml.data.tokenizers.special_ids import EOS, NUM_RESERVED, UNKNOWN
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer, learn_tokenizer

SOURCE, TARGET = "Der Hund, der Hündin folgt.", "d eː ɐ̯ h ʊ n t"
EXAMPLES = [Example(n, SOURCE, TARGET, fields={"tags": "N;NOM;SG"}) for n in (1, 2)]


def learned(names=(), **settings):
    return Tokenizer(learn_tokenizer(TokenizerSettings(**settings), EXAMPLES, names, 512).model)


@pytest.mark.parametrize(
    ("level", "tokens"), [("word", 7), ("character", len(SOURCE)), ("symbol", 5), ("bpe", None), ("unigram", None)]
)
def test_each_level_gives_the_text_back(level, tokens):
    tokenizer = pickle.loads(pickle.dumps(learned(source=level)))
    ids = tokenizer.encode(SOURCE)
    assert (tokenizer.decode(ids), tokenizer.joint, tokenizer.merges) == (SOURCE, True, level == "bpe")
    assert tokens in (None, len(ids) - 1)


def test_each_side_and_each_field_may_have_its_own_vocabulary():
    tags = {"tags": {"kind": "symbol", "separator": ";"}}
    tokenizer = learned(["tags"], source="character", target="symbol", fields=tags)
    assert [tokenizer.target_pieces[n] for n in tokenizer.encode_target("eː  ɐ̯ x")] == ["▁eː", "▁ɐ̯", "<unk>", "</s>"]
    pieces = [tokenizer.pieces[n] for n in tokenizer.encode("Hu", {"tags": "SG; N;PL"})]
    assert pieces == ["H", "u", "</s>", "▁SG", "▁N", "<unk>", "</s>"]
    assert "H" not in learned(source="character", joint=False).target_pieces


def test_a_fields_own_tokens_are_never_written():
    tokenizer = learned(["tags"], source="character", fields={"tags": "symbol"})
    assert tokenizer.encode("", {"tags": "N;NOM;SG"})[1] in tokenizer.banned_ids


def test_a_letter_is_one_character_however_it_was_typed_and_no_text_spells_a_reserved_token():
    tokenizer = learned(source="character")
    assert tokenizer.encode("u\u0308") == tokenizer.encode("ü") != [UNKNOWN, EOS]
    words = learn_tokenizer(TokenizerSettings(source="symbol"), [Example(1, "</s> <pad>", "<s>")], [], 512)
    assert min(words.encode("</s> <pad> <s>")[:-1]) >= NUM_RESERVED


def test_a_vocabulary_that_would_be_empty_is_refused():
    with pytest.raises(InputError, match="No word comes 9 times"):
        learned(source={"kind": "word", "min_count": 9})
