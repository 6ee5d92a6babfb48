"""Exact matches, through the whole pipeline. The model writes capitals, which shows what is its own."""

import re
from collections import Counter
from random import Random

import pytest
from lxml import etree
from markdown_it import MarkdownIt

from tests.ml.translation.models import shouting
from tolmach.ml.core.errors import InputError
from tolmach.ml.translation.options import MessageSyntax


def translate(text, memory, target="de", **options):
    (translation,) = shouting(target=target)(text, memory=memory, **options)
    return translation


def test_an_exact_match_comes_back_as_stored_and_never_reaches_the_model():
    model, stored = shouting(), "  so  und nicht anders: 7 <b>%s\n"
    found, other = model("Open the file.", "Close it.", memory={"Open the file.": stored}, glossary={"file": "Akte"})
    assert (found.text, found.origin, found.confidence, found.warnings) == (stored, "memory", 1, [])
    assert [match.model_dump() for match in found.matches] == [
        {"source": "Open the file.", "target": stored, "similarity": 1}
    ]
    assert (other.text, other.origin, model.read) == ("CLOSE IT.", "model", ["Close it."])


@pytest.mark.parametrize(
    ("source", "target", "text", "expected"),
    [
        ("Save", "Sichern", " Save\n", " Sichern\n"),
        ("Café", "Kaffeehaus", "Cafe\u0301", "Kaffeehaus"),
        ("Save the\nfile", "Datei sichern", "Save the file", "Datei sichern"),
        ("Page 2 of 7", "Von 7 die Seite 2", "Page 7 of 12", "Von 12 die Seite 7"),
        ("Version 1.2 is out", "Version 1.2 ist da", "Version 10.4 is out", "Version 10.4 ist da"),
        ("Hello, {name}!", "{name}, hallo!", "Hello, {user}!", "{user}, hallo!"),
        ("Read %s at 100%%", "%s zu 100%% lesen", "Read %d at 50%%", "%d zu 50%% lesen"),
        ('See <a href="a">it</a>', '<a href="a">Das</a> lesen', 'See <a href="b">it</a>', '<a href="b">Das</a> lesen'),
        (
            '<g id="1">Big</g> <g id="2">dog</g><x id="3"/>',
            '<x id="3"/><g id="2">Hund</g> <g id="1">groß</g>',
            "<b>Big</b> <i>dog</i><br/>",
            "<br/><i>Hund</i> <b>groß</b>",
        ),
        ("Wait 5 minutes", "等5分钟", "Wait 12 minutes", "等12分钟"),
    ],
)
def test_numbers_placeholders_tags_and_spacing_are_brought_up_to_date(source, target, text, expected):
    translation = translate(text, {source: target})
    assert (translation.text, translation.origin) == (expected, "memory")
    assert (translation.matches[0].source, translation.matches[0].target) == (source, target)


@pytest.mark.parametrize(
    ("source", "target", "text", "language"),
    [
        ("Wait 2 days", "Zwei Tage warten", "Wait 3 days", "de"),  # the number is a word
        ("Pay 1,000.50 now", "Jetzt 1.000,50 zahlen", "Pay 2,000.50 now", "de"),  # or is spelt otherwise
        ("Pay 5 now", "Jetzt 5 zahlen", "Pay 2.5 now", "de"),  # or would have to be
        ("Left: 1 day(s)", "Noch 1 Tag", "Left: 4 day(s)", "de"),  # another plural form
        ("Delete 2 files", "Usuń 2 pliki", "Delete 5 files", "pl"),
        ("From 3 to 3", "Bis 3 ab 3", "From 3 to 4", "de"),  # which is which?
        ("Move %s to %d", "Nach %2$d: %1$s", "Move %d to %s", "de"),
        ("Wait 2 days", "2 Tage (48 Stunden) warten", "Wait 5 days", "de"),
        ("Name Age", "Name Alter", "Name\n\nAge", "de"),
        ("{n, select, other {Tab}}", "{n, select, other {Tab}}", "{n, select, other {File}}", "de"),
        ("Run <b>list</b> now", "<b>Liste</b> starten", "Run <code>list</code> now", "de"),
        ("Run <b>list</b> now", "<b>Liste</b> starten", 'Run <i translate="no">list</i> now', "de"),
        ('See <x id="1"/> now', 'Sieh <x id="1"/>', 'See <img alt="A dog"/> now', "de"),
        ("Open", "Öffnen", "OPEN", "de"),
        ("Open it", "Öffnen", "Open it?", "de"),
    ],
)
def test_what_cannot_be_repaired_safely_goes_to_the_model(source, target, text, language):
    assert translate(text, {source: target}, language).origin == "model"


