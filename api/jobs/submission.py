"""From a recipe to a queued job. The recipe's kind makes the checks, against the database as an `Installation`."""

from collections.abc import Collection, Generator, Sequence
from datetime import datetime

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from tolmach.api.auth import model_access
from tolmach.api.glossaries.selection import GlossaryPins
from tolmach.api.jobs import new_corpora
from tolmach.api.jobs.new_corpora import NewCorpora
from tolmach.api.memories.selection import named_memory
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import FieldError, FieldErrors, errors_at
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.tasks.catalog import NamedMemory, StoredEntry
from tolmach.ml.tasks.parsing import parse_recipe
from tolmach.ml.tasks.recipe import JobRecipe, ResourceSettings
from tolmach.ml.tasks.table import get_task
from tolmach.scheduler.catalog import DatabaseCatalog, as_input_errors
from tolmach.store import corpora, files, glossaries
from tolmach.store.artifacts import Artifacts
from tolmach.store.auth import audit
from tolmach.store.errors import Refusal
from tolmach.store.installation import Store
from tolmach.store.jobs import inputs, jobs, parents
from tolmach.store.memories import memories
from tolmach.store.models import loans, models
from tolmach.store.projects import storage
from tolmach.store.sql import locks
from tolmach.store.tables import Corpus, Job, JsonObject, Key, MemoryEntry, Worker

_MEBIBYTE = 2**20
_ENTRIES_AT_ONCE = 2000


