"""The tables. A change here needs a revision in `migrations/`; a test compares the two.

A table whose rows belong to projects inherits from `Owned`, which is all that it takes to keep them apart.
"""

import secrets
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal, NotRequired, TypedDict

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    PrimaryKeyConstraint,
    SmallInteger,
    Text,
    TypeDecorator,
    UniqueConstraint,
    bindparam,
    cast,
    false,
    func,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import DeclarativeBase, Mapped, column_property, mapped_column, relationship
from sqlalchemy.types import TypeEngine

from tolmach.store import tenancy

Scope = Literal["admin", "train", "read", "translate", "monitor"]
Role = Literal["translate", "read", "train", "manage"]  # each includes those before it
MemberKind = Literal["email", "group"]
LoanAccess = Literal["translate", "tune"]
LoanShare = Literal["data", "reports", "weights"]
SignInKind = Literal["link", "session"]
Modality = Literal["text", "image"]
CorpusState = Literal["importing", "ready", "failed", "erased"]
DocumentState = Literal["queued", "translating", "done", "failed"]
MemoryState = Literal["importing", "ready", "failed", "deleting"]
SegmentState = Literal["unreviewed", "accepted", "edited"]
ImportState = Literal["importing", "done", "failed"]
JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
# `interrupted`: it stopped in good order. `lost`: its worker or a process died, or it hung.
AttemptOutcome = Literal["succeeded", "failed", "cancelled", "interrupted", "lost"]
InputType = Literal["corpus", "model", "file", "glossary", "memory", "job"]
# `inherit` is a corpus that the job's base has trained on. The others are those of a recipe's `JobInput`.
InputUse = Literal["read", "train", "validate", "gate", "report", "base", "make", "inherit"]
JsonObject = dict[str, Any]


class Gpu(TypedDict):
    """One GPU that a worker offers."""

    id: str  # for CUDA_VISIBLE_DEVICES: the UUID where it is known, because numbers depend on who counts
    name: str | None
    memory_mb: int | None


class Maker(TypedDict):
    """A job that has had a part in making a model, with the corpora that it trained on."""

    kind: str
    model: str
    corpora: list[str]
    model_created_at: NotRequired[str]  # of a borrowed model, whose name its lender may one day give to another


class UtcDateTime(TypeDecorator[datetime]):
    """A time that is stored in UTC and comes back marked as such, although SQLite forgets time zones."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        """Convert a time to UTC on its way into the database."""
        return value.astimezone(UTC) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        """Return a stored time in UTC. One without a zone is taken to be in UTC already."""
        return value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC) if value else None


class Terms(TypeDecorator[list[int]]):
    """Numbers in the form that the text index reads: an array on Postgres, and hexadecimal words on SQLite."""

    impl = Text
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        """Return the column's type in this database."""
        return Text() if dialect.name == "sqlite" else dialect.type_descriptor(ARRAY(BigInteger))

    def process_bind_param(self, value: list[int] | None, dialect: Dialect) -> str | list[int] | None:
        """Convert the numbers on their way into the database."""
        return " ".join([f"{term:x}" for term in value]) if value is not None and dialect.name == "sqlite" else value

    def process_result_value(self, value: str | list[int] | None, dialect: Dialect) -> list[int] | None:
        """Return the stored numbers."""
        return [int(word, 16) for word in value.split()] if isinstance(value, str) else value


def new_id() -> str:
    """Return twelve random hexadecimal digits."""
    return secrets.token_hex(6)


_THIS_MONTH = bindparam("this_month", type_=Text, callable_=lambda: f"{datetime.now(UTC):%Y-%m}")

Id = Annotated[str, mapped_column(primary_key=True, default=new_id)]
Created = Annotated[datetime, mapped_column(default=lambda: datetime.now(UTC))]


