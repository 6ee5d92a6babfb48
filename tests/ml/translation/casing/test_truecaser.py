"""The model reads each sentence in its usual case, and the translation follows the source's."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ml.translation.models import Scripted
from tests.support.toys import learn_subwords
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.languages.case_tables import CaseTable, add_to_base, learn_case_tables
from tolmach.ml.translation.casing.truecaser import Truecaser
from tolmach.ml.translation.passages import OBJECT_CHAR
from tolmach.ml.translation.words import join_words, split_words

PAIRS = [
    ("Heute läuft ein Hund über die Wiese.", "Today a dog runs across the meadow."),
    ("Dort steht ein Mann im weißen T-Shirt auf der Straße.", "There a man in a white shirt stands in the street."),
    ("Hier spielen zwei Kinder mit Hut am Wasser.", "Here two children with a hat play by the water."),
    ("Jetzt steht der Junge dort und will nicht laufen.", "Now the boy stands there and does not want to walk."),
    ("Dann läuft eine junge Frau durch New York.", "Then a young woman walks through New York."),
    ("Bitte öffnen Sie die Tür nicht.", "Please do not open the door."),
    ("Leider kann ich die Datei nicht speichern.", "Sadly I can't save the file as it is new."),
    ("Nun hat Tom ein iPhone aus den USA.", "Now Tom has an iPhone from the USA."),
    ("Das ist der Name der Pumpe aus Stahl.", "That is the name of the pump of stainless steel."),
    ("Es gibt einen Fehler und eine ungültige Warnung.", "There is an error, and a warning for us who print lines."),
    ("Man sieht das Haus in London.", "We see the white house in London, and call it a bug."),
]
DE_EN, EN_DE = LanguagePair(source="de", target="en"), LanguagePair(source="en", target="de")


def tables_of(pairs, languages=DE_EN):
    return learn_case_tables((languages, Example(1, *pair)) for pair in pairs)


@cache
def tokenizer():
    return learn_subwords([text for pair in PAIRS for text in pair] * 5, 1200)


@pytest.fixture(params=["table", "vocabulary"])
def tables(request):
    return tables_of(PAIRS * 3) if request.param == "table" else {}


def respelt(text, change):
    words = split_words(text)
    for word, spelling in zip(words, change([word.text for word in words]), strict=True):
        word.text = spelling
    return join_words(words)


def read(truecaser, text):
    _, case = truecaser.truecase([word.text for word in split_words(text)])
    return respelt(text, lambda words: truecaser.truecase(words)[0]), case


def written(truecaser, source, output):
    source_words = [word.text for word in split_words(source)]
    return respelt(output, lambda words: truecaser.recase(words, truecaser.truecase(source_words)[1], source_words))


@pytest.mark.parametrize(("case", "convert"), [("upper", str.upper), ("lower", str.lower), ("title", str.title)])
@pytest.mark.parametrize(
    ("languages", "text"),
    [
        (DE_EN, "Ein Hund läuft über die Wiese."),
        (DE_EN, "Ein Mann im weißen T-Shirt steht auf der Straße."),
        (DE_EN, "Eine junge Frau läuft durch New York."),
        (DE_EN, "Tom hat ein iPhone aus den USA."),
        (DE_EN, "Zwei Kinder spielen mit der Wasserpumpe."),
        (EN_DE, "Do not open the door."),
        (EN_DE, "Now I can't see Tom in London."),
        (EN_DE, "Call us in New York."),
    ],
)
def test_the_model_reads_an_odd_case_as_the_usual_one(tables, languages, text, case, convert):
    assert read(Truecaser.of(tokenizer(), languages, tables), convert(text)) == (text, case)


@pytest.mark.parametrize(
    ("languages", "text", "usual"),
    [
        (DE_EN, "Ein Hund Läuft über die Wiese.", ("Ein Hund läuft über die Wiese.", "title")),
        (DE_EN, "EIN MANN STEHT AUF DER STRAßE.", ("Ein Mann steht auf der Straße.", "upper")),
        (DE_EN, "DER JUNGE LÄUFT.", ("Der Junge läuft.", "upper")),
        (DE_EN, "Ein hund läuft über die wiese.", ("Ein Hund läuft über die Wiese.", "usual")),
        (DE_EN, "ein hund läuft. eine frau steht.", ("Ein Hund läuft. Eine Frau steht.", "lower")),
        (DE_EN, "Ein HUND läuft NICHT.", ("Ein Hund läuft nicht.", "usual")),
        (EN_DE, "The Dog Runs through the Meadow", ("The dog runs through the meadow", "title")),
        (EN_DE, "PUMP, WATER, STAINLESS STEEL", ("Pump, water, stainless steel", "upper")),
        (EN_DE, "SAVE", ("Save", "upper")),
        (EN_DE, "SAVE THE PDF FROM NASA AS XML", ("Save the PDF from NASA as XML", "upper")),
        (EN_DE, "THE US CAN CALL US AT 7 AM", ("The US can call us at 7 AM", "upper")),
        (EN_DE, "THE iPhone IS 5 kg", ("The iPhone is 5 kg", "upper")),
        (EN_DE, "Do NOT open", ("Do not open", "usual")),
        (EN_DE, "WARNING: it is new", ("Warning: it is new", "usual")),
        (EN_DE, "It runs (THIS IS A BUG).", ("It runs (this is a bug).", "usual")),
    ],
)
def test_mixed_cases_are_put_right(tables, languages, text, usual):
    assert read(Truecaser.of(tokenizer(), languages, tables), text) == usual


@pytest.mark.parametrize(
    ("languages", "text"),
    [
        *((DE_EN, source) for source, _ in PAIRS),
        *((EN_DE, target) for _, target in PAIRS),
        *((DE_EN, text) for text in ("Zwei Kinder", "Ein Hund", "Ein Mann mit Hut", "Ein Mann beim Laufen")),
        *((DE_EN, text) for text in ("Öffnen Sie die Tür.", "ein Hund läuft", "Ich mag Tom.")),
        *((EN_DE, text) for text in ("OK", "PDF", "US", "USB LED", "XYZZ", "New York", "Welcome to New York")),
        *(
            (EN_DE, text)
            for text in (
                "The WHO and the US use IT.",
                "Print the FILE",
                "NUM lines",
                "Run a SELECT query",
                "use the PUMP",
            )
        ),
        *((EN_DE, text) for text in ("The QUXO is open.", "Henry VIII is here.", f"{OBJECT_CHAR} is open", "3 lines")),
        *((EN_DE, text) for text in ("打开 PDF", "使用 london", "გამარჯობა tom.", "OPEN שלום")),
    ],
)
def test_usual_text_is_left_alone(tables, languages, text):
    assert read(Truecaser.of(tokenizer(), languages, tables), text) == (text, "usual")


def test_a_usual_sentence_takes_no_table_apart(monkeypatch):
    truecaser = Truecaser.of(tokenizer(), DE_EN, tables_of(PAIRS))
    monkeypatch.setattr(CaseTable, "counts", lambda self: pytest.fail("The table was needed."))
    assert written(truecaser, "Ein Hund läuft über die Wiese.", "A dog runs.") == "A dog runs."
    with pytest.raises(pytest.fail.Exception):
        read(truecaser, "EIN HUND LÄUFT.")


@pytest.mark.parametrize(
    ("languages", "source", "output", "recased"),
    [
        (EN_DE, "THE STREET", "Die Straße", "DIE STRASSE"),
        (EN_DE, "THE iPhone IS 5 kg", "Das iPhone hat 5 kg", "DAS iPhone HAT 5 kg"),
        (LanguagePair(source="en", target="tr"), "THE DOOR", "Bir kapı", "BİR KAPI"),
        (LanguagePair(source="en", target="el"), "THE DOOR", "Η πόρτα ή το τσάι", "Η ΠΟΡΤΑ Ή ΤΟ ΤΣΑΪ"),
        (LanguagePair(source="en", target="ka"), "THE DOOR", "კარი", "კარი"),
        (LanguagePair(source="en", target="tr"), "open the door.", "Işık İçin", "ışık için"),
        (DE_EN, "ein hund läuft in london.", "A dog runs in London.", "a dog runs in london."),
        (DE_EN, "wenn ich laufe", "When I walk", "when I walk"),
        (DE_EN, "ein Hund läuft in London.", "A dog runs in London.", "a dog runs in London."),
        (DE_EN, "mit Tom laufen", "Tom walks", "Tom walks"),
        (DE_EN, "dann läuft der Hund", "I see the dog", "I see the dog"),
        (EN_DE, "cannot open file", "Kann die Datei nicht öffnen", "kann die Datei nicht öffnen"),
        (EN_DE, "cannot open file", "Datei kann nicht öffnen", "Datei kann nicht öffnen"),
        (EN_DE, "invalid name", "Ungültige Datei", "ungültige Datei"),
        (EN_DE, "unknown name", "Unbekannter Name", "unbekannter Name"),
        (EN_DE, "name is new", "Name ist neu", "Name ist neu"),
        (EN_DE, "stack overflow", "Stapelüberlauf", "Stapelüberlauf"),
        (EN_DE, "saving failed", "Speichern der Datei", "Speichern der Datei"),
        (EN_DE, "open the door.", "Öffnen Sie die Tür.", "öffnen Sie die Tür."),
        (EN_DE, "you can see", "Sie sehen", "Sie sehen"),
        (EN_DE, "Save File As", "Datei speichern unter", "Datei speichern unter"),
        (DE_EN, "Ein Hund Läuft Am Wasser", "A man's dog runs in the USA", "A Man's Dog Runs In The USA"),
        (DE_EN, "Ein Hund Läuft am Wasser", "A dog runs by the water", "A Dog Runs by the Water"),
        (DE_EN, "Zwei Kinder", "Two children", "Two children"),
        (DE_EN, f"{OBJECT_CHAR} läuft", "Running", "Running"),
    ],
)
def test_the_output_follows_the_source(tables, languages, source, output, recased):
    assert written(Truecaser.of(tokenizer(), languages, tables), source, output) == recased


@pytest.mark.parametrize(
    ("language", "usual", "capitals"),
    [
        ("tr", "Bu ışık İzmir için yanar.", "BU IŞIK İZMİR İÇİN YANAR."),
        ("el", "Ο σκύλος τρέχει στην Αθήνα.", "Ο ΣΚΥΛΟΣ ΤΡΕΧΕΙ ΣΤΗΝ ΑΘΗΝΑ."),
        ("ru", "Собака бежит в Москву.", "СОБАКА БЕЖИТ В МОСКВУ."),
    ],
)
def test_a_table_gives_back_what_capitals_hide(language, usual, capitals):
    languages = LanguagePair(source=language, target="en")
    tables = tables_of([(usual, "It is so.")] * 3, languages)
    assert read(Truecaser.of(tokenizer(), languages, tables), capitals) == (usual, "upper")


@pytest.mark.parametrize("has_table", [True, False])
def test_a_model_of_small_letters_gets_those(has_table):
    pairs = [(source.lower(), target.lower()) for source, target in PAIRS]
    small = learn_subwords([text for pair in pairs for text in pair], 700)
    truecaser = Truecaser.of(small, DE_EN, tables_of(pairs) if has_table else {})
    for source, output in {"Ein Hund.": "A dog.", "ein hund.": "a dog.", "EIN HUND.": "A DOG."}.items():
        assert read(truecaser, source)[0] == "ein hund."
        assert written(truecaser, source, "a dog.") == output


def test_a_model_from_one_case_to_usual_text_keeps_its_output():
    for convert in (str.lower, str.upper):
        truecaser = Truecaser.of(tokenizer(), DE_EN, tables_of((convert(source), target) for source, target in PAIRS))
        assert read(truecaser, "Ein Hund läuft.")[0] == convert("Ein Hund läuft.")
        assert written(truecaser, convert("Ein Hund läuft."), "A dog runs.") == "A dog runs."


def test_tuning_on_small_letters_does_not_hide_capitals_from_a_base_that_reads_them():
    tables = add_to_base(tables_of((source.lower(), target) for source, target in PAIRS), {})
    truecaser = Truecaser.of(tokenizer(), DE_EN, tables)
    assert [read(truecaser, text)[0] for text in ("Ein Hund läuft.", "ein hund")] == ["Ein Hund läuft.", "ein hund"]


def test_a_model_within_one_language_is_left_to_deal_with_case():
    truecaser = Truecaser.of(tokenizer(), LanguagePair(source="de", target="de-CH"), {})
    assert read(truecaser, "ein hund läuft.") == ("ein hund läuft.", "usual")
    assert written(truecaser, "ein hund läuft.", "Ein Hund läuft.") == "Ein Hund läuft."


def test_the_pipeline_translates_the_usual_form_and_keeps_protected_spans(tables):
    outputs = {"Do not open the door.": "Öffnen Sie die Tür nicht.", "Save X1 now.": "Speichern Sie X1 jetzt."}
    model = Scripted(lambda source: [outputs[source]], truecaser=Truecaser.of(tokenizer(), EN_DE, tables))
    assert model.text("DO NOT OPEN THE DOOR.") == "ÖFFNEN SIE DIE TÜR NICHT."
    assert model.text("SAVE {file_name} NOW.") == "SPEICHERN SIE {file_name} JETZT."
    assert model.text("Do NOT open the door.") == "Öffnen Sie die Tür NICHT."


WORDS = st.sampled_from(
    [
        *"Ein HUND läuft STRASSE ß ẞ İ I i ǅ ΐ new York 7 1ST AM s T das , . - ' ! : 猫 iPhone".split(),
        OBJECT_CHAR,
        "X" * 99,
    ]
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from([DE_EN, EN_DE]), st.lists(WORDS, min_size=1, max_size=6), st.lists(WORDS, max_size=4))
def test_nothing_but_case_ever_changes(languages, source, output):
    def letters(words):
        return [word.replace("İ", "i").lower().upper().casefold() for word in words]

    truecaser = Truecaser.of(tokenizer(), languages, {})
    spellings, case = truecaser.truecase(source)
    assert letters(spellings) == letters(source)
    assert len(recased := truecaser.recase(output, case, source)) == len(output)
    assert letters(word for word in recased if word.isascii()) == letters(
        word for word, new in zip(output, recased, strict=True) if new.isascii()
    )
