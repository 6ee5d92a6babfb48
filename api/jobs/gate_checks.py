"""Whether a gate or a hardening's report will have enough unseen sentences, as far as that is quickly known."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from sqlalchemy.orm import Session

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import RECORDS, Corpus
from tolmach.ml.data.corpora.screening import TOO_FEW_UNSEEN, Exposure, Screening, select_unseen
from tolmach.store import corpora
from tolmach.store.artifacts import Artifacts
from tolmach.store.job import jobs
from tolmach.store.model import lineage
from tolmach.store.model.models import ResolvedModel
from tolmach.store.tables import JsonObject

# A submission holds a lock, so it reads no more than this. The job's children read everything.
MAX_SEARCHED_BYTES = 3_000_000
MAX_INDEXED_PAIRS = 2_000  # of the test corpus


def exposure_of(db: Session, artifacts: Artifacts, recipe: JsonObject, earlier: Iterable[ResolvedModel]) -> Exposure:
    """Return the corpora of a recipe that is yet to run, and of its base and its opponent."""
    trained_on = set(lineage.training_corpora(recipe))
    for model in earlier:
        trained_on.update(lineage.learned_from(jobs.get(db, model.checkpoint.job_id)))
    halved = set(lineage.judged_validation_corpora(recipe))

    def folders(names: set[str]) -> tuple[Path, ...]:
        return tuple(corpora.folder(db, name, artifacts) for name in sorted(names))

    whole = set(lineage.validation_corpora(recipe)) - halved
    return Exposure(trained_on=folders(trained_on), validated_on=folders(whole), validated_on_half=folders(halved))


def require_unseen(name: str, folder: Path, direction: LanguagePair, exposure: Exposure, min_sentences: int) -> None:
    """Refuse a corpus that has too few unseen sentences. Of the other corpora, the smallest are searched."""
    if folder in exposure.trained_on:
        raise InputError(
            f"{TOO_FEW_UNSEEN} {name!r} is training data of a model that is compared. Name another corpus."
        )
    sizes = {own: (own / RECORDS).stat().st_size for own in (folder, *exposure.trained_on, *exposure.validated_on)}
    searched, read_bytes = set(), sizes[folder]
    if read_bytes > MAX_SEARCHED_BYTES or len(Corpus(folder)) > MAX_INDEXED_PAIRS:
        return
    for own in sorted(sizes.keys() - {folder}, key=sizes.__getitem__):
        read_bytes += sizes[own]
        if read_bytes <= MAX_SEARCHED_BYTES:
            searched.add(own)
    within_reach = Exposure(
        trained_on=tuple(own for own in exposure.trained_on if own in searched),
        validated_on=tuple(own for own in exposure.validated_on if own in searched),
        validated_on_half=exposure.validated_on_half,
    )
    screening = Screening(exposure=within_reach, min_sentences=min_sentences)
    if refusal := _refusal(name, folder, direction.source, screening):
        raise InputError(refusal)


@lru_cache(maxsize=256)  # a corpus never changes, and the dashboard checks a recipe after every edit
def _refusal(name: str, folder: Path, source_language: str, screening: Screening) -> str | None:
    try:
        select_unseen(name, list(Corpus(folder).starting_in(source_language, name)), screening, lambda: None)
    except InputError as error:
        return str(error)
    return None