class Table(DeclarativeBase):
    """The base of all tables."""

    metadata = MetaData(
        naming_convention={  # SQLite can alter only constraints that have names
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        int: BigInteger,
        float: Double,
        datetime: UtcDateTime,
        JsonObject: JSON(none_as_null=True),
        Literal: Text,
    }


class Owned:
    """The mixin of every table whose rows belong to a project. `sql/isolation.py` confines all queries by it."""

    project: Mapped[str] = mapped_column(ForeignKey("projects.name"), default=tenancy.current, sort_order=-1)


class Usage(Owned, Table):
    """What one key has had translated in one calendar month."""

    __tablename__ = "usage"
    __table_args__ = (Index(None, "project"),)

    key_id: Mapped[str] = mapped_column(ForeignKey("keys.id"), primary_key=True)
    month: Mapped[str] = mapped_column(primary_key=True)
    requests: Mapped[int]
    characters: Mapped[int]
    refunded: Mapped[int] = mapped_column(server_default="0")  # characters that were charged and given back


def _sum_this_month(column_name: str, project: Mapped[str]) -> Mapped[int]:
    """Return a property of a project: the sum of one column of `usage` over all its keys, in the present month."""
    usage = Usage.__table__.c  # not the class, whose rows would be those of the current project
    total = select(cast(func.coalesce(func.sum(usage[column_name]), 0), BigInteger))
    return column_property(total.where(usage.project == project, usage.month == _THIS_MONTH).scalar_subquery())


class Project(Table):
    """One team's part of the installation, with the limits of its share. None stands for no limit."""

    __tablename__ = "projects"

    name: Mapped[str] = mapped_column(primary_key=True)
    max_gpus: Mapped[int | None]  # that its jobs hold at once
    max_storage_bytes: Mapped[int | None]
    characters_per_month: Mapped[int | None]
    created_at: Mapped[Created]

    characters: Mapped[int] = _sum_this_month("characters", name)
    refunded: Mapped[int] = _sum_this_month("refunded", name)


class Person(Table):
    """Someone who has signed in through the OpenID provider, as that described them the last time."""

    __tablename__ = "people"
    __table_args__ = (UniqueConstraint("issuer", "subject"),)

    id: Mapped[Id]
    issuer: Mapped[str]
    subject: Mapped[str]
    name: Mapped[str]
    email: Mapped[str | None]  # only a verified one, in lower case
    groups: Mapped[list[str]] = mapped_column(JSON)
    is_operator: Mapped[bool]
    signed_in_at: Mapped[datetime]
    removed_at: Mapped[datetime | None]


class Member(Owned, Table):
    """A role in a project, for whoever has an e-mail address or is in one of the provider's groups."""

    __tablename__ = "members"
    __table_args__ = (UniqueConstraint("project", "kind", "name"),)

    id: Mapped[Id]
    kind: Mapped[MemberKind]
    name: Mapped[str]  # the address in lower case, or the group
    role: Mapped[Role]
    created_at: Mapped[Created]


class Key(Owned, Table):
    """An API key. Only a hash of its secret is stored.

    A person acts in each of their projects through a key without a secret, and so does the operator outside `default`.
    Whatever records who has done something therefore needs to know only keys.
    """

    __tablename__ = "keys"
    __table_args__ = (Index(None, "project"), UniqueConstraint("person_id", "project"))

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str]
    digest: Mapped[str | None] = mapped_column(unique=True)  # None: it has no secret
    person_id: Mapped[str | None] = mapped_column(ForeignKey("people.id"))
    is_operator: Mapped[bool] = mapped_column(default=False, server_default=false())  # may manage projects and people
    scopes: Mapped[list[Scope]] = mapped_column(JSON)
    models: Mapped[list[str]] = mapped_column(JSON, default=list)  # the only ones that it may use; empty for all
    memories: Mapped[list[str]] = mapped_column(JSON, default=list, server_default="[]")  # the ids of its defaults
    requests_per_minute: Mapped[int | None]
    characters_per_month: Mapped[int | None]
    created_at: Mapped[Created]
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]

    project_row: Mapped[Project] = relationship(lazy="selectin", viewonly=True)
    month: Mapped[str] = column_property(_THIS_MONTH.label(None))  # in which the row was read
    characters: Mapped[int] = column_property(  # charged in that month
        select(func.coalesce(func.max(Usage.characters), 0))
        .where(Usage.key_id == id, Usage.month == _THIS_MONTH)
        .scalar_subquery()
    )
    refunded: Mapped[int] = column_property(  # given back in that month, and no part of `characters`
        select(func.coalesce(func.max(Usage.refunded), 0))
        .where(Usage.key_id == id, Usage.month == _THIS_MONTH)
        .scalar_subquery()
    )


