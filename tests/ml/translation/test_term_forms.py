"""A translation has a term in any of its forms, and no other word counts for it."""

import pytest

from tolmach.ml.translation.morphology import morphology_of
from tolmach.ml.translation.term_forms import find_translation


@pytest.mark.parametrize(
    ("language", "target", "output", "expected"),
    [
        ("de", "Baum", "Unter den Bäumen", ["Bäumen"]),
        ("de", "teilen", "Teilen Sie, was geteilt wird", ["Teilen", "geteilt"]),
        ("de", "anzeigen", "Es zeigt Daten an und zeigt an den Rand", ["zeigt"]),
        ("de", "Konto", "Benutzerkonten, Kontostand, Kontor", ["Benutzerkonten", "Kontostand"]),
        ("de", "Wert", "Standardwerte und Bewertung", ["Standardwerte"]),
        ("de", "Bild", "Das Profilbildformat und die Bildung", ["Profilbildformat"]),
        ("de", "virtuelle Tabelle", "in virtuellen Tabellen, nicht in Tabellen", ["virtuellen Tabellen"]),
        ("de", "Data Builder", "die Data-Builder-Ansicht", ["Data-Builder"]),
        ("de", "Tarifbuch", "in Tarifbüchern", ["Tarifbüchern"]),
        ("de", "teilen", "mit Vorteilen verteilen", []),
        ("de", "Tab", "die Tabelle", []),
        ("de", "Aktion", "die Transaktion", []),
        ("en", "count", "The country counted accounts", ["counted"]),
        ("en", "API", "APIs are rapid", ["APIs"]),
        ("zu", "ikhaya", "ikhayana", ["ikhaya"]),
        ("zh", "猫", "你好猫。", ["猫"]),
        ("de", "-", "so - oder", ["-"]),
    ],
)
def test_forms_and_compounds_count(language, target, output, expected):
    assert [output[start:end] for start, end in find_translation(target, output, language)] == expected


@pytest.mark.parametrize(
    ("word", "forms"),
    [
        ("Haus", {"Hauses", "Häuser"}),
        ("anzeigen", {"anzeigt", "angezeigt", "anzuzeigen"}),
        ("Datenspeicherort", {"Datenspeicherorte"}),
    ],
)
def test_a_word_has_its_regular_forms(word, forms):
    assert forms <= set(morphology_of("de").forms(word))


@pytest.mark.parametrize("word", ["SAP", "PostGIS", "Xyzzyq", "zu", "a" * 500])
def test_an_acronym_a_name_or_an_unknown_word_is_its_only_form(word):
    assert morphology_of("de").forms(word) == (word,)
