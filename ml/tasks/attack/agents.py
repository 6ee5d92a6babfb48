"""The first part of an `attack` job whose method learns."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import Any

import torch

from tolmach.ml.attacks.agents.actor_critic import ActorCriticTrainer
from tolmach.ml.attacks.agents.attacker import Attacker
from tolmach.ml.attacks.agents.environment import Environment, Rewards, TrainingPair
from tolmach.ml.attacks.agents.loop import AgentLoop
from tolmach.ml.attacks.agents.progress import AgentProgress
from tolmach.ml.attacks.agents.rephraser import Rephraser
from tolmach.ml.attacks.agents.saving import AgentSaver
from tolmach.ml.attacks.agents.settings import ActorCritic, AgentMethod
from tolmach.ml.attacks.agents.soft_actor_critic import SoftActorCriticTrainer
from tolmach.ml.attacks.evaluator import similarity
from tolmach.ml.attacks.perturbers import PerturberFactory
from tolmach.ml.attacks.settings import Candidates
from tolmach.ml.attacks.victim import Victim
from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Report, Started
from tolmach.ml.core.processes import stop_requests
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.overlap import sentence_key
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.tasks.attack.recipe import AttackRecipe
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.training.checkpoints.manager import CheckpointManager
from tolmach.ml.training.distributed.process_group import Clock, ProcessGroup
from tolmach.ml.training.settings import CheckpointSettings

log = logging.getLogger(__name__)


def train_agent(
    recipe: AttackRecipe,
    method: AgentMethod,
    plan: Plan,
    report: Report,
    process_group: ProcessGroup,
    checkpoint: ModelCheckpoint,
    victim: Victim,
    toolkit: PerturberFactory,
    test: Sequence[Example],
) -> tuple[Attacker | Rephraser, dict[str, Any]] | None:
    """The agent and facts about its training, or None if it was asked to stop first."""
    name = resolved_value(recipe.data.train)
    pairs = _pairs(
        Corpus(plan.corpora[name]).with_direction(checkpoint.manifest.languages, name), recipe, method, toolkit, test
    )
    environment = Environment(
        replace(victim, options=SearchOptions(beam_size=method.beam_size)),
        toolkit.near,
        pairs,
        Rewards(method),
        similarity("bleu", resolved_value(recipe.bleu_tokenizer)),
    )
    torch.manual_seed(recipe.seed)
    learner: ActorCriticTrainer | SoftActorCriticTrainer
    if isinstance(method, ActorCritic):
        learner = ActorCriticTrainer(method, environment, process_group)
    else:
        learner = SoftActorCriticTrainer(method, environment, process_group)
    checkpoint_manager = CheckpointManager(plan.folder, CheckpointSettings(), report)
    saver = AgentSaver(learner, checkpoint_manager, recipe, checkpoint, sorted(toolkit.near.neighbours), process_group)
    resume_from = process_group.run_on_main(lambda: checkpoint_manager.reopen(plan.earlier))
    progress = saver.restore(resume_from) if resume_from else AgentProgress()
    log.info("Training on %d sentences from update %d.", len(pairs), progress.step)
    report(Started(step=progress.step, fraction=progress.fraction))

    loop = AgentLoop(learner, environment, recipe, method.discriminator, saver, report, process_group)
    with stop_requests() as stop:
        if not loop.run(progress, Clock(process_group, stop, progress.seconds)):
            return None
    facts = {"stop_reason": progress.stop_reason, "updates": progress.step, "minutes": progress.seconds / 60}
    return learner.agent, facts | {"sentences": len(pairs)}


def _pairs(
    corpus: Corpus, recipe: AttackRecipe, method: AgentMethod, toolkit: PerturberFactory, test: Sequence[Example]
) -> list[TrainingPair]:
    """A sample of those that are short enough, have a token to edit, and are not in the test corpus."""
    settings, tokenizer = recipe.training, toolkit.pieces.tokenizer
    chosen = set(Random(recipe.seed).sample(range(len(corpus)), min(settings.max_sentences, len(corpus))))
    tested, pairs = {sentence_key(example.source) for example in test}, []
    kinds = method.candidates_in_use if isinstance(method, ActorCritic) else Candidates()
    for n, example in enumerate(corpus):
        toolkit.heartbeat()
        if n in chosen and sentence_key(example.source) not in tested:
            source, target = toolkit.pieces.segment(example.source), tokenizer.encode_target(example.target)
            editable = any(toolkit.near.candidates(source.ids[place], kinds) for place in source.spans)
            if editable and max(len(source.ids), len(target)) <= min(settings.max_length, tokenizer.max_output_tokens):
                pairs.append(TrainingPair(example, source, target))
    if not pairs:
        raise InputError(
            f"{recipe.data.train!r} has no sentence to learn on: one that is not in the test corpus, has a token to "
            f"edit, and is within training.max_length, {settings.max_length} tokens."
        )
    return pairs