class TokenBucket(Owned, Table):
    """How many requests a key with a rate limit may still send, to all API processes together."""

    __tablename__ = "token_buckets"

    key_id: Mapped[str] = mapped_column(ForeignKey("keys.id"), primary_key=True)
    tokens: Mapped[float]
    counted_at: Mapped[datetime]


class AuditEntry(Owned, Table):
    """One change or export, with the key that asked for it."""

    __tablename__ = "audit"
    __table_args__ = (Index(None, "project"),)

    id: Mapped[Id]
    time: Mapped[datetime] = mapped_column(index=True)
    action: Mapped[str]
    subject: Mapped[str]
    key_id: Mapped[str]
    key_name: Mapped[str]
    by_job: Mapped[str | None]
    request_id: Mapped[str | None]


class Trash(Table):
    """A file or folder that is to be removed from the artifact folder."""

    __tablename__ = "trash"

    storage_key: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime]  # in the future while a file waits for its row


class SignIn(Table):
    """A browser's session, or a one-time link that opens one."""

    __tablename__ = "sign_ins"

    digest: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[SignInKind]
    key_digest: Mapped[str | None]  # it stands either for a key or for a person
    person_id: Mapped[str | None] = mapped_column(ForeignKey("people.id"))
    expires_at: Mapped[datetime]


class IdempotencyRecord(Table):
    """A request that has been carried out under an `Idempotency-Key`. The row is committed with its change."""

    __tablename__ = "idempotency_records"

    digest: Mapped[str] = mapped_column(primary_key=True)  # of the API key's id and the idempotency key
    fingerprint: Mapped[str]  # of the method, the address and the body
    nonce: Mapped[str]  # of the sending that has made the change
    status: Mapped[int | None]  # None: the answer is not there yet
    answer: Mapped[bytes | None]  # encrypted, for it may hold a new key
    created_at: Mapped[datetime] = mapped_column(index=True)


class File(Owned, Table):
    """An uploaded file."""

    __tablename__ = "files"
    __table_args__ = (Index(None, "project"),)

    id: Mapped[Id]
    name: Mapped[str]
    bytes: Mapped[int]
    sha256: Mapped[str]
    storage_key: Mapped[str]
    created_at: Mapped[Created]


class Corpus(Owned, Table):
    """A named set of examples, imported from uploads or made by a job. Once it is ready, it never changes."""

    __tablename__ = "corpora"
    __table_args__ = (UniqueConstraint("project", "name"),)

    id: Mapped[Id]
    name: Mapped[str]
    state: Mapped[CorpusState] = mapped_column(default="importing")
    modality: Mapped[Modality] = mapped_column(server_default="text")  # known once it is ready
    source_language: Mapped[str]
    target_language: Mapped[str | None]  # None: monolingual text
    file_ids: Mapped[list[str]] = mapped_column(JSON)
    options: Mapped[JsonObject] = mapped_column(default=dict)  # with which it is imported
    job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id"))  # the job that has made it, if no files have
    size: Mapped[int | None]
    report: Mapped[JsonObject | None]
    error: Mapped[str | None]
    storage_key: Mapped[str | None]
    sha256: Mapped[str | None]  # of its examples, once they have been erased
    erased_at: Mapped[datetime | None]
    # Of a corpus that was taken from a memory: the ids of the corpora that those entries had come from, for erasure.
    memory_corpus_ids: Mapped[list[str]] = mapped_column(JSON, default=list, server_default="[]")
    attempt: Mapped[int] = mapped_column(default=0)  # the number of the latest import
    lease_expires_at: Mapped[datetime | None]  # None: no worker has it
    last_sent_at: Mapped[Created]  # when a worker was last woken for it
    created_at: Mapped[Created]


