"""Reading a memory's entries from users' files, and writing them as TMX."""

from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.memory_entries import SignedEntry
from tolmach.ml.data.corpora.memories import MemoryReader
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.data.formats.tmx_entries import write_tmx
from tolmach.ml.translation.documents.po_plurals import PluralRule
from tolmach.ml.translation.options import MessageSyntax


@pytest.fixture
def reader(tmp_path):
    def reader(name, content, source="en", target="de"):
        (path := tmp_path / name).write_bytes(content.encode())
        return MemoryReader([TextFile(path, name)], LanguagePair(source=source, target=target), FileLimits())

    return reader


@pytest.fixture
def read(reader):
    return lambda *arguments, **languages: [entry[:3] for entry in reader(*arguments, **languages).entries()]


def tmx(*units):
    return f'<tmx version="1.4"><header srclang="en"/><body>{"".join(units)}</body></tmx>'


def unit(source, target, attributes="", properties="", language="de"):
    variants = f'<tuv xml:lang="en"><seg>{source}</seg></tuv><tuv xml:lang="{language}"><seg>{target}</seg></tuv>'
    return f"<tu {attributes}>{properties}{variants}</tu>"


def xliff(*units):
    file = f'<file source-language="en" target-language="de"><body>{"".join(units)}</body></file>'
    return f'<xliff version="1.2">{file}</xliff>'


def catalogue(language, messages):
    rule = PluralRule.of_language(language).header
    return f'msgid ""\nmsgstr "Language: {language}\\nPlural-Forms: {rule}\\n"\n\n{messages}'


def test_tmx_gives_authors_times_and_contexts_in_either_direction(reader):
    changed = 'creationid="ann" creationdate="20200101T000000Z" changeid="bob" changedate="20210203T040506Z"'
    content = tmx(
        unit("Open", "Öffnen", changed, '<prop type="x-context">menu</prop>'),
        unit("Open", "Offen", 'creationid="ann" creationdate="last week"', '<prop type="x-Context">0, 0</prop>'),
    )
    moment = datetime(2021, 2, 3, 4, 5, 6, tzinfo=UTC)
    assert list(reader("a.tmx", content).entries()) == [
        ("Open", "Öffnen", "menu", "bob", moment),
        ("Open", "Offen", "", "ann", None),
    ]
    assert next(reader("a.tmx", content, "de", "en").entries()) == ("Öffnen", "Open", "menu", "bob", moment)


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (
            '<bpt i="1">&lt;b&gt;</bpt>Save<ept i="1">&lt;/b&gt;</ept> <ph>%s</ph>',
            '<ph>%s</ph> <bpt i="1">&lt;b&gt;</bpt>sichern<ept i="1">&lt;/b&gt;</ept>',
            ("<b>Save</b> %s", "%s <b>sichern</b>"),
        ),
        (
            '<bpt i="1" x="7">{\\b </bpt>Save<ept i="1">}</ept> <ph x="8"/>',
            '<ph x="8"/> <bpt i="2" x="7">{\\b </bpt>sichern<ept i="2">}</ept><ph x="9"/>',
            ('<g id="1">Save</g> <x id="2"/>', '<x id="2"/> <g id="1">sichern</g>'),
        ),
        (
            "<hi>Save</hi><ph>&amp;nbsp;</ph>it",
            "<hi>Sichern</hi>",
            ('<g id="1">Save</g>\xa0it', '<g id="1">Sichern</g>'),
        ),
    ],
)
def test_the_inline_codes_of_tmx_are_kept(read, source, target, expected):
    assert read("a.tmx", tmx(unit(source, target))) == [(*expected, "")]


def test_xliff_gives_finished_units_with_their_keys_and_codes(read):
    content = xliff(
        '<trans-unit id="1" resname="save"><source>Save <x id="n"/> as <g id="b">new</g></source>'
        '<target>Als <g id="b">neu</g> sichern: <x id="n"/></target></trans-unit>',
        '<trans-unit id="2"><source>Go</source><target state="needs-review-translation">Los</target></trans-unit>',
        '<trans-unit id="3"><source>One. Two.</source>'
        '<seg-source><mrk mtype="seg" mid="1">One.</mrk> <mrk mtype="seg" mid="2">Two.</mrk></seg-source>'
        '<target><mrk mtype="seg" mid="1">Eins.</mrk> <mrk mtype="seg" mid="2">Zwei.</mrk></target></trans-unit>',
    )
    assert read("a.xlf", content) == [
        ('Save <x id="1"/> as <g id="2">new</g>', 'Als <g id="2">neu</g> sichern: <x id="1"/>', "save"),
        ("One.", "Eins.", ""),
        ("Two.", "Zwei.", ""),
    ]
    version_2 = (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en" trgLang="de"><file id="f">'
        '<unit id="1" name="quit"><segment><source><pc id="a">Quit</pc></source><target><pc id="a">Ende</pc></target>'
        "</segment></unit></file></xliff>"
    )
    assert read("a.xlf", version_2) == [('<g id="1">Quit</g>', '<g id="1">Ende</g>', "quit")]


