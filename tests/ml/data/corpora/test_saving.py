"""A file as people save it gives the same corpus as a clean one."""

import bz2
import gzip
import lzma
import unicodedata

import pytest

from tests.ml.data.corpora.files import PAIRS, in_every_text_format, po, tmx, zipped
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.core.errors import InputError
from tolmach.ml.data.files.encodings import decode

CLEAN = in_every_text_format(PAIRS)
WAYS = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a bom": lambda text: text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode("utf-16")),
}


@pytest.mark.parametrize("format", CLEAN)
def test_each_format_in_each_way(add, format):
    for way, save in WAYS.items():
        found = add({name: save(text) for name, text in CLEAN[format].items()})
        assert (found.report.format, found.pairs) == (format, PAIRS), way


@pytest.mark.parametrize("format", CLEAN)
def test_format_and_languages_need_not_be_given(add, format):
    files = CLEAN[format] if format == "text" else {f"upload{n}": text for n, text in enumerate(CLEAN[format].values())}
    found = add(files, "de" if format == "po" else "")
    assert (found.report.format, found.languages, found.pairs) == (format, "de to en", PAIRS)


@pytest.mark.parametrize("format", sorted(CLEAN.keys() - {"text"}))
def test_a_file_that_names_its_languages_can_be_read_backwards(add, format):
    assert add(CLEAN[format], "en de").pairs == [pair[::-1] for pair in PAIRS]


@pytest.mark.parametrize("format", ["text", "tsv", "csv", "jsonl", "po", "sgm"])
@pytest.mark.parametrize("inner", ["\r", "\u2028"])
def test_cr_and_the_line_separator_within_a_line_are_text(add, format, inner):
    two = [(f"a{inner}b", "x"), ("c", "y")]
    assert add(in_every_text_format(two)[format]).pairs == two


@pytest.mark.parametrize(
    ("format", "line"),
    [("text", 2), ("tsv", 3), ("csv", 3), ("jsonl", 2), ("tmx", 4), ("xliff", 3), ("po", 9), ("sgm", 4)],
)
def test_a_blank_side_drops_that_pair_alone_and_is_reported_with_its_line(add, format, line):
    found = add(in_every_text_format([("a", "x"), ("b", " "), ("c", "z")])[format])
    assert (found.pairs, found.report.blank_lines) == ([("a", "x"), ("c", "z")], [line])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("schön", "cp1252"),
        ("Größe", "cp1252"),
        ("price;Preis in €", "cp1252"),
        ("Où est passé l’été ? À côté du château.", "cp1252"),
        ("Schöne Grüße für die Bären", "mac-roman"),
        ("Příliš žluťoučký kůň", "cp1250"),
        ("Сегодня хорошая погода, и мы идём гулять в парк.", "cp1251"),
        ("今日はいい天気ですね。", "cp932"),
        ("C++ +ADw- ~{<:Ky~}", "utf-8"),
        ("ring \x07 twice", "utf-8"),
    ],
)
def test_an_encoding_is_told_from_the_bytes(text, encoding):
    assert decode(text.encode(encoding), "a") == (text, (encoding, encoding != "utf-8"))


def test_a_character_that_ends_in_a_byte_of_ascii_is_not_cut_from_the_sample():
    sentence = "今日はいい天気ですね。"
    text = " " * 4096 + (" " * 235 + sentence + " " * 255) * 10  # each ends one byte beyond a block of 256
    assert decode(text.encode("cp932"), "a")[0] == text


@pytest.mark.parametrize(
    ("charset", "saved_as", "word"),
    [
        ("ISO-8859-15", "iso8859-15", "5 €"),
        ("CP850", "cp850", "Größe"),
        ("ISO-8859-1", "cp1252", "„Größe“"),
        ("ISO-8859-1", "utf-8", "Größe"),
        ("ISO-8859-1", "utf-16", "Größe"),
    ],
)
def test_a_catalogues_charset_takes_the_place_of_a_guess(add, charset, saved_as, word):
    content = po(f'msgid "size"\nmsgstr "{word}"\n', "de").replace("UTF-8", charset).encode(saved_as)
    found = add({"a.po": content}, "en de")
    assert (found.pairs, found.report.files[0].encoding, found.report.warnings) == ([("size", word)], saved_as, [])