class Job(Owned, Table):
    """One submitted recipe, with its state, its progress and its result."""

    __tablename__ = "jobs"
    __table_args__ = (Index(None, "project"), UniqueConstraint("key_id", "idempotency_key"))

    id: Mapped[Id]
    kind: Mapped[str]
    name: Mapped[str]
    state: Mapped[JobState] = mapped_column(default="queued", index=True)
    attempt: Mapped[int] = mapped_column(default=0)  # the number of the latest
    lost_attempts: Mapped[int] = mapped_column(default=0)  # in a row, without a new checkpoint
    cancel_requested: Mapped[bool] = mapped_column(default=False)
    recipe: Mapped[JsonObject]  # as it was submitted
    resolved_recipe: Mapped[JsonObject | None]  # with every automatic choice, once it has started
    # Only `inputs` writes these two, because it keeps the job's rows in `job_inputs` in step.
    pins: Mapped[JsonObject] = mapped_column(default=dict)  # by the field's path: a model's NAME@ID, a glossary's id
    bases: Mapped[list[Maker]] = mapped_column(JSON, default=list)  # who made its base model, the nearest first
    discarded: Mapped[bool] = mapped_column(default=False)  # its version has been deleted, with its checkpoints
    erased: Mapped[bool] = mapped_column(server_default=false())  # its texts have been erased with a corpus
    # The ids of the corpora that the entries in its snapshot of a memory had come from, for erasure.
    memory_corpus_ids: Mapped[list[str]] = mapped_column(JSON, default=list, server_default="[]")
    # It does not validate on the half of a corpus that is judged. False only of jobs that began before revision 0003.
    splits_validation: Mapped[bool] = mapped_column(server_default=true())
    parent_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id"), index=True)
    role: Mapped[JsonObject] = mapped_column(default=dict)  # what it is to its parent
    supervising: Mapped[bool] = mapped_column(default=False)  # all that is left is to wait for its children
    # The recipe's `resources`, for the queue.
    device: Mapped[Literal["auto", "cpu", "cuda"]]
    processes: Mapped[int]
    nodes: Mapped[int]
    priority: Mapped[int]
    step: Mapped[int] = mapped_column(default=0)
    fraction: Mapped[float] = mapped_column(default=0.0)
    eta_seconds: Mapped[float | None]
    best_score: Mapped[float | None]
    result: Mapped[JsonObject | None]
    error: Mapped[str | None]
    key_id: Mapped[str] = mapped_column(ForeignKey("keys.id"))
    idempotency_key: Mapped[str | None]
    created_at: Mapped[Created] = mapped_column(index=True)
    queued_at: Mapped[Created]  # when it last entered the queue
    finished_at: Mapped[datetime | None] = mapped_column(index=True)


class JobInputRow(Owned, Table):
    """One thing that a job's recipe names, that the job makes, or that its base has trained on."""

    __tablename__ = "job_inputs"
    __table_args__ = (Index(None, "type", "name"),)

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    path: Mapped[str] = mapped_column(primary_key=True)  # of the recipe's field, such as `data.train.0.corpus`
    position: Mapped[int]  # keeps the order of the recipe
    type: Mapped[InputType]
    use: Mapped[InputUse]
    reference: Mapped[str]  # as the recipe gives it, until a pin replaces it
    pinned: Mapped[bool] = mapped_column(default=False)
    # Neither is a foreign key, because a job that has succeeded outlives what it has read.
    name: Mapped[str]  # the reference, but of a model only its bare name
    checkpoint_id: Mapped[str | None] = mapped_column(index=True)  # if the reference is a model's NAME@ID


class Attempt(Owned, Table):
    """One run of a job's processes. A job that is resumed, or that loses its worker, gets another."""

    __tablename__ = "attempts"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    rendezvous: Mapped[str | None]  # HOST:PORT, where its processes meet
    outcome: Mapped[AttemptOutcome | None]
    error: Mapped[str | None]
    started_at: Mapped[Created]
    finished_at: Mapped[datetime | None]


