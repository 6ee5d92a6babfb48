"""One text of each kind through t5-small, a real model whose vocabulary lacks many characters.

Each pattern holds what must be right, and leaves the choice of other words to the model.
"""

import re
import shutil

import pytest

import tolmach
from tests.support.needs import need
from tolmach.ml.core.events import Failed

IMPORT = {"kind": "import", "name": "t5", "repository": "google-t5/t5-small"}


@pytest.fixture(scope="module")
def translator(runner):
    run = runner(IMPORT | {"source_language": "en", "target_language": "de"})
    is_offline = isinstance(run.events[-1], Failed) and "Could not download" in run.events[-1].error
    need(not is_offline, "the Hugging Face hub")
    yield tolmach.load_translator(run.checkpoint().folder)
    shutil.rmtree(run.plan.folder)  # nearly a gigabyte


@pytest.mark.parametrize(
    ("text", "options", "pattern"),
    [
        ("THE HOUSE IS SMALL.", {}, r"DAS HAUS IST KLEIN\."),
        ("PUMP, WATER, STAINLESS STEEL", {}, r"PUMPE, WASSER, [A-Z ]+"),
        ("The hou\xadse is\xa0small.", {}, r"Das Haus ist klein\."),
        ("![A red house](img/house.png)", {}, r"!\[Ein rotes Haus\]\(img/house\.png\)"),
        ("The ticket costs £25.", {}, r".* kostet (£25|25 £|25 Pfund)\."),
        ("The train leaves at 7 pm.", {}, r"Der Zug .* 19 Uhr.*"),
        ("My friend 田中 lives here.", {}, r"Mein Freund 田中 .*"),
        ("Mr. Łukasz Dvořák lives in İzmir.", {}, r"Herr Łukasz Dvořák .* İzmir\."),
        ("Add ½ cup of milk.", {}, r".*½ .*Milch.*"),
        ("The value must be < 5.", {}, r"Der Wert .*< 5.*"),
        ("Open C:\\Users\\anna\\notes.txt now.", {}, r"Öffnen .*C:\\Users\\anna\\notes\.txt.*"),
        ("Show the changes.", {}, r".* Änderungen.*"),
        ("The oil is hot.", {}, r"Das Öl ist heiß\."),
        ("First line\\nSecond line", {}, r"Erste \w+\\nZweite \w+"),
        ("You have %#@files@ in %1$#@folders@.", {}, r"Sie .*%#@files@ .*%1\$#@folders@\."),
        ("Read the <1>terms</1> first.", {}, r"Lesen .*<1>\w+</1>.*"),
        ("Close the &window", {}, r"(?=[^&]*&\w[^&]*$).*F&?enster"),
        ("We found {n, plural, one {# file} other {# files}}.", {}, r"\{n, plural, one \{Wir .*# Datei\b.*Dateien.*\}"),
        ('For good air<x id="1"/>, keep the door open.', {"format": "xml"}, r'Für gute Luft<x id="1"/>,? .*'),
        ("# The house\n\n- It is *small*.", {"format": "markdown"}, r"# Das Haus\n\n- \w+ ist \*klein\*\."),
        ("Use --show-origin to see it.", {"glossary": {"origin": "Ursprung"}}, r"\w+ Sie --show-origin\b.*"),
        ("This is the summary.", {"glossary": {"summary": "Übersicht"}}, r"\w+ ist die Übersicht\."),
        ("Delete the files from the folders.", {"glossary": {"folder": "Verzeichnis"}}, r".* den Verzeichnissen\."),
        ("The report was shared with you.", {"glossary": {"share": "freigeben"}}, r"Der Bericht .* freigegeben\."),
    ],
)
def test_real_text_comes_out_right_and_without_a_warning(translator, text, options, pattern):
    (translation,) = translator.translate(text, **options)
    assert re.fullmatch(pattern, translation["text"])
    assert translation["warnings"] == []
