"""Plain text, Markdown and HTML."""

import codecs

import pytest

from tests.ml.translation.documents.translating import translate, translated_text
from tests.ml.translation.models import Scripted, shouting
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.documents.formats import open_document

WRAPPED = "The small dog sees the old cat in the\ngarden of the house today.\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_text_keeps_its_lines_and_says_that_it_is_now_utf_8(encoding):
    text = "schön ist es hier. ja\r\n\r\n  für dich"
    output, warnings = translate("a.TXT", text.encode(encoding), shouting(source="de", target="en"))
    assert output == codecs.BOM_UTF8 + text.upper().encode()
    guessed = [warning.subject for warning in warnings if warning.code == "encoding_guessed"]
    assert guessed == (["cp1252"] if encoding == "cp1252" else [])


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_wrapped_paragraph_is_one_sentence_and_other_lines_stay_lines(newline):
    model, rest = shouting(), "\n- milk\n- bread\n \nThe dog runs\nThe cat sleeps\n"
    output = translated_text("a.txt", (WRAPPED + rest).replace("\n", newline), model)
    assert sorted(model.read) == sorted([" ".join(WRAPPED.split()), "milk", "bread", "The dog runs", "The cat sleeps"])
    assert output.endswith(rest.upper().replace("\n", newline))


def test_split_keeps_lines_apart():
    model = shouting()
    assert translated_text("a.txt", WRAPPED, model, split="lines_and_sentences") == WRAPPED.upper()
    assert sorted(model.read) == WRAPPED.splitlines()


@pytest.mark.parametrize(
    ("part", "ending"),
    [(WRAPPED, "today.\n"), ("The dog runs\r\n", "\r\n"), ("Mr. Lee sleeps. ", "sleeps. "), ("a", "a")],
)
def test_a_huge_paragraph_is_cut_at_safe_places(part, ending):
    text = part * (70_000 // len(part))
    units = open_document("a.txt", text.encode()).units(LanguagePair(source="en", target="de"))
    assert "".join(unit.text for unit in units) == text
    assert all(unit.text.endswith(ending) and len(unit.text) <= 20_001 for unit in units)
    assert units[-1].line == 1 + text[: -len(units[-1].text)].count("\n")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Go.\r\n\r\n\r\nGo on.\r\nThe dog sees the cat.\r\n"),
        ("a.txt", "Go.\r\r\rGo on.\rThe dog sees the cat."),
        ("a.md", "# Go\n\n- Go on.\n\nThe dog sees the cat.\n"),
        ("a.html", "<!DOCTYPE html>\n<html>\n<p>Go.</p>\n<p>Go on.\nThe dog sees the cat.</p>"),
    ],
)
def test_a_warning_names_its_line(name, content):
    model = Scripted(lambda source: [source if "dog" in source else "Geh."])
    (warning,) = translate(name, content, model).warnings
    assert str(warning) == 'Line 5: [untranslated] A sentence has been left untranslated. "The dog sees the cat."'


@pytest.mark.parametrize("name", ["a.md", "a.markdown"])
def test_markdown_keeps_its_structure(name):
    text = "# {}\n\n```\nsome code\n\nmore code\n```\n\n- [{}][link]\n\n[link]: /to/there\n"
    assert translated_text(name, text.format("Go on", "come")) == text.format("GO ON", "COME")


META = '<meta charset="utf-8"/>'


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ('<html lang="en"><meta charset="iso-8859-1"><p>café', '<html lang="de"><meta charset="utf-8"><p>CAFÉ'),
        ("<html><head></head><p>café", f'<html lang="de"><head>{META}</head><p>CAFÉ'),
        ("<!DOCTYPE html><p>go", f'<!DOCTYPE html><html lang="de">{META}<p>GO'),
        (
            "<!--<html lang=fr>--><HTML data-lang=fr LANG=en-GB>go",
            f'<!--<html lang=fr>--><HTML data-lang=fr LANG="de">{META}GO',
        ),
        (
            '<html xml:lang="en"><meta http-equiv="Content-Type" content="text/html; charset=windows-1252">café',
            '<html lang="de" xml:lang="de"><meta http-equiv="Content-Type" content="text/html; charset=utf-8">CAFÉ',
        ),
        ('<html lang="en"><p>go</p><p lang="fr">va</p>', f'<html lang="de">{META}<p>GO</p><p lang="fr">va</p>'),
        ('<html lang="{{ lang }}"><p>go</p>', f'<html lang="{{{{ lang }}}}">{META}<p>GO</p>'),
        ("<p>go</p>", "<p>GO</p>"),
        ("<p>café</p>", "\ufeff<p>CAFÉ</p>"),
    ],
)
def test_a_page_declares_its_new_language_and_encoding(page, expected):
    assert translated_text("a.html", page.encode("cp1252")) == expected


@pytest.mark.parametrize("root", ["<html>", '<html lang="en">', '<html lang="en-US" dir="ltr">', '<html dir="ltr">'])
def test_a_page_gets_the_direction_of_its_new_language(root):
    assert translated_text("a.html", f"{root}<p>go</p>", shouting(target="ar")).startswith('<html lang="ar" dir="rtl">')


def test_a_page_no_longer_runs_from_right_to_left():
    assert "rtl" not in translated_text("a.html", '<html dir="rtl"><p>go</p>', shouting(source="ar"))