def test_a_catalogue_keeps_both_translations_of_a_message_and_no_fuzzy_one(read):
    messages = (
        'msgctxt "menu"\nmsgid "Open"\nmsgstr "Öffnen"\n\nmsgid "Open"\nmsgstr "Offen"\n\n'
        '#, fuzzy\nmsgid "Close"\nmsgstr "Nah"\n\nmsgid "OK"\nmsgstr "OK"\n'
    )
    assert read("de.po", catalogue("de", messages)) == [
        ("Open", "Öffnen", "menu"),
        ("Open", "Offen", ""),
        ("OK", "OK", ""),
    ]


@pytest.mark.parametrize("language", ["de", "fr", "ru", "ja", "ar"])
def test_each_plural_form_has_the_source_by_which_a_document_looks_it_up(read, language):
    rule = PluralRule.of_language(language)
    forms = range(len(rule.numbers))
    messages = 'msgctxt "disk"\nmsgid "%d file"\nmsgid_plural "%d files"\n'
    messages += "".join(f'msgstr[{form}] "%d form {form}"\n' for form in forms)
    assert read("a.po", catalogue(language, messages), target=language) == [
        (rule.source(form, "%d file", "%d files", MessageSyntax())[0], f"%d form {form}", f"disk[{form}]")
        for form in forms
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "key,en,de\nmenu,Open,Öffnen\n,,\nstate,Open,Offen\n"),
        ("a.tsv", "de\ten\tContext\nÖffnen\tOpen\tmenu\nOffen\tOpen\tstate\n"),
        (
            "a.jsonl",
            '{"source": "Open", "target": "Öffnen", "context": "menu"}\n'
            '{"source": "Open", "target": "Offen", "context": "state"}\n',
        ),
    ],
)
def test_a_table_gives_contexts_in_a_column(read, name, content):
    assert read(name, content) == [("Open", "Öffnen", "menu"), ("Open", "Offen", "state")]


def test_a_text_that_is_too_long_is_counted_and_left_out(reader):
    memory_reader = reader("a.tmx", tmx(unit("a" * 10_001, "b"), unit("Yes", "Ja")))
    assert [entry.source for entry in memory_reader.entries()] == ["Yes"]
    assert memory_reader.report.skipped == {"too_long": 1}


@pytest.mark.parametrize(
    ("name", "content", "target", "message"),
    [
        ("a.po", catalogue("fr", 'msgid "Yes"\nmsgstr "Oui"\n'), "de", "declares en to fr"),
        ("a.po", catalogue("pt_BR", 'msgid "Yes"\nmsgstr "Sim"\n'), "pt-PT", "declares en to pt-BR"),
        ("a.tmx", tmx(unit("Yes", "Sim", language="pt-BR")), "pt-PT", "pt-BR"),
        ("a.po", catalogue("de", 'msgid "Yes"\nmsgstr ""\n'), "de", "no finished translation"),
        ("a.csv", "key,de\nmenu.yes,Ja\n", "de", "but none for en"),
        ("a.txt", "Yes\nNo\n", "de", "one language only"),
    ],
)
def test_a_file_without_the_memorys_languages_is_refused(read, name, content, target, message):
    with pytest.raises(InputError, match=message):
        read(name, content, target=target)


_AWKWARD = st.sampled_from([*"\r\n\t \x01\x1b\x1f\x85\ufeff\uffff%", "&#27;", "&amp;", "<b>", "]]>", "e\u0301"])
_TEXTS = st.lists(_AWKWARD | st.characters(codec="utf-8", min_codepoint=1), max_size=12).map("".join)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.lists(st.tuples(_TEXTS.filter(str.strip), _TEXTS.filter(str.strip), _TEXTS), min_size=1, max_size=4))
def test_an_export_reads_back_with_any_characters(reader, texts):
    moment = datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC)
    entries = [SignedEntry(*entry, 'Ann "A" <a@example.org>', moment) for entry in texts]
    for source, target in (("en", "de"), ("en", "en")):
        content = "".join(write_tmx(entries, LanguagePair(source=source, target=target)))
        assert list(reader("a.tmx", content, source, target).entries()) == entries
