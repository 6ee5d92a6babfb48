"""Markdown keeps all but its prose. An unhooked markdown-it is the judge of what a document means."""

from html.parser import HTMLParser
from random import Random

import pytest
from markdown_it import MarkdownIt

from tests.ml.translation.models import Scripted, Wild, shouting
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.translation.markup.markdown.escaper import BlockContext, MarkdownEscaper
from tolmach.ml.translation.markup.markdown.filter import parse_markdown
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.passages import Fragment, TextRun, passages_of

RENDERER = MarkdownIt("gfm-like2", {"linkify": False})
INLINE = {"a", "b", "br", "code", "em", "img", "kbd", "s", "span", "strong", "comment"}


def translate(model, text, **options):
    return model.text(text, format="markdown", **options)


def writing(output):
    return Scripted(lambda _: [output])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("---\ntitle: a dog\n---\n\ncat\n", "---\ntitle: a dog\n---\n\nCAT\n"),
        ('\ufeff+++\r\ntitle = "a dog"\r\n+++\r\n# cat\r\n', '\ufeff+++\r\ntitle = "a dog"\r\n+++\r\n# CAT\r\n'),
        ("---\n\na dog\n\n---\ncat", "---\n\nA DOG\n\n---\nCAT"),
        ("#   a dog  ##\n## cat {#the-cat}\n#\ndog\n===\n", "#   A DOG  ##\n## CAT {#the-cat}\n#\nDOG\n===\n"),
        ("1) dog\n   *\tcat\n- [x] dog\n- [ ]  cat", "1) DOG\n   *\tCAT\n- [x] DOG\n- [ ]  CAT"),
        ("> > the dog\r\n> > runs and\r\nsees\r\n>\r\n> cat", "> > THE DOG\r\n> > RUNS AND\r\nSEES\r\n>\r\n> CAT"),
        ("dog\r\rthe\rcat\r", "DOG\r\rTHE\rCAT\r"),
        ("a dog  \n*the\\\ncat*", "A DOG  \n*THE\\\nCAT*"),
        ("|dog|  cat |\n|-|-:|\n|an \\| dog|`a\\|b` cat|", "|DOG|  CAT |\n|-|-:|\n|AN \\| DOG|`a\\|b` CAT|"),
        ("```sh\nthe dog\n```\n\n    the cat\n\n~~~\ndog", None),
        ("the `dog` and ``a ` cat``", "THE `dog` AND ``a ` cat``"),
        ("*a* __big__ ~~dog~~ ***runs***", "*A* __BIG__ ~~DOG~~ ***RUNS***"),
        ('[a dog](</a b> "the cat") sees ![my house](h.png)', '[A DOG](</a b> "THE CAT") SEES ![MY HOUSE](h.png)'),
        (
            "[![build](b.svg)](/ci) ![dog](data:image/svg+xml,dog)",
            "[![BUILD](b.svg)](/ci) ![DOG](data:image/svg+xml,dog)",
        ),
        ("[dog][my cat]\n\n[my cat]:\n  /cat 'a cat'", "[DOG][my cat]\n\n[my cat]:\n  /cat 'A CAT'"),
        ("see [the dog][defined elsewhere]", "SEE [THE DOG][defined elsewhere]"),
        ("[//]: # (a comment)\n\n## [1.0.0]\n\n[1.0.0]: /v1", None),
        ("dog[^my-cat] runs\n\n[^my-cat]: a cat\n\n    sees", "DOG[^my-cat] RUNS\n\n[^my-cat]: A CAT\n\n    SEES"),
        ("see <https://a.example/b> or https://a.example/_c_", "SEE <https://a.example/b> OR https://a.example/_c_"),
        (
            'a <b title="cat">dog</b> <!-- cat --> sees <kbd>Esc</kbd>',
            'A <b title="CAT">DOG</b> <!-- cat --> SEES <kbd>Esc</kbd>',
        ),
        (
            "<details>\n<summary>dog</summary>\n\n*cat*\n\n</details>",
            "<details>\n<summary>DOG</summary>\n\n*CAT*\n\n</details>",
        ),
        ('> <p\n> id="a">\n> the dog\n> </p>', '> <p\n> id="a">\n> THE DOG\n> </p>'),
        ('<div translate="no">\n\n*dog*\n\n</div>\n\ncat', '<div translate="no">\n\n*dog*\n\n</div>\n\nCAT'),
        ("<div>dog\n<!-- cat\n\ncat -->\n</div>\n\ndog", "<div>DOG\n<!-- cat\n\ncat -->\n</div>\n\nDOG"),
        (r"a \*dog\* &amp; &lt;cat&gt; runs", r"A \*DOG\* & &lt;CAT&gt; RUNS"),
        ("> [!note]\n> a dog\n\n> [!tip]- cat\n> dog", "> [!note]\n> A DOG\n\n> [!tip]- CAT\n> DOG"),
        (":::tip a cat\ndog\n:::\n:::note[cat]\n::: {.dog}", ":::tip A CAT\nDOG\n:::\n:::note[CAT]\n::: {.dog}"),
        ('!!! note "cat"\n\n    dog\n\n        code\n', '!!! note "CAT"\n\n    DOG\n\n        code\n'),
        ('=== "cat"\n    - dog\n\ncat\n:   a dog', '=== "CAT"\n    - DOG\n\nCAT\n:   A DOG'),
        ("if $a * b_c$ holds\n$$\nx = y\n- z\n$$\ndog", "IF $a * b_c$ HOLDS\n$$\nx = y\n- z\n$$\nDOG"),
        ("from $5 up to $10", "FROM $5 UP TO $10"),
        ("{% if dog %}\nthe {{ a*b*c }} runs\n{% endif %}", "{% if dog %}\nTHE {{ a*b*c }} RUNS\n{% endif %}"),
        (
            "{% highlight c %}\nint a;\n\nreturn;\n{% endhighlight %}\ndog",
            "{% highlight c %}\nint a;\n\nreturn;\n{% endhighlight %}\nDOG",
        ),
        ('[dog]({{< ref "a dog" >}} "cat"){: .big} runs', '[DOG]({{< ref "a dog" >}} "CAT"){: .big} RUNS'),
        ("import Tabs from './tabs';\n\n[TOC]\n\n<Tabs items={['a dog']} kind={{big: true}}>", None),
        ("a dog :smile: runs", "A DOG :smile: RUNS"),
        ("{n, plural, one {# *dog*} other {# *dogs*}}", "{n, plural, one {# *DOG*} other {# *DOGS*}}"),
        ("", None),
    ],
)
def test_only_prose_changes(source, expected):
    assert translate(shouting(), source) == (expected or source)


