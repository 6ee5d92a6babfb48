import codecs

import polib
import pytest
from lxml import etree

from tests.ml.translation.models import Scripted, Wild
from tests.support.needs import exchange_files
from tolmach.ml.corpora.stored import Languages
from tolmach.ml.errors import InputError
from tolmach.ml.translation.documents.kinds import open_document

PO = """\
# Ours.
msgid ""
msgstr "Language: {language}\\nContent-Type: text/plain; charset=ISO-8859-1\\n{forms}"

msgid "old"
msgstr "schön"

#: a.py:1
#, python-format
msgid "go %(n)d\\n"
msgstr ""

msgid "one file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#~ msgid "gone"
#~ msgstr ""
"""


def translated(name, content, target="de", model=None):
    model = model or Scripted(lambda source: [source.upper()])
    document = open_document(name, content if isinstance(content, bytes) else content.encode())
    found = model.pipeline.translate([unit.text for unit in document.units], document.options)
    return document.write([own.text for own in found], Languages(source="en", target=target))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_text_keeps_its_lines_and_says_that_it_is_now_utf_8(encoding):
    text = "schön ist es hier. ja\r\n\r\n  für dich"
    assert translated("a.TXT", text.encode(encoding)) == codecs.BOM_UTF8 + text.upper().encode()


def test_a_page_gets_its_new_language_and_encoding():
    page = '<html lang="en"><meta charset="iso-8859-1"><p>café</p></html>'
    assert (
        translated("a.html", page.encode("latin-1")).decode()
        == '<html lang="de"><meta charset="utf-8"><p>CAFÉ</p></html>'
    )


@pytest.mark.parametrize(
    ("language", "forms", "plurals"),
    [
        ("de", "Plural-Forms: nplurals=2; plural=n != 1;", ["ONE FILE", "%d FILES"]),
        ("ru", "Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;", ["ONE FILE", "%d FILES", "%d FILES"]),
        ("ar", "", ["%d FILES", "ONE FILE", *["%d FILES"] * 4]),
        ("ja", "", ["%d FILES"]),
    ],
)
def test_a_catalogue_keeps_its_translations_and_gets_fuzzy_new_ones_in_all_forms(language, forms, plurals):
    content = PO.format(language=language, forms=forms).encode("latin-1")
    catalogue = polib.pofile(translated("a.po", content, language).decode())
    old, new, plural, gone = catalogue
    assert (old.msgstr, old.fuzzy, gone.msgstr, catalogue.header) == ("schön", False, "", "Ours.")
    assert (new.msgstr, new.flags, new.occurrences) == ("GO %(n)d\n", ["fuzzy", "python-format"], [("a.py", "1")])
    assert (list(plural.msgstr_plural.values()), plural.fuzzy) == (plurals, True)


def test_xliff_1_gets_targets_for_review_with_their_codes():
    source = (
        'go <g id="1">now</g> <bpt id="2">&lt;b&gt;</bpt>fast<ept id="2">&lt;/b&gt;</ept> <ph id="3">br</ph> &amp; on'
    )
    document = (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2"><file source-language="en"{}><body>'
        '<trans-unit id="a"><source>old</source><target>alt</target></trans-unit><!-- note -->'
        '<group translate="no"><trans-unit id="b"><source>name</source></trans-unit></group>'
        f'<trans-unit id="c"><source>{source}</source>{{}}<note>hi</note></trans-unit></body></file></xliff>'
    )
    inner = source.replace("go ", "GO ").replace("now", "NOW").replace("fast", "FAST").replace(" on", " ON")
    target = f'<target state="needs-review-translation" state-qualifier="mt-suggestion">{inner}</target>'
    assert translated("a.xlf", document.format("", "")).decode().splitlines()[1] == document.format(
        ' target-language="de"', target
    )


def test_xliff_2_likewise():
    document = (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en"{}><file id="f"><unit id="u">'
        '<segment{}><source>go <pc id="1">now</pc> <mrk id="m" translate="no">me</mrk></source>{}'
        "</segment></unit></file></xliff>"
    )
    target = '<target>GO <pc id="1">NOW</pc> <mrk id="m" translate="no">me</mrk></target>'
    expected = document.format(' trgLang="de"', ' state="translated" subState="tolmach:needs-review"', target)
    assert translated("a.xliff", document.format("", "", "<target/>")).decode().splitlines()[1] == expected


def test_real_files_come_back_complete_from_any_model():
    folder, units = exchange_files(), 0
    for path in [*folder.glob("xliff/*"), *folder.glob("po/*")]:
        units += len(open_document(path.name, path.read_bytes()).units)
        content = translated(path.name, path.read_bytes(), model=Wild(1, reserved=False))
        assert open_document(path.name, content).units == []
        if path.suffix == ".xlf":
            assert len(etree.fromstring(content).findall(".//{*}source")) == len(
                etree.parse(path).findall(".//{*}source")
            )
    assert units > 50


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.docx", b"PK", "must end in .txt"),
        ("a.txt", b" \n", "is empty"),
        ("a.txt", b"a\0b\0\0c", "NUL"),
        ("a.po", b"hello", "not PO"),
        ("a.xlf", b"<tmx/>", "not XLIFF"),
        ("a.xlf", b"<xliff>", "not well-formed"),
        ("a.xlf", b'<!DOCTYPE xliff [<!ENTITY e SYSTEM "own.txt">]><xliff>&e;</xliff>', "not well-formed"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        open_document(name, content)


def test_a_catalogues_rare_escapes_stay_and_a_missing_form_is_filled():
    header = 'msgid ""\nmsgstr "Plural-Forms: nplurals=3; plural=n%3;"\n\n'
    entries = (
        'msgid "\\033[1mgo\\a \\\\a"\nmsgstr ""\n\nmsgid "a"\nmsgid_plural "b"\nmsgstr[0] "\\x41"\nmsgstr[1] "c"\n'
    )
    output = translated("a.po", header + entries).decode()
    assert 'msgid "\\033[1mgo\\a \\\\a"\nmsgstr "\\033[1mGO\\a \\\\a"' in output
    assert 'msgstr[0] "\\x41"\nmsgstr[1] "c"\nmsgstr[2] "B"' in output


def test_xliff_keeps_line_breaks_and_escaped_html():
    source = 'one\n\nsee &lt;a href="x"&gt;this&lt;/a&gt;&lt;br&gt;wrapped\n      line'
    output = translated("a.xlf", f"<xliff><file><trans-unit><source>{source}</source></trans-unit></file></xliff>")
    assert etree.fromstring(output).findtext(".//target") == 'ONE\n\nSEE <a href="x">THIS</a><br>WRAPPED LINE'
