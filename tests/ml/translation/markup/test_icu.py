"""ICU messages: the syntax stays, each branch is a whole sentence, and plurals have the target's branches."""

import re
from random import Random
from xml.etree import ElementTree

import pytest
from babel import Locale

from tests.ml.translation.models import Scripted, Wild, shouting
from tolmach.ml.core.errors import InputError
from tolmach.ml.translation.markup.icu.plurals import plural_rules
from tolmach.ml.translation.options import MessageSyntax

FILES = "{n, plural, one {# file} other {# files}}"
JAVA = MessageSyntax(frozenset(["java"]))


def parse(text):
    """Parse by ICU's own rules, apart from the product. An argument is (name, kind, offset, branches)."""
    nodes, position = parse_from(text, 0, None)
    assert position == len(text), f"A closing brace closes nothing in {text}"
    return nodes


def parse_from(text, position, parent_kind):
    nodes, signs = [], "{}#" if parent_kind in {"plural", "selectordinal"} else "{}"
    while position < len(text) and text[position] != "}":
        rest = text[position:]
        if rest.startswith("''"):
            nodes.append("'")
            position += 2
        elif re.match(f"'[{signs}]", rest):
            quotation = re.match("'((?:[^']|'')*+)'", rest)
            assert quotation, f"A quotation does not end in {text}"
            nodes.append(quotation[1].replace("''", "'"))
            position += quotation.end()
        elif rest[0] == "{":
            node, position = parse_argument(text, position)
            nodes.append(node)
        else:
            nodes.append(("#", None, 0, {}) if rest[0] in signs else rest[0])
            position += 1
    return nodes, position


def parse_argument(text, position):
    if simple := re.compile(r"\{(\w+)(, number|, date, short)?\}").match(text, position):
        return (simple[1], None, 0, {}), simple.end()
    head = re.compile(r"\{(\w+),\s*(plural|selectordinal|select),(?:\s*offset:(\d+))?").match(text, position)
    assert head, f"A brace begins no argument in {text}"
    branches, position = {}, head.end()
    while selector := re.compile(r"\s*(=?\w+)\s*\{").match(text, position):
        assert selector[1] not in branches
        branches[selector[1]], position = parse_from(text, selector.end(), head[2])
        position += 1
    end = re.compile(r"\s*\}").match(text, position)
    assert end, f"An argument does not end in {text}"
    assert "other" in branches
    return (head[1], head[2], int(head[3] or 0), branches), end.end()


def render(nodes, values, language, number=None):
    """Format a parsed message. Each value comes between angle quotes, so that it can be told from the text."""
    parts = []
    for node in nodes:
        if isinstance(node, str):
            parts.append(node)
            continue
        name, kind, offset, branches = node
        if kind is None:
            parts.append(f"‹{number if name == '#' else values.get(name, name)}›")
        elif kind == "select":
            parts.append(render(branches.get(values[name], branches["other"]), values, language))
        else:
            rule = Locale(language).plural_form if kind == "plural" else Locale(language).ordinal_form
            selector = next(s for s in (f"={values[name]}", rule(values[name] - offset), "other") if s in branches)
            parts.append(render(branches[selector], values, language, values[name] - offset))
    return "".join(parts)


def arguments(nodes):
    for node in nodes:
        if not isinstance(node, str):
            yield node
            for branch in node[3].values():
                yield from arguments(branch)


def selectors(text):
    return list(next(arguments(parse(text)))[3])


