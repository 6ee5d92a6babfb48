import re

import pytest
from lxml import etree

from tests.ml.translation.documents.translating import case, translate, translated_text, without_origins
from tests.ml.translation.models import Scripted, Wild, shouting

REVIEW = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
SDL, MEMOQ = 'xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0"', 'xmlns:mq="MQXliff"'


def version_1(units, namespaces=""):
    return (
        f'<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" {namespaces} version="1.2">'
        f'<file source-language="en" target-language="de"><body>{units}</body></file></xliff>'
    )


def version_2(units):
    return (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en" trgLang="de">'
        f'<file id="f">{units}</file></xliff>'
    )


def units_of(xliff):
    return re.search(r'(?:<body>|<file id="f">)(.*?)(?:</body>)?</file>', without_origins(xliff), re.DOTALL)[1]


def target_for(source, model=None, version=1, attributes=""):
    source = f"<source{attributes}>{source}</source>"
    xliff = (
        version_1(f'<trans-unit id="a">{source}</trans-unit>')
        if version == 1
        else version_2(f'<unit id="a"><segment>{source}</segment></unit>')
    )
    return re.search("<target[^>]*>(.*)</target>", units_of(translated_text("a.xlf", xliff, model)), re.DOTALL)[1]


def segments(*texts):
    marks = (f'<mrk mtype="seg" mid="{mid}">{text}</mrk>' for mid, text in enumerate(texts, 1) if text is not None)
    return " ".join(marks).replace('"></mrk>', '"/>')


def reversing():
    return Scripted(lambda source: [" ".join(reversed(source.upper().rstrip(".").split()))])


def test_the_case_of_segments():
    output = translate(*case("segments.xlf"), shouting(source="de", target="en")).content
    half, locked, pair = etree.fromstring(output).iterfind(".//{*}trans-unit/{*}target")
    assert [mark.text for mark in half] == ["A man runs.", "EINE FRAU SINGT."]
    assert [mark.text for mark in locked] == [None, "EINE FRAU SINGT."]
    assert [(code.get("id"), code.tail) for code in pair] == [("START_LINK", "EIN KIND"), ("CLOSE_LINK", ".")]


def test_version_1_gets_targets_for_review_with_their_codes():
    source = (
        'go <g id="1">now</g> <bpt id="2">&lt;b&gt;</bpt>fast<ept id="2">&lt;/b&gt;</ept> <ph id="3">br</ph> &amp; on'
    )
    units = (
        '<trans-unit id="a"><source>old</source><target>alt</target></trans-unit><!-- note -->'
        f'<trans-unit id="c">\n <source>{source}</source>{{}}\n <note>hi</note>\n</trans-unit>'
    )
    inner = source.replace("go ", "GO ").replace("now", "NOW").replace("fast", "FAST").replace(" on", " ON")
    output = translated_text("a.xlf", version_1(units.format("")).replace(' target-language="de"', ""))
    assert units_of(output) == units.format(f"\n <target {REVIEW}>{inner}</target>")
    assert 'target-language="de"' in output


def test_version_2_goes_segment_by_segment():
    units = (
        '<unit id="u"><segment state="translated"><source>old</source><target>alt</target></segment>'
        '<ignorable><source> </source></ignorable><segment state="final"><source>shut</source></segment>'
        '<segment{}><source>go <pc id="1">now</pc> <mrk id="m" translate="no">me</mrk></source>{}</segment></unit>'
        '<group translate="no"><unit id="v"><segment><source>name</source></segment></unit></group>'
    )
    target = '<target>GO <pc id="1">NOW</pc> <mrk id="m" translate="no">me</mrk></target>'
    output = translated_text("a.xliff", version_2(units.format("", "<target/>")).replace(' trgLang="de"', ""))
    assert units_of(output) == units.format(' state="translated" subState="tolmach:needs-review"', target)
    assert 'trgLang="de"' in output


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", segments("ONE", "TWO")),
        ("<target/>", segments("ONE", "TWO")),
        (f"<target>{segments('eins', '')}</target>", segments("eins", "TWO")),
        (f"<target>{segments(None, 'zwei')}</target>", segments("ONE", "zwei")),
        (f'<target state="new">{segments("eins", "two")}</target>', segments("eins", "TWO")),
        ('<target state="needs-translation">one two</target>', segments("ONE", "TWO")),
    ],
)
def test_a_half_done_unit_is_completed(before, after):
    unit = (
        f'<trans-unit id="a"><source>one two</source><seg-source>{segments("one", "two")}</seg-source>{{}}</trans-unit>'
    )
    output = translated_text("a.xlf", version_1(unit.format(before)))
    assert units_of(output) == unit.format(f"<target {REVIEW}>{after}</target>")


