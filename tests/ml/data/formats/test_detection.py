"""A file as people save it gives the same corpus as a clean one."""

import bz2
import gzip
import lzma
import unicodedata

import pytest

from tests.ml.data.sample_files import PAIRS, in_every_text_format, po, tmx
from tolmach.ml.core.errors import InputError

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
        imported = add({name: save(text) for name, text in CLEAN[format].items()})
        assert (imported.report.format, imported.pairs) == (format, PAIRS), way


@pytest.mark.parametrize("format", CLEAN)
def test_format_and_languages_need_not_be_given(add, format):
    files = CLEAN[format] if format == "text" else {f"upload{n}": text for n, text in enumerate(CLEAN[format].values())}
    imported = add(files, "de" if format == "po" else "")
    assert (imported.report.format, imported.languages, imported.pairs) == (format, "de to en", PAIRS)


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
    imported = add(in_every_text_format([("a", "x"), ("b", " "), ("c", "z")])[format])
    assert (imported.pairs, imported.report.blank_lines) == ([("a", "x"), ("c", "z")], [line])


def test_one_file_of_plain_text_is_monolingual(add):
    files = {"news.de": "Ja, gut\nNein, danke\n"}
    assert (add(files, "").languages, len(add(files, "de").corpus)) == ("monolingual de", 2)
    with pytest.raises(InputError, match="one language only"):
        add(files)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.tmx": tmx({"de": "a & b", "en": "c"})}, "not well-formed XML: .*line 3"),
        ({"a.tmx": tmx({"de": "a", "en": "c"})[:-10]}, "not well-formed XML"),
        ({"a.tmx": tmx()}, "no pair with text"),
        ({"a.xml": "<resources/>"}, "XML with the root <resources>"),
        ({"a.tmx": tmx(), "b.txt": "a"}, "a corpus of its own"),
        ({"a.sgm": '<srcset>\n<seg id="1">a\n<seg id="2">b</seg>'}, "line 2 .* do not match"),
        ({"a.po": po('#, fuzzy\nmsgid "a"\nmsgstr "b"\n')}, "1 fuzzy"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(add, files, message):
    with pytest.raises(InputError, match=message):
        add(files)
