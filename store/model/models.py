"""Models, their versions, and which checkpoint a name stands for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import case, select, update
from sqlalchemy.orm import Session

from tolmach.store import links
from tolmach.store.errors import Conflict, Invalid, NotFound, Refusal
from tolmach.store.sql.database import insert_if_absent, now
from tolmach.store.suggestions import nearest_or
from tolmach.store.tables import Checkpoint, Job, Modality, Model, Version

_REFERENCE = re.compile(r"(?P<name>[^:@]+)(?::(?P<version>[0-9]{1,9})|@(?P<checkpoint>[^:@]+))?")
_VERSIONS = select(Version, Checkpoint).outerjoin(Checkpoint, Version.checkpoint_id == Checkpoint.id)


@dataclass(frozen=True)
class ResolvedModel:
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


def add_version(
    db: Session,
    job: Job,
    directions: Sequence[tuple[str, str]],
    fields: Sequence[str] = (),
    modality: Modality = "text",
) -> Version:
    sources, targets = ({tag.lower() for tag in side} for side in zip(*directions, strict=True))
    insert_if_absent(db, Model, name=job.name)
    model = _count_version(db, job.name)
    version = Version(
        model_name=model.name,
        number=model.last_version,
        job_id=job.id,
        modality=modality,
        source_language="mul" if len(sources) > 1 else directions[0][0],
        target_language="mul" if len(targets) > 1 else directions[0][1],
        directions=[list(direction) for direction in directions],
        fields=list(fields),
    )
    _require_served_languages(db, model, version)
    db.add(version)
    return version


def add_picked_version(db: Session, pinned: ResolvedModel) -> Version:
    """Make a checkpoint a version that is not served. If a finished version stands for it already, return that."""
    origin, checkpoint = pinned.version, pinned.checkpoint
    if db.get_one(Job, checkpoint.job_id).kind == "attack":
        raise Invalid(f"Checkpoint {checkpoint.id} holds an attack's agent. Name one that a training has saved.")
    if version := db.scalar(select(Version).filter_by(checkpoint_id=checkpoint.id, sealed=True).limit(1)):
        return version
    inherited = ("model_name", "job_id", "modality", "source_language", "target_language", "directions", "fields")
    version = Version(
        number=_count_version(db, origin.model_name).last_version,
        checkpoint_id=checkpoint.id,
        picked=True,
        sealed=True,
        **{column: getattr(origin, column) for column in inherited},
    )
    db.add(version)
    return version


def _count_version(db: Session, name: str) -> Model:
    counted = update(Model).where(Model.name == name).values(last_version=Model.last_version + 1)
    return db.scalars(counted.returning(Model)).one()


def follow_best(db: Session, job: Job, best: Checkpoint | None) -> None:
    """Point the job's version at its best checkpoint. If the model serves nothing, one without a gate is served."""
    moved = update(Version).filter_by(job_id=job.id, picked=False).values(checkpoint_id=best.id if best else None)
    if (version := db.scalar(moved.returning(Version))) and best and not job.recipe.get("gate"):
        unserved = update(Model).where(Model.name == version.model_name, Model.served_version.is_(None))
        db.execute(unserved.values(served_version=version.number))


def seal(db: Session, job: Job) -> None:
    """Mark the job's version as finished. Without a gate, it replaces an unfinished one that nobody has chosen."""
    if (version := version_of(db, job)) is None:
        return
    model = lock(db, version.model_name)
    version.sealed = True
    current = served_version(db, model)
    replaces = current and _is_provisional(model, current) and _keeps_languages(current, version)
    if current is version or (replaces and not job.recipe.get("gate")):
        _serve(db, model, version)


def _is_provisional(model: Model, current: Version) -> bool:
    """Return whether the served version is unfinished, and is served only because it was the first."""
    return not (current.sealed or model.promoted)