class Worker(Table):
    """One running `tolmach worker`, with the devices that it offers."""

    __tablename__ = "workers"

    id: Mapped[Id]  # new at every start
    name: Mapped[str]
    host: Mapped[str]
    address: Mapped[str]
    gpus: Mapped[list[Gpu]] = mapped_column(JSON)  # that it offers to jobs
    serving_gpu: Mapped[str | None]
    cpu_slots: Mapped[int]
    memory_mb: Mapped[int | None]
    stopping: Mapped[bool] = mapped_column(default=False)
    seen_at: Mapped[datetime]
    lease_expires_at: Mapped[datetime]
    started_at: Mapped[Created]

    def is_ready(self, moment: datetime) -> bool:
        """Return whether the worker can be given jobs at that moment."""
        return not self.stopping and self.lease_expires_at >= moment


class Allocation(Owned, Table):
    """One node of an attempt. It holds its devices until its processes have gone, even if the attempt has ended."""

    __tablename__ = "allocations"
    __table_args__ = (ForeignKeyConstraint(["job_id", "attempt"], ["attempts.job_id", "attempts.number"]),)

    job_id: Mapped[str] = mapped_column(primary_key=True)
    attempt: Mapped[int] = mapped_column(primary_key=True)
    node: Mapped[int] = mapped_column(primary_key=True)
    worker_id: Mapped[str]  # this row outlives the worker's, so it copies the worker's name and host
    worker: Mapped[str]
    host: Mapped[str]
    gpus: Mapped[list[str]] = mapped_column(JSON)  # none: a CPU slot
    started: Mapped[bool] = mapped_column(default=False)  # False: it is only reserved for its worker
    released: Mapped[bool] = mapped_column(default=False, index=True)
    lease_expires_at: Mapped[datetime]


class CurvePoint(Owned, Table):
    """The value of one of a job's curves at one step."""

    __tablename__ = "metrics"
    __table_args__ = (Index(None, "job_id", "level", "step"),)

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    step: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[float | None]  # None: not finite
    time: Mapped[datetime]
    level: Mapped[int] = mapped_column(SmallInteger, default=0)  # see `downsampling`


class Samples(Owned, Table):
    """The sample outputs of a job at one step."""

    __tablename__ = "samples"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    step: Mapped[int] = mapped_column(primary_key=True)
    samples: Mapped[list[JsonObject]] = mapped_column(JSON)


class Checkpoint(Owned, Table):
    """The weights that a job has saved at one step."""

    __tablename__ = "checkpoints"
    __table_args__ = (UniqueConstraint("job_id", "step", "averaged"),)

    id: Mapped[Id]
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"))
    attempt: Mapped[int]
    step: Mapped[int]
    averaged: Mapped[bool]  # the mean of the job's best checkpoints
    metric: Mapped[str | None]  # the name of what `score` measures
    score: Mapped[float | None]  # None: saved between validations
    best: Mapped[bool] = mapped_column(default=False)
    surplus: Mapped[bool] = mapped_column(default=False, index=True)  # its job needs it no longer
    served_at: Mapped[datetime | None]  # when a request last used it, to the minute
    weights_sha256: Mapped[str]
    storage_key: Mapped[str]
    created_at: Mapped[Created]


class Model(Owned, Table):
    """A name under which clients get one of several versions."""

    __tablename__ = "models"
    __table_args__ = (PrimaryKeyConstraint("project", "name"),)

    name: Mapped[str]
    last_version: Mapped[int] = mapped_column(default=0)
    served_version: Mapped[int | None]
    earlier_versions: Mapped[list[int]] = mapped_column(JSON, default=list)  # those served before, the latest last
    promoted: Mapped[bool] = mapped_column(server_default=false())  # a user or a gate has chosen the served version
    chosen_at: Mapped[datetime | None]  # when a user made it the default of its language pair
    ready_at: Mapped[datetime | None]  # when it first served a finished version
    created_at: Mapped[Created]