@pytest.mark.parametrize(
    ("source", "sentences"),
    [
        ("> A dog\n> *runs* over\n> the street.", ["A dog runs over the street."]),
        ("A dog  \nruns<br>over\\\nthe street", ["A dog", "runs", "over", "the street"]),
        ("a dog | the cat\n-|-\nruns | sees", ["a dog", "the cat", "runs", "sees"]),
        ("[home](a) | [about us](b) [help](c)", ["home", "about us", "help"]),
        (r"A caf&eacute; \(big\)&nbsp;dog.", ["A café (big) dog."]),
    ],
)
def test_the_model_reads_whole_sentences_without_markup(source, sentences):
    model = Scripted()
    translate(model, source)
    assert sorted(model.read) == sorted(sentences)


def test_ignore_tags_applies_within_sentences_and_across_blocks():
    source = "a <x-name>big *dog*</x-name> runs\n\n<aside>\n<p>cat</p>\n\n# cat\n\n</aside>\n<p>dog</p>"
    expected = "A <x-name>big *dog*</x-name> RUNS\n\n<aside>\n<p>cat</p>\n\n# cat\n\n</aside>\n<p>DOG</p>"
    assert translate(shouting(), source, ignore_tags=["x-name", "aside"]) == expected


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("[house]", "Haus", "[Haus][house]"),
        ("[house][]", "Haus", "[Haus][house]"),
        ("![house]", "Haus", "![Haus][house]"),
        ("[house]", "House", "[House]"),
    ],
)
def test_a_link_whose_text_is_its_label_still_resolves(source, output, expected):
    definition = "\n\n[house]: /h"
    assert translate(writing(output), source + definition) == expected + definition


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("dog", "Lehrer*innen a_b [so] & ~da #so - ja | nein!", None),
        ("dog", "*Hund* und [so]", r"\*Hund\* und [so]"),
        ("dog", "[Hund](da)", r"\[Hund\]\(da)"),
        ("dog", "`Hund`", r"\`Hund\`"),
        ("dog", "- Hund", r"\- Hund"),
        ("dog", "# Hund", r"\# Hund"),
        ("on May 1", "1. Mai", r"1\. Mai"),
        ("# on May 1", "1. Mai", "# 1. Mai"),
        ("- dog", "[x] Hund", r"- \[x] Hund"),
        ("dog", "[Hund]: da", r"\[Hund]: da"),
        ("[a]: /a\ndog", '"Hund"', '[a]: /a\n\\"Hund"'),
        ("# dog", "Hund #", r"# Hund \#"),
        ("|dog|\n|-|", "Hund | Katze", "|Hund \\| Katze|\n|-|"),
        ("dog\n---", "Hund |", "Hund &#124;\n---"),
        ('[](u "dog")', 'ein "Hund"', r'[](u "ein \"Hund\"")'),
        ("![dog](u)", "Hund]", r"![Hund\]](u)"),
        ("the big\ndog runs", "toller - Dackel", "toller - Dackel"),
    ],
)
def test_what_the_model_writes_is_escaped_only_where_it_would_be_syntax(source, output, expected):
    assert translate(writing(output), source) == (expected or output)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["Das", "(**", '"', "Wort", ")**"], 'Das **"Wort**'),
        (["你", "(**", "“", "好", "”", ")**", "猫"], "你“**好**”猫"),
        (["你", "(_", "好", ")_", "猫"], "你*好*猫"),
        (["ein", "(*", " ", "Wort", " ", ")*", "da"], "ein *Wort* da"),
        (["(**", "(*", "Wort", ")*", ")**"], "**_Wort_**"),
        (["(*", "ein", ")*", "(*", "Wort", ")*"], "*ein* *Wort*"),
        (["ein", " ", "(*", ")*", "Wort"], "ein <em></em>Wort"),
    ],
)
def test_emphasis_with_new_neighbours_is_mended(parts, expected):
    kinds = {"(": "opening", ")": "closing"}
    fragments = [Fragment(kinds.get(part[0], "translation"), part.lstrip("()")) for part in parts]
    assert "".join(fragment.text for fragment in MarkdownEscaper(BlockContext(), {})(fragments)) == expected


