"""The filter for HTML. The model shouts, so what is in capitals was translated."""

import pytest

from tests.ml.translation.models import Scripted, shouting
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.markup.html import parse_html
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.passages import passages_of


def shouted(page, **options):
    return shouting().text(page, format="html", **options)


@pytest.mark.parametrize(
    ("page", "read"),
    [
        ('<nav>\n<a href="/">Ein Hund</a>\n<a href="/b">eine Frau</a>\n</nav>', ["Ein Hund", "eine Frau"]),
        ("<a>Home</a><a>about</a><a>10</a>", ["Home", "about"]),
        ("<a>home</a>&nbsp;|&nbsp;<a>about us</a> · <a>help</a>", ["home", "about us", "help"]),
        ("<b><a>home</a></b> <span>/</span> <b><a>help</a></b>", ["home", "help"]),
        ("<p><span><a>home</a> <a>help</a></span></p>", ["home", "help"]),
        ("<a>Home</a> &rsaquo; <a>Shoes</a> &rsaquo; Red boots", ["Home", "Shoes", "Red boots"]),
        ("Our shop - <a>terms</a> - <a>help</a>", ["Our shop", "terms", "help"]),
        ("Posted by <a>Tom</a> | <a>all comments</a>", ["Posted by Tom", "all comments"]),
        ("<a>Home</a> <span>This page</span>", ["Home", "This page"]),
        ("<a>Learn more</a>\n<a>Buy now</a> Free shipping", ["Learn more", "Buy now", "Free shipping"]),
        ("Our shop <a>Home</a> <a>About us</a>", ["Our shop", "Home", "About us"]),
        ("Ask <a>Anna</a> <a>Smith</a> about it.", ["Ask Anna Smith about it."]),
        ("Sure? <a>yes</a> <a>no</a>", ["Sure?", "yes", "no"]),
        ("<button>yes</button> <button>no</button>", ["yes", "no"]),
        ("<label><input> keep me</label><label>name <input></label>", ["keep me", "name"]),
        ("<span>Price</span>\n<span>Free shipping</span><span>New</span>", ["Price", "Free shipping", "New"]),
        ("<p><b>Red</b> <i>house</i></p>", ["Red house"]),
        ("<span>The </span><span>red</span><span> house</span>", ["The red house"]),
        ("She is an <a>old</a> <a>singer</a>.", ["She is an old singer."]),
        ("<a>Cats</a>, <a>dogs</a> and <a>birds</a> eat.", ["Cats, dogs and birds eat."]),
        ("Go to <a>Files</a> &gt; <a>Open</a> now.", ["Go to Files > Open now."]),
        ("one<br>two<p>three<p>four", ["one", "two", "three", "four"]),
        ("Press <Enter> to go <b>on", ["Press X1 to go on"]),
        ("It is <!-- or not --> fine<sup>1</sup>, see <img src=a> here.", ["It is fine, see X1 here."]),
        ('<ul><li translate="no">keep <b>it</b><li>two<li translate="no">three</ul>four', ["two", "four"]),
        ("<table><tr><td lang=fr>un<td>two<tr><td>100</table>", ["two"]),
        ("<b>one <i>two</b> three</i> four", ["one", "two", "three", "four"]),
    ],
)
def test_what_the_model_reads_and_that_all_markup_and_spaces_stay(page, read):
    model = shouting()
    assert (model.text(page, format="html").lower(), model.read) == (page.lower(), read)


@pytest.mark.parametrize(
    "page",
    [
        '<p><img src="a.png" alt="{0}"> <input placeholder="{0}"></p>',
        "<A TITLE='{0}' href=go aria-label = \"{0}\">{0}</A>",
        '<input type=button value="{0}"><input type="Submit" value="{0}"><input type=reset name=n value="{0}">',
        '<input type=submit name=commit value="{0}"><input type=submit name=other value="{0}">',
        '<input type=submit name=n value="go"><input type=submit name=n value="stop">',
        '<input value="go"><input type=hidden value="go">',
        '<button value="go" title="{0}">{0}</button><textarea placeholder="{0}"><b>go</textarea>',
        '<select><optgroup label="{0}"><option value="go" label="{0}">{0}</select>',
        '<meta name="description" content="{0}"><meta property="og:title" content="{0}"><meta name=robots content=go>',
        '<img alt="go" translate=no><code title="go">go</code><p class="a notranslate"><img alt="go"></p>',
        '<img alt title="" data-title="go"><a href=go><img alt="{0}"></a>',
        "<!DOCTYPE html><title>{0}</title><script>if (a<b) say('<p>go')</script><style>b{{}}</style>{0}",
        "{0} <code>run it</code> &amp; <span translate=no>my <b>name</b></span> &lt; &copy; &brand;",
        '<div translate="no">go <p translate="yes" title="{0}">{0}</p></div><pre translate=yes>{0}</pre>',
        "<svg><title>go</title></svg><?php if ($a > 1) echo 'go'; ?>{0}",
    ],
)
def test_what_is_translated_and_what_is_left_alone(page):
    assert shouted(page.format("go on")) == page.format("GO ON")


def test_no_attribute_overrules_the_callers_ignored_tags():
    page = '<Aside title="go"><p translate="yes">go</p></Aside>'
    assert shouted(page + "go", ignore_tags=["ASIDE"]) == page + "GO"


