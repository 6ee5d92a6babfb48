"""Models, their versions, and which checkpoint a name stands for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from tolmach.store.database import insert_if_absent, now
from tolmach.store.errors import Conflict, Invalid, NotFound, Refusal
from tolmach.store.suggestions import nearest_or
from tolmach.store.tables import Checkpoint, Job, Model, Version

_REFERENCE = re.compile(r"(?P<name>[^:@]+)(?::(?P<version>[0-9]{1,9})|@(?P<checkpoint>[^:@]+))?")
_VERSIONS = select(Version, Checkpoint).outerjoin(Checkpoint, Version.checkpoint_id == Checkpoint.id)


@dataclass(frozen=True)
class Resolved:
    version: Version
    checkpoint: Checkpoint

    @property
    def pinned(self) -> str:
        return f"{self.version.model_name}@{self.checkpoint.id}"

    @property
    def label(self) -> str:
        """For people: the version, if it stands for this checkpoint."""
        is_best = self.version.checkpoint_id == self.checkpoint.id
        return f"{self.version.model_name}:{self.version.number}" if is_best else self.pinned


def add_version(db: Session, job: Job, directions: Sequence[tuple[str, str]], fields: Sequence[str] = ()) -> Version:
    sources, targets = ({tag.lower() for tag in side} for side in zip(*directions, strict=True))
    insert_if_absent(db, Model, name=job.name)
    counted = update(Model).where(Model.name == job.name).values(last_version=Model.last_version + 1)
    model = db.scalars(counted.returning(Model)).one()
    version = Version(
        model_name=model.name,
        number=model.last_version,
        job_id=job.id,
        source_language="mul" if len(sources) > 1 else directions[0][0],
        target_language="mul" if len(targets) > 1 else directions[0][1],
        directions=[list(direction) for direction in directions],
        fields=list(fields),
    )
    _require_served_languages(db, model, version)
    db.add(version)
    return version


def follow_best(db: Session, job: Job, best: Checkpoint | None) -> None:
    """Point the job's version at its best checkpoint. A model's first version to have one is served."""
    moved = update(Version).where(Version.job_id == job.id).values(checkpoint_id=best.id if best else None)
    if (version := db.scalar(moved.returning(Version))) and best:
        unserved = update(Model).where(Model.name == version.model_name, Model.served_version.is_(None))
        db.execute(unserved.values(served_version=version.number))


def seal(db: Session, job: Job) -> None:
    db.execute(update(Version).where(Version.job_id == job.id).values(sealed=True))


def version_of(db: Session, job: Job) -> Version | None:
    return db.scalar(select(Version).filter_by(job_id=job.id))


def lock(db: Session, name: str) -> Model:
    db.execute(update(Model).where(Model.name == name).values(last_version=Model.last_version))
    db.refresh(model := get(db, name))
    return model


def promote(db: Session, name: str, number: int) -> Model:
    model = lock(db, name)
    _require_served_languages(db, model, _at_version(db, model, number).version)
    if model.served_version is not None and model.served_version != number:
        model.earlier_versions = [*model.earlier_versions, model.served_version]
    model.served_version = number
    return model


def roll_back(db: Session, name: str) -> Model:
    """Undo the last promotion that has not been undone."""
    model = lock(db, name)
    if not model.earlier_versions:
        raise Conflict(f"The model {name!r} has no promotion to undo. Promote the version that it should serve.")
    model.served_version = _at_version(db, model, model.earlier_versions[-1]).version.number
    model.earlier_versions = model.earlier_versions[:-1]
    return model


def get(db: Session, name: str) -> Model:
    if (model := db.get(Model, name)) is None:
        advice = nearest_or("`tolmach models` lists them.", name, db.scalars(select(Model.name)))
        raise NotFound(f"There is no model named {name!r}. {advice}")
    return model


def served(db: Session) -> list[Version]:
    """Each model's served version. Of a language pair's, the first is its default: the last chosen, or the oldest."""
    query = select(Version).join(Model, (Model.name == Version.model_name) & (Model.served_version == Version.number))
    return list(db.scalars(query.order_by(Model.chosen_at.desc().nulls_last(), Model.created_at, Model.name)))


def choose_default(db: Session, name: str) -> Model:
    version = resolve(db, (model := get(db, name)).name).version  # which says why, if it cannot translate yet
    if version.fields or not version.source_language:
        raise Conflict(f"The model {name!r} is for {', '.join(_purposes(version))}, so a request must name it.")
    model.chosen_at = now(db)
    db.flush()
    return model


def versions(db: Session, model: Model) -> list[tuple[Version, Checkpoint | None]]:
    rows = db.execute(_VERSIONS.where(Version.model_name == model.name).order_by(Version.number))
    return [(version, checkpoint) for version, checkpoint in rows]


def chosen_versions(db: Session, name: str, number: int | None) -> list[Version]:
    """That one, or with None all."""
    found = [version for version, _ in versions(db, get(db, name)) if number in {None, version.number}]
    if not found:
        raise NotFound(f"The model {name!r} has no version {number}.")
    return found


def stands_for(db: Session, reference: str, name: str, number: int | None) -> bool:
    """Whether the reference leads to that version, or with None to any of that model."""
    try:
        version = resolve(db, reference).version
    except Refusal:
        return False
    return version.model_name == name and number in {None, version.number}


def resolve(db: Session, reference: str) -> Resolved:
    """`news` is the served version, `news:3` that version, and `news@ID` one checkpoint."""
    if (parts := _REFERENCE.fullmatch(reference)) is None:
        raise Invalid(f"Name a model as NAME, NAME:VERSION or NAME@CHECKPOINT; got {reference!r}.")
    model = get(db, parts["name"])
    if parts["checkpoint"]:
        return _at_checkpoint(db, model, parts["checkpoint"])
    if parts["version"]:
        return _at_version(db, model, int(parts["version"]))
    return _at_version(db, model, model.served_version or versions(db, model)[-1][0].number)


def _at_version(db: Session, model: Model, number: int) -> Resolved:
    # In one query, because between two the checkpoint could be replaced and pruned.
    if (row := db.execute(_VERSIONS.where(Version.model_name == model.name, Version.number == number)).first()) is None:
        raise NotFound(f"The model {model.name!r} has no version {number}. `tolmach models` lists them.")
    version, checkpoint = row
    if checkpoint is None:
        job = db.get_one(Job, version.job_id)
        raise Conflict(
            f"Version {number} of {model.name!r} has no checkpoint to serve until its job's first validation. "
            f"Job {job.id} is in the state {job.state}."
        )
    return Resolved(version, checkpoint)


def _at_checkpoint(db: Session, model: Model, checkpoint_id: str) -> Resolved:
    # A sweep's version stands for a checkpoint of one of its trials.
    makers = select(Version, Checkpoint).join_from(
        Version, Job, (Job.id == Version.job_id) | (Job.parent_id == Version.job_id)
    )
    query = makers.join(Checkpoint, Checkpoint.job_id == Job.id)
    row = db.execute(query.where(Version.model_name == model.name, Checkpoint.id == checkpoint_id)).first()
    if row is None:
        raise NotFound(f"The model {model.name!r} has no checkpoint {checkpoint_id!r}. It may have been pruned.")
    return Resolved(*row)


def _require_served_languages(db: Session, model: Model, version: Version) -> None:
    """Clients of a name must not suddenly get another language, lose one, or have to send other fields."""
    if model.served_version is None:
        return
    served = db.get_one(Version, (model.name, model.served_version))
    theirs, ours = _purposes(served), _purposes(version)
    # With one pair, clients need not say which they mean.
    if not (set(theirs) <= set(ours) if len(theirs) > 1 else theirs == ours):
        verb = "translates" if served.source_language else "is for"
        raise Conflict(
            f"The model {model.name!r} {verb} {', '.join(theirs)}, not {', '.join(ours)}. Use another name for that."
        )


def _purposes(version: Version) -> list[str]:
    """In a form fit to compare: language tags ignore case."""
    fields = f" with {' and '.join(sorted(version.fields))}" if version.fields else ""
    return [
        (f"{source} to {target}{fields}" if source else f"text in {target}" if target else "images").lower()
        for source, target in version.directions
    ]
