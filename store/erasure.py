"""Erasing a corpus's text with all its copies, although models have learned from it.

`trace` finds what may hold the text, and `erase` clears that. As for a deletion, the caller begins with
`locks.begin_deletion`, and sweeps the trash after the commit. What is known only to a kind of job comes as `JobRules`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol

from sqlalchemy import ColumnElement, delete, exists, func, select, true, update
from sqlalchemy.orm import Session

from tolmach.store import corpora, deletion, links, segments, trash
from tolmach.store.artifacts import corpus_root
from tolmach.store.errors import Conflict
from tolmach.store.jobs import inputs, jobs, snapshots
from tolmach.store.links import Blocked
from tolmach.store.memories import entries, imports, memories
from tolmach.store.models import models
from tolmach.store.sql.database import now
from tolmach.store.tables import (
    Allocation,
    Attempt,
    Checkpoint,
    Corpus,
    File,
    InputUse,
    Job,
    JobInputRow,
    JsonObject,
    MemoryEntry,
    MemoryImport,
    Samples,
    TranslationMemory,
    Version,
)

ERASED_ERROR = "The reason has been erased with a corpus, because it may have quoted the text."
_MAX_LISTED_JOBS = 5


class JobRules(Protocol):
    """Where jobs keep text, which depends on their kinds."""

    def model_corpora_use(self, job: Job) -> Literal["none", "read", "copy"]:
        """Return what the job does with the corpora that the models which it names have trained or validated on."""

    def keys_with_text(self, job: Job) -> Iterable[str]:
        """Return the storage keys of those of the job's files and folders that may hold text."""

    def result_without_text(self, job: Job, result: JsonObject) -> JsonObject:
        """Return the job's result without anything that may quote a corpus."""

    def verdict_without_text(self, verdict: JsonObject) -> JsonObject:
        """Return a gate's verdict without anything that may quote a corpus."""


@dataclass
class Erasure:
    """All that the erasure of one corpus reaches, by id, and what it leaves that has come of the same text."""

    corpora: dict[str, Corpus] = field(default_factory=dict)  # that one first, and then those that jobs made of it
    jobs: dict[str, Job] = field(default_factory=dict)  # whose outputs may hold the text
    files: dict[str, File] = field(default_factory=dict)
    readers: dict[str, Job] = field(default_factory=dict)  # the jobs that read the text, but copy none of it
    versions: dict[tuple[str, int], Version] = field(default_factory=dict)  # that have learned from it, and stay
    siblings: list[Corpus] = field(default_factory=list)  # that were imported from the same uploads, and stay
    entries: dict[str, int] = field(default_factory=dict)  # how many have come from the corpora, by their memory's name
    sibling_imports: list[MemoryImport] = field(default_factory=list)  # into memories, from the same uploads
    sibling_memories: list[str] = field(default_factory=list)  # the names of those memories, whose entries stay


@dataclass(frozen=True)
class _NameInUse:
    """The name of a corpus, with the time in which jobs meant that corpus by it. A deletion frees a name."""

    name: str
    since: datetime
    until: datetime | None = None

    def used_for(self, *uses: InputUse) -> ColumnElement[bool]:
        """Return the condition on a job's row that it uses the corpus in one of these ways."""
        names_it = inputs.has_input(
            JobInputRow.type == "corpus", JobInputRow.name == self.name, JobInputRow.use.in_(uses)
        )
        condition = names_it & (Job.created_at >= self.since)
        return condition & (Job.created_at < self.until) if self.until else condition


def trace(db: Session, name: str, rules: JobRules) -> Erasure:
    """Return what the erasure of a corpus reaches. For one that is erased, return what is left of that."""
    corpus = corpora.get(db, name)
    if corpus.state == "importing":
        raise Conflict(f"The corpus {name!r} is still being imported. Delete it, or erase it when it is ready.")
    tracer = _Tracer(db, rules)
    tracer.add_corpus(corpus)
    erasure = tracer.erasure
    file_ids = {*erasure.files, *corpus.file_ids}
    others = db.scalars(select(Corpus).where(Corpus.id.not_in(erasure.corpora), Corpus.state != "erased"))
    erasure.siblings = [other for other in others if file_ids.intersection(other.file_ids)]
    counts = select(TranslationMemory.name, func.count(MemoryEntry.id)).join(MemoryEntry)
    counts = counts.where(MemoryEntry.corpus_id.in_(erasure.corpora)).group_by(TranslationMemory.name)
    erasure.entries = dict(db.execute(counts).all())
    erasure.sibling_imports = imports.of_files(db, file_ids)
    filled = TranslationMemory.id.in_([row.memory_id for row in erasure.sibling_imports if row.written])
    erasure.sibling_memories = sorted(db.scalars(select(TranslationMemory.name).where(filled)))
    return erasure


