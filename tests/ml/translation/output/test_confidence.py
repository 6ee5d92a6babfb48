"""The confidence falls with each sign of a poor translation. `benchmarks/memory.py` measures how well it ranks."""

import pytest

from tests.ml.translation.models import Scripted

SOURCE, OUTPUT = "open the new file now", "die neue Datei jetzt öffnen"


def confidence(*outputs, text=SOURCE, **options):
    """The script's first output has the highest score, and each further one a lower."""
    return Scripted(lambda _: outputs)(text, **options)[0].confidence


def test_a_less_likely_translation_is_more_doubtful():
    lacks_number, right = "die Datei", "die Datei 7"
    assert confidence(lacks_number, right, text="the file 7") < confidence(right, text="the file 7") < 1


def test_a_sentence_that_was_left_untranslated_is_more_doubtful_however_sure_the_model_is():
    assert confidence(SOURCE) < confidence(OUTPUT)
    assert confidence(OUTPUT, text="Привет, как дела") < 0.2  # which the model cannot read


def test_a_close_match_raises_it_unless_the_translation_is_far_shorter_than_that_suggests():
    memory = {"open the old file now": "die alte Datei jetzt öffnen"}
    assert confidence("Datei", memory=memory) < confidence(OUTPUT) < confidence(OUTPUT, memory=memory)


def test_a_texts_confidence_is_its_parts_mean_by_their_characters():
    stored, other = "Hello there.", "Open the new file."
    alone = confidence(OUTPUT, text=other)
    both = confidence(OUTPUT, text=f"{stored} {other}", memory={stored: "Hallo."})
    assert both == pytest.approx((len(stored) + alone * len(other)) / (len(stored) + len(other)))
    assert confidence(OUTPUT, text="Page 3", memory={"Page 2": "Seite 2"}) < 1