@pytest.mark.parametrize(
    ("tag", "translated"),
    [
        ('<img alt="go">', '<img alt="so &quot;it\'s&quot; &amp; so">'),
        ("<img alt='go'>", "<img alt='so \"it&#39;s\" &amp; so'>"),
        ("<img alt=go src=a>", '<img alt="so &quot;it\'s&quot; &amp; so" src=a>'),
    ],
)
def test_a_value_is_escaped_for_its_quotes(tag, translated):
    assert Scripted(lambda _: ['so "it\'s" & so']).text(tag, format="html") == translated


@pytest.mark.parametrize(
    ("page", "translated"),
    [
        ('<p lang="en-US">go</p><p lang="fr">va</p>', '<p lang="de">GO</p><p lang="fr">va</p>'),
        ("say <i lang=fr>oui</i> now", "SAY <i lang=fr>oui</i> NOW"),
        ("go<p lang=fr>va <i xml:lang='EN'>go</i></p>", "GO<p lang=fr>va <i xml:lang='de'>GO</i></p>"),
        ('go<p lang="en" translate="no">go</p>', 'GO<p lang="en" translate="no">go</p>'),
        ('<p lang="{{ locale }}">go</p><p lang="">go</p>', '<p lang="{{ locale }}">GO</p><p lang="">GO</p>'),
        ('<p lang="fr">Bonjour</p>', '<p lang="fr">Bonjour</p>'),
        ('<p lang="de">Save your changes</p>', '<p lang="de">SAVE YOUR CHANGES</p>'),
        ('<html lang="fr"><p>The house is small.</p></html>', '<html lang="de"><p>THE HOUSE IS SMALL.</p></html>'),
        (
            '<html lang="fr"><title>Home</title><body lang="fr"><p>The house is small.<p lang="fr">Elle est petite.',
            '<html lang="de"><title>HOME</title><body lang="de"><p>THE HOUSE IS SMALL.<p lang="fr">Elle est petite.',
        ),
        (
            '<html lang="fr"><p>La maison est petite.<p lang="en">The house is small, and it is old too.',
            '<html lang="fr"><p>La maison est petite.<p lang="de">THE HOUSE IS SMALL, AND IT IS OLD TOO.',
        ),
    ],
)
def test_lang_is_obeyed_unless_it_is_a_roots_and_wrong(page, translated):
    assert shouted(page) == translated


@pytest.mark.parametrize(
    ("source", "target", "page", "translated"),
    [
        ("en", "ar", '<html lang="en"><p dir="ltr">go', '<html lang="ar" dir="rtl"><p dir="rtl">GO'),
        ("en", "heb_Hebr", "<html><p lang=en dir=auto>go", '<html dir="rtl"><p lang=he dir=auto>GO'),
        ("en", "fa", '<p>go <code dir="ltr">ls</code>', '<p>GO <code dir="ltr">ls</code>'),
        ("ar", "pt_BR", '<html dir="RTL" lang="ar">go', '<html dir="ltr" lang="pt-BR">GO'),
        ("en", "de", '<html lang="en"><p dir="rtl">go', '<html lang="de"><p dir="rtl">GO'),
    ],
)
def test_dir_is_set_when_the_direction_changes(source, target, page, translated):
    assert shouting(source=source, target=target).text(page, format="html") == translated


def test_a_character_is_spelt_as_in_the_source():
    model = Scripted(lambda source: [source.replace("see", "sieh")])
    page = "see caf&eacute; &#34;so&#34; & more > 5 &lt; 6"
    assert model.text(page, format="html") == page.replace("see", "sieh")


@pytest.mark.parametrize("reference", ["&#" + "1" * 5000 + ";", "&#x" + "f" * 5000, "&#0;", "&#xD800;", "&#1114112;"])
def test_a_reference_to_no_character_is_copied(reference):
    page = '<p title="{0} {1}">{0} {1}</p>'
    assert shouted(page.format("go", reference)) == page.format("GO", reference)


def test_markup_without_an_end_is_text_or_refused():
    assert shouted("go <on") == "GO &lt;ON"
    for page in ("go\n<!-- <p>on", 'go\n<a href="on>and on</a>'):
        with pytest.raises(InputError, match="without an end, from line 2"):
            shouted(page)


def test_only_closed_elements_count_as_deep():
    assert shouted("<font>go<br>" * 300) == "<font>GO<br>" * 300
    assert shouted("<div>" * 256 + "go" + "</div>" * 256).count("GO") == 1
    with pytest.raises(InputError, match="more than 256 deep"):
        shouted("<div>" * 257 + "go" + "</div>" * 257)


def test_passages_know_their_places_in_a_larger_source():
    before, page = "Before. ", '<p title="a &amp; b">one <b>&lt;two</b></p>'
    skeleton = parse_html(page, TextOptions(), LanguagePair(source="en", target="de"), offset=len(before))
    ranges = [passage.source_range(0, len(passage.text)) for passage in passages_of(skeleton)]
    assert [(before + page)[start:end] for start, end in ranges] == ["a &amp; b", "one <b>&lt;two"]


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<select><option>a dog<option>\n  the  cat\n</select>", '<option value="a dog">A DOG<option value="the cat">'),
        ('<option selected>dog &amp; "cat"</option>', '<option selected value="dog &amp; &quot;cat&quot;">DOG'),
        ('<option value="">a dog</option><option>12</option>', '<option value="">A DOG</option><option>12</option>'),
        ('<select translate="no"><option>a dog</select>', "<option>a dog"),
        ("<datalist><option>a dog</datalist>", "<option>A DOG"),
        ("<option>%s dogs</option><option>{{ name }} runs</option>", "<option>%s DOGS</option><option>{{ name }} RUNS"),
    ],
)
def test_a_translated_option_submits_what_it_did_before(page, expected):
    assert expected in shouted(page)
