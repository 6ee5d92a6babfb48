"""Documents with a memory, the marks of origin in their files, and what a reviewer may make of their segments."""

import re

import polib
import pytest
from lxml import etree

from tests.ml.translation.documents.test_xliff import MEMOQ, SDL, segments, version_1, version_2
from tests.ml.translation.documents.translating import Translated, msgfmt_errors
from tests.ml.translation.models import shouting
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.memory import Entry
from tolmach.ml.translation.documents import revision
from tolmach.ml.translation.documents.edits import DoubtfulEditError
from tolmach.ml.translation.memory.index import IndexedMemory

PLURAL = '#, c-format\nmsgid "%d file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n\n'
CODES = 'see <g id="b">the <x id="n"/> dogs</g> now'
MARKDOWN = """# The dog

> The **small** dog
> sees [the cat][cat].

| one bird | a `fish` |
|---|---|
| go on | ![a tree](t.png) |

- [ ] feed the [fish]

<p title="old house">come <b>back</b></p>

## The house {#house}

> the bird
> flies[^1]

[a dog](a) [a cat](b)

[cat]: https://example.com
[fish]: https://example.org
"""
HTML = """<html><head><title>The dog</title></head><body>
<p>The <b>small <i>dog</i></b> &amp; <img src="c.png" alt="the cat"> run.</p>
<p><span lang="en-GB">the bird</span> sings</p><hr title="old house"><hr title=bird>
</body></html>"""


def message(msgid, flags="", context=""):
    return (
        (f"#, {flags}\n" if flags else "")
        + (f'msgctxt "{context}"\n' if context else "")
        + f'msgid "{msgid}"\nmsgstr ""\n\n'
    )


def unit_1(source, attributes=""):
    return f'<trans-unit id="u"{attributes}><source>{source}</source></trans-unit>'


def parsed(text):
    return etree.fromstring(text.encode())


def test_a_match_is_fuzzy_unless_it_was_made_for_that_very_message():
    memory = IndexedMemory([Entry("Open", "Offen", "state"), Entry("Open", "Öffnen"), Entry("Page 7", "Seite 7")])
    content = message("Open") + message("Open", context="state") + message("Open", context="other")
    text = Translated("a.po", content + message("Page 2") + message("go"), memory=memory).text()
    entries = [(entry.msgstr, entry.fuzzy, entry.tcomment.split()[1]) for entry in polib.pofile(text)]
    assert entries == [
        ("Öffnen", False, "origin=memory"),
        ("Offen", False, "origin=memory"),
        ("Öffnen", True, "origin=memory"),
        ("Seite 2", True, "origin=memory"),
        ("GO", True, "origin=model"),
    ]
    assert len(re.findall(r"score=[01]\.\d\d\n", text)) == 5
    assert msgfmt_errors(text.encode()) == ""


def test_a_plural_is_fuzzy_until_all_its_forms_are_reviewed_and_each_comes_back_from_the_memory():
    russian = shouting(target="ru")
    file = Translated("a.pot", PLURAL, russian)
    forms, entries = ["%d файл", "%d файла", "%d файлов"], []
    for number, form in enumerate(forms, 1):
        assert polib.pofile(file.text())[0].fuzzy
        entries.append(file.review(number, form).entry)
    assert not polib.pofile(file.text())[0].fuzzy
    assert msgfmt_errors(file.text().encode()) == ""
    again = polib.pofile(Translated("a.pot", PLURAL, russian, memory=IndexedMemory(entries)).text())[0]
    assert (list(again.msgstr_plural.values()), again.fuzzy) == (forms, False)