class Version(Owned, Table):
    """One numbered version of a model, which stands for a checkpoint."""

    __tablename__ = "versions"
    __table_args__ = (
        PrimaryKeyConstraint("project", "model_name", "number"),
        ForeignKeyConstraint(["project", "model_name"], ["models.project", "models.name"]),
    )

    model_name: Mapped[str]
    number: Mapped[int]
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), index=True)
    picked: Mapped[bool] = mapped_column(server_default=false())  # a user's checkpoint, beside the job's own version
    checkpoint_id: Mapped[str | None] = mapped_column(ForeignKey("checkpoints.id"))  # as a rule the job's best so far
    sealed: Mapped[bool] = mapped_column(default=False)  # its checkpoint is final
    gate: Mapped[JsonObject | None]  # the verdict, with its figures
    modality: Mapped[Modality] = mapped_column(server_default="text")  # of what it reads
    source_language: Mapped[str]  # `mul` for several; empty for a language model
    target_language: Mapped[str]
    directions: Mapped[list[list[str]]] = mapped_column(JSON)  # each a source and a target language
    fields: Mapped[list[str]] = mapped_column(JSON)  # the source fields that it reads beside each text
    created_at: Mapped[Created]


class Loan(Owned, Table):
    """What a project lets another do with one of its models. The row is the lender's."""

    __tablename__ = "loans"
    __table_args__ = (
        PrimaryKeyConstraint("project", "model_name", "borrower"),
        ForeignKeyConstraint(["project", "model_name"], ["models.project", "models.name"]),
    )

    model_name: Mapped[str]
    borrower: Mapped[str] = mapped_column(ForeignKey("projects.name"))
    access: Mapped[LoanAccess]
    shares: Mapped[list[LoanShare]] = mapped_column(JSON)  # what the borrower may also read
    chosen_at: Mapped[datetime | None]  # when the borrower made it the default of its language pairs
    created_at: Mapped[Created]


class Glossary(Owned, Table):
    """Terms with their required and forbidden translations, in one or more directions."""

    __tablename__ = "glossaries"
    __table_args__ = (Index(None, "project"),)

    id: Mapped[Id]
    name: Mapped[str] = mapped_column(index=True)
    source_language: Mapped[str]  # of its first direction
    target_language: Mapped[str]
    size: Mapped[int]  # the rows of all its tables
    tables: Mapped[list[JsonObject]] = mapped_column(JSON, deferred=True)  # each a `TermTable`
    directions: Mapped[list[JsonObject]] = mapped_column(JSON)  # each with source_language, target_language and size
    multilingual: Mapped[bool] = mapped_column(server_default=false())  # whether it is one table for all directions
    revision: Mapped[int] = mapped_column(server_default="1")  # rises with each edit
    private: Mapped[bool] = mapped_column(server_default=true())  # to the key that has made it
    key_id: Mapped[str] = mapped_column(ForeignKey("keys.id"))
    created_at: Mapped[Created]


class GlossarySnapshot(Owned, Table):
    """A glossary as it was when a job was submitted, which all the job's attempts and children translate with."""

    __tablename__ = "glossary_snapshots"
    __table_args__ = (Index(None, "project"),)

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    glossary_id: Mapped[str] = mapped_column(
        ForeignKey("glossaries.id", ondelete="CASCADE"), primary_key=True, index=True
    )
    name: Mapped[str]
    tables: Mapped[list[JsonObject]] = mapped_column(JSON)


