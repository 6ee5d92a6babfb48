"""Where a text is cut into sentences, and that its layout comes back."""

import re
import unicodedata

import pytest
import sentencex
from hypothesis import given
from hypothesis import strategies as st

from tests.ml.translation.models import Scripted, shouting, tokenizer
from tolmach.ml.translation.sentences.segmentation import _ONE_SENTENCE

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
    def letters_by_line(lines):
        return [unicodedata.normalize("NFD", re.sub(r"[\W▁]|</?b>", "", line)).lower() for line in lines.splitlines()]

    assert letters_by_line(
        Scripted(reserved=reserved, limit=20).text(text, split="lines_and_sentences")
    ) == letters_by_line(text)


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
    assert [translation.text for translation in Scripted()("Hello", "", "Bye", " \n")] == ["Hello", "", "Bye", " \n"]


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


def read(text, language="en", **options):
    (model := Scripted(source=language, target="fr"))(text, **options)
    return model.read


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Ein Kind feiert seinen 5. Geburtstag.", "de"),
        ("Ein Fan des 1. FC Köln steht da.", "de"),
        ("EIN KIND FEIERT SEINEN 5. GEBURTSTAG.", "de"),
        ("ein kind feiert seinen 5. geburtstag.", "de"),
        ("Am 3. Okt. kam Ludwig XIV. Richtung Paris.", "de"),
        ("Die Fa. Meier zahlt inkl. Versand, d. h. alles.", "de"),
        ("Han kom den 3. maj.", "da"),
        ("It is approx. 5 km, e.g. Paris to Lyon.", "en"),
        ("Bonjour M. Dupont.", "fr"),
        ("Wir grüßen den 1000. Besucher.", "de"),
        ("3. Oktober ist frei.", "de"),
        ('He asked "Why?" and left.', "en"),
        ("It is good (really?) or bad.", "en"),
        ("Dogs, cats, etc. are welcome.", "en"),
        ("Type . to end it.", "en"),
    ],
)
def test_ordinals_and_abbreviations_end_no_sentence(text, language):
    assert read(text, language) == [text]


@pytest.mark.parametrize(
    ("first", "second", "language"),
    [
        ("Es gibt Version 5.", "Dann kam er.", "de"),
        ("Das war 2020.", "Hunde liefen.", "de"),
        ("Mehr steht auf Seite 12.", "Weitere Hunde liefen.", "de"),
        ("ein hund läuft.", "eine frau singt.", "de"),
        ("It ends at 5.", "Dogs run.", "en"),
    ],
)
def test_a_sentence_may_end_with_a_number_and_begin_without_a_capital(first, second, language):
    assert read(f"{first} {second}", language) == [first, second]


def test_a_pattern_ends_no_sentence():
    assert read("See www.a.org/b?C and %.2f or `a. B` now.") == ["See X1 and X2 or X3 now."]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Ein Mann mit einem roten Hut steht vor\neinem Haus und liest ein Buch.\n", "de"),
        ("Ein Mann mit Hut steht vor dem großen\r\nHaus und liest ein Buch.", "de"),
        ("A dog\nruns.", "en"),
        ("The train that leaves in the morning goes to\nBerlin and comes back at night.", "en"),
        ("- The first item of this list is so long that\n  it goes on in a second line", "en"),
        ("  -a, --all   show also those entries which\n                start with a dot", "en"),
        ("> The train that leaves early will\n> come back at night.", "en"),
        ("THE SOFTWARE IS PROVIDED WITHOUT WARRANTY\nOF ANY KIND WHATSOEVER.", "en"),
    ],
)
def test_a_wrapped_sentence_is_one_sentence_and_is_wrapped_again(text, language):
    model = shouting(source=language, target="fr")
    output = model.text(text)
    assert len(model.read) == 1
    assert "\n" not in model.read[0]
    assert [word for word in output.lower().split() if word != ">"] == [
        w for w in text.lower().replace("ß", "ss").split() if w != ">"
    ]
    assert re.findall(r"\r?\n[ >]*", output) == re.findall(r"\r?\n[ >]*", text)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("First line\nSecond line", "en"),
        ("Sign in\nSign up\nTurn on", "en"),
        ("Shopping list\nmilk\neggs\nThat is all.", "en"),
        ("Installation notes for the new server\nDownload the package.", "en"),
        ("a man runs in the park with his old dog\na woman sings a song in the street", "en"),
        ("Ein Mann mit einem roten Hut steht da\nEine Frau singt.", "de"),
        ("A dog runs.\nthe cat sits.", "en"),
        ("Sign in\nCreate an account to save your work.", "en"),
        ("Things that you will need for the\n- trip\n- stay.", "en"),
    ],
)
def test_lists_headings_and_a_sentence_to_a_line_stay_lines(text, language):
    assert read(text, language) == text.replace("- ", "").split("\n")


def test_a_heading_stays_apart_from_a_line_of_two_sentences():
    text = "Installation notes for the new server\nDownload it. Then start it."
    assert read(text) == ["Installation notes for the new server", "Download it.", "Then start it."]


@pytest.mark.parametrize("layout", ["{}[1] {}", "{}¹ {}", "{}|{}", "{{0}} {}|[1,19] {}", '"{}" *{}*'])
def test_footnote_marks_the_bars_of_plural_forms_and_marks_around_a_whole_sentence_stay(layout):
    model, text = shouting(), layout.format("A dog runs.", "It sits.")
    assert (model.text(text), model.read[-1]) == (text.upper(), "It sits.")


def test_every_line_break_can_be_taken_for_an_end():
    assert read("A dog\nruns.", split="lines_and_sentences") == ["A dog", "runs."]


@pytest.mark.parametrize(
    "text", ["Name\tOld age\nAnn\t5", "| Name | Old age |\n|---|---|\n| Ann | 5 |", "Name    Old age\nAnn     5"]
)
def test_each_cell_of_a_table_is_translated_alone(text):
    model = shouting()
    assert (model.text(text), model.read) == (text.upper(), ["Name", "Old age", "Ann"])


@pytest.mark.parametrize(
    "marker",
    [
        "- ",
        "* ",
        "• ",
        "> ",
        ">> ",
        "## ",
        "1. ",
        "12) ",
        "(a) ",
        "iv) ",
        "1.2.3 ",
        "  - [x] ",
        "> 1. ",
        "→ ",
        "2.3 ",
        "[1] ",
        "i. ",
        ">",
    ],
)
def test_a_marker_stays_and_is_not_seen(marker):
    model = Scripted(lambda _: ["Ein Hund."])
    assert model.text(f"{marker}A dog.\n{marker}A dog.") == f"{marker}Ein Hund.\n{marker}Ein Hund."
    assert model.read == ["A dog."]


@pytest.mark.parametrize("split", ["auto", "none"])
def test_a_sentence_that_had_to_be_cut_says_so(split):
    text = "Oh.\n\n" * (split == "auto") + "the old dog, " * 40 + "and the cat."
    (translation,) = shouting(limit=50)(text, split=split)
    assert [(w.code, w.start, w.end) for w in translation.warning_details] == [
        ("cut_in_parts", text.index("the"), len(text))
    ]


def test_a_sentence_too_long_for_the_splitter_is_reported_but_a_long_paragraph_is_not():
    assert [w.code for w in shouting(limit=1000)("the old dog, " * 600)[0].warning_details] == ["cut_in_parts"]
    assert shouting()("The old dog sits. " * 500)[0].warnings == []
