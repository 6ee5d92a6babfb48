"""gettext catalogues, checked by `msgfmt` and read back by another parser."""

import codecs
import re

import polib
import pytest

from tests.ml.translation.documents.translating import case, msgfmt_errors, translate, translated_text, without_origins
from tests.ml.translation.models import Scripted, Wild, shouting
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.documents.formats import open_document
from tolmach.ml.translation.documents.po_syntax import write_field

HEADER = r"""msgid ""
msgstr ""
"Language: de\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=2; plural=n != 1;\n"

"""


def entry(msgid, plural=None, flags="", context=""):
    lines = (
        [f"#, {flags}"] * bool(flags)
        + [write_field("msgctxt", context)] * bool(context)
        + [write_field("msgid", msgid)]
    )
    lines += [write_field("msgid_plural", plural), 'msgstr[0] ""', 'msgstr[1] ""'] if plural else ['msgstr ""']
    return "\n".join(lines) + "\n\n"


def checked(name, content, model=None):
    """Return the translated catalogue as another parser reads it, once gettext has accepted it."""
    output = translate(name, content, model, check_languages=False).content
    assert msgfmt_errors(output) == ""
    return polib.pofile(output.decode())


def syntaxes(content, target="de"):
    units = open_document("a.po", content.encode()).units(LanguagePair(source="en", target=target))
    return [unit.syntax for unit in units]


def test_the_case_of_specifiers():
    def swapping(source):
        return [source.upper().replace("X1", "?").replace("X2", "X1").replace("?", "X2")]

    model = Scripted(swapping, source="de", target="en")
    swapped, macro, grouped, qt, date, label, wrapped = (e.msgstr for e in checked(*case("specifiers.po"), model))
    assert swapped == "EIN MANN HÄLT IN DER %2$d EINEN %1$s."
    assert ("%<PRIu64>" in macro, "%'d" in grouped, "%m" in grouped, "%L1" in qt) == (True,) * 4
    assert (date, label) == ("%d.%m.%Y", "&HUNDE SPIELEN")
    assert "Ein Mann mit einem roten Hut steht vor einem Haus und liest ein Buch." in model.read
    assert wrapped.endswith("BUCH.\n")


def test_the_case_of_a_comment_without_a_space():
    assert translated_text(*case("comment.po")).startswith("#no space after the sign\n")
    assert not msgfmt_errors(translate(*case("comment.po")).content)


def test_the_case_of_russian_plurals():
    model = shouting(target="ru")
    (files,) = checked(*case("russian-plural.po"), model)
    assert list(files.msgstr_plural.values()) == ["%d FILES"] * 3
    assert set(model.read) == {"21 files", "2 files", "5 files"}


def test_all_but_the_new_translations_comes_back_as_it_was_spelt():
    before = r"""# Ours.
#, fuzzy
msgid ""
msgstr "Language: de_AT\nContent-Type: text/plain; charset=UTF-8\nPlural-Forms: nplurals=2; plural=n != 1;\n"

#: a.c:1   b.c:2
#, fuzzy,c-format
#| msgid "older"
msgid   "o" "ld"
msgstr "sch\303\266n" ""

#, fuzzy, c-format
#~| msgid "going"
#~ msgid "gone"
#~ msgstr ""

#.note
#: a.py:1
{}
#| msgctxt "before"
#| msgid "went"
msgctxt "verb"
msgid ""
"go %(n)d\n"
msgstr "{}"
# The end.
"""
    output = translated_text("a.po", before.format("#, python-format\n#, no-wrap", ""))
    assert without_origins(output) == before.format("#, fuzzy, python-format, no-wrap", r"GO %(n)d\n")


@pytest.mark.parametrize(
    "content",
    [
        'msgid "go on"\nmsgstr ""',
        'msgid "go on" msgstr ""',
        '  msgid\n"go"\n\n" on"\n\tmsgstr""\n',
        'msgid "go \\\non"\nmsgstr ""\n',
        'domain "app"\nmsgid "go\\040\\x6fn"\nmsgstr ""\n',
        '#!x\n#\n#no space\n#~\n#|\nmsgid "go on"\nmsgstr "" # after it\n',
        'msgctxt ""\nmsgid "go on"\nmsgstr ""\n',
    ],
)
@pytest.mark.parametrize("header", ["", HEADER])
def test_a_file_is_read_as_gettext_reads_it(header, content):
    output = translate("a.po", header + content).content
    assert b'\nmsgstr "GO ON"' in output
    assert output.count(b"Language: de") == 1
    assert not msgfmt_errors(output) or "domain" in content  # where the header is another domain's


