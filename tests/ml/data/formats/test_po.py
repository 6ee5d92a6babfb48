"""gettext catalogues as corpora."""

import pytest

from tests.ml.data.sample_files import po
from tolmach.ml.core.errors import InputError


def test_po_leaves_out_fuzzy_and_obsolete_entries(add):
    entries = (
        'msgid "file"\nmsgid_plural "files"\nmsgstr[0] "none"\nmsgstr[1] "one"\n\n'
        '#, fuzzy\nmsgid "a"\nmsgstr "b"\n\nmsgctxt "menu"\nmsgid ""\n"c\\n"\n"\\"d\\""\nmsgstr "e"\n\n'
        '#~ msgid "f"\n#~ msgstr "g"\n'
    )
    imported = add({"a.po": po(entries, "ar", '"Plural-Forms: nplurals=2; plural=n==0 ? 0 : 1;\\n"\n')}, "")
    assert (imported.languages, imported.pairs) == ("en to ar", [("files", "none"), ("file", "one"), ('c\n"d"', "e")])
    assert imported.report.skipped == {"fuzzy": 1, "obsolete": 1}


@pytest.mark.parametrize(
    ("rule", "singular", "forms", "sources"),
    [
        ("n != 1", "One file", ["Eine Datei", "%d Dateien"], ["One file", "%d files"]),
        (
            "n%10==1 ? 0 : n%10<5 ? 1 : 2",
            "%d file",
            ["%d файл", "%d файла", "%d файлов"],
            ["%d file", *["%d files"] * 2],
        ),
        ("n%10==1 ? 0 : 1", "One file", ["%d файл", "%d файлов"], ["%d files", "%d files"]),
        ("0", "One file", ["%1$d 個"], ["%d files"]),
        ("n==1 ? 0 : n==2 ? 1 : 2", "One file", ["ملف", "ملفان", "%d ملفات"], ["One file", None, "%d files"]),
    ],
)
def test_each_plural_form_is_paired_with_the_message_that_it_translates(add, rule, singular, forms, sources):
    entry = f'msgid "{singular}"\nmsgid_plural "%d files"\n'
    entry += "".join(f'msgstr[{n}] "{form}"\n' for n, form in enumerate(forms))
    imported = add({"a.po": po(entry, "xx", f'"Plural-Forms: nplurals={len(forms)}; plural={rule};\\n"\n')}, "")
    assert imported.pairs == [pair for pair in zip(sources, forms, strict=True) if pair[0]]
    assert imported.report.skipped == ({"plural_without_number": 1} if None in sources else {})


def test_a_long_catalogue_keeps_its_entries_and_lines_across_parts(add):
    content = po("".join(f'#, {"fuzzy" if n % 2 else "c-format"}\nmsgid "a{n}"\nmsgstr "b{n}"\n' for n in range(4000)))
    assert [example[:2] for example in add({"a.po": content}).corpus] == [
        (6 + 3 * n, f"a{n}") for n in range(0, 4000, 2)
    ]
    with pytest.raises(InputError, match=r"Line 12,006 of a\.po is not PO"):
        add({"a.po": content + "nonsense\n"})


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
    imported = add({"a.po": content}, "en de")
    assert (imported.pairs, imported.report.files[0].encoding, imported.report.warnings) == (
        [("size", word)],
        saved_as,
        [],
    )


@pytest.mark.parametrize("charset", ["CHARSET", "UTF-16", "unicode_escape"])
def test_what_cannot_be_a_catalogues_charset_is_passed_over(add, charset):
    content = po('msgid "size"\nmsgstr "Schöne Größe"\n', "de").replace("UTF-8", charset).encode("cp1252")
    assert add({"a.po": content}, "en de").pairs == [("size", "Schöne Größe")]