class TestHoisting:
    @pytest.mark.parametrize(
        ("source", "translation"),
        [
            (
                "We found {n, plural, =0 {no files} one {# file} other {# files}} in the folder.",
                "{n, plural, =0 {WE FOUND NO FILES IN THE FOLDER.} one {WE FOUND # FILE IN THE FOLDER.} "
                "other {WE FOUND # FILES IN THE FOLDER.}}",
            ),
            (
                "{n, plural, one {Ein Hund läuft} other {# Hunde laufen}}",
                "{n, plural, one {EIN HUND LÄUFT} other {# HUNDE LAUFEN}}",
            ),
            (
                f"Hello. We see {FILES}. Look at them.",
                "HELLO. {n, plural, one {WE SEE # FILE.} other {WE SEE # FILES.}} LOOK AT THEM.",
            ),
            (
                "{n, plural, one {It is gone.} other {They are gone.}} Try again.",
                "{n, plural, one {IT IS GONE.} other {THEY ARE GONE.}} TRY AGAIN.",
            ),
            (f"Inbox\n- Open {FILES}", "INBOX\n- {n, plural, one {OPEN # FILE} other {OPEN # FILES}}"),
            ("{n} file{n, plural, one {} other {s}}", "{n, plural, one {{n} FILE} other {{n} FILES}}"),
            ("Ask {g, select, a { him } other {}} now", "{g, select, a {ASK HIM NOW} other {ASK NOW}}"),
            (
                "{g,select,some-key{Due on {d, date, ::yMMMd}}other{See https://x.org/{id}/edit}}",
                "{g,select,some-key{DUE ON {d, date, ::yMMMd}}other{SEE https://x.org/{id}/edit}}",
            ),
            (
                "There {n, plural, one {is} other {are}} {n, plural, =0 {none} one {# file} other {# files}}.",
                "{n, plural, =0 {THERE ARE NONE.} one {THERE IS # FILE.} other {THERE ARE # FILES.}}",
            ),
            (
                FILES + " for {g, select, other {them}}",
                "{g, select, other {{n, plural, one {# FILE FOR THEM} other {# FILES FOR THEM}}}}",
            ),
        ],
    )
    def test_each_branch_is_a_whole_sentence(self, source, translation):
        assert shouting().text(source) == translation

    def test_the_model_reads_prose_with_a_typical_number(self):
        model = shouting()
        model("We found {n, plural, =0 {no files} =12 {all # files} one {# file} other {{n, number} files}}.")
        assert model.read == ["We found no files.", "We found all 12 files.", "We found 1 file.", "We found 5 files."]

    def test_a_layout_over_lines_stays(self):
        source = "We see {n, plural,\n  one {\n    # file\n  }\n  other {# files}\n} here."
        assert shouting(target="ro").text(source) == (
            "{n, plural,\n  one {\n    WE SEE # FILE HERE.\n  }\n"
            "  few {WE SEE # FILES HERE.}\n  other {WE SEE # FILES HERE.}\n}"
        )

    def test_a_hoisted_number_sign_keeps_its_meaning(self):
        source = "Job #4 has {n, plural, other {# files in {m, plural, other {# folders}}}}"
        assert shouting(target="ja").text(source) == (
            "{n, plural, other {{m, plural, other {JOB '#'4 HAS {n, number} FILES IN # FOLDERS}}}}"
        )

    def test_two_numbers_keep_their_places_when_the_translation_swaps_them(self):
        model = Scripted(lambda source: ["In {1} Ordnern {0} Dateien".format(*re.findall(r"\d", source))], target="ja")
        assert model.text("{n, plural, other {# files}} in {m, plural, other {# folders}}") == (
            "{n, plural, other {{m, plural, other {In # Ordnern {n, number} Dateien}}}}"
        )

    @pytest.mark.parametrize(
        ("source", "translation"),
        [
            (
                "{n, plural, offset:1 other {# more in {m, plural, other {# folders}}}}",
                "{n, plural, offset:1 other {# MORE IN {m, plural, other {# FOLDERS}}}}",
            ),
            (
                'See <a href="#top">all</a> {n, plural, other {# files}}',
                'SEE <a href="#top">ALL</a> {n, plural, other {# FILES}}',
            ),
        ],
    )
    def test_a_sentence_stays_outside_where_a_number_sign_would_change_its_meaning(self, source, translation):
        assert shouting(target="ja").text(source) == translation

    def test_a_sentence_that_would_grow_too_much_has_its_arguments_as_words(self):
        source = "We see " + " and ".join(FILES.replace("{n", f"{{n{index}") for index in range(12))
        expected = source.replace("We see", "WE SEE").replace("and", "AND").replace("files", "FILES")
        assert shouting().text(source) == expected.replace("file", "FILE")
        assert [warning.code for warning in shouting()(source)[0].warning_details] == ["cut_in_parts"]

    def test_a_select_with_many_keys_is_hoisted(self):
        branches = " ".join(f"k{index} {{town}}" for index in range(300))
        assert shouting().text(f"Go to {{c, select, {branches} other {{town}}}}").count("{GO TO TOWN}") == 301

    def test_a_warning_has_its_place_in_the_source(self):
        source = "{g, select, other {the red door}}"
        (warning,) = Scripted()(source)[0].warning_details
        assert (warning.code, source[warning.start : warning.end]) == ("untranslated", "the red door")