@pytest.mark.parametrize("charset", ["CHARSET", "UTF-16", "unicode_escape"])
def test_what_cannot_be_a_catalogues_charset_is_passed_over(add, charset):
    content = po('msgid "size"\nmsgstr "Schöne Größe"\n', "de").replace("UTF-8", charset).encode("cp1252")
    assert add({"a.po": content}, "en de").pairs == [("size", "Schöne Größe")]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_encoding_may_show_only_after_a_megabyte_of_ascii(add, encoding):
    found = add({"a.txt": (("plain " * 10_000 + "\n") * 20 + "Größe\n").encode(encoding)}, "de")
    assert (found.pairs[-1][0], found.report.files[0].encoding) == ("Größe", encoding)
    assert any("read as cp1252" in warning for warning in found.report.warnings) == (encoding == "cp1252")


def test_an_encoding_can_be_given(add):
    found = add({"a.txt": "Größe\n".encode("cp850")}, "de", encoding="ibm850")
    assert (found.pairs, found.report.files[0].encoding, found.report.warnings) == ([("Größe", "")], "cp850", [])
    with pytest.raises(ValueError, match="'zip' is not an encoding"):
        add({"a.txt": "a"}, encoding="zip")


def test_a_zip_from_opus(add):
    notes = {"README": "Books", "LICENSE": "free", "Books.de-en.xml": "<cesAlign/>", "Books.de-en.ids": "1\n"}
    archive = {"de-en.txt.zip": zipped({"Books.de-en.en": "one\n", "Books.de-en.de": "eins\n", **notes})}
    found = add(archive, "")
    assert (found.languages, found.pairs) == ("de to en", [("eins", "one")])
    assert add(archive, "en de").pairs == [("one", "eins")]
    with pytest.raises(InputError, match=r"no text in fr\. Its languages are en and de"):
        add(archive, "de fr")


def test_a_zip_of_several_corpora_asks_which(add):
    archive = {"a.zip": zipped({"train.tsv": "a\tb\n", "dev.tsv": "c\td\n", "__MACOSX/._dev.tsv": "\0"})}
    with pytest.raises(InputError, match=r"has train\.tsv and dev\.tsv\. Say in `members`"):
        add(archive)
    assert add(archive, members=["dev.tsv"]).pairs == [("c", "d")]


def test_swapped_sides_are_turned_and_a_wrong_language_is_warned_of(add):
    german, english = ("\n".join(side) for side in zip(*pairs(40), strict=True))
    files = {"one": german, "two": english}
    assert add(files, "de-AT eng_Latn").report.warnings == add(files, "src ipa").report.warnings == []
    turned = add(files, "en de")
    assert (turned.pairs[0], "turned round" in turned.report.warnings[0]) == (pairs(40)[0][::-1], True)
    assert "seem to be swapped" in add(files | {"three": english}, "en de").report.warnings[0]
    (warning,) = add(files, "de fr").report.warnings
    assert "target is said to be fr, but it looks like en" in warning
    assert add(files, "").languages == "de to en"
    with pytest.raises(InputError, match="Give the source language"):
        add({"one": "a", "two": "b"}, "")


def test_the_text_turns_no_file_that_may_be_right(add):
    def table(rows):
        return {"a.tsv": "".join(f"{a}\t{b}\n" for a, b in rows)}

    right = list(pairs(1000))
    swapped = [pair[::-1] for pair in right]
    assert add(table(swapped)).pairs == right
    for rows in (swapped[:19], swapped[:200] + right[200:]):
        assert add(table(rows)).pairs == rows
    assert add(table(swapped[:40]), "de_ipa en_ipa").pairs == swapped[:40]
    declared = add({"a.tmx": tmx(*({"de": a, "en": b} for a, b in swapped[:40]))})
    assert (declared.pairs, "seem to be swapped" in declared.report.warnings[0]) == (swapped[:40], True)


def test_names_and_text_must_not_disagree_for_files_to_be_turned(add):
    german, english = ("\n".join(side) for side in zip(*pairs(40), strict=True))
    turned = add({"a.en": english, "a.de": german})
    assert (turned.pairs, len(turned.report.warnings)) == (list(pairs(40)), 1)
    assert add({"a.de": english, "a.en": german}).pairs[0] == pairs(40)[0][::-1]


def test_one_file_of_plain_text_is_monolingual(add):
    files = {"news.de": "Ja, gut\nNein, danke\n"}
    assert (add(files, "").languages, len(add(files, "de").corpus)) == ("monolingual de", 2)
    with pytest.raises(InputError, match="one language only"):
        add(files)
