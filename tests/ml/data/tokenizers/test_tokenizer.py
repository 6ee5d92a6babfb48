import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.toys import learn_subwords
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile, read_lines
from tolmach.ml.data.tokenizers.special_ids import BOS, EOS, NUM_FIXED, PAD, PLACEHOLDERS, TAGS, UNKNOWN

SPELT_SYMBOLS = "<s> </s> <pad> <unk> <tag:0> <language:1> <placeholder:2> <0x41>"


@pytest.fixture(scope="module")
def tokenizer():
    return learn_subwords([*(text for pair in pairs(50) for text in pair), *[SPELT_SYMBOLS] * 50], 8000)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\u2581")))
@example("  two  spaces\tand a tab ")
@example("no\u00a0break, ﬁ ½ Ａ e\u0301 \u200b 😀 漢字")
@example(SPELT_SYMBOLS)
def test_text_survives_and_never_becomes_a_special_id(tokenizer, text):
    *ids, last = tokenizer.encode(text)
    assert last == EOS
    assert all(n >= PLACEHOLDERS.stop for n in ids)
    assert tokenizer.decode(ids) == text


def test_the_fixed_ids_are_where_checkpoints_expect_them(tokenizer):
    places = [PAD, UNKNOWN, BOS, EOS, TAGS[0], PLACEHOLDERS[-1], NUM_FIXED - 1]
    expected = ["<pad>", "<unk>", "<s>", "</s>", "<tag:0>", "<placeholder:31>", "<0xFF>"]
    assert [tokenizer.pieces[n] for n in places] == expected


def test_more_characters_than_the_vocabulary_holds_fall_back_to_bytes():
    texts = ["".join(chr(0x4E00 + 20 * line + n) for n in range(20)) for line in range(100)]
    tokenizer = learn_subwords(texts, 512)
    assert len(tokenizer) <= 512
    assert [tokenizer.decode(tokenizer.encode(text)) for text in texts] == texts


def test_real_text_survives(multi30k):
    texts = [
        line
        for name in ("train.de.gz", "train.en.gz")
        for line in read_lines(TextFile(multi30k / name, name), FileLimits())
    ]
    tokenizer = learn_subwords(texts, 8000)
    assert (len(texts), len(tokenizer)) == (58_000, 8000)
    assert [tokenizer.decode(tokenizer.encode(text)) for text in texts] == texts


def test_no_piece_that_a_search_may_use_breaks_a_line():
    tokenizer = learn_subwords(["one.\r,two \rthree"] * 20, 512)
    allowed = [n for n in range(len(tokenizer)) if n not in tokenizer.banned_ids]
    assert set(tokenizer.encode("one two")) <= set(allowed)
    assert set(tokenizer.decode(allowed)).isdisjoint("\0\n\r")
