"""Whatever a model writes, tags survive. Whatever a user sends, it is refused or loses nothing."""

import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from tests.ml.translation.models import Scripted, Wild, shouting
from tolmach.ml.core.errors import InputError
from tolmach.ml.translation.markup.text import find_tags

MODELS = st.builds(Wild, st.integers(0, 10**6), st.booleans())
WORDS = ["dog", "Cats.", "X1", "50%", "731", "“sits”,", "\n", "猫", "-", "|", "{name}", "Łoś"]
MARKUP = ["&amp;", "&#160;", "&lt;", "]]", "<br/>", "<x/>", "<!--c-->", "un<i>do</i>", "Ł<i>ódź</i>", "9<b>8</b>6"]
WITH_TEXT = ["<keep>a &lt; b</keep>", '<img alt="a &quot;dog&quot;"/>', "<img title='dog'/>"]
WORDS_BY_INITIAL = [f"{initial}ame" for initial in "bcdfghjklmnprstvwz"]


def trees(leaves, tags, spaces=("", " ", " ")):
    def joined(parts):
        pairs = st.lists(st.tuples(parts, st.sampled_from(spaces)), min_size=1, max_size=4)
        return pairs.map(lambda pairs: "".join(map("".join, pairs)).strip(" "))

    def element(inner):
        return st.builds(str.format, st.sampled_from(tags), joined(inner))

    return joined(st.recursive(st.sampled_from(leaves), element, max_leaves=12))


ELEMENTS = [f'<{name} n="&lt;">{{}}</{name}>' for name in ("b", "i", "a", "div", "ph")] + ["<u> {} </u>"]
PAGES = trees(WORDS + MARKUP + WITH_TEXT, ELEMENTS)


def shape(text):
    """Return each element with its attributes and its ancestors, and each argument with the elements around it."""
    root = etree.fromstring(f"<_>{text}</_>")
    return Counter(
        (
            tuple(node.tag for node in (element, *element.iterancestors())),
            tuple(element.keys()),
            element.get("n"),
            element.text if element.tag == "keep" else None,
            "".join(element.xpath("text()")).count("{name}") if isinstance(element.tag, str) else 0,
        )
        for element in root.iter()
    )


def outputs(model, text, **options):
    (translation,) = model(text, n_best=2, glossary={"dog": '<Köter> & "Co"'}, ignore_tags=["keep"], **options)
    return [translation.text, *(alternative.text for alternative in translation.alternatives)]


@given(PAGES, MODELS, st.sampled_from(["xml", "html"]))
def test_tags_survive_any_output_well_formed(text, model, format_name):
    for output in outputs(model, text, format=format_name):
        assert shape(output) == shape(text)
        assert re.sub("<[^>]*>", "", output).count("731") == text.count("731")


@given(PAGES, MODELS)
def test_html_in_cdata_survives_any_output(page, model):
    for output in outputs(model, f"<d><![CDATA[<div>{page}</div>]]></d>", format="xml"):
        assert shape(etree.fromstring(output).text) == shape(f"<div>{page}</div>")


@given(trees([*WORDS, "]]", "&gt;", "<![CDATA[a & b]]>", "<![CDATA[> {name} <]]>"], ELEMENTS), MODELS)
def test_cdata_within_a_sentence_survives_any_output(text, model):
    for output in outputs(model, text, format="xml"):
        assert shape(output) == shape(text)


@given(trees([*WORDS, "<0/>", "<file>", "<br>"], ["<1>{}</1>", "<b>{}</b>", "[u]{}[/u]", "[a {}](b)"], [" "]), MODELS)
def test_the_tags_of_plain_text_survive_any_output(text, model):
    def tags(text):
        ancestors, paths = [], Counter()
        for tag in find_tags(text):
            paths[(*ancestors, tag.kind, text[tag.start : tag.end].lstrip("!"))] += 1
            ancestors = (
                [*ancestors, tag.name] if tag.kind == "start" else ancestors[: -1 if tag.kind == "end" else None]
            )
        return paths

    assert tags(model.text(text)) == tags(text)


@given(
    trees(["dog", "Cats.", "50%", "{name}", "&amp;", "<br/>", "<x/>", "<!--c-->", "un<i>do</i>"], ELEMENTS[:-1], [" "])
)
def test_a_model_that_copies_gives_back_the_source(text):
    for format_name in ("html", "xml", "text"):
        assert Scripted().text(text, format=format_name) == text


@given(trees(["dog", "dog.", "{name}", "<x/>", "dog<x/>,", "<x/>dog"], ELEMENTS[:-1], [" "]))
def test_tags_and_spaces_stay_where_no_word_moves(text):
    words = iter(WORDS_BY_INITIAL)  # the model's attention cannot tell words of one initial apart
    text = re.sub("dog", lambda _: next(words, "{name}"), text)
    assert shouting().text(text, format="xml").lower() == text.lower()


BROKEN = ["<", ">", "<b", "<p>", "</b>", "<b>", "</", "/>", "&", "&#", ";", "<!--", "-->", "<![", "<![CDATA[", "]]>"]
BROKEN += ["<?", "<!DOCTYPE ", "[", "](", ")", "**", " title=", " lang", '"', "'", "\n", "<style>", " zoo ", " zoo "]


@pytest.mark.parametrize("format_name", ["html", "xml", "text"])
@given(text=st.lists(st.sampled_from(BROKEN), max_size=14).map("".join))
def test_broken_input_is_refused_or_loses_no_word(format_name, text):
    try:
        output = shouting().text(text, format=format_name)
    except InputError:
        assert format_name != "text"
    else:
        assert output.lower().count("zoo") == text.count("zoo")