def test_a_catalogue_that_is_sent_again_has_each_mark_once():
    file = Translated("a.po", '# Mine.\n#, fuzzy\n#| msgid "went"\n' + message("go"))
    again = Translated("a.po", file.text().replace('"GO"', '""'))
    assert again.text() == file.text()
    again.review(1)
    assert re.search(r'\n\n# Tolmach: origin=model score=\S+ accepted\n# Mine.\nmsgid "go"', again.text())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.po", message("go %s\\n", "c-format") + PLURAL + message("translator-credits") + message("{n, plural, a")),
        ("a.xlf", version_1(unit_1(CODES) + unit_1('go &lt;g id="1"&gt;on&lt;/g&gt; <x id="1"/>'))),
        ("a.xlf", version_2('<unit id="u"><segment><source>go <ph id="1"/></source></segment></unit>')),
        ("a.md", MARKDOWN),
        ("a.html", HTML),
        ("a.txt", "The dog runs.\r\n\r\n  The cat\r\nsleeps.\r\n"),
    ],
)
def test_segments_write_the_same_file_and_each_translates_alone_as_in_its_place(name, content):
    file, memory = Translated(name, content), IndexedMemory([])
    assert file.text() == file.written.content.decode()
    again = revision.translate_again(
        file.segments, type(file.document), file.options, file.languages, file.translator(memory), memory
    )
    assert [segment.target for segment in again] == [segment.target for segment in file.segments] != []


@pytest.mark.parametrize(("name", "content"), [("a.md", MARKDOWN), ("a.html", HTML), ("a.txt", "A dog.\n\nA cat.\n")])
def test_edited_blocks_go_into_the_file_and_come_back_from_the_memory(name, content):
    file = Translated(name, content)
    first_text, entries = file.text(), []
    for segment in list(file.segments):
        entries.append(file.review(segment.number, re.sub("DOG|CAT|HOUSE|BIRD", "Tier", segment.target)).entry)
    assert file.text() == re.sub("DOG|CAT|HOUSE|BIRD", "Tier", first_text) != first_text
    assert Translated(name, content, memory=IndexedMemory(entries)).text() == file.text()


@pytest.mark.parametrize(("name", "frame"), [("a.txt", "{}\n\n42"), ("a.html", "<p>{}</p>"), ("a.md", "> {}\n")])
def test_an_icu_sentence_in_a_page_is_one_segment(name, frame):
    source = "we have {n, plural, one {# dog} other {# dogs}} here"
    file = Translated(name, frame.format(source), shouting(target="pl"))
    assert [segment.source for segment in file.segments] == [source]
    target = "{n, plural, one {# pies} few {# psy} many {# psów} other {# psa}}"
    file.review(1, target)
    assert file.text() == frame.format(target)


def test_a_link_whose_words_were_its_label_keeps_that_label():
    file = Translated("a.md", "feed the [cat] now\n\n[cat]: /c\n")
    with pytest.raises(InputError, match="lacks"):
        file.review(1, "die [Katze]")
    file.review(1, "die [Katze][cat]")
    assert file.text() == "die [Katze][cat]\n\n[cat]: /c\n"


def test_inline_codes_are_shown_by_short_names_and_match_a_memory_by_position():
    content = version_1(unit_1(CODES, ' resname="key"'))
    file = Translated("a.xlf", content)
    entry = file.review(1, '<x id="2"/> <g id="1">Hunde</g> & so').entry
    assert entry == ('see <g id="1">the <x id="2"/> dogs</g> now', '<x id="2"/> <g id="1">Hunde</g> & so', "key")
    written = '<x id="n"/> <g id="b">Hunde</g> &amp; so</target>'
    assert f'<target state="signed-off">{written}</trans-unit>' in file.text()
    again = Translated("a.xlf", content, memory=IndexedMemory([entry])).text()
    assert f'<target state="translated" state-qualifier="exact-match">{written}' in again
    assert parsed(again).find(".//{*}alt-trans").get("origin") == "tolmach:memory"