@pytest.mark.parametrize(
    "unit",
    [
        '<trans-unit translate="no"><source>go</source></trans-unit>',
        '<group translate="no"><trans-unit><source>go</source></trans-unit></group>',
        '<trans-unit mq:locked="locked" mq:status="NotStarted"><source>go</source><target/></trans-unit>',
        '<trans-unit><source>go</source><target state="final"/></trans-unit>',
        '<trans-unit><source>go</source><target state="signed-off"/></trans-unit>',
        "<trans-unit><source>go</source><target>go</target></trans-unit>",
        f"<trans-unit><source>go</source><seg-source>{segments('go')}</seg-source><target>geh</target></trans-unit>",
        f"<trans-unit><source>go</source><seg-source>{segments('go')}</seg-source>"
        '<sdl:seg-defs><sdl:seg id="1" locked="true"/></sdl:seg-defs></trans-unit>',
    ],
)
def test_what_is_locked_or_done_is_left(unit):
    assert units_of(translated_text("a.xlf", version_1(unit, f"{SDL} {MEMOQ}"))) == unit


def test_trados_gets_drafts_from_machine_translation():
    unit = (
        f'<trans-unit id="a"><source>x</source><seg-source><g id="1">{segments("one", "two", "three")}</g></seg-source>'
        '<target{}><g id="1">{}</g></target><sdl:seg-defs><sdl:seg id="1" conf="Translated"/>'
        '<sdl:seg id="2"{}/><sdl:seg id="3"{}/></sdl:seg-defs></trans-unit>'
    )
    before = unit.format("", segments("eins", "", "three"), ' percent="0"', ' conf="Draft" origin="source"')
    draft = ' conf="Draft" origin="mt" origin-system="Tolmach"'
    after = unit.format(f" {REVIEW}", segments("eins", "TWO", "THREE"), draft, draft)
    assert units_of(translated_text("a.sdlxliff", version_1(before, SDL))) == after


def test_memoq_gets_its_own_status():
    unit = '<trans-unit id="1" mq:status="{}"><source>go</source><target{}</target></trans-unit>'
    output = translated_text("a.mqxliff", version_1(unit.format("NotStarted", ">go"), MEMOQ))
    assert units_of(output) == unit.format("MachineTranslated", f" {REVIEW}>GO")


PAIRS = [
    ('<x id="START_LINK" ctype="x-a"/>', '<x id="CLOSE_LINK" ctype="x-a"/>'),
    ('<x id="START_TAG_SPAN_1"/>', '<x id="CLOSE_TAG_SPAN"/>'),
    ('<x id="1" equiv-text="&lt;a href=x&gt;"/>', '<x id="2" equiv-text="&lt;/a&gt;"/>'),
    ('<x id="1" ctype="bold"/>', '<x id="2" ctype="bold"/>'),
    ('<x id="1" ctype="x-note_open"/>', '<x id="2" ctype="x-note_close"/>'),
    ('<x id="1" rid="r"/>', '<x id="2" rid="r"/>'),
    ('<ph id="1">&lt;b&gt;</ph>', '<ph id="2">&lt;/b&gt;</ph>'),
    ('<bx id="1" rid="r"/>', '<ex id="2" rid="r"/>'),
    ('<bx id="1"/>', '<ex id="2"/>'),
    ('<sc id="1"/>', '<ec startRef="1"/>'),
    ('<g id="1">', "</g>"),
    ("&lt;b&gt;", "&lt;/b&gt;"),
]


@pytest.mark.parametrize(("start", "end"), PAIRS)
def test_paired_codes_stay_around_their_words(start, end):
    assert target_for(f"dogs see {start}old cats{end} today", reversing()) == f"TODAY {start}CATS OLD{end} SEE DOGS"


def test_nested_pairs_and_variables_are_told_apart():
    link, bold, name = PAIRS[0], PAIRS[3], '<x id="START_DATE" equiv-text="{{ startDate }}"/>'
    source = f"{link[0]}go {bold[0]}now{bold[1]}{link[1]} with {name} today"
    assert target_for(source, reversing()) == f"TODAY {name} WITH {link[0]}{bold[0]}NOW{bold[1]} GO{link[1]}"


@pytest.mark.parametrize(
    ("source", "read"),
    [
        ('go on<x id="LINE_BREAK" ctype="lb"/>come back', ["go on", "come back"]),
        ('<g id="1" ctype="x-li">go on</g><g id="2" ctype="x-li">come back</g>', ["go on", "come back"]),
        ("{0}go on{1} {0}come back{1}".format(*PAIRS[0]), ["go on", "come back"]),
        ('<g id="1">go on </g><g id="2">and back</g>', ["go on and back"]),
        ('go <sm id="1" translate="no"/>Big <ph id="2"/>Co<em startRef="1"/> on', ["go X1 on"]),
    ],
)
def test_codes_decide_what_is_one_sentence(source, read):
    model = shouting()
    assert target_for(source, model).lower().replace(" ", "") == source.lower().replace(" ", "")
    assert sorted(model.read) == sorted(read)


def test_line_breaks_and_escaped_html_stay():
    source = 'one\n\nsee &lt;a href="x"&gt;this&lt;/a&gt;&lt;br&gt;wrapped\n      line'
    assert target_for(source) == 'ONE\n\nSEE &lt;a href="x"&gt;THIS&lt;/a&gt;&lt;br&gt;WRAPPED LINE'


