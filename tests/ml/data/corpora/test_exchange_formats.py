import pytest

from tests.ml.data.corpora.files import cases, po, sgm, tmx, trans_unit, xliff
from tolmach.ml.core.errors import InputError


@pytest.mark.parametrize("languages", ["en de", ""])
def test_each_unit_may_spell_its_languages_in_its_own_way(add, languages):
    found = add(cases("regions.tmx"), languages)
    assert (found.languages, found.report.blank_pairs, found.report.skipped) == ("en to de", 0, {})
    assert [target for _, target in found.pairs] == ["Der Hund läuft.", "Die Katze schläft.", "Der Vogel singt."]


def test_a_variety_never_stands_for_another(add):
    american, british, plain = {"de": "a", "EN-us": "color"}, {"de": "b", "en-GB": "colour"}, {"de": "c", "en": "hue"}
    memory = {"a.tmx": tmx(american, british, plain, british | plain, {"de": "d"}, {"en": "e"})}
    assert [target for _, target in add(memory).pairs] == ["color", "colour", "hue", "hue"]
    found = add(memory, "de en-GB")
    assert [target for _, target in found.pairs] == ["colour", "hue", "colour"]
    assert found.report.skipped == {"other_languages": 1, "without_target": 1, "without_source": 1}
    assert add({"a.tmx": tmx({"en": "color", "en-GB": "colour"})}, "en-GB en").pairs == [("colour", "color")]
    for units in ([american | british], [plain, american | british]):
        with pytest.raises(InputError, match="no en, but en-US and en-GB"):
            add({"a.tmx": tmx(*units)})
    with pytest.raises(InputError, match=r"no text in en-GB\. Its languages are de and en-US"):
        add({"a.tmx": tmx(american)}, "de en-GB")
    with pytest.raises(InputError, match=r"has de, en-US and en-GB\. Choose two"):
        add({"a.tmx": tmx(american, british)}, "")


def test_codes_glue_no_words(add):
    assert add(cases("codes.tmx"), "en de").pairs == [("Turn it off. Wait here.", "Ausschalten. Hier warten.")]


@pytest.mark.parametrize(
    ("marked", "text"),
    [
        (r"1.<ph>\t</ph>Prüfen.<ph>\n</ph><ph>\n</ph>2.", "1. Prüfen. 2."),
        ('eins<ph x="1"/>zwei<ut>#![PG 0 1]</ut>drei', "eins zwei drei"),
        ("<hi>eins<ph>&lt;br></ph></hi>zwei", "eins zwei"),
        ('eins<ept i="1">&lt;/li></ept><bpt i="2">&lt;li></bpt>zwei', "eins zwei"),
        (r"„eins“<ut>{\par}</ut>„zwei“", "„eins“ „zwei“"),
        (
            '<bpt i="1">&lt;b></bpt>H<ept i="1">&lt;/b></ept>aus und H<ut>&lt;sub></ut>2<ut>&lt;/sub></ut>O',
            "Haus und H2O",
        ),
        ("Spei<ph>&amp;</ph>chern in M<ph>&amp;uuml;</ph>nchen", "Speichern in München"),
        ('(<ph type="image"/>Haus<ph type="fnote">1</ph>).', "(Haus)."),
        ('日本<ph x="1"/>語', "日本語"),
    ],
)
def test_a_code_leaves_a_space_only_between_words(add, marked, text):
    assert add({"a.tmx": tmx({"de": marked, "en": "x"})}).pairs == [(text, "x")]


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


def test_po_leaves_out_fuzzy_and_obsolete_entries(add):
    entries = (
        'msgid "file"\nmsgid_plural "files"\nmsgstr[0] "none"\nmsgstr[1] "one"\n\n'
        '#, fuzzy\nmsgid "a"\nmsgstr "b"\n\nmsgctxt "menu"\nmsgid ""\n"c\\n"\n"\\"d\\""\nmsgstr "e"\n\n'
        '#~ msgid "f"\n#~ msgstr "g"\n'
    )
    found = add({"a.po": po(entries, "ar", '"Plural-Forms: nplurals=2; plural=n==0 ? 0 : 1;\\n"\n')}, "")
    assert (found.languages, found.pairs) == ("en to ar", [("files", "none"), ("file", "one"), ('c\n"d"', "e")])
    assert found.report.skipped == {"fuzzy": 1, "obsolete": 1}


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
    found = add({"a.po": po(entry, "xx", f'"Plural-Forms: nplurals={len(forms)}; plural={rule};\\n"\n')}, "")
    assert found.pairs == [pair for pair in zip(sources, forms, strict=True) if pair[0]]
    assert found.report.skipped == ({"plural_without_number": 1} if None in sources else {})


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
    assert found.report.skipped == {"without_target": 1, "without_source": 1}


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
        ({"a.tmx": tmx(), "b.txt": "a"}, "a corpus of its own"),
        ({"a.sgm": '<srcset>\n<seg id="1">a\n<seg id="2">b</seg>'}, "line 2 .* do not match"),
        ({"a.po": po('#, fuzzy\nmsgid "a"\nmsgstr "b"\n')}, "1 fuzzy"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(add, files, message):
    with pytest.raises(InputError, match=message):
        add(files)
