"""Protected spans: what the model never sees, and what comes back unchanged whatever it writes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ml.translation.models import Scripted, Wild, shouting
from tolmach.ml.translation.options import MessageSyntax
from tolmach.ml.translation.protection.spans import _span_pattern, may_have_markup

ARGUMENTS = [
    *("%s", "%1$s", "%(n)d", "%.2f", "%-10s", "%'d", "%m", "%zu", "%lld", "%.*s", "%<PRIu64>", "%1$<PRIx32>", "%%"),
    *("%1", "%L1", "%n", "%Ln", "%1%", "%1!d!", "%PATH%", "%user", "%[1]s"),
    *("%@", "%2$@", "%#@files@", "%1$#@folders@", "\\(name)"),
    *("%Y-%m-%d", "%-H:%M", "%Ey", "%:z", "dd.MM.yyyy"),
    *("{name}", "{0:N2}", "{}", "{{user.city}}", "{{- raw}}", "$t(key.sub)", "${x}", "%{count}", "#{x}", "{ $user }"),
    *("{% if a %}", "<%= name %>", "[[name]]", "$HOME", "$(CC)", "#NAME#", ":attribute", "@:common.name", "^1"),
    *("%,d", "%1$,.2f", "%+v", ":Name", ":smile:", "$user.name", "[name]"),
]
LITERALS = [
    *("https://example.com/a_(b)?c=1#d", "WwW.a.org", "MAILTO:ana", "file:///a", "ana.b+c@example.org", "@ana"),
    *("--show-origin", "-f", "--color[=WHEN]", "--sort=a,b", "--[no-]verify", "-Wall", "`make  test`", "[-a | -b]"),
    "[[+]OFFSET[.][b]]",
    *("C:\\Users\\anna\\notes.txt", "C:\\Program Files\\new", "\\\\server\\share", "docs\\readme.md", "%TEMP%\\new"),
    *("/etc/passwd", "~/.config/", "../up", "img/house.png", "refs/heads/main", "origin/main", "*.po", ".gitignore"),
    *("notes.txt", "main.c", "core.editor", "user_id", "GIT_DIR", "__init__", "getUserName", "open()", "ls(1)"),
    *("std::vector", "key=value", "0xFF", "3f2a9c1", "v1.2.3", "Ctrl+Shift+S", "README.TXT", "'git add .'"),
    *("any/str1", "git commit", "git-rebase", "npm install", "Content-Type"),
    *("\\u00e9", '\\"', "&nbsp;", "\x1b[1m", "😀", "👩🏽‍💻", "🇩🇪", "1️⃣"),
]
MODELS = st.builds(Wild, st.integers(0, 10**6), st.booleans())


@pytest.mark.parametrize("span", ARGUMENTS + LITERALS)
def test_a_span_is_hidden_from_the_model_and_goes_where_it_puts_it(span):
    for reserved in (False, True):
        model = Scripted(lambda source: [f"Jetzt {source.split()[1]} sehen."], reserved)
        assert model.text(f"See {span} now.") == f"Jetzt {span} sehen."
        assert model.read == ["See \ufdd0 now." if reserved else "See X1 now."]


@pytest.mark.parametrize(
    "text",
    [
        "50% of it is 100%ig safe, for $5 or 20 % off.",
        "See e.g. the U.S. and/or z.B. he/she at 5 p.m. for 1/2 km/h, 24/7.",
        "A well-known T-Shirt - really -- costs -5.",
        "Der Eingang und -ausgang sind offen.",
        "He said [NOTE: go home] and left the file(s).",
        "It ended.Then Note:this came at 10:30.",
        "Take red/green/blue w/ care, at 5%,and File->Open.",
        "Lehrer/-innen tragen Mo.-Fr. Schuhe, -hosen sowie -typ.",
        'She said "curl your hair" to me.',
        "press any key (y|n)",
    ],
)
def test_prose_that_only_looks_like_a_span_reaches_the_model(text):
    (model := Scripted())(text, split="none")
    assert model.read == [text]


@pytest.mark.parametrize("span", ["config.json", "--force", "/etc/hosts", "user_id", "https://a.org/b", "ana@b.org"])
def test_a_span_is_found_after_a_written_line_break(span):
    assert shouting().text(f"Not found\\n{span} is gone") == f"NOT FOUND\\n{span} IS GONE"


def test_the_quick_look_misses_no_character_that_is_a_span_by_itself():
    plain = " ".join(character for character in map(chr, range(0x3000)) if not may_have_markup(character))
    assert len(plain) > 10_000
    assert not _span_pattern(frozenset(), True).search(plain)


@pytest.mark.parametrize(
    ("text", "translation"),
    [
        ("First line\\nSecond line\\tThird", "FIRST LINE\\nSECOND LINE\\tTHIRD"),
        ("请发邮件到bob@a.com获取帮助", "请发邮件到bob@a.com获取帮助"),
        ("%s: cannot open '%s': %m\n", "%s: CANNOT OPEN '%s': %m\n"),
        ("  -c, -C NUM, --context[=NUM]   show more", "  -c, -C NUM, --context[=NUM]   SHOW MORE"),
        ("usage: git add [<options>] (--all | <path>...)", "USAGE: git add [<options>] (--all | <path>...)"),
        ("git notes [--ref <ref>] remove [<object>...]", "git notes [--ref <ref>] remove [<object>...]"),
        ("Names with “.” are hidden", "NAMES WITH “.” ARE HIDDEN"),
        ("Only <b>$5</b>/month", "ONLY <b>$5</b>/MONTH"),
        ("› Red boots", "› RED BOOTS"),
        ("connection failed [ERROR]", "CONNECTION FAILED [ERROR]"),
        ("old flag [DEPRECATED: unused]", "OLD FLAG [DEPRECATED: UNUSED]"),
        ("Loading\\u2026", "LOADING\\u2026"),
        ("😀 Good day 😀", "😀 GOOD DAY 😀"),
    ],
)
def test_only_the_prose_of_a_message_is_translated(text, translation):
    assert shouting().text(text) == translation


@pytest.mark.parametrize("text", ["%d.%m.%Y", "%a %b %e, %H:%M", "https://a.com/b", "%s: %s", "git rm [-f] <file>"])
def test_a_text_of_spans_alone_is_copied_without_a_search(text):
    (translation,) = (model := shouting())(text)
    assert (translation.text, translation.warnings, model.searches) == (text, [], 0)


def test_an_option_in_a_list_may_be_a_digit():
    (model := shouting())("  -1 FIELD    join on it")
    assert model.read == ["join on it"]


def test_a_quoted_word_is_a_keyword_in_a_programs_message_and_prose_elsewhere():
    text = "It's 'old' or `new'"
    assert shouting().text(text, syntax=MessageSyntax(from_program=True)) == "IT'S 'old' OR `new'"
    assert shouting().text(text) == text.upper()


def test_a_span_that_the_model_has_dropped_comes_between_its_neighbours():
    assert Scripted(lambda _: ["Also sagte bald."]).text("And {name} said both.") == "Also {name} sagte bald."


@pytest.mark.parametrize(
    ("text", "read", "translation"),
    [
        ("We couldn\\'t go", "We couldn't go", "So geht\\'s Käse"),
        ("We couldn&apos;t go", "We couldn't go", "So geht&apos;s Käse"),
        ("Nimm K\\u00e4se", "Nimm Käse", "So geht's K\\u00e4se"),
    ],
)
def test_an_escape_within_a_word_is_read_as_its_character_and_written_as_it_was(text, read, translation):
    model = Scripted(lambda _: ["So geht's Käse"])
    assert (model.text(text), model.read) == (translation, [read])


def test_escaped_quotation_marks_touch_their_words():
    model = Scripted(lambda _: ["Auf X1 Sichern X2 klicken."])
    assert model.text('Click \\"Save\\" now.') == 'Auf \\"Sichern\\" klicken.'


def test_an_entity_that_the_model_has_learnt_is_its_character():
    assert Scripted(lambda _: ["Salz &amp; Pfeffer"]).text("Salt and pepper") == "Salz & Pfeffer"


def test_what_the_model_makes_up_goes_but_a_turkish_percentage_stays():
    assert Scripted(lambda _: ["%50 <b>tasarruf</b> {x}%s\\"]).text("Save 50%") == "%50 tasarruf"


DISTINCT = ["%1$s", "%(n)d", "{name}", "{{user.city}}", "--force", "/etc/hosts", "user_id", "a.b@example.org", "😀"]
WORDS = st.sampled_from(["dog", "Cats.", "X1", "50%", "7", "“sits”,", "\n", "猫", "-", "Łódź", "NASA", "(a", "b):"])


@given(st.lists(st.sampled_from(DISTINCT) | WORDS, max_size=14), MODELS)
def test_spans_survive_any_output_exactly_once(parts, model):
    (translation,) = model(" ".join(parts), n_best=3, glossary={"dog": "Köter"}, alignments=True)
    for text in (translation.text, *(alternative.text for alternative in translation.alternatives)):
        assert [text.count(span) for span in DISTINCT] == [parts.count(span) for span in DISTINCT]
        assert all(text.count(word) >= parts.count(word) for word in ("Łódź", "NASA"))


@pytest.mark.parametrize(
    ("text", "mark", "read", "translation"),
    [
        ("Close the &window", None, "Close the window", "Fenster &weg"),
        ("Cl&ose it", None, "Close it", "&Fenster weg"),  # no such letter is left
        ("Save _As…", "_", "Save As", "_Fenster weg…"),
        ("Clos_e it", "_", "Close it", "F_enster weg"),
        ("Close ~window", "~", "Close window", "Fenster ~weg"),
        ("&Import/Export", "&", "Import/Export", "&Fenster weg"),
        ("&Open\tCtrl+O", "&", "Open", "&Fenster weg\tCtrl+O"),
    ],
)
def test_an_accelerator_is_hidden_from_the_model_and_comes_back_once(text, mark, read, translation):
    model = Scripted(lambda _: ["Fenster weg"])
    assert (model.text(text, syntax=MessageSyntax(accelerator=mark)), model.read) == (translation, [read])


def test_an_accelerator_in_a_script_without_its_letter_is_added_in_brackets():
    assert Scripted(lambda _: ["世界"]).text("&World...") == "世界...(&W)"


@pytest.mark.parametrize(
    ("text", "mark", "read"), [("As P&DF", "&", "As PDF"), ("&File(s)", "&", "File(s)"), ("_Name:%d", "_", "Name:X1")]
)
def test_a_declared_mark_may_stand_within_an_acronym_or_before_a_word_that_touches_something(text, mark, read):
    model = shouting()
    assert (model.text(text, syntax=MessageSyntax(accelerator=mark)).lower(), model.read) == (text.lower(), [read])


def test_in_plain_text_an_ampersand_between_two_words_is_none():
    (model := Scripted())("Drag&drop files")
    assert model.read == ["Drag&drop files"]


def test_the_models_own_mark_is_escaped():
    assert Scripted(lambda _: ["Ein & aus"]).text("&In and out") == "E&in && aus"


@pytest.mark.parametrize(
    "text",
    [
        "AT&T calls",
        "Our R&D team",
        "They play rock&roll",
        "Salt & pepper",
        "Bad GIT_DIR",
        "Set user_id",
        "Set max_age",
        "Invalid user_id",
    ],
)
def test_other_ampersands_and_underscores_are_no_accelerators(text):
    mark = "_" if "_" in text else "&"
    assert Scripted().text(text, syntax=MessageSyntax(accelerator=mark)) == text
    assert Scripted().text(text) == text