def test_an_exclamation_mark_turns_no_link_into_an_image():
    link = [Fragment("opening", "["), Fragment("translation", "Hund"), Fragment("closing", "](u)")]
    fragments = MarkdownEscaper(BlockContext(), {})([Fragment("translation", "Sieh!"), *link])
    assert "".join(fragment.text for fragment in fragments) == r"Sieh\![Hund](u)"


def test_a_warning_has_its_place_in_the_source():
    source = "# 1\r\n\r\n> - The big dog runs\r\n>   over the street."
    (warning,) = Scripted()(source, format="markdown")[0].warning_details
    assert source[warning.start : warning.end] == "The big dog runs\r\n>   over the street."


@pytest.mark.parametrize(
    "source",
    [
        ">" * 5000 + " dog",
        "- " * 5000 + "dog",
        ": " * 5000 + "dog",
        "[" * 5000 + "dog",
        "![" * 5000 + "dog" + "](u)" * 5000,
        "*a " * 5000 + "dog" + " a*" * 5000,
        "a " + "<b>" * 5000 + "dog" + "</b>" * 5000,
    ],
    ids=lambda source: source[:6],
)
def test_deep_nesting_is_refused(source):
    with pytest.raises(InputError, match="deep"):
        translate(shouting(), source)


@pytest.mark.parametrize(("before", "after"), [(">" * 40 + " ", ""), ("- " * 20, ""), ("![" * 20, "](u)" * 20)])
def test_nesting_up_to_the_limit_is_translated(before, after):
    assert translate(shouting(), f"{before}dog{after}") == f"{before}DOG{after}"


