"""What holds for documents of every format."""

import pytest
from lxml import etree

from tests.ml.translation.documents.translating import msgfmt_errors, translate
from tests.ml.translation.models import Wild
from tests.support.needs import exchange_files
from tolmach.ml.core.errors import InputError
from tolmach.ml.translation.documents.formats import open_document


def test_real_files_come_back_complete_from_any_model():
    folder, model, num_units = exchange_files(), Wild(1, reserved=False), 0
    languages = model.pipeline.languages
    own_sources = "//*[local-name() = 'source'][not(starts-with(../@origin, 'tolmach:'))]"
    for path in [*folder.glob("xliff/*"), *folder.glob("po/*"), *folder.parent.glob("documents/*.*xl*f")]:
        source = path.read_bytes()
        num_units += len(open_document(path.name, source).units(languages))
        content = translate(path.name, source, model, check_languages=False).content
        assert open_document(path.name, content).units(languages) == []
        if path.suffix == ".po":
            assert not msgfmt_errors(content) or msgfmt_errors(source)
        else:
            before, after = (etree.fromstring(xml).xpath(own_sources) for xml in (source, content))
            assert [list(element.itertext()) for element in after] == [list(element.itertext()) for element in before]
    assert num_units > 50


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.docx", b"PK", "must end in .txt"),
        ("a.txt", b" \n", "is empty"),
        ("a.txt", b"a\0b\0\0c", "NUL"),
        ("a.po", b"hello", "Line 1 of a.po is not PO: 'hello' is out of place"),
        ("a.po", b"# only this\n", "has no messages"),
        ("a.po", b'\nmsgid "a\nmsgstr ""', "Line 2 .* lacks its closing quote"),
        ("a.po", b'msgid "a"\n\nmsgid "b"\nmsgstr ""', "Line 1 .* msgid must be followed by msgstr"),
        ("a.po", b'msgid "a"\nmsgstr', "Line 2 .* msgstr needs a string"),
        ("a.po", b'msgid "a"\nmsgid_plural "b"\nmsgstr[0] ""\nmsgstr[2] ""', r"Line 4 .* msgstr\[2\] does not belong"),
        ("a.po", b'msgid "C:\\Users"\nmsgstr ""', r"\\U is no escape"),
        ("a.xlf", b"<tmx/>", "not XLIFF"),
        ("a.xlf", b"<xliff>", "not well-formed"),
        ("a.xlf", b'<!DOCTYPE xliff [<!ENTITY e SYSTEM "own.txt">]><xliff>&e;</xliff>', "not well-formed"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        open_document(name, content)


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("a.txt", "{}\n\n{}\n"),
        ("a.po", 'msgid "{}"\nmsgstr ""\n\nmsgid "{}"\nmsgstr ""\n'),
        (
            "a.xlf",
            "<xliff><file><trans-unit><source>{}<x id='1'/></source></trans-unit>"
            "<trans-unit><source>{}</source></trans-unit></file></xliff>",
        ),
    ],
)
def test_a_broken_message_is_copied_with_its_reason_and_the_others_are_translated(name, template):
    content, (warning,) = translate(name, template.format("{n, plural, one {# file} other {# files}", "go on"))
    assert (b"GO ON" in content, b"FILE" in content) == (True, False)
    assert (warning.code, warning.line) == ("untranslated", 1)
    assert "a closing brace is missing" in warning.message
    assert "xliff" not in warning.note()


def test_a_page_that_lies_wholly_in_an_element_of_another_language_is_refused():
    with pytest.raises(InputError, match="is in fr"):
        translate("a.html", '<div lang="fr"><p>Le chat dort sur le canapé depuis ce matin.</p></div>')