@pytest.mark.parametrize(
    ("encoding", "newline", "new_newline"),
    [("utf-8-sig", "\n", "\n"), ("utf-16", "\r\n", "\r\n"), ("iso-8859-1", "\r\n", "\r\n"), ("utf-8", "\r", "\n")],
)
def test_any_encoding_becomes_utf_8_without_a_bom(encoding, newline, new_newline):
    body = HEADER + 'msgid "old"\nmsgstr "schön"\n\n'
    content = (body.replace("UTF-8", encoding) + entry("go")).replace("\n", newline).encode(encoding)
    output = translate("a.po", content).content
    assert (
        re.sub(rb"# Tolmach: origin[^\n]*\n", b"", output)
        == (body + '#, fuzzy\nmsgid "go"\nmsgstr "GO"\n\n').replace("\n", new_newline).encode()
    )
    assert not output.startswith(codecs.BOM_UTF8)


def test_escaped_bytes_of_an_old_encoding_become_their_characters():
    content = HEADER.replace("UTF-8", "ISO-8859-1") + 'msgid "old"\nmsgstr "sch\\366n \\\\366"\n\n' + entry("go")
    assert checked("a.po", content)[0].msgstr == "schön \\366"


def test_rare_escapes_stay_and_a_missing_form_is_filled():
    header = 'msgid ""\nmsgstr "Plural-Forms: nplurals=3; plural=n%3;"\n\n'
    entries = (
        'msgid "\\033[1mgo\\a \\"on\\""\nmsgstr ""\n\nmsgid "a"\nmsgid_plural "be"\nmsgstr[0] "\\x41"\nmsgstr[1] "c"'
    )
    output = translated_text("a.po", header + entries)
    assert 'msgstr "\\033[1mGO\\a \\"ON\\""' in output
    assert 'msgstr[0] "\\x41"\nmsgstr[1] "c"\nmsgstr[2] "BE"' in output


@pytest.mark.parametrize("rule", ["", "nplurals=INTEGER; plural=EXPRESSION;", "nplurals=2; plural=(n != 1);"])
@pytest.mark.parametrize(
    ("language", "read"),
    [
        ("de", ["one file", "2 files"]),
        ("ru", ["21 files", "2 files", "5 files"]),
        ("pl", ["one file", "2 files", "5 files"]),
        ("fa", ["0 files", "2 files"]),
        ("ar", ["0 files", "one file", "2 files", "3 files", "11 files", "100 files"]),
        ("ja", ["2 files"]),
    ],
)
def test_a_template_gets_the_forms_of_its_language_each_from_the_right_source(rule, language, read):
    header = (
        f'#, fuzzy\nmsgid ""\nmsgstr "Language: \\nContent-Type: text/plain; charset=CHARSET\\nPlural-Forms: {rule}"\n'
    )
    model = shouting(target=language)
    catalogue = checked("a.pot", header + entry("one file", "%d files", "c-format"), model)
    assert sorted(model.read) == sorted(read)
    assert list(catalogue[0].msgstr_plural.values()) == ["ONE FILE" if "one" in s else "%d FILES" for s in read]
    assert catalogue.metadata["Language"] == language


@pytest.mark.parametrize(
    ("language", "singular", "plural", "flags", "first_form"),
    [
        ("ru", "%d file", "%d files", "c-format", "%d FILE"),
        ("ru", "this file", "these files", "", "THIS FILE"),
        ("ru", "a file in %s", "files in %s: %d", "", "FILES IN %s: %d"),
        ("de", "a file in %s", "files in %s: %d", "c-format", "A FILE IN %s"),
        ("de", "a file in %s", "%d files in %s", "c-format", "%d FILES IN %s"),
        ("de", "a file", "%d files", "python-format", "%d FILES"),
        ("de", "a file", "%d files", "lua-format", "%d FILES"),
        ("de", "a file in %2$s", "%1$d files in %2$s", "c-format", "%1$d FILES IN %2$s"),
        ("de", "a file", "%(n)d files", "python-format", "A FILE"),
        ("de", "drop %(name)s", "drop %(n)d files", "python-format", "DROP %(n)d FILES"),
        ("de", "a file in {place}", "{n} files in {place}", "python-brace-format", "A FILE IN {place}"),
        ("de", "a file in %2", "%1 files in %2", "kde-format", "A FILE IN %2"),
    ],
)
def test_the_form_for_one_has_the_arguments_that_it_needs(language, singular, plural, flags, first_form):
    (files,) = checked("a.po", entry(singular, plural, flags), shouting(target=language))
    assert files.msgstr_plural[0] == first_form


@pytest.mark.parametrize("expression", ["__import__('os').getpid()", "n/0", "n+5", "n" + "*n" * 2000, "(" * 99])
def test_a_rule_that_is_none_is_replaced(expression):
    header = HEADER.replace("n != 1", expression)
    assert checked("a.po", header + entry("a", "b")).metadata["Plural-Forms"] == "nplurals=2; plural=(n != 1);"


def test_what_cannot_be_translated_is_reported():
    content = HEADER + entry("one\n", "many") + entry("default:LTR") + entry("translator-credits")
    uneven, direction, names = checked("a.po", content)
    assert (uneven.translated(), direction.msgstr, names.msgstr) == (False, "default:LTR", "translator-credits")
    assert [warning.code for warning in translate("a.po", content).warnings] == ["untranslated"] * 3