def test_a_wrapped_message_is_one_sentence_and_a_list_is_not():
    model, source = shouting(), "The small dog sees the old cat in the\n  garden today.\n\n- milk\n- bread"
    assert target_for(source, model, attributes=' xml:space="preserve"').endswith("\n\n- MILK\n- BREAD")
    assert sorted(model.read) == ["The small dog sees the old cat in the garden today.", "bread", "milk"]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ('<x id="ICU"/>', '<x id="ICU"/>'),
        ("&amp;Open it", "&amp;OPEN IT"),
        ("<![CDATA[go <b>on</b>]]>", "GO &lt;b&gt;ON&lt;/b&gt;"),
        ('see &lt;a href="/go/<x id="1"/>"&gt;this&lt;/a&gt;', 'SEE &lt;a href="/go/<x id="1"/>"&gt;THIS&lt;/a&gt;'),
    ],
)
def test_what_is_no_prose_is_copied(source, target):
    assert target_for(source) == target


def test_a_text_that_looks_like_our_own_tags_is_text():
    assert "&lt;/xliff-" in target_for("go &lt;/xliff-pair&gt; on &lt;xliff-code n='9'/&gt;")


@pytest.mark.parametrize("version", [1, 2])
def test_an_icu_unit_gets_the_branches_of_the_target_language(version):
    name = '<x id="INTERPOLATION"/>' if version == 1 else '<ph id="1" equiv="INTERPOLATION"/>'
    source = f"{name} has {{VAR_PLURAL, plural, =0 {{no dog}} one {{a dog}} other {{some dogs}}}}"
    xliff = (
        version_1(f"<trans-unit><source>{source}</source></trans-unit>")
        if version == 1
        else version_2(f"<unit><segment><source>{source}</source></segment></unit>")
    )
    output = translate("a.xlf", xliff.replace('"de"', '"ru"'), shouting(target="ru")).content
    target = etree.fromstring(without_origins(output.decode()).encode()).find(".//{*}target")
    assert re.findall(r"(=0|one|few|many|other) \{", "".join(target.itertext())) == [
        "=0",
        "one",
        "few",
        "many",
        "other",
    ]
    assert "HAS NO DOG" in "".join(target.itertext())
    assert len({code.get("id") for code in target}) == (1 if version == 1 else len(target))


NOTE = '[untranslated] A sentence has been left untranslated. "the dog sees the {}"'


def test_warnings_are_notes_in_version_1_and_none_piles_up():
    sources = segments('the dog sees the <g id="1">cat</g>', "the dog sees the bird")
    unit = f'\n<trans-unit id="u"><source/><seg-source>{sources}</seg-source><note>mine</note><sdl:x/></trans-unit>'
    output, warnings = translate("a.xlf", version_1(unit, SDL), Scripted())
    assert [(warning.line, warning.unit) for warning in warnings] == [(2, "u")] * 2
    root = etree.fromstring(output)
    root.find(".//{*}target")[1].text = None
    notes = [f"Segment 1: {NOTE.format('cat')}", f"Segment 2: {NOTE.format('bird')}", "mine"]
    for model, expected in [(Scripted(), notes), (Scripted(lambda _: ["der Hund sieht den Vogel"]), notes[::2])]:
        again = etree.fromstring(translate("a.xlf", etree.tostring(root), model).content).find(".//{*}trans-unit")
        assert sorted(note.text for note in again.iter("{*}note")) == expected
        names = [etree.QName(child).localname for child in again]
        assert (names[2], sorted(names[3:-1]), names[-1]) == (
            "target",
            ["alt-trans"] * 2 + ["note"] * len(expected),
            "x",
        )


def test_warnings_are_notes_in_version_2_and_none_piles_up():
    unit = '<unit id="u"><m xmlns="m:"/><originalData/><segment><source>the dog sees the cat</source></segment></unit>'
    root = etree.fromstring(translate("a.xlf", version_2(unit), Scripted()).content)
    assert [etree.QName(child).localname for child in root[0][0]] == [
        "matches",
        "m",
        "notes",
        "originalData",
        "segment",
    ]
    root.find(".//{*}segment/{*}target").text = None
    again = etree.fromstring(translate("a.xlf", etree.tostring(root), Scripted()).content)
    assert [note.text for note in again.iter("{*}note")] == [NOTE.format("cat")]
    assert "notes" not in translated_text("a.xlf", etree.tostring(root), Scripted(lambda _: ["der Hund sieht sie"]))


@pytest.mark.parametrize("seed", range(6))
def test_codes_survive_in_order_whatever_the_model_writes(seed):
    sources = [f'go {start}on <ph id="9">x</ph> now{end} and back. Stop.' for start, end in PAIRS]
    sources.append('go &lt;b&gt;on <g id="1">and&lt;/b&gt; back</g> now')
    xliff = version_1("".join(f"<trans-unit><source>{source}</source></trans-unit>" for source in sources))
    output = translate("a.xlf", xliff, Wild(seed, reserved=seed % 2)).content
    for unit in etree.fromstring(output).iter("{*}trans-unit"):
        before, after = ([dict(code.attrib) for code in side.iterdescendants()] for side in unit[:2])
        assert len(after) == len(before)
        assert [code for code in after if code != {"id": "9"}] == [code for code in before if code != {"id": "9"}]
