"""Lines of text, however their file was saved."""

import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import composed, stream_lines


def lines_of(content, **limits):
    return list(stream_lines(io.BufferedReader(io.BytesIO(content)), "a.de", FileLimits(**limits)))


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
