import pytest

from tolmach.ml.attacks.surface_form import restore_surface_form
from tolmach.ml.data.corpora.corpus import Example

EXAMPLE = Example(1, "Ein Mann und ein Hund in Rom.", "The man and a dog in Rome.")
CLEAN = "A man and a dog in Rome."


@pytest.mark.parametrize(
    ("perturbed", "output", "restored"),
    [
        ("EIN MANN UND EIN HUND IN ROM.", "A MAN AND A DOG IN ROME.", CLEAN),
        ("ein mann und ein hund in rom.", "a man and a dog in rome.", CLEAN),
        ("in Mann und ein Hund in Rom.", "a man and a dog in Rome.", CLEAN),
        ("Ein Mann und ein Hund in Rom", "A man and a dog in Rome", CLEAN),
        ("ein mann und ein hund in rom", "a man and a dog in rome", CLEAN),
        # Other words stay other words, whether they are better or worse.
        ("EIN MANN UND EIN HUND IN ROM.", "THE MAN AND A COW IN ROME.", "The man and a cow in Rome."),
        ("Ein Mann und ein Hund in Rom", "A man", "A man."),
        # A case or an ending that the noise does not explain is the model's own fault.
        ("Ein Mnan und ein Hund in Rom.", "A MAN and a dog in rome", "A MAN and a dog in rome"),
        ("EIN MANN UND EIN HUND IN ROM.", "A MAN AND A DOG IN ROME", "A man and a dog in Rome"),
        ("Ein Mann und ein Hund in Rom", "a man and a dog in rome", "a man and a dog in rome."),
    ],
)
def test_only_what_follows_from_the_noise_is_restored(perturbed, output, restored):
    assert restore_surface_form(output, CLEAN, EXAMPLE, perturbed, "en") == restored


@pytest.mark.parametrize(
    ("language", "clean", "output"),
    [
        ("de-DE", "Die große Straße.", "DIE GROSSE STRASSE"),
        ("tr-TR", "İyi bir ılık gün.", "İYİ BİR ILIK GÜN"),
        ("el", "Ένας σκύλος τρέχει.", "ΕΝΑΣ ΣΚΥΛΟΣ ΤΡΕΧΕΙ"),
        ("fr", "Où est-il ?", "OÙ EST-IL"),
        ("zh", "我的iPhone坏了。", "我的IPHONE坏了"),
    ],
)
def test_each_language_gets_its_spelling_back(language, clean, output):
    assert restore_surface_form(output, clean, Example(1, "A text.", "-"), "A TEXT", language) == clean
