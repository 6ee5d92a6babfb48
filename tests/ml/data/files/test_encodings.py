"""Telling the encoding of a file."""

import pytest

from tolmach.ml.data.files.encodings import decode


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


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_encoding_may_show_only_after_a_megabyte_of_ascii(add, encoding):
    imported = add({"a.txt": (("plain " * 10_000 + "\n") * 20 + "Größe\n").encode(encoding)}, "de")
    assert (imported.pairs[-1][0], imported.report.files[0].encoding) == ("Größe", encoding)
    assert any("read as cp1252" in warning for warning in imported.report.warnings) == (encoding == "cp1252")


def test_an_encoding_can_be_given(add):
    imported = add({"a.txt": "Größe\n".encode("cp850")}, "de", encoding="ibm850")
    assert (imported.pairs, imported.report.files[0].encoding, imported.report.warnings) == (
        [("Größe", "")],
        "cp850",
        [],
    )
    with pytest.raises(ValueError, match="'zip' is not an encoding"):
        add({"a.txt": "a"}, encoding="zip")
