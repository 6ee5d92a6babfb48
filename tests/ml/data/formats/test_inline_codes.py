"""What the inline codes of TMX leave in the text."""

import pytest

from tests.ml.data.sample_files import cases, tmx


def test_codes_glue_no_words(add):
    assert add(cases("codes.tmx"), "en de").pairs == [("Turn it off. Wait here.", "Ausschalten. Hier warten.")]


@pytest.mark.parametrize(
    ("marked", "text"),
    [
        (r"1.<ph>\t</ph>Prüfen.<ph>\n</ph><ph>\n</ph>2.", "1. Prüfen. 2."),
        ('eins<ph x="1"/>zwei<ut>#![PG 0 1]</ut>drei', "eins zwei drei"),
        ("<hi>eins<ph>&lt;br></ph></hi>zwei", "eins zwei"),
        ('eins<ept i="1">&lt;/li></ept><bpt i="2">&lt;li></bpt>zwei', "eins zwei"),
        (r"„eins“<ut>{\par}</ut>„zwei“", "„eins“ „zwei“"),
        (
            '<bpt i="1">&lt;b></bpt>H<ept i="1">&lt;/b></ept>aus und H<ut>&lt;sub></ut>2<ut>&lt;/sub></ut>O',
            "Haus und H2O",
        ),
        ("Spei<ph>&amp;</ph>chern in M<ph>&amp;uuml;</ph>nchen", "Speichern in München"),
        ('(<ph type="image"/>Haus<ph type="fnote">1</ph>).', "(Haus)."),
        ('日本<ph x="1"/>語', "日本語"),
    ],
)
def test_a_code_leaves_a_space_only_between_words(add, marked, text):
    assert add({"a.tmx": tmx({"de": marked, "en": "x"})}).pairs == [(text, "x")]


def test_formatting_codes_go_and_their_text_stays(add):
    marked = '<bpt i="1">&lt;b></bpt>ein<ept i="1">&lt;/b></ept> <hi>gu<!-- c -->ter</hi><ph>%s</ph> &lt;Hund>'
    assert add({"a.tmx": tmx({"de": marked, "en": "a dog"})}).pairs == [("ein guter <Hund>", "a dog")]
