"""Checks that several kinds of job share. Those that take a catalog report a mistake at its path in the recipe."""

from collections.abc import Iterable, Mapping

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import errors_at
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.corpora.corpus import CorpusManifest
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.rescoring import require_rescorer
from tolmach.ml.tasks.catalog import Catalog, Installation, StoredModel
from tolmach.ml.tasks.pipeline_settings import PipelineSettings
from tolmach.ml.tasks.recipe import JobRecipe

MAX_TEST_PAIRS = 20_000  # the bootstrap takes 8 KB for each


def read_manifests(recipe: JobRecipe, catalog: Catalog) -> dict[str, CorpusManifest]:
    """Return the manifest of each corpus that the job itself reads, by name. Refuse a corpus that does not exist."""
    manifests = {}
    for path, name in recipe.named_corpora().items():
        with errors_at(path):
            manifests[name] = catalog.corpus(name).manifest
    return manifests


def choose_test_direction(name: str, corpus: CorpusManifest, models: Mapping[str, ModelSignature]) -> LanguagePair:
    """Return the direction in which all these models can be scored on the corpus. The first model chooses it.

    Raise `InputError` if the corpus is too large for a test, or if any of the models cannot translate it.
    """
    if corpus.size > MAX_TEST_PAIRS:
        raise InputError(
            f"{name!r} has {corpus.size:,} pairs, but a test corpus may have {MAX_TEST_PAIRS:,}. Use a part of it."
        )
    for model, signature in models.items():
        signature.require_translator(model)
        signature.require_fields_in(corpus.fields, name)
    first = next(iter(models.values()), None)
    direction = corpus.direction_for(first, name) if first else corpus.languages
    corpus.require_parallel(direction, name)
    for model, signature in models.items():
        if not signature.has_direction(direction):
            raise InputError(f"{model} translates {signature}, but the first model translates {direction}.")
    return direction


def check_test_corpus(catalog: Catalog, path: str, name: str, models: Mapping[str, ModelSignature]) -> LanguagePair:
    """Refuse a test corpus on which these models cannot be scored. Return the direction in which they can."""
    with errors_at(path):
        return choose_test_direction(name, catalog.corpus(name).manifest, models)


def check_search(catalog: Catalog, search: SearchOptions, model: str, direction: LanguagePair) -> None:
    """Refuse a `search` section that the model cannot follow, or whose rescoring model does not suit it."""
    with errors_at("search"):
        ModelCheckpoint(catalog.model(model).folder).family.check_search(search)
    if search.judge:
        rescorer = catalog.model(search.judge)
        with errors_at("search.parallel.judge"):
            require_rescorer(
                search.judge, ModelCheckpoint(rescorer.folder).family.autoregressive, rescorer.signature, direction
            )


def check_pipeline(
    installation: Installation, settings: PipelineSettings, models: Iterable[str], direction: LanguagePair
) -> None:
    """Refuse a glossary, a memory or a format that no request to these models could have, and pin the glossary."""
    with errors_at(settings.pipeline_field):
        for name in models:
            settings.validate_model(name, is_always_raw(installation.model(name)))
        if settings.glossary:
            installation.pin_glossary("glossary", settings.glossary, direction)
    if settings.memory:
        with errors_at("memory"):
            installation.memory(settings.memory, direction)


def is_always_raw(model: StoredModel) -> bool:
    """Return whether the model takes every text whole and as it is, so that it has no formats or glossaries."""
    return bool(ModelCheckpoint(model.folder).config.decoding.raw)