def test_a_unit_of_version_1_is_signed_off_with_its_last_segment():
    definitions = '<sdl:seg-defs><sdl:seg id="1"/><sdl:seg id="2"/></sdl:seg-defs>'
    unit = f'<trans-unit id="u"><source/><seg-source>{segments("one", "two")}</seg-source>{definitions}</trans-unit>'
    file = Translated("a.xlf", version_1(unit, f"{SDL} {MEMOQ}"))

    def marks():
        root = parsed(file.text())
        candidates = [(each.get("mid"), each.get("origin"), each[0].text) for each in root.iter("{*}alt-trans")]
        assert all(0 <= int(each.get("match-quality")) <= 100 for each in root.iter("{*}alt-trans"))
        return root.find(".//{*}target").get("state"), [each.get("conf") for each in root.iter("{*}seg")], candidates

    first, second = ("1", "tolmach:model", "ONE"), ("2", "tolmach:model", "TWO")
    file.review(1)
    assert marks() == ("needs-review-translation", ["ApprovedTranslation", "Draft"], [first, second])
    file.review(2, "zwei")
    assert marks() == ("signed-off", ["ApprovedTranslation"] * 2, [first])


def test_a_segment_of_version_2_has_one_candidate_with_the_data_of_its_codes():
    data = '<originalData><data id="d">br</data><data id="e">hr</data></originalData>'
    unit = f'<unit id="u">{data}<segment><source>go <ph id="1" dataRef="d"/></source></segment></unit>'
    root = parsed(Translated("a.xlf", version_2(unit)).text())
    root.find(".//{*}segment/{*}target").clear()
    file = Translated("a.xlf", etree.tostring(root))
    (match,), segment = parsed(file.text()).iter("{*}match"), root.find(".//{*}segment")
    assert (match.get("ref"), match.get("type"), match.get("origin")) == (
        f"#{segment.get('id')}",
        "mt",
        "tolmach:model",
    )
    assert [etree.QName(part).localname for part in match] == ["originalData", "source", "target"]
    assert ([each.get("id") for each in match[0]], match[2].text) == (["d"], "GO ")
    file.review(1, 'geh <x id="1"/>')
    assert "matches" not in file.text()
    assert dict(parsed(file.text()).find(".//{*}segment").attrib) == {"id": segment.get("id"), "state": "reviewed"}


ICU = "{n, plural, one {a dog for {name}} other {# dogs for {name}}}"


@pytest.mark.parametrize(
    ("content", "target"),
    [
        (message("copy %s to %d", "c-format"), "%2$d erhält %1$s zu 100%%"),
        (message("see %-10s and %.*s", "c-format"), "%-12s und %.*s"),
        (message("use <file> {on | off}", "c-format"), "nimm <Datei> {an | aus}"),
        (message("%(a)s of %(b)d", "python-format"), "%(b)d von %(a)s"),
        (message("{a} of {b}", "python-brace-format"), "{b} von {a}"),
        (message("%1 of %2", "qt-format"), "%2 von %1"),
        (message("go\\n"), "geh"),
        (message("half of it"), "50%ige Sache"),
        (message(ICU), "{n, plural, =0 {Nichts} one {Hund für {name}} other {# Hunde für {name}}}"),
        (PLURAL, "Eine Datei"),
        (PLURAL.replace("%d file", "One file", 1), "%d Datei"),
    ],
)
def test_an_edit_that_gettext_takes_is_taken(content, target):
    file = Translated("a.po", content)
    assert file.review(1, target).target.strip() == target
    assert msgfmt_errors(file.text().encode()) == ""