class TestPlurals:
    @pytest.mark.parametrize(
        ("target", "expected", "numbers"),
        [
            ("ja", "other", "5"),
            ("de-AT", "one other", "1 5"),
            ("fr", "one many other", "1 1000000 5"),
            ("ru", "one few many other", "1 3 5 1,5"),
            ("ar", "zero one two few many other", "0 1 2 5 11 100"),
        ],
    )
    def test_branches_are_the_targets(self, target, expected, numbers):
        model = shouting(target=target)
        assert selectors(model.text(FILES)) == expected.split()
        assert model.read == [f"{number} file" + "s" * (number != "1") for number in numbers.split()]

    @pytest.mark.parametrize("language", ["az", "br", "cy", "ga", "gv", "he", "kw", "lt", "lv", "mk", "sl"])
    @pytest.mark.parametrize("kind", ["plural", "selectordinal"])
    def test_even_the_rarest_categories_have_a_number(self, language, kind):
        assert all(plural_rules(language, kind).numbers.values())

    @pytest.mark.parametrize(("target", "number"), [("ru", 21), ("fr", 0), ("pt-BR", 0)])
    def test_a_branch_without_the_number_serves_only_its_own(self, target, number):
        message = parse(shouting(target=target).text("{n, plural, one {a file} other {# files}}"))
        assert render(message, {"n": 1}, target[:2]) == "A FILE"
        assert render(message, {"n": number}, target[:2]) == f"‹{number}› FILES"

    @pytest.mark.parametrize(
        ("source", "target", "expected"),
        [
            ("{n, plural, one {a file} other {# files}}", "pt-PT", "one many other"),
            ("{n, plural, =0 {none} one {a file} other {# files}}", "fr", "=0 one many other"),
            ("{n} {n, plural, one {file} other {files}}", "ru", "one few many other"),
            ("{n, plural, offset:1 =1 {you} one {you two} other {# more}}", "ru", "=1 =2 one few many other"),
            ("{n, plural, =1 {a file} other {# files}}", "de", "=1 one other"),
            ("{n, plural, zero {none} one {# file} few {# files} other {# files}}", "de", "=0 one other"),
            ("{n, plural, one {a file} few {some} other {# files}}", "xx", "one few other"),
            ("{n, plural, one {a file} few {some} other {# files}}", "kam", "one few other"),
        ],
    )
    def test_exact_matches(self, source, target, expected):
        assert selectors(shouting(target=target).text(source)) == expected.split()

    def test_a_branch_comes_from_the_one_that_serves_its_numbers(self):
        source = "{n, plural, one {# alpha} few {# beta} many {# gamma} other {# delta}}"
        assert shouting(source="pl", target="en").text(source) == "{n, plural, one {# ALPHA} other {# GAMMA}}"

    @pytest.mark.parametrize(
        ("source", "read"),
        [
            ("{n, plural, one {{shownCount} file} other {{shownCount} files}}", ["1 file", "5 files"]),
            ("{n, plural, one {a file} other {{x} files}}", ["a file", "5 files"]),
            ("{n, plural, one {{account} has it} other {{account} has them}}", ["X1 has it", "X1 has them"]),
            ("{n, plural, one {# of 50 goes} other {# of 50 go}}", ["1 of 50 goes", "6 of 50 go"]),
            ("{n, plural, offset:1 one {# of {n} go} other {# of {n} go}}", ["1 of 2 go", "5 of 6 go"]),
        ],
    )
    def test_whatever_prints_the_number_gets_a_sample(self, source, read):
        model = shouting()
        model(source)
        assert model.read == read

    def test_ordinals_get_the_targets_suffix(self):
        english = "{n, selectordinal, one {#st} two {#nd} few {#rd} other {#th}}"
        assert shouting().text(f"My {english} try") == "{n, selectordinal, other {MY #. TRY}}"
        assert shouting().text(f"You are {english}.") == "{n, selectordinal, other {YOU ARE #.}}"
        translation = shouting(source="de", target="en").text("Mein {n, selectordinal, other {#.}} Tag")
        assert translation == re.sub(r"(#\w+)", r"MEIN \1 TAG", english)


