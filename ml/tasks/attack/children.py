"""The attacks that a gate or a hardening starts, to compare several models under the same method."""

from collections.abc import Mapping, Sequence

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.tasks.attack.recipe import AttackRecipe, Method
from tolmach.ml.tasks.catalog import Catalog
from tolmach.ml.tasks.recipe import JobRecipe


def matched_attacks(
    victims: Mapping[str, str],
    corpus: str,
    method: Method,
    parent: JobRecipe,
    catalog: Catalog,
    metrics: Sequence[str] = (),
) -> dict[str, AttackRecipe]:
    """Return the recipe of an attack on each of these models, under the same keys.

    All take their words from every corpus that any of the models has trained on, so that none is let off lightly. They
    are scored by `metrics` beside BLEU and chrF.
    """
    models = [catalog.model(reference) for reference in victims.values()]
    trained_on = {name for model in models for ancestor in catalog.lineage(model) for name in ancestor.corpora}
    language = _source_language(models[0].signature, corpus, catalog)
    vocabulary = [name for name, pair in catalog.corpus_languages(trained_on).items() if pair.has_side(language)]
    shared = {
        "kind": "attack",
        "name": parent.name,
        "method": method.model_dump(),  # with its defaults, so that children of different releases attack alike
        "data": {"test": corpus, "vocabulary": sorted(vocabulary)},
        "metrics": list(metrics),
        "resources": parent.resources.for_one_process(),
    }
    return {key: AttackRecipe.model_validate(shared | {"model": reference}) for key, reference in victims.items()}


def _source_language(signature: ModelSignature, corpus: str, catalog: Catalog) -> str:
    """Return the language in which a model reads the corpus. Only a multilingual model has a choice."""
    if len(signature.directions) == 1:
        return signature.languages.source
    languages = catalog.corpus_languages([corpus])
    if corpus not in languages:
        raise InputError(f"There is no corpus named {corpus!r}.")
    return signature.direction_of_corpus(languages[corpus], corpus).source