def test_the_literal_source_goes_first_then_its_context_and_then_the_newest():
    memory = [("Open", "Öffnen", "menu"), ("Open", "Offen", "state"), ("Row 2", "Reihe 2"), ("Row 3", "Zeile 3")]
    assert [translate(text, memory).text for text in ("Open", "Row 2", "Row 4")] == ["Offen", "Reihe 2", "Zeile 4"]
    assert translate("Open", memory, context="menu").text == "Öffnen"
    assert translate("Open", memory, syntax=MessageSyntax(context="menu")).text == "Öffnen"


def test_sources_that_differ_only_in_the_space_around_them_keep_their_own_translations():
    memory = {"Name:": "Name:", "Name: ": "Dateiname:  ", "Name:\n": "Titel:\n"}
    assert {source: translate(source, memory).text for source in memory} == memory


def test_one_of_several_plural_forms_takes_only_its_own_entry():
    memory, many = [("%d files", "%d pliki", "[1]")], MessageSyntax(count=5, context="[2]")
    assert translate("%d files", memory, "pl", syntax=many).origin == "model"
    assert translate("%d files", memory, "pl", syntax=MessageSyntax(count=2, context="[1]")).text == "%d pliki"
    assert translate("%d files", memory, "de", syntax=many).origin == "memory"


def test_a_whole_message_goes_before_its_sentences():
    memory = {"It failed. Try again.": "Bitte nochmal.", "It failed.": "Fehler.", "Try again.": "Nochmal."}
    assert translate("It failed. Try again.", memory).text == "Bitte nochmal."
    both = translate("Try again.  It failed.\n", memory)
    assert (both.text, both.origin) == ("Nochmal.  Fehler.\n", "memory")
    mixed = translate("Oh dear. It failed. So sad.", memory, alignments=True)
    assert (mixed.text, mixed.origin) == ("OH DEAR. Fehler. SO SAD.", "model")
    assert ((9, 19), (9, 16)) in [(alignment.source, alignment.target) for alignment in mixed.alignments]