def _serve(db: Session, model: Model, version: Version) -> None:
    model.served_version = version.number
    if version.sealed and model.ready_at is None:
        model.ready_at = now(db)


def version_of(db: Session, job: Job) -> Version | None:
    """Return the version that follows the job's best checkpoint, and not one that a user has picked."""
    return db.scalar(select(Version).filter_by(job_id=job.id, picked=False))


def versions_of(db: Session, job: Job) -> list[Version]:
    """Return the job's own version, and then those that users have picked among its checkpoints."""
    return list(db.scalars(select(Version).filter_by(job_id=job.id).order_by(Version.number)))


def served_version(db: Session, model: Model) -> Version | None:
    return db.get_one(Version, (model.name, model.served_version)) if model.served_version else None


def opponent(db: Session, name: str, base: str | None, candidate: int | None = None) -> str | None:
    """Return the reference of the model that a gate holds a new version against, if there is any.

    That is the served version, or else the base. The base also goes before an unfinished run that nobody has chosen.
    """
    model = db.get(Model, name)
    if model is None or (current := served_version(db, model)) is None:
        return base
    if current.number == candidate:  # a user has promoted it without waiting
        return f"{name}:{model.earlier_versions[-1]}" if model.earlier_versions else base
    return base if base and _is_provisional(model, current) else f"{name}:{current.number}"


def directions_of(db: Session, name: str) -> list[list[str]]:
    """Return the language pairs of the model's served version, or else of its newest. A new name has none."""
    model = db.get(Model, name)
    version = model and (served_version(db, model) or versions(db, model)[-1][0])
    return version.directions if version else []


def lock(db: Session, name: str) -> Model:
    db.execute(update(Model).where(Model.name == name).values(last_version=Model.last_version))
    db.refresh(model := get(db, name))
    return model


def promote(db: Session, name: str, number: int) -> Model:
    model = lock(db, name)
    version = _at_version(db, model, number).version
    _require_served_languages(db, model, version)
    if model.served_version is not None and model.served_version != number:
        model.earlier_versions = [*model.earlier_versions, model.served_version]
    model.promoted = True
    _serve(db, model, version)
    return model


def roll_back(db: Session, name: str) -> Model:
    """Undo the last promotion that has not been undone."""
    model = lock(db, name)
    if not model.earlier_versions:
        raise Conflict(f"The model {name!r} has no promotion to undo. Promote the version that it should serve.")
    _serve(db, model, _at_version(db, model, model.earlier_versions[-1]).version)
    model.earlier_versions = model.earlier_versions[:-1]
    return model


def get(db: Session, name: str) -> Model:
    if (model := db.get(Model, name)) is None:
        bare_name = re.split("[:@]", name)[0]  # or a key for `news` could learn other names by asking for `news:...`
        advice = nearest_or("`tolmach models` lists them.", bare_name, db.scalars(select(Model.name)))
        raise NotFound(f"There is no model named {name!r}. {advice}")
    return model


def served(db: Session) -> list[Version]:
    """Return each model's served version. Of a language pair's, the first is its default.

    That is the one chosen last. If none was chosen, it is the first to have finished, and only then the oldest.
    """
    finished_at = case((Version.sealed, Model.ready_at))
    order = Model.chosen_at.desc().nulls_last(), finished_at.asc().nulls_last(), Model.created_at, Model.name
    query = select(Version).join(Model, (Model.name == Version.model_name) & (Model.served_version == Version.number))
    return list(db.scalars(query.order_by(*order)))


def unfinished_names(db: Session) -> set[str]:
    """Return the models that serve an unfinished version, and that nobody has chosen as a default."""
    query = select(Model.name).join(
        Version, (Model.name == Version.model_name) & (Model.served_version == Version.number)
    )
    return set(db.scalars(query.where(~Version.sealed, Model.chosen_at.is_(None))))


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