class TestQuoting:
    @pytest.mark.parametrize(
        ("content", "output", "quoted"),
        [
            ("the {name} here", "voici l'X1", "voici l''{name}"),
            ("out of # files", "fichiers d'5", "fichiers d''#"),
            ("it is here", "c'est ici", "c'est ici"),
            ("it''s here", "c'est ici", "c''est ici"),
            ("of the users", "gli utenti po'", "gli utenti po''"),
            ("number one", "Nummer # eins", "Nummer '#' eins"),
            ("use '{name}' here", "nimm X1 hier", "nimm '{name}' hier"),
            ("use ''{name}'' here", "nimm X1 hier", "nimm ''{name}'' hier"),
        ],
    )
    def test_what_the_model_writes_is_no_syntax(self, content, output, quoted):
        model = Scripted(lambda _: [output], target="ja")
        assert model.text(f"{{n, plural, other {{{content}}}}}") == f"{{n, plural, other {{{quoted}}}}}"

    def test_the_model_reads_plain_characters(self):
        model = shouting(target="ja")
        translation = model.text("{n, plural, other {It''s the '#' key}}")
        assert (model.read, translation) == (["It's the # key"], "{n, plural, other {IT''S THE '#' KEY}}")

    def test_the_other_sentences_are_quoted_too(self):
        model = Scripted(lambda source: ["Voici l'X1." if "X1" in source else source.upper()], target="ja")
        assert model.text("Here is {name}. {g, select, other {Go}}") == "Voici l''{name}. {g, select, other {GO}}"

    def test_quoting_is_composed_with_the_formats_escapes(self):
        model = Scripted(lambda _: ["toi & l'X1"], target="ja")
        translation = model.text("<p>{g, select, other {you &amp; the {name}}}</p>", format="html")
        assert translation == "<p>{g, select, other {toi &amp; l''{name}}}</p>"

    def test_java_has_each_apostrophe_doubled_once(self):
        model = Scripted(lambda _: ["c'est l'X1"])
        assert model.text("{0, select, other {it is {1}}}", syntax=JAVA) == "{0, select, other {c''est l''{1}}}"

    @pytest.mark.parametrize(
        "source",
        [
            "{VAR_SELECT, select, other {the {INTERPOLATION}}}",
            "{user.role, select, other {the {{user.name}}}}",
            "{g, select, other {de l'{name}}}",
        ],
    )
    def test_a_dialect_without_quoting_gains_none(self, source):
        translation = Scripted(lambda _: ["voici l'X1"]).text(source)
        assert translation == re.sub("the |de l'", "voici l'", source)