@pytest.mark.parametrize(
    ("name", "content", "target", "cause"),
    [
        ("a.po", message("go"), " ", "empty"),
        ("a.po", message("go"), "a" * 10_001, "10,000 characters"),
        ("a.po", message("go"), "a\x04b", r"U\+0004"),
        ("a.po", message("copy %s to %d", "c-format"), "kopiere %s", "lacks %d"),
        ("a.po", message("copy %s", "c-format"), "%s und %s", "has %s more"),
        ("a.po", message("copy %s to %d", "c-format"), "%d von %s", "Number them"),
        ("a.po", message("copy %s to %d", "c-format"), "%1$s nach %d", "only some"),
        ("a.po", message("copy %s to %d", "python-format"), "%2$d von %1$s", "no numbered"),
        ("a.po", message("copy %s", "c-format"), "%s zu 100%", "Write %%"),
        ("a.po", message("copy {a}", "python-brace-format"), "{a} {", "Write {{"),
        ("a.po", message("copy {0}", "java-format"), "gibt's {0}", "Write ''"),
        ("a.po", message(ICU), "{n, plural, one {Hund} other {Hunde", "broken"),
        ("a.xlf", version_1(unit_1(CODES)), '<g id="1">Hunde</g>', 'lacks <x id="2"/>'),
        ("a.xlf", version_1(unit_1(CODES)), '<g id="1"><x id="2"/><x id="2"/></g>', "more than"),
        ("a.xlf", version_1(unit_1(CODES)), '<g id="1"><x id="3"/></g>', "source has not"),
        ("a.xlf", version_1(unit_1(CODES)), '<g id="1"><x id="2"/>', "never closed"),
        ("a.xlf", version_1(unit_1(CODES)), '</g><x id="2"/><g id="1">', "closes nothing"),
        ("a.xlf", version_1(unit_1("go")), "<xliff-code n='7'/>", "more than"),
        ("a.xlf", version_1(unit_1("go")), '<g id="1">geh</g>', "has no tags"),
        ("a.xlf", version_1(unit_1("go")), "a </xliff-pair>", "in order"),
        ("a.html", "<p>a <b>small <i>dog</i></b> runs</p>", "<b>ein <i>Hund</b></i>", "cross"),
        ("a.html", "<p>a <b>dog</b> runs</p>", "ein <b>Hund", "lacks </b>"),
        ("a.html", "<p>a dog</p>", "Hund<script>x()</script>", "has <script>"),
        ("a.html", "<p>a dog</p>", "Hund <!-- so", "has <!--"),
        ("a.html", '<p>a <a href="x">dog</a> runs</p>', '<a href="y">Hund</a>', "lacks <a href"),
        ("a.html", '<hr title="a dog">', 'ein "Hund"', "&quot;"),
        ("a.html", "<hr title=dog>", "ein Hund", "more than"),
        ("a.md", "a **dog** runs", "ein **Hund", r"lacks \*\*"),
        ("a.md", "see [dogs](x) run", "sieh [Hunde] (x)", "lacks"),
        ("a.md", "a dog", "ein\n\nHund", "a block of text more"),
        ("a.md", "a dog", "# Hund", "has #"),
        ("a.md", "| a dog |\n|-|", "a | b", "lacks|more"),
    ],
    ids=lambda value: value[-20:],
)
def test_an_edit_that_would_break_the_file_is_refused_even_by_force(name, content, target, cause):
    with pytest.raises(InputError, match=cause):
        Translated(name, content).review(1, target, force=True)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("at %I:%M %p", "um %H:%M"),
        ("hello {name}", "Hallo"),
        ("a <b>dog</b> runs", "Hund"),
        (ICU, "{n, plural, other {x}}"),
    ],
)
def test_what_only_looks_like_a_placeholder_can_be_changed_by_force(source, target):
    file = Translated("a.po", message(source))
    with pytest.raises(DoubtfulEditError, match="'force'"):
        file.review(1, target)
    assert file.review(1, target, force=True).target == target


def test_a_review_bears_on_a_bounded_number_of_segments_and_the_most_alike_first():
    sources = ["the dog sees cat 0", "something else", *(f"the dog sees {'x' * n} birds" for n in range(1, 30))]
    sources += ["the dog sees bird 0", "the dog sees cat 0", *(f"the dog sees cat {n}" for n in range(1, 300))]
    file = Translated("a.xlf", version_1("".join(map(unit_1, sources))))
    numbers = revision.similar_numbers(1, [revision.sketch(source) for source in sources])
    affected = revision.affected_by(file.review(1, "Katze 0"), [file.segments[number - 1] for number in numbers])
    assert sorted(numbers) == list(range(3, len(sources) + 1))
    assert [(copy.number, copy.target) for copy in affected.copies] == [(33, "Katze 0")]
    assert len(affected.to_translate) == revision.MAX_REPETITIONS + revision.MAX_SIMILAR
    assert affected.to_translate[revision.MAX_REPETITIONS].source == "the dog sees bird 0"
