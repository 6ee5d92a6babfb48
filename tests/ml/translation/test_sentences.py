import re
import unicodedata

import pytest
import sentencex
from hypothesis import given
from hypothesis import strategies as st

from tests.ml.translation.models import Scripted, tokenizer
from tolmach.ml.translation.segmentation import _ONE_SENTENCE

BITS = [
    "Dr. ",
    "It ends. ",
    '"Yes!" ',
    "\r\n",
    "\n\n",
    "\t",
    "\u2028",
    "\xa0",
    "。",
    "😀",
    "%s",
    "<b>",
    "</b>",
    "3. ",
    "\x1c",
]
TEXTS = st.lists(
    st.sampled_from(BITS) | st.text(st.characters(exclude_categories=["Cs"]), max_size=12), max_size=25
).map("".join)


@given(TEXTS, st.booleans())
def test_a_model_that_copies_gives_back_every_character_and_every_line(text, reserved):
    def solid(own):
        return [unicodedata.normalize("NFD", re.sub(r"[\W▁]|</?b>", "", line)).lower() for line in own.splitlines()]

    assert solid(Scripted(reserved=reserved, limit=20).text(text, split="lines_and_sentences")) == solid(text)


@pytest.mark.parametrize("language", ["en", "el", "hy", "my", "th", "ar", "zh"])
def test_the_splitter_would_cut_no_text_that_is_not_shown_to_it(language):
    for start in range(0, 0x10000, 0x400):
        passed = [sign for sign in map(chr, range(start, start + 0x400)) if _ONE_SENTENCE.fullmatch(f"{sign} The")]
        assert len(sentencex.get_sentence_boundaries(language, " The dog".join(passed) + " ran.")) == 1


def test_six_sentences_go_in_one_batch_and_come_back_with_their_white_space():
    model = Scripted(lambda source: [source.upper()])
    text = '  Dr. Lee came at 5 p.m. today.  He sat!\r\n\r\n\tWhy? "Go. Now." (It rains.)\n'
    assert model.text(text) == text.upper()
    assert model.read == ["Dr. Lee came at 5 p.m. today.", "He sat!", "Why?", "Go.", "Now.", "It rains."]
    assert model.searches == 1


def test_blank_texts_keep_their_places():
    assert [own.text for own in Scripted()("Hello", "", "Bye", " \n")] == ["Hello", "", "Bye", " \n"]


@pytest.mark.parametrize(
    "line", ["the old dog, " * 600, "x" * 5000, "猫" * 2100], ids=["words", "one word", "no spaces"]
)
def test_a_very_long_line_is_translated_whole_in_parts(line):
    assert len(tokenizer().encode(line)) > 2000
    model = Scripted(limit=50)
    assert model.text(line) == line
    assert max(len(tokenizer().encode(part)) for part in model.read) <= 50


def test_sentences_get_a_space_where_their_script_had_none():
    assert Scripted(lambda _: ["Hi."], source="zh").text("你好。世界！") == "Hi. Hi."


@pytest.mark.parametrize(
    ("split", "read"), [("sentences", ["A dog runs.", "It sits."]), ("none", ["A dog runs. It sits."])]
)
def test_splitting_can_be_narrowed(split, read):
    (model := Scripted())("A dog\nruns. It sits.", split=split)
    assert model.read == read


def test_decomposed_accents_reach_the_model_composed():
    (model := Scripted())("scho\u0308n")
    assert model.read == ["schön"]