class TestFormats:
    def test_angular(self):
        count = '<x id="INTERPOLATION" equiv-text="{{ minutes }}"/>'
        model = shouting(target="cs")
        translation = model.text(f"{{VAR_PLURAL, plural, =0 {{just now}} other {{{count} ago}}}}", format="xml")
        branches = " ".join(f"{category} {{{count} AGO}}" for category in ("one", "few", "many", "other"))
        assert translation == f"{{VAR_PLURAL, plural, =0 {{JUST NOW}} {branches}}}"
        assert model.read == ["just now", "1 ago", "3 ago", "1,5 ago", "5 ago"]

    @pytest.mark.parametrize("format", ["text", "html", "xml"])
    @pytest.mark.parametrize(
        ("source", "translation"),
        [
            (f"See <b>{FILES}</b> now", "{n, plural, one {SEE <b># FILE</b> NOW} other {SEE <b># FILES</b> NOW}}"),
            (
                f"<p>Go <b>on. See {FILES}. Bye</b></p><p>End</p>",
                "<p>GO <b>ON. {n, plural, one {SEE # FILE.} other {SEE # FILES.}} BYE</b></p><p>END</p>",
            ),
            (
                "Hi. See {g, select, other {them}} <b>now. Go</b> on. Bye.",
                "HI. {g, select, other {SEE THEM <b>NOW. GO</b> ON.}} BYE.",
            ),
            (
                "See {g, select, a {him.<br/>Then go} other {<i>them</i>}} now",
                "{g, select, a {SEE HIM.<br/>THEN GO NOW} other {SEE <i>THEM</i> NOW}}",
            ),
            (
                "{n, plural, other {<p>All # go</p><p>Bye</p>}}",
                "{n, plural, one {<p>ALL # GO</p><p>BYE</p>} other {<p>ALL # GO</p><p>BYE</p>}}",
            ),
        ],
    )
    def test_tags_within_and_around_branches(self, source, translation, format):
        assert shouting().text(source, format=format) == translation

    def test_a_message_in_an_attribute(self):
        translation = shouting().text(f'<img alt="See {FILES}">', format="html")
        assert translation == '<img alt="{n, plural, one {SEE # FILE} other {SEE # FILES}}">'

    def test_markdown(self):
        translation = shouting().text(f"- See {FILES} now\n- `{FILES}`", format="markdown")
        assert translation == f"- {{n, plural, one {{SEE # FILE NOW}} other {{SEE # FILES NOW}}}}\n- `{FILES}`"

    def test_a_branch_is_no_heading_or_template_in_markdown(self):
        translation = shouting().text("{n, plural, one {# file} other {files: #}}. Look at them.", format="markdown")
        assert translation == "{n, plural, one {# FILE.} other {FILES: #.}} LOOK AT THEM."

    def test_a_message_of_another_format_language_is_not_icu(self):
        syntax = MessageSyntax(frozenset(["python-brace"]))
        assert shouting().text(f"See {FILES}", syntax=syntax) == f"SEE {FILES}"

    def test_javas_choice_is_kept_whole_and_reported(self):
        choice = "{0,choice,0#no files" + " at all" * 30 + "|1#one file|1<{0,number,integer} files}"
        (translation,) = shouting()(f"We see {choice} here.", syntax=JAVA)
        assert translation.text == f"WE SEE {choice} HERE."
        assert [(warning.code, warning.subject) for warning in translation.warning_details] == [
            ("untranslated", choice[:200])
        ]


