"""The filter for XML. The model shouts, so what is in capitals was translated."""

import pytest
from lxml import etree

from tests.ml.translation.models import Scripted, shouting
from tolmach.ml.core.errors import InputError


@pytest.mark.parametrize(
    ("text", "options", "read"),
    [
        ("<item><style>Modern living room</style></item>", {}, ["Modern living room"]),
        ("Enter the <code>zip code</code> or <p>the town</p>.", {}, ["Enter the zip code or the town."]),
        ("Click <a><b><i>here</i></b></a> or <link>there</link>.", {}, ["Click here or there."]),
        ("<r><a>one</a> <b>two <k>more</k></b></r>", {}, ["one", "two more"]),
        ("<a>one</a> <b>two <k>x</k></b>", {"non_splitting_tags": ["a", "b"], "ignore_tags": ["k"]}, ["one two X1"]),
        ("one <br/> two <p>three</p>", {"splitting_tags": ["br", "p"]}, ["one", "two", "three"]),
        ("<r><Id>one</Id><id>two</id></r>", {"ignore_tags": ["Id"]}, ["two"]),
        (
            "It has these:<ul><li>one</li><li>two</li></ul>so it ends.",
            {},
            ["It has these:", "one", "two", "so it ends."],
        ),
        ("Note: <p>One thing</p><p>Another</p>", {}, ["Note:", "One thing", "Another"]),
        ("Click <menu><ui>File</ui><ui>Open</ui></menu> now.", {}, ["Click X1 now.", "File", "Open"]),
        ("The <b><i>red</i> <i>old</i></b> house", {}, ["The red old house"]),
        ("Our <![CDATA[big & red]]> house &amp; yard<![CDATA[]]>", {}, ["Our big & red house & yard"]),
        ("Main Street<br/>New Town", {}, ["Main Street", "New Town"]),
        ('<x id="1"/>Ein Hund läuft.', {}, ["Ein Hund läuft."]),
        ("For good air<x/>, keep,<x/> it <x/> open.", {}, ["For good air, keep, it X1 open."]),
        ("<s>It has &lt;b&gt;new&lt;/b&gt; files&lt;br&gt;so</s>", {}, ["It has new files", "so"]),
        ('<s xml:space="preserve"><t>One\nTwo</t></s>', {}, ["One", "Two"]),
        ('\ufeff<?xml version="1.0"?><!-- a --><!DOCTYPE r SYSTEM "r.dtd"><r>one</r>', {}, ["one"]),
        ('<!DOCTYPE m [\n<!NOTATION cgm PUBLIC "-//X//NOTATION cgm//EN">\n]>\n<m><p>one</p></m>', {}, ["one"]),
        ('<!DOCTYPE m [<!-- it\'s ]> --><!ENTITY copy "]> &amp;">]><m>The &copy; is old</m>', {}, ["The X1 is old"]),
        ('<!DOCTYPE m [<!ENTITY p SYSTEM "p.cgm" NDATA cgm>]><m>one</m>', {}, ["one"]),
    ],
)
def test_what_the_model_reads_and_that_all_markup_and_spaces_stay(text, options, read):
    model = shouting()
    assert (model.text(text, format="xml", **options).lower(), model.read) == (text.lower(), read)


@pytest.mark.parametrize(
    "text",
    [
        '<r><s translatable="false">go</s><s its:translate="no">go</s><s title="go">{0} <xliff:g>go</xliff:g></s></r>',
        '<r><s xml:lang="fr">va</s><listing lang="python">{0}</listing></r>',
        '<d><![CDATA[<p>{0} <b>{0}</b> &amp; <img alt="{0}"><code>go</code></p>]]></d>',
        "<d>\n  <![CDATA[{0} & {0} < 5]]>\n</d>",
        '<d translate="no"><![CDATA[<p>go</p>]]></d>',
    ],
)
def test_what_is_translated_and_what_is_left_alone(text):
    assert shouting().text(text.format("go on"), format="xml") == text.format("GO ON")


@pytest.mark.parametrize("options", [{}, {"ignore_tags": ["x", "bpt", "ept"]}])
@pytest.mark.parametrize(
    ("start", "end"),
    [
        ('<x id="START_LINK" ctype="x-a"/>', '<x id="CLOSE_LINK" ctype="x-a"/>'),
        ('<x id="1" equiv-text="&lt;b&gt;"></x>', '<x id="2" equiv-text="&lt;/b&gt;"></x>'),
        ('<bx id="1" my:note="&nbsp;"/>', '<ex id="1"/>'),
        ('<sc id="1"/>', '<ec startRef="1"/>'),
        ('<bpt id="1">{bold </bpt>', '<ept id="1">}</ept>'),
    ],
)
def test_xliffs_paired_codes_stay_around_their_words(start, end, options):
    model = Scripted(lambda _: ["Kinder spielen im Park."])
    text = f"<s>Im Park spielen {start}Kinder{end}.</s>"
    assert model.text(text, format="xml", **options) == f"<s>{start}Kinder{end} spielen im Park.</s>"
    assert model.read == ["Im Park spielen Kinder."]


def test_codes_in_different_elements_are_no_pair():
    text = '<a>go <bx id="1"/>on</a><a>go<ex id="1"/> <ph>on</ph></a>'
    assert shouting().text(text, format="xml") == text.replace("go", "GO").replace("on<", "ON<")


def test_a_line_break_is_a_space_unless_it_is_preserved():
    assert shouting().text("<s>One\nTwo</s>", format="xml") == "<s>ONE TWO</s>"


def test_the_language_is_declared_anew_and_no_attribute_is_added():
    output = shouting(target="ar").text('<r xml:lang="en"><s dir="ltr">go</s></r>', format="xml")
    assert output == '<r xml:lang="ar"><s dir="rtl">GO</s></r>'


def test_a_translation_cannot_end_its_cdata_section():
    output = Scripted().text("<d><![CDATA[my dog]]></d>", format="xml", glossary={"dog": "Hund]]>"})
    assert etree.fromstring(output).text == "my Hund]]>"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\n<b>c", "Text 2 .* not well-formed XML, at line 2"),
        ('<?xml version="1.0"?>\n<!DOCTYPE a>\n<a></A>', "at line 3: mismatched tag"),
        ("a & b", "write & and <"),
        ("&#" + "1" * 5000 + ";", "invalid character number"),
        ("<!DOCTYPE a [<!WRONG>]><a/>", "Correct its XML declaration or its DOCTYPE"),
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "own.txt">]><a>&e;</a>', '"e" stands for a file'),
        ('<!DOCTYPE a [<!ENTITY d "x"><!ENTITY e "&d;&d;">]><a>&e;</a>', '"e" stands for'),
        ('<!DOCTYPE a [<!ENTITY d "x"><!ENTITY e "&#38;d;">]><a>&e;</a>', '"e" stands for'),
        ('<!DOCTYPE a [<!ENTITY % e "x">]><a/>', '"e" stands for'),
        ("a " + "<b>a " * 200 + "</b>" * 200, "more than 100 deep"),
        ("<b>" * 5000 + "</b>" * 5000, "more than 256 deep"),
    ],
    ids=range(11),
)
def test_bad_xml_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        Scripted()("fine", text, format="xml")
