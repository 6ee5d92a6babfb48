"""Files that are aligned line by line."""

import pytest

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.corpora.importer import import_corpus
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile


@pytest.fixture
def import_texts(tmp_path):
    def run(*contents):
        files = [TextFile(tmp_path / name, name) for name in ("a.de", "a.en", "b.en")[: len(contents)]]
        for file, content in zip(files, contents, strict=True):
            file.path.write_bytes(content.encode())
        return import_corpus(files, LanguagePair(source="de", target="en"), tmp_path / "out" / "corpus", FileLimits())

    return run


@pytest.mark.parametrize("character", "\r\v\f\x1c\x85\u2028\u2029")
def test_only_lf_and_crlf_end_a_line(import_texts, character):
    corpus, _ = import_texts(f"a{character}b\nc\n", "x\r\ny\r\n")
    assert list(corpus) == [Example(1, f"a{character}b", "x"), Example(2, "c", "y")]


def test_further_references_may_have_gaps_but_must_be_aligned(import_texts):
    with pytest.raises(InputError, match=r"a\.de has 2 lines but b\.en has 3"):
        import_texts("a\nb\n", "x\ny\n", "1\n2\n3\n")
    corpus, _ = import_texts("a\nb\n", "x\ny\n", " \nz\n")
    assert [example.references for example in corpus] == [("x",), ("y", "z")]


def test_unequal_files_fail_with_both_counts_and_leave_nothing(import_texts, tmp_path):
    with pytest.raises(InputError, match=r"a\.de has 1,200 lines but a\.en has 300\."):
        import_texts("a\n" * 1200, "x\n" * 300)
    assert list(tmp_path.glob("out/*")) == []


@pytest.mark.parametrize(
    "contents", [("a\nb\n\n \n", "x\ny\n"), ("a\nb", "x\ny\r\n\r\n"), ("a\nb\n", "x\ny\n", "\n\n\n")]
)
def test_blank_lines_at_the_end_of_one_file_are_no_mismatch(import_texts, contents):
    corpus, report = import_texts(*contents)
    assert (list(corpus), report.lines, report.blank_pairs) == ([Example(1, "a", "x"), Example(2, "b", "y")], 2, 0)


def test_a_blank_side_drops_that_pair_alone_and_is_reported(import_texts):
    corpus, report = import_texts("a\n\nc\nd\n e \n", "v\nw\n \t\ny\nz\n")
    assert list(corpus) == [Example(1, "a", "v"), Example(4, "d", "y"), Example(5, " e ", "z")]
    assert (report.lines, report.blank_pairs, report.blank_lines) == (5, 2, [2, 3])


def test_files_without_a_single_pair_are_refused(import_texts):
    with pytest.raises(InputError, match="no line with text in both"):
        import_texts("a\n\n", "\nb\n")