class Structure(HTMLParser):
    """The elements of a rendered document. Blocks are in order, while inline elements may move within their parent."""

    def __init__(self, markdown):
        super().__init__()
        self.open = [("", [], [])]
        self.feed(RENDERER.render(markdown))

    def handle_starttag(self, tag, attributes):
        kept = [(name, "" if name in {"alt", "title"} else value) for name, value in attributes]
        self.open.append(("s" if tag == "del" else tag, kept, []))
        if tag in {"br", "hr", "img", "input"}:
            self.close_element()

    def handle_endtag(self, tag):
        if self.open[-1][0] == ("s" if tag == "del" else tag):
            self.close_element()

    def handle_comment(self, data):
        self.open[-1][2].append(("comment", data))

    def handle_data(self, data):
        if self.open[-1][0] in {"code", "kbd"}:
            self.open[-1][1].append(("text", data))

    def close_element(self):
        tag, attributes, children = self.open.pop()
        blocks = [child for child in children if child[0] not in INLINE]
        inline = sorted((child for child in children if child[0] in INLINE), key=repr)
        self.open[-1][2].append((tag, attributes, blocks, inline))


def structure(markdown):
    return Structure(markdown).open


class Documents:
    """Writes documents with every kind of block and inline element, nested at random."""

    WORDS = "the cat dog runs House green small over Water sees a 12 7.5 user_id src/*.c --force 你好 世界".split()
    LITERALS = (
        r"\*",
        r"\[",
        r"\]",
        "&amp;",
        "&lt;",
        "&copy;",
        r"\\",
        r"\#",
        r"\|",
        r"\`",
        "*",
        "_",
        "-",
        "(",
        ")",
        "!",
    )
    CODES = ("`a*b`", "``x`y``", "<https://a.example/b_c>", "<kbd>Esc</kbd>", "<!-- c -->", '<img src="p" alt="a dog">')
    PAIRS = (("*", "*"), ("**", "**"), ("_", "_"), ("__", "__"), ("~~", "~~"), ("<b>", "</b>"))
    LINK_ENDS = ("](u)", '](<a b> "the cat")', "](u 'a dog')", "](u (a house))", "][ref]")

    def __init__(self, seed):
        self.random = Random(seed)

    def document(self):
        text = self.blocks(2) + '\n\n[ref]: /r "the title"\n[green house]: /g\n'
        return text.replace("\n", self.random.choice(["\n", "\n", "\r\n"]))

    def blocks(self, depth):
        return "\n\n".join(self.block(depth) for _ in range(self.random.randint(1, 3)))

    def block(self, depth):
        random = self.random
        kinds = [
            lambda: self.sentence("\n", "\n", "  \n", "\\\n"),
            lambda: self.sentence("\n"),
            lambda: f"## {self.sentence()}{random.choice(['', ' ##'])}",
            lambda: self.sentence() + random.choice(["\n===", "\n---"]),
            lambda: (
                f"| {self.sentence()} |{self.sentence()}|\n|---|:-:|\n{self.sentence()} | `a\\|b` {self.sentence()}"
            ),
            lambda: random.choice(["```py\nthe *cat*\n```", "***", "<div>\nthe <b>green</b> cat\nruns. A dog\n</div>"]),
        ]
        if depth:
            kinds += 2 * [
                lambda: "> " + self.blocks(depth - 1).replace("\n", "\n> "),
                lambda: random.choice(["-  ", "1. "]) + self.blocks(depth - 1).replace("\n", "\n   "),
                lambda: f"- [x] {self.sentence()}\n- {self.sentence()}",
            ]
        return random.choice(kinds)()

    def sentence(self, *breaks, depth=2, in_link=False):
        random, text = self.random, self.random.choice(self.WORDS)
        for _ in range(random.randrange(3 + depth)):
            text += random.choice([" ", " ", " ", " ", ", ", ". ", *breaks]) + self.inline(breaks, depth, in_link)
        return text if depth == 2 else f"{text} {random.choice(self.WORDS)}"

    def inline(self, breaks, depth, in_link):
        random, kind = self.random, self.random.randrange(10)
        if kind == 0:
            return random.choice(self.LITERALS) + random.choice([" ", ""]) + random.choice(self.WORDS)
        if kind == 1:
            return random.choice([*self.CODES, "![a cat](p 'the dog')", "![green house]"])
        if kind in {2, 3} and depth:
            return self.sentence(*breaks, depth=depth - 1, in_link=in_link).join(random.choice(self.PAIRS))
        if kind == 4 and depth and not in_link:
            return f"[{self.sentence(*breaks, depth=depth - 1, in_link=True)}{random.choice(self.LINK_ENDS)}"
        if kind == 5 and not in_link:
            return random.choice(["[green house]", "[Green House][]"])
        return random.choice(self.WORDS)