@pytest.mark.parametrize(
    ("text_format", "text", "memory", "expected"),
    [
        ("html", "<p>Save</p><p>Quit</p>", {"Save": "A & <B>"}, "<p>A &amp; &lt;B&gt;</p><p>QUIT</p>"),
        ("html", "Save", {"Save": "<script>x()</script>"}, "&lt;script&gt;x()&lt;/script&gt;"),
        ("xml", "Save", {"Save": "A & B"}, "A &amp; B"),
        ("html", "<p>Tom &amp; Ann</p>", {"Tom &amp; Ann": "T&nbsp;&amp; A"}, "<p>T&nbsp;&amp; A</p>"),
        ("html", "<p>Tom &amp; Ann</p>", {"Tom & Ann": "T & A"}, "<p>T &amp; A</p>"),
        ("html", '<img alt="Save">', {"Save": 'Das "Ende"'}, '<img alt="Das &quot;Ende&quot;">'),
        ("html", "<p>Go <b>Save</b></p>", {"Go <b>Save</b>": "<b>Sichern</b> los"}, "<p><b>Sichern</b> los</p>"),
        (
            "html",
            "<p>Now go. <i>Run</i> it <b>fast</b>. <u>Stop.</u></p>",
            {"<b>Run</b> it <u>fast</u>.": "<u>Schnell</u> <b>los</b>.", "Stop.": "Halt."},
            "<p>NOW GO. <b>Schnell</b> <i>los</i>. <u>Halt.</u></p>",
        ),
        ("html", "<p>Go <b>on</b></p>", {"Go <b>on</b>": "<b onclick='x()'>Los</b>"}, "<p>GO <b>ON</b></p>"),
        ("html", "<p>Go. <b>On. Up</b> now.</p>", {"Up now.": "Auf."}, "<p>GO. <b>ON. UP</b> NOW.</p>"),
        (
            "html",
            '<p>A <img alt="cat"> b</p>',
            {'A <img alt="cat"> b': '<img alt="Katze">!'},
            '<p><img alt="Katze">!</p>',
        ),
        ("markdown", "# Title\n\nRun **it**.\n", {"Run **it**.": "**Es** läuft."}, "# TITLE\n\n**Es** läuft.\n"),
        ("markdown", "- First\n- Next\n", {"First": "1. Schritt"}, "- 1\\. Schritt\n- NEXT\n"),
        ("markdown", "Save", {"Save": "1. Schritt"}, "1\\. Schritt"),
        ("markdown", "> Go\n> on\n\nUp", {"Go\n> on": "Geh\n> weiter"}, "> Geh\n> weiter\n\nUP"),
        ("markdown", '<img alt="Save">', {"Save": 'Das "Ende"'}, '<img alt="Das &quot;Ende&quot;">'),
        ("markdown", "# Go on {#go}", {"Go on {#go}": "Weiter {#go}"}, "# Weiter {#go}"),
        ("html", "<p>Go <b>on</b></p>", {"Go <b>on</b>": "</b>Los<b>"}, "<p>GO <b>ON</b></p>"),
        ("html", 'Go <a href="x">on</a>', {'Go <a href="x">on</a>': '<a href="y">Los</a>'}, '<a href="y">Los</a>'),
        ("html", 'Go <a id="x">on</a>', {'Go <a id="x">on</a>': '<a id="x>Los</a>'}, 'GO <a id="x">ON</a>'),
        ("html", "Go <a id=x>on</a>", {"Go <a id=x>on</a>": '<a id=">" onclick=x>Los</a>'}, "GO <a id=x>ON</a>"),
        ("html", "Go <a href=x>on</a>", {"Go <a href=x>on</a>": "<a href=javascript:x>Los</a>"}, "GO <a href=x>ON</a>"),
        ("xml", "<p>Save</p>", {"Save": "a&#11;&#228;"}, "<p>a&amp;#11;&#228;</p>"),
        ("xml", "Go <a:b>on</a:b>", {"Go <a:b>on</a:b>": "<a:b>A</a:b> & B"}, "GO <a:b>ON</a:b>"),
        ("text", "Use **it**. Then go.", {"Then go.": "Los, Nutzer*in [x]."}, "USE **IT**. Los, Nutzer*in [x]."),
        ("text", "Use it. Then go.", {"Then go.": 'Los <x id="1"/>.'}, "USE IT. THEN GO."),
        ("text", "Use %s now. It is sure.", {"It is sure.": "100% sicher."}, "USE %s NOW. 100%% sicher."),
        ("text", "&Open it. Then go.", {"&Open it.": "Ö&ffnen."}, "Ö&ffnen. THEN GO."),
    ],
)
def test_a_match_within_markup_leaves_the_markup_valid(text_format, text, memory, expected):
    assert translate(text, memory, format=text_format).text == expected


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("%s oder %d zu 100%.", "%s oder %d zu 100%%."),
        ("%s oder %d zu 100%%.", "%s oder %d zu 100%%."),
        ("%d oder %s.", "USE %s OR %d NOW."),
        ("Nimm %s.", "USE %s OR %d NOW."),
    ],
)
def test_a_sentence_of_a_message_keeps_its_arguments(target, expected):
    memory, syntax = {"Use %s or %d now.": target}, MessageSyntax(frozenset(["c"]))
    assert translate("Use %s or %d now. Then go.", memory, syntax=syntax).text == f"{expected} THEN GO."