class DatabaseInstallation(DatabaseCatalog):
    """The `Installation` that the checks of one submission see."""

    def __init__(self, added: NewCorpora, artifacts: Artifacts, key: Key) -> None:
        super().__init__(added.db, artifacts)
        self.glossaries = GlossaryPins(added.db, key)
        self._new_corpora = added

    def pin_glossary(self, path: str, reference: str, languages: LanguagePair) -> None:
        with as_input_errors():
            self.glossaries.pin(path, reference, languages)

    def memory(self, name: str, direction: LanguagePair | None = None) -> NamedMemory:
        with as_input_errors():
            memory = named_memory(self.db, name, direction) if direction else memories.get_ready(self.db, name)
        languages = LanguagePair(source=memory.source_language, target=memory.target_language)
        return NamedMemory(memory.id, memory.name, languages, memory.size)

    def memory_entries(
        self, name: str, since: datetime | None, except_from: Collection[str]
    ) -> Generator[StoredEntry, None, None]:
        skipped_ids = self.db.scalars(select(Corpus.id).where(Corpus.name.in_(except_from))).all()
        query = select(MemoryEntry.source, MemoryEntry.target, MemoryEntry.stored_at, MemoryEntry.corpus_id)
        query = query.filter_by(memory_id=self.memory(name).id).order_by(MemoryEntry.updated_at, MemoryEntry.id)
        query = query.where(MemoryEntry.corpus_id.is_(None) | MemoryEntry.corpus_id.not_in(skipped_ids))
        if since:
            query = query.where(MemoryEntry.stored_at > since)
        with self.db.execute(query.execution_options(yield_per=_ENTRIES_AT_ONCE)) as rows:
            yield from (StoredEntry(*row) for row in rows)

    def add_corpus_of_memory(self, name: str, memory: NamedMemory, entries: Sequence[StoredEntry]) -> None:
        self._new_corpora.add(name, memory, entries)

    def corpus_created_at(self, name: str) -> datetime:
        return corpora.get(self.db, name).created_at

    def submitted_at(self, reference: str) -> datetime:
        with as_input_errors():
            model = loans.resolve(self.db, reference)
        return model.version.created_at if model.is_borrowed else jobs.get(self.db, model.version.job_id).created_at

    def most_memory(self, resources: ResourceSettings) -> int | None:
        sizes: list[int | None] = []  # in mebibytes, of each device that the job could get
        for worker in self.db.scalars(select(Worker)):
            if worker.cpu_slots and resources.device != "cuda":
                sizes.append(None if worker.memory_mb is None else worker.memory_mb // resources.processes)
            if resources.device != "cpu":
                sizes += [gpu["memory_mb"] for gpu in worker.gpus]
        if not sizes or None in sizes:
            return None
        return _MEBIBYTE * max(size or 0 for size in sizes)


def submit(store: Store, recipe: JobRecipe, key: Key, idempotency_key: str | None) -> Job:
    """Check a recipe and queue its job. If the API key has sent this `idempotency_key` before, return that job."""
    document = _stored_form(recipe)
    with store.transaction() as db:
        if job := jobs.submitted_before(db, document, key, idempotency_key):
            return job
    storage.require_room(store)
    try:
        with new_corpora.transaction(store, get_task(recipe.kind).max_new_corpora(recipe)) as added:
            job = _create_job(added, store, recipe, key, idempotency_key)
            audit.note(added.db, key, "job.submit", job.id)
    except IntegrityError:  # the same request, sent twice at once
        with store.transaction() as db:
            if job := jobs.submitted_before(db, document, key, idempotency_key):
                return job
        raise
    store.wake_ups.send("jobs")
    return job


def dry_run(store: Store, document: bytes, key: Key) -> list[FieldError]:
    """Return the mistakes for which `submit` would refuse a recipe, by submitting it and rolling that back."""
    try:
        recipe = parse_recipe(document)
        storage.require_room(store)
        with new_corpora.dry_run(store, get_task(recipe.kind).max_new_corpora(recipe)) as added:
            _create_job(added, store, recipe, key, None)
    except FieldErrors as errors:
        return errors.items
    except (InputError, Refusal) as error:
        return [FieldError(field="", message=str(error))]
    return []


def _create_job(added: NewCorpora, store: Store, recipe: JobRecipe, key: Key, idempotency_key: str | None) -> Job:
    """Complete and check a recipe, and add the rows of its job and of the version that it makes."""
    db = added.db
    document = _stored_form(recipe)
    locks.prevent_deletions(db)
    model_access.require_recipe(db, key, recipe)
    installation = DatabaseInstallation(added, store.artifacts, key)
    completion = get_task(recipe.kind).complete(recipe, installation)
    if completion:
        recipe = _completed(recipe, completion)
    signature = _check(recipe, installation)

    job = jobs.create(db, document, recipe.resources.model_dump(), key, idempotency_key, recipe.inputs())
    inputs.complete(job, completion)
    loans.require_access(db, job)
    inputs.pin(db, job, installation.glossaries.ids)
    for glossary_id in installation.glossaries.ids.values():
        glossaries.snapshot(db, job, glossary_id)
    if signature:
        models.lock_or_add(db, job.name)  # so that two first versions agree on the spelling of their languages
        signature = signature.spelled_like(models.directions_of(db, job.name))
        models.add_version(db, job, signature.pairs, signature.fields, signature.modality)
    if not get_task(recipe.kind).has_process:
        parents.begin(job)
    return job


def _completed(recipe: JobRecipe, values: JsonObject) -> JobRecipe:
    """Return the recipe with these values at their paths, or raise `FieldErrors` if they do not go together."""
    try:
        return recipe.with_values(values)
    except ValidationError as error:
        raise FieldErrors(error.errors()) from None


def _check(recipe: JobRecipe, installation: DatabaseInstallation) -> ModelSignature | None:
    """Make the checks that all kinds share, and those of the recipe's own. Return the signature of any new version."""
    for path, file_id in recipe.named("file").items():
        with errors_at(path), as_input_errors():
            files.get(installation.db, file_id)
    for path, reference in recipe.named_models().items():
        with errors_at(path):
            installation.pin_model(reference)
    signature = get_task(recipe.kind).check(recipe, installation)
    if recipe.makes == "corpus":
        corpora.require_free(installation.db, recipe.name)
    return signature


def _stored_form(recipe: JobRecipe) -> JsonObject:
    """Return what the user has written, with the name that the job has by default."""
    return recipe.model_dump(exclude_unset=True) | {"name": recipe.name}
