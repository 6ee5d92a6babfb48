"""The filter for plain text."""

import pytest

from tests.ml.translation.models import Scripted, shouting
from tolmach.ml.translation.markup.text import find_tags


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("Read the <1>terms</1> first, <0/> says.", ["Read the terms first, X1 says."]),
        ('Go <a href="%s">there</a><br>now', ["Go there", "now"]),
        ("<ul><li>one<li>two</ul>", ["one", "two"]),
        ("Run <code>make all</code> now", ["Run X1 now"]),
        ("A <link>modern</link> <style>room</style>", ["A modern room"]),
        ("cannot drop <table> at <commit-id>", ["cannot drop X1 at X2"]),
        ("A [b]bold[/b] [url=http://a.b]link[/url] [a note]", ["A bold link [a note]"]),
        ("It is [b](very)[/b] good [code](a.py)", ["It is (very) good code"]),
        ("[list][*]one[*]two[/list]", ["one", "two"]),
        ("![A red house](img/house.png)", ["A red house"]),
        ('See [the **big** docs](http://a.b/c_(d) "title").', ["See the big docs."]),
        ("[![Build](a.svg)](b) [Home](/) | [About us](/a)", ["Build", "Home", "About us"]),
        ("- **Note:** one\n- ***Tip***: two", ["Note: one", "Tip: two"]),
    ],
)
def test_what_the_model_reads_and_that_all_markup_and_spaces_stay(text, read):
    model = shouting()
    assert (model.text(text).lower(), model.read) == (text.lower(), read)


@pytest.mark.parametrize(
    "text",
    [
        "%<PRIu64> of %08<PRIx32> and %<name>s",
        "a < b > c, or x<y and z=1 or w>2",
        "<user@example.com> <https://example.com> <your name here>",
        "`<b>x</b>` and ``**y**``",
        "2**3**4, f(**a, **b) and **/*.py or a/**/b",
        "handlers[name](event), [b] and \\[a](b)",
        "**one\n\ntwo** [one\n\ntwo](a)",
    ],
)
def test_what_only_looks_like_a_tag_is_none(text):
    assert find_tags(text) == []


def test_nothing_is_escaped_and_the_models_own_markup_goes():
    assert Scripted(lambda _: ["Tom & <i>Jerry</i>"]).text("<b>cat and mouse</b>") == "<b>Tom & Jerry</b>"
    assert Scripted(lambda _: ["Haus] *rot*"]).text("![red house](a.png)") == "![Haus rot](a.png)"
    assert Scripted(lambda _: ["%50 <b>tasarruf</b>"]).text("Save 50%") == "%50 tasarruf"