@pytest.mark.parametrize(
    ("flags", "formats"),
    [
        ("c-format", {"c"}),
        ("no-c-format", set()),
        ("possible-c-format, no-wrap", {"c"}),
        ("fuzzy,python-brace-format , no-python-format, range: 1..5", {"python-brace"}),
        ("qt-format qt-plural-format", {"qt", "qt-plural"}),
    ],
)
def test_an_entrys_flags_are_its_formats(flags, formats):
    assert syntaxes(entry("a", flags=flags))[0].formats == formats


@pytest.mark.parametrize(
    ("header", "messages", "mark"),
    [
        ("X-Accelerator-Marker: ~", ["_Open"], "~"),
        ("X-Qt-Contexts: true", ["Open"], "&"),
        ("", ["_Open", "Save _As", "The key user_id is missing"], "_"),
        ("", ["E_xit"], "_"),
        ("", ["~File", "Show ~all"], "~"),
        ("", ["&Open", "Cut & paste"], "&"),
        ("", ["Invalid _id", "_exit failed", "Set GIT_DIR", "Max_size is 0", "Define _GNU_SOURCE"], None),
        ("", ["Use _Bool", *(f"The key user_{letter} is missing" for letter in "abcde")], None),
        ("", ["AT&T", "About ~5 minutes"], None),
    ],
)
def test_the_accelerator_is_decided_for_the_whole_file(header, messages, mark):
    content = f'msgid ""\nmsgstr "{header}"\n' + "".join(map(entry, messages))
    assert {syntax.accelerator for syntax in syntaxes(content)} == {mark}


def test_a_label_keeps_one_accelerator_and_an_identifier_its_underscore():
    catalogue = checked("a.po", "".join(map(entry, ["_Open", "Save _As", "Set the user_name"])))
    assert [message.msgstr for message in catalogue] == ["_OPEN", "SAVE _AS", "SET THE user_name"]


def test_every_warning_is_a_comment_and_none_piles_up():
    model, content = Scripted(), HEADER + "".join(f"# Mine.\n{entry(f'the dog sees cat {n}')}" for n in range(120))
    output, warnings = translate("a.po", content, model)
    assert (len(warnings), warnings[1].code, warnings[1].line, warnings[1].unit) == (
        120,
        "untranslated",
        12,
        "the dog sees cat 1",
    )
    catalogue = checked("a.po", output)
    assert re.sub("Tolmach: origin.*\n", "", catalogue[119].tcomment) == (
        'Tolmach: [untranslated] A sentence has been left untranslated. "the dog sees cat 119"\nMine.'
    )
    catalogue[0].msgstr = catalogue[1].msgstr = ""
    assert translated_text("a.po", str(catalogue), model).count("Tolmach: [") == 120
    assert (
        translated_text("a.po", str(catalogue), Scripted(lambda _: ["der Hund sieht die Katze"])).count(
            "Tolmach: [untr"
        )
        == 118
    )


MESSAGES = {
    "c": ["read %s at %5.2f of %lu", "\nall %d%% done: %m\n", "take %.*s from %<PRIu64>", "put %2$s in %1$s"],
    "python": ["read %s at %d", "got %(n)d of %(all)s now\n"],
    "python-brace": ["read {name} at {0}", "use {{ and {n:>4} here"],
    "java": ["it''s {0} of {1,number}"],
    "csharp": ["read {0} at {1:N2}"],
    "javascript": ["read %s at %d"],
    "php": ["read %s at %05d"],
    "perl-brace": ["read {name} now"],
    "sh": ["read $name at ${place}"],
    "qt": ["&Read %1 at %L2"],
    "kde": ["read %1 at %2"],
    "lisp": ["read ~A at ~D"],
    "no-c": ["all 100% done\n\n", "\n\n  wrapped over\n  two lines.\n"],
}


@pytest.mark.parametrize("seed", range(12))
def test_gettext_accepts_whatever_the_model_writes(seed):
    entries = [
        entry(message, plural, f"{flag}-format", context=f"{flag} {bool(plural)}")
        for flag, messages in MESSAGES.items()
        for message in messages
        for plural in (None, message)
    ]
    catalogue = checked("a.po", "".join(entries), Wild(seed, reserved=seed % 2, target=["de", "ru", "ja"][seed % 3]))
    assert all(message.msgstr or all(message.msgstr_plural.values()) for message in catalogue)


def test_a_catalogue_is_read_in_its_charset_and_refused_if_it_is_damaged():
    messages = 'msgid "price"\nmsgstr "5 €"\n\n' + entry("size")
    output, warnings = translate("a.po", (HEADER.replace("UTF-8", "ISO-8859-15") + messages).encode("iso8859-15"))
    assert 'msgstr "5 €"' in output.decode()
    assert "encoding_guessed" not in [warning.code for warning in warnings]
    with pytest.raises(InputError, match="not valid UTF-8"):
        open_document("a.po", (HEADER + messages).encode() + b"# sch\xf6n\n")
