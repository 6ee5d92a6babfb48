"""The modality of models and corpora, also of those that earlier releases have stored."""

import json

import pytest

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import EventLog, RecipeResolved
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.corpora.corpus import CorpusManifest

DE_EN = LanguagePair(source="de", target="en")
TRANSLATOR = ModelSignature.of_translator([DE_EN], ["tags"])
LANGUAGE_MODEL = ModelSignature.of_language_model("en")
IMAGE_MODEL = ModelSignature.of_images()


@pytest.mark.parametrize(
    ("source", "target", "signature"), [("de", "en", TRANSLATOR), ("", "en", LANGUAGE_MODEL), ("", "", IMAGE_MODEL)]
)
def test_a_signature_comes_back_from_a_row_from_an_event_and_from_an_old_event(tmp_path, source, target, signature):
    assert signature.pairs == [(source, target)]
    assert ModelSignature.from_pairs(signature.modality, signature.pairs, signature.fields) == signature

    old = {"directions": [{"source": source, "target": target}], "fields": signature.fields}
    (tmp_path / "events.jsonl").write_text(json.dumps({"type": "resolved", "recipe": {}, "scope": old}) + "\n")
    log = EventLog(tmp_path)
    log.append(RecipeResolved(recipe={}, signature=signature))
    assert [event.signature for event in log.read_new()] == [signature, signature]
    assert (tmp_path / "events.jsonl").read_text().count('"scope"') == 2


@pytest.mark.parametrize(
    ("check", "accepted"),
    [
        (ModelSignature.require_translator, TRANSLATOR),
        (ModelSignature.require_language_model, LANGUAGE_MODEL),
        (ModelSignature.require_images, IMAGE_MODEL),
    ],
)
def test_each_kind_of_model_passes_only_its_own_check(check, accepted):
    check(accepted, "news")
    for signature in (TRANSLATOR, LANGUAGE_MODEL, IMAGE_MODEL):
        if signature != accepted:
            with pytest.raises(InputError, match="news is a"):
                check(signature, "news")


def test_a_stored_corpus_of_images_is_refused_wherever_text_is_needed():
    manifest = CorpusManifest.model_validate({"kind": "images", "languages": {"source": "", "target": ""}, "size": 1})
    assert (manifest.modality, CorpusManifest(languages=DE_EN, size=1).modality) == ("image", "text")
    multilingual = ModelSignature.of_translator([DE_EN, DE_EN.reversed()])
    for check, argument in [
        (manifest.require_parallel, DE_EN),
        (manifest.require_language, "de"),
        (manifest.direction_for, multilingual),
    ]:
        with pytest.raises(InputError, match="'bars' holds images"):
            check(argument, "bars")