def erase(db: Session, erasure: Erasure, digests: Mapping[str, str | None], rules: JobRules) -> list[str]:
    """Clear the rows, put the files into the trash, and return their storage keys.

    `digests` has the SHA-256 of each corpus, by its id.
    """
    _lock_ended(db, erasure)
    storage_keys = []
    for corpus in erasure.corpora.values():
        imports.require_unread(db, f"the corpus {corpus.name!r}", corpus.id)
        for memory_name in entries.remove_from_corpus(db, corpus.id):
            segments.clear_matches(db, memories.get(db, memory_name).id)
        storage_keys.append(corpus_root(corpus.id))  # one that a job has made goes with that job's files
        if corpus.state != "erased":
            corpus.state = "erased"
            corpus.sha256 = digests.get(corpus.id)
            corpus.erased_at = now(db)
            corpus.storage_key = corpus.report = corpus.error = None
    for sibling in erasure.siblings:
        if sibling.error:  # of a failed import, which may quote the upload
            sibling.error = ERASED_ERROR
    for row in erasure.sibling_imports:
        row.report = None
        row.error = row.error and ERASED_ERROR
    for file in erasure.files.values():
        deletion.delete_file(db, file)
        storage_keys.append(file.storage_key)
    for job in erasure.jobs.values():
        _erase_job(db, job, rules)
        storage_keys += rules.keys_with_text(job)
    trash.add(db, storage_keys)
    return storage_keys


