"""Which corpora have had a part in the models that a gate or a hardening's report compares.

Such a comparison counts only sentences that none of the models has seen. A submission checks quickly that enough will
be left, and the children that do the comparing search everything.
"""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import RECORDS, Corpus
from tolmach.ml.data.corpora.screening import TOO_FEW_UNSEEN, Exposure, Screening, select_unseen
from tolmach.ml.tasks.catalog import Catalog
from tolmach.ml.tasks.recipe import JobRecipe

# A submission runs in a transaction, so it reads no more than this.
MAX_SEARCHED_BYTES = 3_000_000
MAX_INDEXED_PAIRS = 2_000  # of the test corpus


def exposure_of(
    recipe: JobRecipe, opponents: Iterable[str], catalog: Catalog, splits_validation: bool = True
) -> Exposure:
    """Return the corpora on which the recipe trains and validates, and those that its base and opponents trained on.

    With `splits_validation`, the job validates on one half of any corpus that its gate or its report also judges on.
    """
    trained_on = set(recipe.used_for("train"))
    for reference in [*recipe.used_for("base"), *opponents]:
        for ancestor in catalog.lineage(catalog.model(reference)):
            trained_on.update(ancestor.corpora)
    validated_on = set(recipe.used_for("validate"))
    halved = validated_on.intersection(recipe.used_for("gate", "report")) if splits_validation else set()

    def folders(names: set[str]) -> tuple[Path, ...]:
        return tuple(catalog.corpus_folder(name) for name in sorted(names))

    return Exposure(
        trained_on=folders(trained_on), validated_on=folders(validated_on - halved), validated_on_half=folders(halved)
    )


def require_unseen(name: str, folder: Path, direction: LanguagePair, exposure: Exposure, min_sentences: int) -> None:
    """Raise `InputError` if a quick search shows that a test corpus has too few unseen sentences.

    A large test corpus is not searched at all, and of the other corpora only the smallest are.
    """
    if folder in exposure.trained_on:
        raise InputError(
            f"{TOO_FEW_UNSEEN} {name!r} is training data of a model that is compared. Name another corpus."
        )
    bytes_left = MAX_SEARCHED_BYTES - _size_in_bytes(folder)
    if bytes_left < 0 or len(Corpus(folder)) > MAX_INDEXED_PAIRS:
        return

    searched = set()
    for corpus in sorted({*exposure.trained_on, *exposure.validated_on} - {folder}, key=_size_in_bytes):
        bytes_left -= _size_in_bytes(corpus)
        if bytes_left >= 0:
            searched.add(corpus)
    searched_exposure = Exposure(
        trained_on=tuple(corpus for corpus in exposure.trained_on if corpus in searched),
        validated_on=tuple(corpus for corpus in exposure.validated_on if corpus in searched),
        validated_on_half=exposure.validated_on_half,
    )
    screening = Screening(exposure=searched_exposure, min_sentences=min_sentences)
    if refusal := _find_refusal(name, folder, direction.source, screening):
        raise InputError(refusal)


def _size_in_bytes(corpus: Path) -> int:
    return (corpus / RECORDS).stat().st_size


@lru_cache(maxsize=256)  # a corpus never changes, and the dashboard checks a recipe after every edit
def _find_refusal(name: str, folder: Path, source_language: str, screening: Screening) -> str | None:
    """Return why the screening leaves too few sentences of the corpus, or None if it leaves enough."""
    try:
        select_unseen(name, list(Corpus(folder).starting_in(source_language, name)), screening, lambda: None)
    except InputError as error:
        return str(error)
    return None
