"""A document is translated only if it is in the model's languages."""

import pytest

from tests.ml.translation.documents.translating import case, translate, translated_text
from tests.ml.translation.models import shouting
from tolmach.ml.core.errors import InputError

GERMAN = "Ein Mann mit einem roten Hut steht vor einem Haus und liest ein Buch."
ENGLISH = "A man with a red hat is standing in front of a house and reading a book."
FRENCH = "Un homme avec un chapeau rouge se tient devant une maison et lit un livre."


def po(header, source, target=""):
    return "a.po", f'msgid ""\nmsgstr "{header}"\n\nmsgid "{source}"\nmsgstr "{target}"\n\nmsgid "Haus"\nmsgstr ""\n'


def xliff(attributes, source, target=""):
    unit = f"<trans-unit><source>{source}</source><target>{target}</target></trans-unit>"
    return "a.xlf", f"<xliff><file {attributes}>{unit}<trans-unit><source>Haus</source></trans-unit></file></xliff>"


def from_german():
    return shouting(source="de", target="en")


@pytest.mark.parametrize(
    "file",
    [
        case("french-source.xlf"),
        xliff('source-language="fr-CA"', "OK"),
        xliff('source-language="de"', FRENCH),
        xliff('source-language="de"/><file source-language="fr"', "OK"),
        ("a.xlf", '<xliff version="2.0" srcLang="fr"><file/></xliff>'),
        po("X-Source-Language: fr_FR", "OK"),
        po("", FRENCH),
        ("a.txt", FRENCH),
        ("a.md", f"# {FRENCH}"),
        ("a.html", '<html lang="fr"><p>OK</p>'),
        ("a.html", f'<html lang="de"><p>{FRENCH}</p>'),
        ("a.html", f'<html lang="en"><p>{FRENCH}</p>'),
    ],
)
def test_another_source_language_is_refused(file):
    with pytest.raises(InputError, match=r"is in fr(-..)? \(French\), but the model reads de \(German\)"):
        translate(*file, from_german())


@pytest.mark.parametrize(
    "file",
    [
        po("Language: fr", "OK"),
        po("Language: French", "OK"),
        po("Language: fr_FR.UTF-8@euro", "OK"),
        po("", GERMAN, FRENCH),
        po("Language: en", GERMAN, FRENCH),
        xliff('target-language="fr"', "OK"),
        xliff('target-language="en"', GERMAN, FRENCH),
        ("a.xlf", '<xliff version="2.0" srcLang="de" trgLang="fr"><file/></xliff>'),
    ],
)
def test_another_target_language_is_refused(file):
    with pytest.raises(InputError, match=r"are in fr(-..)? \(French\), but the model writes en \(English\)"):
        translate(*file, from_german())


@pytest.mark.parametrize("file", [case("comment.po"), xliff('source-language="en"', "Open"), po("", ENGLISH)])
def test_a_file_for_the_opposite_direction_is_refused(file):
    with pytest.raises(InputError, match=r"English.*German|German.*English"):
        translate(*file, from_german())


@pytest.mark.parametrize(
    "file",
    [
        po("Language: ", "Information"),
        po("Language: LANGUAGE\\nX-Source-Language: C", "Menu"),
        po("Language: en_GB", GERMAN, ENGLISH),
        po("Language: en", GERMAN, GERMAN),
        xliff('source-language="de-AT" target-language="EN-us"', "Restaurant"),
        xliff('source-language="en"', GERMAN),
        xliff('source-language="de" target-language="de"', GERMAN, GERMAN),
        ("a.txt", "OK\nInfo\nStart\nHaus"),
        ("a.html", f'<html lang="en"><p>{GERMAN}</p><p>Haus</p>'),
        ("a.html", f'<html lang="de"><p>Haus</p><blockquote lang="fr">{FRENCH}</blockquote><script>{ENGLISH}</script>'),
        ("a.md", f"Haus\n\n```\n{ENGLISH}\n```\n"),
    ],
)
def test_a_right_file_is_translated(file):
    assert "HAUS" in translated_text(*file, from_german())


def test_a_templates_english_is_only_its_tools_default():
    assert "Language: de" in translated_text("a.pot", po("Language: en_US", ENGLISH)[1])


def test_a_script_is_part_of_the_language():
    assert "sr@latin" in translated_text(*po("Language: sr@latin", "Open"), shouting(target="sr-Latn"))
    with pytest.raises(InputError, match="zh-TW"):
        translate(*po("Language: zh_TW", "Open"), shouting(target="zh"))