def resolve(db: Session, reference: str) -> ResolvedModel:
    """`news` is the served version, `news:3` that version, and `news@ID` one checkpoint."""
    if (parts := _REFERENCE.fullmatch(reference)) is None:
        raise Invalid(f"Name a model as NAME, NAME:VERSION or NAME@CHECKPOINT; got {reference!r}.")
    model = get(db, parts["name"])
    if parts["checkpoint"]:
        return _at_checkpoint(db, model, parts["checkpoint"])
    if parts["version"]:
        return _at_version(db, model, int(parts["version"]))
    if model.served_version:
        return _at_version(db, model, model.served_version)
    raise _not_served(db, model)


def _not_served(db: Session, model: Model) -> Conflict:
    rows = versions(db, model)
    usable = [version for version, checkpoint in rows if checkpoint]
    if not usable:
        return _no_checkpoint(db, rows[-1][0])
    latest = usable[-1]
    has_gate = not latest.picked and db.get_one(Job, latest.job_id).recipe.get("gate")
    cause = "has not passed its gate" if has_gate else "has not been promoted"
    return Conflict(
        f"The model {model.name!r} serves no version, because version {latest.number} {cause}. Name it as "
        f"{model.name}:{latest.number}, or serve it with `tolmach models promote {model.name} {latest.number}`."
    )


def _no_checkpoint(db: Session, version: Version) -> Conflict:
    job = links.to_job(db.get_one(Job, version.job_id))
    return links.Blocked(
        f"Version {version.number} of {version.model_name!r} has no checkpoint to serve until its job's first "
        f"validation. That job is {job}.",
        job,
    )


def _at_version(db: Session, model: Model, number: int) -> ResolvedModel:
    # In one query, because between two the checkpoint could be replaced and pruned.
    if (row := db.execute(_VERSIONS.where(Version.model_name == model.name, Version.number == number)).first()) is None:
        raise NotFound(f"The model {model.name!r} has no version {number}. `tolmach models` lists them.")
    version, checkpoint = row
    if checkpoint is None:
        raise _no_checkpoint(db, version)
    return ResolvedModel(version, checkpoint)


def _at_checkpoint(db: Session, model: Model, checkpoint_id: str) -> ResolvedModel:
    # A sweep's version stands for a checkpoint of one of its trials.
    makers = select(Version, Checkpoint).join_from(
        Version, Job, (Job.id == Version.job_id) | (Job.parent_id == Version.job_id)
    )
    query = makers.join(Checkpoint, Checkpoint.job_id == Job.id)
    query = query.where(Version.model_name == model.name, Checkpoint.id == checkpoint_id)
    # Of the job's versions, one that stands for this very checkpoint goes first.
    row = db.execute(query.order_by(Version.checkpoint_id.is_distinct_from(Checkpoint.id), Version.number)).first()
    if row is None:
        raise NotFound(f"The model {model.name!r} has no checkpoint {checkpoint_id!r}. It may have been pruned.")
    return ResolvedModel(*row)


def _require_served_languages(db: Session, model: Model, version: Version) -> None:
    """Clients of a name must not suddenly get another language, lose one, or have to send other fields."""
    current = served_version(db, model)
    if current and not _keeps_languages(current, version):
        verb = "translates" if current.source_language else "is for"
        theirs, ours = (", ".join(_purposes(own)) for own in (current, version))
        raise Conflict(f"The model {model.name!r} {verb} {theirs}, not {ours}. Use another name for that.")


def _keeps_languages(current: Version, version: Version) -> bool:
    theirs, ours = _purposes(current), _purposes(version)
    return set(theirs) <= set(ours) if len(theirs) > 1 else theirs == ours  # with one pair, clients need not name it


def _purposes(version: Version) -> list[str]:
    """In a form fit to compare: language tags ignore case."""
    fields = f" with {' and '.join(sorted(version.fields))}" if version.fields else ""
    return [
        (f"{source} to {target}{fields}" if source else f"text in {target}" if target else "images").lower()
        for source, target in version.directions
    ]
