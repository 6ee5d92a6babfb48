import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.importer import import_corpus
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile, composed, stream_lines


def lines_of(content, **limits):
    return list(stream_lines(io.BufferedReader(io.BytesIO(content)), "a.de", FileLimits(**limits)))


@pytest.fixture
def imported(tmp_path):
    def run(*contents):
        files = [TextFile(tmp_path / name, name) for name in ("a.de", "a.en", "b.en")[: len(contents)]]
        for file, content in zip(files, contents, strict=True):
            file.path.write_bytes(content.encode())
        return import_corpus(files, LanguagePair(source="de", target="en"), tmp_path / "out" / "corpus", FileLimits())

    return run


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\n\r\0\ufeff"), min_size=1), min_size=1),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.booleans(),
    st.booleans(),
)
def test_a_file_reads_the_same_however_it_was_saved(lines, line_end, encoding, final_line_end, packed):
    content = (line_end.join(lines) + line_end * final_line_end).encode(encoding)
    assert lines_of(gzip.compress(content) if packed else content) == list(map(composed, lines))


@pytest.mark.parametrize("character", "\r\v\f\x1c\x85\u2028\u2029")
def test_only_lf_and_crlf_end_a_line(imported, character):
    corpus, _ = imported(f"a{character}b\nc\n", "x\r\ny\r\n")
    assert list(corpus) == [Example(1, f"a{character}b", "x"), Example(2, "c", "y")]


def test_further_references_may_have_gaps_but_must_be_aligned(imported):
    with pytest.raises(InputError, match=r"a\.de has 2 lines but b\.en has 3"):
        imported("a\nb\n", "x\ny\n", "1\n2\n3\n")
    corpus, _ = imported("a\nb\n", "x\ny\n", " \nz\n")
    assert [example.references for example in corpus] == [("x",), ("y", "z")]


def test_the_boms_of_joined_files_are_not_text():
    assert lines_of("\ufeffa\n\ufeffb\n\ufeff".encode()) == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("süß\n".encode() * 3000 + "schön\n".encode("cp1252"), r"Line 3,001 of a.de is not valid UTF-8 \(byte 0xF6\)"),
        (b"gut\0\n", "Line 1 of a.de contains a NUL"),
        ("gut\n".encode("utf-16")[:-1], "not valid UTF-16"),
        (gzip.compress(b"gut\n" * 100, mtime=0)[:-12], "damaged or incomplete gzip"),
        (b"PK\x03\x04....", "zip archive"),
    ],
    ids=["mixed", "nul", "half a character", "cut", "zip"],
)
def test_an_unreadable_file_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        lines_of(content)


def test_limits_hold_exactly_and_after_unpacking():
    assert lines_of("\ufeffabc\r\nabc".encode(), line_characters=3) == ["abc", "abc"]
    with pytest.raises(InputError, match=r"Line 2 of a\.de has more than 3 characters"):
        lines_of(b"abc\nabcd\n", line_characters=3)
    with pytest.raises(InputError, match="more than 1,000 bytes"):
        lines_of(gzip.compress(b"a\n" * 10**6), unpacked_bytes=1000)


def test_unequal_files_fail_with_both_counts_and_leave_nothing(imported, tmp_path):
    with pytest.raises(InputError, match=r"a\.de has 1,200 lines but a\.en has 300\."):
        imported("a\n" * 1200, "x\n" * 300)
    assert list(tmp_path.glob("out/*")) == []


@pytest.mark.parametrize(
    "contents", [("a\nb\n\n \n", "x\ny\n"), ("a\nb", "x\ny\r\n\r\n"), ("a\nb\n", "x\ny\n", "\n\n\n")]
)
def test_blank_lines_at_the_end_of_one_file_are_no_mismatch(imported, contents):
    corpus, report = imported(*contents)
    assert (list(corpus), report.lines, report.blank_pairs) == ([Example(1, "a", "x"), Example(2, "b", "y")], 2, 0)


def test_a_blank_side_drops_that_pair_alone_and_is_reported(imported):
    corpus, report = imported("a\n\nc\nd\n e \n", "v\nw\n \t\ny\nz\n")
    assert list(corpus) == [Example(1, "a", "v"), Example(4, "d", "y"), Example(5, " e ", "z")]
    assert (report.lines, report.blank_pairs, report.blank_lines) == (5, 2, [2, 3])


def test_files_without_a_single_pair_are_refused(imported):
    with pytest.raises(InputError, match="no line with text in both"):
        imported("a\n\n", "\nb\n")


def test_a_stored_corpus_is_read_from_any_place(tmp_path):
    examples = [Example(n, f"ü\n{n}", "\u2028") for n in range(9)]
    corpus = Corpus.write(tmp_path / "c", examples, LanguagePair(source="de", target="en"))
    for start in range(11):
        assert list(corpus.read(start, 3)) == examples[start : start + 3]


def test_a_corpus_from_a_newer_release_is_refused(tmp_path):
    (tmp_path / "corpus.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="newer release"):
        Corpus(tmp_path)
