"""The first part of an `attack` job whose method learns: training the agent."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from random import Random

import torch

from tolmach.ml.attacks.agents.actor_critic import ActorCriticTrainer
from tolmach.ml.attacks.agents.attacker import Attacker
from tolmach.ml.attacks.agents.environment import Environment, Rewards, TrainingPair
from tolmach.ml.attacks.agents.learner import AgentLearner, AgentProgress
from tolmach.ml.attacks.agents.rephraser import Rephraser
from tolmach.ml.attacks.agents.settings import ActorCritic, AgentMethod
from tolmach.ml.attacks.agents.soft_actor_critic import SoftActorCriticTrainer
from tolmach.ml.attacks.evaluator import similarity
from tolmach.ml.attacks.perturbers import PerturberFactory
from tolmach.ml.attacks.results import AgentTrainingSummary
from tolmach.ml.attacks.settings import Candidates
from tolmach.ml.attacks.victim import Victim
from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Report, Started
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.overlap import sentence_key
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.tasks.attack.recipe import AttackRecipe
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.training.checkpoints.checkpoint import new_checkpoint
from tolmach.ml.training.checkpoints.manager import CheckpointManager
from tolmach.ml.training.checkpoints.saver import Saver
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.loop import run_training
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
    perturbers: PerturberFactory,
    test_examples: Sequence[Example],
) -> tuple[Attacker | Rephraser, AgentTrainingSummary] | None:
    """Train an agent against the victim, which `checkpoint` holds, on sentences that are not in the test.

    Return the agent and a summary of its training, or None if the job was asked to stop first.
    """
    languages = checkpoint.manifest.languages
    corpus_name = resolved_value(recipe.data.train)
    corpus = Corpus(plan.corpora[corpus_name]).with_direction(languages, corpus_name)
    pairs = _training_pairs(corpus, recipe, method, perturbers, test_examples)
    environment = Environment(
        victim=replace(victim, options=SearchOptions(beam_size=method.beam_size)),
        near_vocabulary=perturbers.near_vocabulary,
        pairs=pairs,
        rewards=Rewards(method),
        sentence_bleu=similarity("bleu", resolved_value(recipe.bleu_tokenizer)),
    )
    torch.manual_seed(recipe.seed)
    trainer: ActorCriticTrainer | SoftActorCriticTrainer
    if isinstance(method, ActorCritic):
        trainer = ActorCriticTrainer(method, environment, process_group)
    else:
        trainer = SoftActorCriticTrainer(method, environment, process_group)
    learner = AgentLearner(
        trainer, environment, recipe.training, method.discriminator, recipe.seed, process_group, report
    )

    checkpoint_manager = CheckpointManager(plan.folder, CheckpointSettings(), report)
    # An agent's checkpoints hold the victim's tokenizer, because it can only be used on models that have the same.
    saver = Saver(
        checkpoint_manager,
        process_group,
        lambda folder, metadata: new_checkpoint(folder, recipe, checkpoint.tokenizer(), languages, metadata),
    )
    resume_from = process_group.run_on_main(lambda: checkpoint_manager.reopen(plan.earlier))
    progress = saver.restore(learner, resume_from) if resume_from else AgentProgress()
    log.info("Training on %d sentences from update %d.", len(pairs), progress.step)
    report(Started(step=progress.step, fraction=progress.fraction))
    if not run_training(learner, saver, progress):
        return None
    summary = AgentTrainingSummary(
        stop_reason=resolved_value(progress.stop_reason),
        updates=progress.step,
        minutes=progress.seconds / 60,
        sentences=len(pairs),
    )
    return trainer.agent, summary


def _training_pairs(
    corpus: Corpus,
    recipe: AttackRecipe,
    method: AgentMethod,
    perturbers: PerturberFactory,
    test_examples: Sequence[Example],
) -> list[TrainingPair]:
    """Sample the corpus, and return the pairs that are short enough, have a token to edit, and are not in the test."""
    settings, tokenizer = recipe.training, perturbers.subwords.tokenizer
    sampled = set(Random(recipe.seed).sample(range(len(corpus)), min(settings.max_sentences, len(corpus))))
    test_sources = {sentence_key(example.source) for example in test_examples}
    candidates = method.effective_candidates if isinstance(method, ActorCritic) else Candidates()
    max_length = min(settings.max_length, tokenizer.max_output_tokens)
    pairs = []
    for n, example in enumerate(corpus):
        perturbers.heartbeat()
        if n not in sampled or sentence_key(example.source) in test_sources:
            continue
        source = perturbers.subwords.tokenize(example.source)
        target = tokenizer.encode_target(example.target)
        tokens = [source.ids[position] for position in source.spans]
        is_editable = any(perturbers.near_vocabulary.candidates(token, candidates) for token in tokens)
        if is_editable and max(len(source.ids), len(target)) <= max_length:
            pairs.append(TrainingPair(example, source, target))
    if not pairs:
        raise InputError(
            f"{recipe.data.train!r} has no sentence to learn on: one that is not in the test corpus, has a token to "
            f"edit, and is within training.max_length, {settings.max_length} tokens. Give data.train another corpus."
        )
    return pairs
