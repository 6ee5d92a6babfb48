"""Whether an attack's method can work on a model, as far as that is known before the job runs."""

from sqlalchemy.orm import Session

from tolmach.ml.attacks.compatibility import read_agent_method, require_attackable
from tolmach.ml.attacks.settings import ReplayedAttack, TrainedAttacker
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.tasks.attack.recipe import Method
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint
from tolmach.store.artifacts import Artifacts
from tolmach.store.errors import Invalid
from tolmach.store.job import attacks
from tolmach.store.model import models


def check_method(db: Session, artifacts: Artifacts, method: Method, model: str | None, for_text: bool = False) -> None:
    """`model` is the victim, or one with its vocabulary. None if that is yet to be learned."""
    victim = ModelCheckpoint(artifacts.path(models.resolve(db, model).checkpoint.storage_key)) if model else None
    if victim:
        require_attackable(method.kind, victim)
    if not isinstance(method, TrainedAttacker):
        return
    if (agent := attacks.agent(db, attacks.finished(db, method.job))) is None:
        raise Invalid(f"Attack {method.job} has trained no agent. Name one of actor_critic or soft_actor_critic.")
    if victim is None:
        raise Invalid("An attacker knows one vocabulary, and this job learns a new one. Give tokenizer.reuse.")
    read_agent_method(Checkpoint(artifacts.path(agent.storage_key)), victim, for_text)


def check_replay(db: Session, method: ReplayedAttack, corpus: str) -> None:
    earlier = attacks.finished(db, method.job)
    if (theirs := earlier.recipe["data"]["test"]) != corpus:
        raise Invalid(f"Attack {earlier.id} was on the corpus {theirs!r}. Give data.test the same.")
    if (earlier.result or {}).get("space") != "text":
        raise Invalid(f"Attack {earlier.id} shifted embeddings, and made no text to replay. Use {{kind: trained}}.")