@pytest.mark.parametrize("seed", range(6))
def test_the_structure_survives_a_model_that_writes_anything(seed):
    model, documents = Wild(seed, reserved=seed % 2), Documents(seed)
    for _ in range(40):
        source = documents.document()
        output = translate(model, source)
        assert structure(output) == structure(source), (source, output)


@pytest.mark.parametrize("seed", range(3))
def test_a_model_that_copies_gives_the_same_rendering(seed):
    model, documents = Scripted(), Documents(seed)
    for _ in range(40):
        source = documents.document()
        output = translate(model, source)
        assert structure(output) == structure(source), (source, output)
        assert visible_text(output) == visible_text(source), (source, output)


def visible_text(markdown):
    parser, texts = HTMLParser(), []
    parser.handle_data = texts.append
    parser.feed(RENDERER.render(markdown))
    return "".join(texts).split()


def test_every_item_is_where_it_says_in_the_source():
    documents = Documents(0)
    for _ in range(200):
        source = documents.document()
        skeleton = parse_markdown(source, TextOptions(format="markdown"), LanguagePair(source="en", target="de"))
        assert spelling(skeleton) == source
        for item in (item for passage in passages_of(skeleton) for item in passage.items):
            assert source.startswith(spelling([item]), item.start), (source, item)


def spelling(parts):
    def of(part):
        if isinstance(part, str | TextRun):
            return getattr(part, "raw", part)
        return spelling(part.items if hasattr(part, "items") else part.markup)

    return "".join(map(of, parts))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("[see](#the-dog)\n# the dog\n# the cat", '[SEE](#the-dog)\n# <a id="the-dog"></a>THE DOG\n# THE CAT'),
        ("*the* [dog](/u)\n---\n[a]: #the-dog", '<a id="the-dog"></a>*THE* [DOG](/u)\n---\n[a]: #the-dog'),
        ("# dog\n# dog\n[see](#dog-1)", '# DOG\n# <a id="dog-1"></a>DOG\n[SEE](#dog-1)'),
        ("# tür\n[see](#t%C3%BCr) [it](#tur)", '# <a id="tür"></a><a id="tur"></a>TÜR\n[SEE](#t%C3%BCr) [IT](#tur)'),
        ('# <a id="dog"></a>dog\n[see](#dog)', '# <a id="dog"></a>DOG\n[SEE](#dog)'),
        ("# dog\n[see](other.md#dog) [it](#dog%22%3E)", "# DOG\n[SEE](other.md#dog) [IT](#dog%22%3E)"),
    ],
)
def test_a_link_to_a_heading_still_finds_it(source, expected):
    assert translate(shouting(), source) == expected
