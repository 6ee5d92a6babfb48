import pytest

from tests.ml.corpora.files import po, sgm, tmx, trans_unit, xliff
from tolmach.ml.errors import InputError


def test_a_regional_tag_stands_in_only_when_the_file_has_no_exact_match(add):
    regional, exact = {"de": "eins", "EN-us": "one"}, {"de": "zwei", "en": "two"}
    found = add({"a.tmx": tmx(regional)})
    assert (found.languages, found.pairs) == ("de to en", [("eins", "one")])
    assert add({"a.tmx": tmx(regional, exact)}).pairs == [("zwei", "two")]
    with pytest.raises(InputError, match="no en, but en-US and en-GB"):
        add({"a.tmx": tmx(regional, {"de": "zwei", "en-gb": "two"})})
    with pytest.raises(InputError, match=r"no text in en-GB\. Its languages are de and en-US"):
        add({"a.tmx": tmx(regional)}, "de en-GB")
    with pytest.raises(InputError, match=r"has de, en-US and en\. Choose two"):
        add({"a.tmx": tmx(regional, exact)}, "")


def test_formatting_codes_go_and_their_text_stays(add):
    marked = '<bpt i="1">&lt;b></bpt>ein<ept i="1">&lt;/b></ept> <hi>gu<!-- c -->ter</hi><ph>%s</ph> &lt;Hund>'
    assert add({"a.tmx": tmx({"de": marked, "en": "a dog"})}).pairs == [("ein guter <Hund>", "a dog")]


def test_examples_on_one_line_of_xml_get_numbers_of_their_own(add):
    found = add({"a.tmx": tmx({"de": "a", "en": "b"}, {"de": "c", "en": "d"}).replace("\n", "")})
    assert [example.line for example in found.corpus] == [1, 2]


def test_xliff_sets_aside_what_is_not_a_translation(add):
    units = (
        '<trans-unit><source>a<x id="1"/></source><target><g id="2">b</g></target>'
        "<alt-trans><target>older</target></alt-trans></trans-unit>"
        f'<group translate="no">{trans_unit("c", "c")}</group>'
        '<trans-unit><source>d</source><target state="needs-translation">d</target></trans-unit>'
    )
    files = {"a.xlf": xliff(("de", "en", units), ("de", "fr", trans_unit("e", "f")))}
    found = add(files)
    assert found.pairs == [("a", "b")]
    assert found.report.skipped == {"not_to_translate": 1, "needs_translation": 1, "other_languages": 1}
    with pytest.raises(InputError, match="has de to en and de to fr"):
        add(files, "de")


def test_xliff_2_has_a_pair_for_each_segment_and_its_languages_can_be_overridden(add):
    content = (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="de" trgLang="fr"><file><unit>'
        '<segment><source><pc id="1">a</pc><cp hex="0007"/></source><target>b</target></segment>'
        "<ignorable><source>-</source><target>-</target></ignorable>"
        "<segment><source>c</source><target>d</target></segment></unit></file></xliff>"
    )
    found = add({"a.xlf": content})
    assert (found.languages, found.pairs) == ("de to en", [("a\a", "b"), ("c", "d")])
    assert found.report.warnings == ["The file declares its target as fr, but it is stored as en."]


def test_po_takes_the_singular_and_leaves_fuzzy_and_obsolete_entries(add):
    entries = (
        'msgid "file"\nmsgid_plural "files"\nmsgstr[0] "none"\nmsgstr[1] "one"\n\n'
        '#, fuzzy\nmsgid "a"\nmsgstr "b"\n\nmsgctxt "menu"\nmsgid ""\n"c\\n"\n"\\"d\\""\nmsgstr "e"\n\n'
        '#~ msgid "f"\n#~ msgstr "g"\n'
    )
    found = add({"a.po": po(entries, "ar", '"Plural-Forms: nplurals=2; plural=n==0 ? 0 : 1;\\n"\n')}, "")
    assert (found.languages, found.pairs) == ("en to ar", [("file", "one"), ('c\n"d"', "e")])
    assert found.report.skipped == {"fuzzy": 1, "obsolete": 1}


def test_a_long_catalogue_keeps_its_entries_and_lines_across_parts(add):
    content = po("".join(f'#, {"fuzzy" if n % 2 else "c-format"}\nmsgid "a{n}"\nmsgstr "b{n}"\n' for n in range(4000)))
    assert [example[:2] for example in add({"a.po": content}).corpus] == [
        (6 + 3 * n, f"a{n}") for n in range(0, 4000, 2)
    ]
    with pytest.raises(InputError, match=r"Line 12,006 of a\.po is not PO"):
        add({"a.po": content + "nonsense\n"})


def test_sgm_is_paired_by_ids_and_not_by_order(add):
    files = {
        "ref.sgm": sgm("refset", 'trglang="en"', two=["c"], one=["R&D <3", "&quot;b&quot;"], three=["stray"]),
        "src.sgm": sgm("srcset", 'srclang="de"', one=["F&E &copy", "B"], two=["C", "D"]),
        "more.sgm": sgm("refset", 'trglang="en"', two=["see"]),
    }
    found = add(files, "")
    assert found.pairs == [("F&E &copy", "R&D <3"), ("B", '"b"'), ("C", "c", "see")]
    assert (found.report.blank_lines, found.report.skipped) == ([8], {"without_source": 1})


def test_wmt_xml_has_several_references_and_systems_are_none(add):
    sides = [("src", "de", "a"), ("hyp", "en", "machine"), ("ref", "en", "b"), ("ref", "en", "c")]
    body = "".join(f'<{tag} lang="{own}"><p><seg id="1">{text}</seg></p></{tag}>' for tag, own, text in sides)
    assert add({"a.xml": f"<dataset><doc>{body}</doc></dataset>"}, "").pairs == [("a", "b", "c")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.tmx": tmx({"de": "a & b", "en": "c"})}, "not well-formed XML: .*line 3"),
        ({"a.tmx": tmx({"de": "a", "en": "c"})[:-10]}, "not well-formed XML"),
        ({"a.tmx": tmx()}, "no pair with text"),
        ({"a.xml": "<resources/>"}, "XML with the root <resources>"),
        ({"a.tmx": tmx(), "b.tmx": tmx()}, "a corpus of its own"),
        ({"a.sgm": '<srcset>\n<seg id="1">a\n<seg id="2">b</seg>'}, "line 2 .* do not match"),
        ({"a.po": po('#, fuzzy\nmsgid "a"\nmsgstr "b"\n')}, "1 fuzzy"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(add, files, message):
    with pytest.raises(InputError, match=message):
        add(files)