class TestBadInput:
    @pytest.mark.parametrize("kept", ["{n, plural, ...}", "{n, plural, one {a file} …}", "{a, select}"])
    def test_prose_about_icu_is_translated(self, kept):
        assert shouting().text(f"Write {kept} here.") == f"WRITE {kept} HERE."

    def test_braces_around_a_message_are_not_hoisted(self):
        assert shouting().text("{ {g, select, other {them}} } go") == "{ {g, select, other {THEM}} } GO"

    @pytest.mark.parametrize(
        ("source", "cause"),
        [
            (FILES[:-1], "a closing brace is missing"),
            (FILES[:-2], "a closing brace is missing"),
            ("{n, plural, one {# file}, other {# files}}", "is no branch"),
            ("{n, plural, one {a} one {b} other {c}}", 'two branches "one"'),
            ("{g, select, a {<b>him} other {them</b>}}", "an element begins or ends within a branch"),
            ("{g, select, other {" * 5000, "more than 10 deep"),
            ("".join(f"{{n{index}, plural, other {{" for index in range(10)) + "x" + "}}" * 10, "50 times"),
            ("{g, select," + "".join(f" k{index} {{go}}" for index in range(10_001)) + "}", "10,000 branches"),
        ],
        ids=lambda value: value[:30],
    )
    def test_a_broken_or_huge_message_is_refused(self, source, cause):
        model = shouting(target="ar")
        with pytest.raises(InputError, match=re.escape(cause)):
            model(source)
        assert not model.read


WORDS = ["we", "see", "the red", "files", "Go.", "it's", "7", "{name}", "{d, date, short}", "<b>bold</b>", "<br/>"]
QUOTED = ["'{'", "'}'", "'{word}'", "''", "''{name}''", "'{''}'"]


def random_message(random, names, parent_kind=None):
    parts = []
    for _ in range(random.randrange(1, 5)):
        draw = random.random()
        if names and (draw < 0.25 or not (parts or parent_kind)):
            parts.append(random_argument(random, names))
        elif draw < 0.4:
            parts.append(random.choice(["#", "#", "'#'"]) if parent_kind == "plural" else random.choice(QUOTED))
        else:
            parts.append(random.choice(WORDS if parent_kind else [*WORDS, "#"]))
    random.shuffle(parts)
    return " ".join(parts)


def random_argument(random, names):
    name = random.choice(names)
    kind, keys = ("select", ["a", "b"]) if name == "g" else ("plural", ["=0", "=3", "one"])
    keys = [key for key in keys if random.random() < 0.5]
    inner_names = [inner for inner in names if inner != name and random.random() < 0.25]
    branches = " ".join(f"{key} {{{random_message(random, inner_names, kind)}}}" for key in [*keys, "other"])
    return f"{{{name}, {kind}, {'offset:1 ' * (name == 'k')}{branches}}}"


def random_values(random):
    return {"g": random.choice("abc")} | {
        name: random.choice([0, 1, 2, 3, 5, 21, 22]) + (name == "k") for name in "nmk"
    }


@pytest.mark.parametrize("seed", range(40))
def test_a_model_that_copies_leaves_what_the_message_prints(seed):
    random = Random(seed)
    source = random_message(random, list("nmkg"))
    translation = shouting().text(source)
    for values in (random_values(random) for _ in range(20)):
        before, after = (render(parse(text), values, "en") for text in (source, translation))
        assert "".join(after.lower().split()) == "".join(before.lower().split())


@pytest.mark.parametrize("seed", range(60))
def test_the_syntax_survives_a_model_that_writes_anything(seed):
    random = Random(seed)
    source, target = random_message(random, list("nmkg")), random.choice(["de", "fr", "ja", "ru"])
    format = random.choice(["text", "html", "xml"])
    (translation,) = Wild(seed, reserved=seed % 2, target=target)(source, format=format, n_best=2)
    categories = {*Locale(target).plural_form.tags, "other"}
    for text in (translation.text, *(alternative.text for alternative in translation.alternatives)):
        message = parse(text)
        for _, kind, _, branches in arguments(message):
            assert kind != "plural" or {key for key in branches if key[0] != "="} == categories
        # In each of the languages, the branch for these numbers comes from the source's `other`.
        values = {"g": random.choice("abc"), "n": 5, "m": 6, "k": 8}
        before, after = render(parse(source), values, "en"), render(message, values, target)
        assert sorted(re.findall("‹.*?›", after)) == sorted(re.findall("‹.*?›", before))
        if format == "xml":
            ElementTree.fromstring(f"<message>{after}</message>")