class _Tracer:
    """Follows a corpus's text from whatever holds it to whatever may have copied it."""

    def __init__(self, db: Session, rules: JobRules) -> None:
        self._db = db
        self._rules = rules
        self.erasure = Erasure()

    def add_corpus(self, corpus: Corpus) -> None:
        """Add a corpus with its uploads or the job that has made it, and all that has come of it."""
        if corpus.id in self.erasure.corpora:
            return
        self.erasure.corpora[corpus.id] = corpus
        self._add_files(File.id.in_(corpus.file_ids))
        if corpus.job_id:
            self._add_jobs(Job.id == corpus.job_id)
        self._add_users(_NameInUse(corpus.name, corpus.created_at), is_erased=corpus.state == "erased")
        for job in snapshots.jobs_with_text_of(self._db, corpus.id):
            self._add_job(job)
        for copy in snapshots.corpora_with_text_of(self._db, corpus.id):
            self.add_corpus(copy)

    def _add_users(self, corpus: _NameInUse, is_erased: bool = False) -> None:
        """Add the jobs that name a corpus, and those that get it through a model."""
        self._add_versions(corpus.used_for("train", "inherit"))
        # A job that has started since the erasure cannot have read the text, although its model's lineage has the name.
        may_have_read = Job.erased.is_(True) if is_erased else true()
        names_it = corpus.used_for("read", "train", "validate", "gate", "report")
        self._add_jobs(names_it & may_have_read)
        # An upload that is read beside the corpus is another system's translation of it.
        beside_it = select(JobInputRow.name).join(Job).where(JobInputRow.type == "file", names_it, may_have_read)
        self._add_files(File.id.in_(self._db.scalars(beside_it).all()))

        through_model = corpus.used_for("inherit") | self._has_model_of(corpus.used_for("train", "inherit", "validate"))
        for job in self._db.scalars(select(Job).where(through_model, may_have_read)).all():
            use = self._rules.model_corpora_use(job)
            if use == "copy":
                self._add_job(job)
            elif use == "read":
                self.erasure.readers[job.id] = job

    def _has_model_of(self, is_maker: ColumnElement[bool]) -> ColumnElement[bool]:
        """Return the condition on a job's row that it has started with a checkpoint of a job that matches."""
        makers = self._db.execute(select(Job.id, Job.name).where(is_maker)).all()
        their_checkpoints = select(Checkpoint.id).where(Checkpoint.job_id.in_([maker.id for maker in makers]))
        # Of a checkpoint that has been deleted, only the model's name is known.
        is_deleted = ~exists().where(Checkpoint.id == JobInputRow.checkpoint_id).correlate(JobInputRow)
        may_be_theirs = is_deleted & JobInputRow.name.in_([maker.name for maker in makers])
        return inputs.has_input(
            JobInputRow.type == "model",
            JobInputRow.pinned.is_(True),
            JobInputRow.checkpoint_id.in_(their_checkpoints) | may_be_theirs,
        )

    def _add_versions(self, has_learned: ColumnElement[bool]) -> None:
        """Add the versions that stand for a checkpoint of a job that matches."""
        query = select(Version).join(Checkpoint, Checkpoint.id == Version.checkpoint_id)
        for version in self._db.scalars(query.join(Job, Job.id == Checkpoint.job_id).where(has_learned)):
            self.erasure.versions[version.model_name, version.number] = version

    def _add_files(self, condition: ColumnElement[bool]) -> None:
        """Add the uploads that match, and the jobs that read them."""
        for file in self._db.scalars(select(File).where(condition)).all():
            if file.id not in self.erasure.files:
                self.erasure.files[file.id] = file
                self._add_jobs(inputs.reads("file", file.id))

    def _add_jobs(self, condition: ColumnElement[bool]) -> None:
        for job in self._db.scalars(select(Job).where(condition)).all():
            self._add_job(job)

    def _add_job(self, job: Job) -> None:
        """Add a job, its parent, which quotes its results, the jobs that reuse it, and any corpus that it has made."""
        if job.id in self.erasure.jobs:
            return
        self.erasure.jobs[job.id] = job
        if job.parent_id:
            self._add_job(jobs.get(self._db, job.parent_id))
        reuses_it = inputs.reads("job", job.id)
        self._add_jobs(reuses_it & Job.erased.is_(True) if job.erased else reuses_it)
        if made := self._db.scalar(select(Corpus).filter_by(job_id=job.id)):
            self.add_corpus(made)
        elif job.state == "succeeded" and self._makes_corpus(job):
            self._add_users_of_deleted_corpus(job)

    def _makes_corpus(self, job: Job) -> bool:
        makes_one = inputs.has_input(JobInputRow.type == "corpus", JobInputRow.use == "make")
        return self._db.scalar(select(Job.id).where(Job.id == job.id, makes_one)) is not None

    def _add_users_of_deleted_corpus(self, maker: Job) -> None:
        """Add the jobs that have read the corpus which a job had made. Their reports have outlived it."""
        for name in corpora.names_for_output(maker):
            taken_again_at = self._db.scalar(select(Corpus.created_at).filter_by(name=name))
            self._add_users(_NameInUse(name, maker.created_at, taken_again_at), is_erased=maker.erased)


def _lock_ended(db: Session, erasure: Erasure) -> None:
    """Lock the jobs that read or copy the text, so that none is resumed. Refuse if any may still be at work."""
    parents_first = sorted((erasure.readers | erasure.jobs).values(), key=lambda job: (bool(job.parent_id), job.id))
    locked = [jobs.lock(db, job.id) for job in parents_first]
    holding_devices = set(db.scalars(select(Allocation.job_id).where(~Allocation.released)))
    at_work = [job for job in locked if job.state not in jobs.ENDED or job.id in holding_devices]
    if not at_work:
        return
    listed = [links.to_job(job) for job in at_work[:_MAX_LISTED_JOBS]]
    names = ", ".join(map(str, listed))
    if len(at_work) > len(listed):
        names += f" and {len(at_work) - len(listed):,} more"
    raise Blocked(
        f"A corpus cannot be erased while jobs may read or copy its text: {names}. Cancel those, or wait until their "
        "processes have ended.",
        *listed,
    )


def _erase_job(db: Session, job: Job, rules: JobRules) -> None:
    """Take all text out of the rows of a locked job. Its recipe, curves, scores and checkpoints stay."""
    job.erased = True
    job.result = job.result and rules.result_without_text(job, job.result)
    job.error = job.error and ERASED_ERROR
    db.execute(update(Attempt).where(Attempt.job_id == job.id, Attempt.error.is_not(None)).values(error=ERASED_ERROR))
    db.execute(delete(Samples).filter_by(job_id=job.id))
    for version in models.versions_of(db, job):
        version.gate = version.gate and rules.verdict_without_text(version.gate)