def test_an_ignored_element_is_not_translated_by_a_repair():
    memory = {"Go <b>on</b>": "<b>Los</b>"}
    assert translate("Go <keep>on</keep>", memory, format="xml", ignore_tags=["keep"]).text == "GO <keep>on</keep>"


def test_no_entry_can_change_the_markup_of_markdown():
    random, renderer = Random(0), MarkdownIt().enable(["table", "strikethrough"])
    blocks = ["{}", "# {}", "> - {}", "| {} | b |\n|-|-|", "{}\n---", "**{}**", "Run `x`. {} And *so* on.", "<p>{}</p>"]
    inner = ["[{}](u)", "![{}](u)", '[a](u "{}")', '<img alt="{}">', "[{0}]\n\n[{0}]: /u", "![{0}]\n\n[{0}]: /u"]
    bits = [*'*_`[]|"<&\\!=\n ', "**", "](u)", "\n\n", "\n> ", "# ", "1. ", "<b>", "---", "**es**", "[es](u)", "`es`"]
    cases = [(frame, "Save it.") for frame in blocks + inner]
    cases += [(frame, source) for frame in blocks for source in ("Save **it** now.", "See [it](u) now.")]

    def tags(text):
        return Counter(re.findall(r'</?(?!br)\w+| \w+(?==")', renderer.render(text)))

    for frame, source in cases * 15:
        target, text = "".join(random.choices(bits, k=random.randrange(1, 5))) + "ja", frame.format(source)
        assert tags(translate(text, {source: target}, format="markdown").text) == tags(text), (text, target)


def test_an_icu_message_matches_only_as_a_whole():
    message = "{n, plural, one {One file} other {Some files}}"
    assert "Eine" not in translate(message, {"One file": "Eine Datei", "Some files": "Eine {"}).text
    assert translate(message, {message: "{n, plural, other {Dateien}}"}).text == "{n, plural, other {Dateien}}"


def test_no_entry_can_break_xml():
    random = Random(0)
    bits = [
        "<b>",
        "</b>",
        "<i>",
        "</i>",
        "<x/>",
        "&",
        "&amp;",
        "&nbsp;",
        "&#1;",
        "<",
        ">",
        "]]>",
        '"',
        "ja",
        " ",
        "\x01",
    ]
    sources = ["Go on.", "Go <b>on</b>.", "<b>Go on.</b>", "Stop it.", "Go on. Stop it."]
    for _ in range(200):
        memory = {source: "ja" + "".join(random.choices(bits, k=random.randrange(4))) for source in sources}
        text = random.choice(["{}", "<p>{} {}</p>", "<p><i>{}</i></p><p>{}</p>"]).format(*random.choices(sources, k=2))
        etree.fromstring(f"<root>{translate(text, memory, format='xml').text}</root>")


def test_each_block_says_where_it_is_and_where_it_came_from():
    text = "<h1> Save </h1><p><b>Run</b> the file</p><p>42</p>"
    translation = translate(text, {"Save": "Sichern"}, format="html", glossary={"file": "FILE"})
    assert [
        (text[slice(*block.source)], translation.text[slice(*block.target)], block.origin, block.terms)
        for block in translation.passages
    ] == [
        ("Save", "Sichern", "memory", []),
        ("<b>Run</b> the file", "<b>RUN</b> THE FILE", "model", [("file", "FILE")]),
    ]


def test_a_raw_text_takes_no_memory():
    with pytest.raises(InputError, match="memory cannot be applied to a raw text"):
        translate("Save", {}, raw=True)