class DocumentTask(Owned, Table):
    """A file that is to be translated in the background, with its state and its warnings."""

    __tablename__ = "documents"
    __table_args__ = (Index(None, "project"),)

    id: Mapped[Id]
    name: Mapped[str]
    model: Mapped[str]
    glossary_id: Mapped[str | None]
    glossary_languages: Mapped[list[str] | None] = mapped_column(JSON)  # its chosen direction, such as de to en-GB
    memory_id: Mapped[str | None]  # no foreign key, because a finished document outlives its memory
    source_language: Mapped[str]
    target_language: Mapped[str]
    characters: Mapped[int]
    state: Mapped[DocumentState] = mapped_column(default="queued", index=True)
    fraction: Mapped[float] = mapped_column(default=0.0)
    split: Mapped[str] = mapped_column(server_default="auto")
    warnings: Mapped[list[str]] = mapped_column(JSON, default=list)  # the first ones; all are in a file by the result
    # The same first warnings as objects, and the number of all warnings by their codes.
    warning_details: Mapped[list[dict[str, Any]]] = mapped_column(JSON, default=list, server_default="[]")
    warning_counts: Mapped[dict[str, int]] = mapped_column(JSON, default=dict, server_default="{}")
    error: Mapped[str | None]
    attempt: Mapped[int] = mapped_column(default=0)
    lease_expires_at: Mapped[datetime | None]
    key_id: Mapped[str] = mapped_column(ForeignKey("keys.id"))
    secret_digest: Mapped[str]  # for the protocols that fetch a result without a key
    num_segments: Mapped[int | None]  # None: it cannot be reviewed
    num_reviewed: Mapped[int] = mapped_column(default=0, server_default="0")
    revision: Mapped[int] = mapped_column(default=0, server_default="0")  # counts the changes since it was translated
    created_at: Mapped[Created]


class DocumentSegment(Owned, Table):
    """One message or block of a translated document, with its present translation. It is deleted with its document."""

    __tablename__ = "document_segments"
    __table_args__ = (Index(None, "document_id", "confidence", "number"),)

    document_id: Mapped[str] = mapped_column(ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)  # from 1, in the order of the file
    state: Mapped[SegmentState]
    revision: Mapped[int]  # the document's, at the review that last changed it
    confidence: Mapped[float]
    origin: Mapped[Literal["memory", "model"]]
    is_context_match: Mapped[bool]  # its translation is a memory's, for the very same source and context
    first_form: Mapped[int]  # the number of the first plural form of its message, or else its own
    has_warnings: Mapped[bool]
    line: Mapped[int]
    unit: Mapped[str | None]  # its msgid, or its unit's id in XLIFF
    context: Mapped[str]
    source: Mapped[str]
    target: Mapped[str]
    placement: Mapped[JsonObject]  # where it lies in the file, and how it is read there
    matches: Mapped[list[JsonObject]] = mapped_column(JSON)
    terms: Mapped[list[list[str]]] = mapped_column(JSON)
    warnings: Mapped[list[JsonObject]] = mapped_column(JSON)
    reviewer: Mapped[str | None]  # the name of the key
    reviewed_at: Mapped[datetime | None]


class TranslationMemory(Owned, Table):
    """A named set of approved translations in one direction, which changes as people correct it."""

    __tablename__ = "memories"
    __table_args__ = (UniqueConstraint("project", "name"),)

    id: Mapped[Id]
    name: Mapped[str]
    source_language: Mapped[str]
    target_language: Mapped[str]
    state: Mapped[MemoryState] = mapped_column(default="ready")
    # Only `memories/entries.py` writes these four.
    size: Mapped[int] = mapped_column(default=0)
    bytes: Mapped[int] = mapped_column(default=0)  # of its entries' sources, targets and contexts, in UTF-8
    revision: Mapped[int] = mapped_column(default=0)  # rises with each change of its entries
    changed_at: Mapped[datetime | None]  # when an entry was last written or removed; it only ever grows
    chosen_at: Mapped[datetime | None]  # when a user made it the default of its language pair
    created_at: Mapped[Created]


