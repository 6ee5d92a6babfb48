"""Tags in HTML, XML and plain text."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from tests.ml.translation.models import Scripted, Wild
from tolmach.ml.errors import InputError

WORDS = st.sampled_from(["dog", "Cats.", "X1", "50%", "7", "“sits”,", "\n", "猫", "-"])
MODELS = st.builds(Wild, st.integers(0, 10**6), st.booleans())


def element(names, inner):
    return st.builds(
        lambda name, parts: f'<{name} n="&lt;">{" ".join(parts)}</{name}>', names, st.lists(inner, max_size=4)
    )


LEAVES = WORDS | st.sampled_from(
    ["&amp;", "&#160;", "<br/>", "<img/>", "<code>a &lt; b</code>", "{name}", "<!--c-->", "un<i>do</i>"]
)
TREES = st.recursive(LEAVES, lambda inner: element(st.sampled_from(["b", "i", "a", "p", "ph"]), inner), max_leaves=14)


def shape(text):
    """Each element with its attributes and its ancestors."""
    found = etree.fromstring(f"<_>{text}</_>").iterdescendants()
    return Counter(
        (own.tag, own.get("n"), *(up.tag for up in own.iterancestors()), own.tag == "code" and own.text)
        for own in found
    )


@given(st.lists(TREES, max_size=5).map(" ".join), MODELS, st.sampled_from(["xml", "html"]))
def test_tags_survive_any_output_well_formed(text, model, form):
    (found,) = model(text, format=form, ignore_tags=["code"], n_best=2, glossary={"dog": "<Köter> & Co"})
    for output in (found.text, *(own.text for own in found.alternatives)):
        assert shape(output) == shape(text)
        assert output.count("{name}") == text.count("{name}")


@given(
    st.lists(
        st.sampled_from(["<", ">", "<b", "<p>", "</b>", "<b>", "</", "&", "&#", "<!--", "<![", "<?", "a ", '"', "\n"])
    ).map("".join)
)
def test_broken_html_is_refused_or_loses_no_letter(text):
    try:
        output = Scripted().text(text, format="html")
    except InputError:
        return
    assert output.replace("&amp;", "").count("a") == text.count("a")


@pytest.mark.parametrize("form", ["html", "xml", "text"])
def test_a_sentence_is_translated_whole_and_its_tags_follow_their_words(form):
    model = Scripted(lambda _: ["Katze groß morgen zeigen."])
    output = model.text('Zap <a href="x">my <b>good</b> kitten</a>.', format=form)
    assert (output, model.read) == ('<a href="x">Katze <b>groß</b> morgen</a> zeigen.', ["Zap my good kitten."])


def test_an_element_may_hold_several_sentences():
    assert (
        Scripted(lambda own: [own.upper()]).text("A <i>big one. Then two. And</i> so.", format="html")
        == "A <i>BIG ONE. THEN TWO. AND</i> SO."
    )


def test_code_and_what_refuses_translation_are_left_alone_and_entities_stay_escaped():
    page = (
        "<!DOCTYPE html><title>{0}</title><script>if (a < b) say('hi')</script><style>b{{}}</style>\n<ul><li>{0}<li>"
        "{0} <code>run it</code> &amp; <span translate=no>my <b>name</b></span> &lt; &copy;"
        "<p class='a notranslate'>so</p></ul>"
    )
    assert Scripted(lambda own: [own.upper()]).text(page.format("go"), format="html") == page.format("GO")


def test_in_xml_elements_among_no_text_are_structure_unless_the_caller_says_otherwise():
    text = '<?xml version="1.0"?><r><a>one</a> <b>two <k>x</k> &nbsp;</b></r>'
    for options, read in [
        ({}, ["one", "two x"]),
        ({"non_splitting_tags": ["a", "b"], "ignore_tags": ["k"]}, ["one two X1"]),
    ]:
        model = Scripted()
        assert (model.text(text, format="xml", **options), model.read) == (text, read)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\n<b>c", "Text 2 .* not well-formed XML, at line 2"),
        ("a & b", "write & and <"),
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "own.txt">]><a>&e;</a>', "only for plain text"),
        ("a " + "<b>a " * 200 + "</b>" * 200, "more than 100 deep"),
    ],
    ids=["unclosed", "ampersand", "entity", "deep"],
)
def test_bad_xml_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        Scripted()("fine", text, format="xml")


def test_what_only_looks_like_a_placeholder_or_a_tag_is_text_and_a_models_own_tags_go():
    assert Scripted(lambda _: ["%50 <b>tasarruf</b>"]).text("Save 50%") == "%50 tasarruf"
    assert Scripted(lambda own: [own.upper()]).text("Send <your name here>") == "SEND <YOUR NAME HERE>"


@pytest.mark.parametrize(
    ("text", "form", "read"),
    [
        ("10<sup>2</sup> of H<sub>2</sub>O", "html", ["10 of H X1 O"]),
        ("<a>Home</a><a>about</a><a>10</a>", "html", ["Home", "about"]),
        ('<ul><li translate="no">keep <b>it</b><li>two<li translate="no">three</ul>four', "html", ["two", "four"]),
        ("Click <a><b><i>here</i></b></a> or <link>there</link>.", "xml", ["Click here or there."]),
        ('\ufeff<?xml version="1.0"?><!-- a --><!DOCTYPE r SYSTEM "r.dtd"><r>one</r>', "xml", ["one"]),
    ],
)
def test_what_the_model_reads_of_markup_and_that_a_copy_restores_it(text, form, read):
    assert ((model := Scripted()).text(text, format=form), model.read) == (text, read)


def test_html_whose_markup_has_no_end_is_text_or_refused():
    assert Scripted().text("a <b", format="html") == "a &lt;b"
    with pytest.raises(InputError, match="without an end, from line 2"):
        Scripted().text("a\n<!-- <p>b", format="html")