class MemoryEntry(Owned, Table):
    """A source with its approved translation. Only `memories/entries.py` writes these rows.

    The text index over `terms` differs by database, and `memories/text_index.py` describes it.
    """

    __tablename__ = "memory_entries"
    __table_args__ = (
        UniqueConstraint("literal_in_context", "memory_id"),
        Index(None, "literal", "updated_at", "id"),
        Index(None, "pattern_in_context", "updated_at", "id"),
        Index(None, "pattern", "updated_at", "id"),
        Index(None, "memory_id", "updated_at", "id"),
        {"sqlite_autoincrement": True},  # a deleted entry's id never names another
    )

    id: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    memory_id: Mapped[str] = mapped_column(ForeignKey("memories.id"))
    source: Mapped[str]
    target: Mapped[str]
    context: Mapped[str]  # empty for none
    author: Mapped[str]  # the name of its key, or the one that an imported file gives
    key_id: Mapped[str]  # that has written it
    corpus_id: Mapped[str | None] = mapped_column(index=True)  # that it is from; it may outlive that corpus
    updated_at: Mapped[datetime]  # when its author wrote it. The newest wins, and of equally new ones the highest id.
    stored_at: Mapped[datetime]  # when this target reached the memory, which for an imported entry is later
    # Its `Digests`, which like its terms are salted with the memory's id.
    literal_in_context: Mapped[int]
    literal: Mapped[int]
    pattern_in_context: Mapped[int]
    pattern: Mapped[int]
    length: Mapped[int] = mapped_column(SmallInteger)  # of its source in words, up to 255
    sampled: Mapped[bool]  # its terms are counted in `memory_terms`
    terms: Mapped[list[int]] = mapped_column(Terms, deferred=True)


class MemoryTerm(Owned, Table):
    """How many of a sample of a memory's entries have one term. A look-up chooses its rarest terms by this."""

    __tablename__ = "memory_terms"
    __table_args__ = ({"sqlite_with_rowid": False},)

    memory_id: Mapped[str] = mapped_column(ForeignKey("memories.id"), primary_key=True)
    term: Mapped[int] = mapped_column(primary_key=True)
    entries: Mapped[int]


class MemoryImport(Owned, Table):
    """One filling of a memory from corpora and uploads. If it loses its process, it goes on where it was."""

    __tablename__ = "memory_imports"
    __table_args__ = (Index(None, "project"),)

    id: Mapped[Id]
    memory_id: Mapped[str] = mapped_column(ForeignKey("memories.id"), index=True)
    corpora: Mapped[dict[str, str]] = mapped_column(JSON)  # their names, by their ids
    files: Mapped[dict[str, str]] = mapped_column(JSON)  # the names of the uploads, by their ids
    options: Mapped[JsonObject] = mapped_column(default=dict)  # with which the uploads are read
    state: Mapped[ImportState] = mapped_column(default="importing", index=True)
    total: Mapped[int | None]  # the number of pairs, once all have been read
    written: Mapped[int] = mapped_column(default=0)  # how many of those have been put into the memory
    report: Mapped[JsonObject | None]
    error: Mapped[str | None]
    key_id: Mapped[str] = mapped_column(ForeignKey("keys.id"))
    attempt: Mapped[int] = mapped_column(default=0)
    lease_expires_at: Mapped[datetime | None]  # None: no process has it
    last_sent_at: Mapped[Created]  # when a worker was last woken for it
    created_at: Mapped[Created]
    finished_at: Mapped[datetime | None]


class MemorySuggestion(Owned, Table):
    """An entry that someone has proposed for a memory. It counts for nothing until it has been accepted."""

    __tablename__ = "memory_suggestions"
    __table_args__ = (Index(None, "project"),)

    id: Mapped[Id]
    memory_id: Mapped[str] = mapped_column(ForeignKey("memories.id"), index=True)
    source: Mapped[str]
    target: Mapped[str]
    context: Mapped[str]
    author: Mapped[str]  # the name of the key
    key_id: Mapped[str] = mapped_column(ForeignKey("keys.id"))
    created_at: Mapped[Created]


class ReviewTally(Owned, Table):
    """How much reviewers have edited in one day, of the translations of one origin that went into a memory."""

    __tablename__ = "review_tallies"
    __table_args__ = (Index(None, "project"),)

    memory_id: Mapped[str] = mapped_column(ForeignKey("memories.id"), primary_key=True)
    day: Mapped[str] = mapped_column(primary_key=True)  # YYYY-MM-DD, in UTC
    origin: Mapped[str] = mapped_column(primary_key=True)  # `memory` or `model`
    segments: Mapped[int]
    unchanged: Mapped[int]  # the segments that were accepted as they were proposed
    edits: Mapped[int]  # the words that were inserted, deleted or replaced
    words: Mapped[int]  # of the longer of the two translations of each segment
