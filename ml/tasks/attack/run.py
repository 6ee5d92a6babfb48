"""The `attack` job: train an agent if the method has one, attack the test corpus, and report."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from tolmach.ml.attacks.agents.attacker import Attacker
from tolmach.ml.attacks.agents.rephraser import Rephraser
from tolmach.ml.attacks.agents.settings import ActorCritic, AgentMethod, SoftActorCritic
from tolmach.ml.attacks.compatibility import require_attackable
from tolmach.ml.attacks.evaluator import AttackEvaluator
from tolmach.ml.attacks.perturbation import Perturbed
from tolmach.ml.attacks.perturbers import PerturberFactory, sampled_sources
from tolmach.ml.attacks.runner import AttackRun, AttackRunner, count_passes
from tolmach.ml.attacks.settings import Noise, ReplayedAttack, Suite, TrainedAttacker
from tolmach.ml.attacks.victim import Victim
from tolmach.ml.attacks.vocabulary import EditableVocabulary
from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Heartbeat, Report, Started
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.overlap import OverlapIndex
from tolmach.ml.data.corpora.screening import UnseenExamples
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.metrics.sacrebleu_metrics import choose_bleu_tokenizer
from tolmach.ml.tasks.attack.agents import train_agent
from tolmach.ml.tasks.attack.recipe import AttackRecipe
from tolmach.ml.tasks.checks import choose_test_direction
from tolmach.ml.tasks.corpus_translator import BulkTranslator, Tally
from tolmach.ml.tasks.pipeline_settings import PipelineSettings
from tolmach.ml.tasks.plan import ARTIFACTS, EXAMPLES, Plan
from tolmach.ml.training.devices import choose_device
from tolmach.ml.training.distributed.process_group import ProcessGroup


def attack(recipe: AttackRecipe, plan: Plan, report: Report, process_group: ProcessGroup) -> dict[str, Any] | None:
    checkpoint, corpus = ModelCheckpoint(plan.checkpoints[recipe.model]), Corpus(plan.corpora[recipe.data.test])
    require_attackable(recipe.method.kind, checkpoint)
    languages = choose_test_direction(recipe.data.test, corpus.manifest, {recipe.model: checkpoint.signature()})
    checkpoint = checkpoint.with_direction(languages)
    heartbeat = Heartbeat(report)
    selection = process_group.run_on_main(lambda: _test_examples(recipe, plan, languages, heartbeat))
    examples, left_out = selection.examples, {"left_out": selection.left_out}
    automatic_device = choose_device(recipe.resources.device, process_group).type
    recipe = process_group.run_on_main(lambda: _resolve(recipe, plan, report, languages.target, automatic_device))
    device = choose_device(recipe.resources.device, process_group)
    victim = Victim.open(checkpoint, recipe.search, device, heartbeat)
    endpoint = _Endpoint(recipe, plan, languages, device.type == "cuda", heartbeat)
    sources = partial(_sources, recipe, plan, languages.source, heartbeat)
    perturbers = PerturberFactory(
        victim.network, EditableVocabulary(checkpoint.tokenizer()), languages.source, sources, heartbeat
    )

    if isinstance(recipe.method, AgentMethod):
        if (
            trained := train_agent(
                recipe, recipe.method, plan, report, process_group, checkpoint, victim, perturbers, examples
            )
        ) is None:
            return None
        agent, facts = trained
        if not process_group.is_main:
            return {}
        # Its steps were its updates, so the test gives only signs of life.
        result = _test(recipe, plan, victim, endpoint, perturbers, agent, examples, lambda _: heartbeat())
        return result | left_out | {"training": facts.model_dump()}

    report(Started(step=0, fraction=0))
    reused = None
    if isinstance(recipe.method, TrainedAttacker):
        perturbers, reused = perturbers.with_agent(plan.attacks[recipe.method.job].attacker(), checkpoint)
    tally = Tally(report, len(examples) * count_passes(recipe.method))
    return _test(recipe, plan, victim, endpoint, perturbers, reused, examples, tally.add) | left_out


def _test_examples(
    recipe: AttackRecipe, plan: Plan, languages: LanguagePair, heartbeat: Callable[[], None]
) -> UnseenExamples:
    """Return the examples to attack. A replay leaves out those that the earlier attack did."""
    selection = plan.test_examples(recipe.data.test, languages, heartbeat)
    earlier = plan.attacks[recipe.method.job] if isinstance(recipe.method, ReplayedAttack) else None
    if earlier is None or not earlier.left_out:
        return selection
    attacked = {(line, source) for line, source, _ in _read_examples(earlier.examples)}
    examples = [example for example in selection.examples if (example.line, example.source) in attacked]
    return UnseenExamples(examples, earlier.left_out)


@dataclass
class _Endpoint:
    """The victim as clients meet it. It is loaded when it is first used, because only noise needs it."""

    recipe: AttackRecipe
    plan: Plan
    languages: LanguagePair
    on_gpu: bool
    heartbeat: Heartbeat

    def translate(self, texts: Sequence[str]) -> list[str]:
        examples = [Example(line, text, "") for line, text in enumerate(texts, 1)]
        return [output.text for output in self._translator.translate_in_chunks(examples, lambda _: self.heartbeat())]

    @cached_property
    def _translator(self) -> BulkTranslator:
        model, search = self.recipe.model, self.recipe.search
        return BulkTranslator(model, PipelineSettings(), search, self.languages, self.plan, self.on_gpu, self.heartbeat)


def _test(
    recipe: AttackRecipe,
    plan: Plan,
    victim: Victim,
    endpoint: _Endpoint,
    perturbers: PerturberFactory,
    agent: Attacker | Rephraser | None,
    examples: list[Example],
    tally: Callable[[int], None],
) -> dict[str, Any]:
    sources, in_embeddings = [example.source for example in examples], isinstance(agent, Rephraser)
    if in_embeddings:
        clean = victim.translate_shifted(sources, [None] * len(sources))
    else:
        clean = victim.translate(sources, clean=sources)
    segmented = list(map(perturbers.subwords.tokenize, sources))
    tokens = sum(sentence.num_tokens for sentence in segmented)
    bleu_tokenizers = choose_bleu_tokenizer(perturbers.language, None), resolved_value(recipe.bleu_tokenizer)
    served_clean = endpoint.translate(sources) if isinstance(recipe.method, Noise | Suite) else []
    evaluator = AttackEvaluator(
        examples, clean, tokens, recipe.similarity, *bleu_tokenizers, victim.heartbeat, served_clean, recipe.metrics
    )
    runner = AttackRunner(victim, perturbers, evaluator, recipe.seed, tally, endpoint.translate)
    run = _run_method(recipe, plan, runner, agent)

    rows = (evaluator.example(outcome, position).model_dump() for position, outcome in enumerate(run.outcomes))
    lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    (plan.folder / ARTIFACTS / EXAMPLES).write_text("".join(lines), encoding="utf-8")
    warnings = OverlapIndex(examples, victim.heartbeat).warnings(plan.possibly_seen(recipe.model))
    if too_long := sum(len(sentence.ids) > perturbers.subwords.tokenizer.max_source_tokens for sentence in segmented):
        warnings.append(f"Sentences that are too long for the raw model, and are scored as blank: {too_long:,}.")
    return {
        "model": plan.labels.get(recipe.model, recipe.model),
        "method": recipe.method.kind,
        "engine": "pytorch" if in_embeddings else victim.translator.engine.name,
        **run.report.model_dump(exclude_unset=True),
        "warnings": warnings,
    }


def _resolve(recipe: AttackRecipe, plan: Plan, report: Report, target_language: str, device: str) -> AttackRecipe:
    choices: dict[str, object] = {
        "bleu_tokenizer": choose_bleu_tokenizer(target_language, recipe.bleu_tokenizer),
        "resources": recipe.resources.model_copy(update={"device": device}),
    }
    if isinstance(recipe.method, AgentMethod):
        choices["training"] = recipe.training.for_method(recipe.method)
    plan.announce(recipe := recipe.model_copy(update=choices), report)
    return recipe


def _sources(recipe: AttackRecipe, plan: Plan, language: str, heartbeat: Callable[[], None]) -> Iterator[str]:
    """All text in the source language that the job knows of: its own, and what the model has trained on."""
    own = {name: plan.corpora[name] for name in recipe.named_corpora().values()}
    for name, folder in (plan.learned_from.get(recipe.model, {}) | own).items():
        corpus = Corpus(folder)
        if name in own or corpus.languages.has_side(language):
            yield from sampled_sources(corpus.starting_in(language, name), heartbeat)


def _run_method(
    recipe: AttackRecipe, plan: Plan, runner: AttackRunner, agent: Attacker | Rephraser | None
) -> AttackRun:
    match method := recipe.method:
        case ActorCritic() | SoftActorCritic() | TrainedAttacker():
            assert agent is not None
            return runner.run_attacker(agent) if isinstance(agent, Attacker) else runner.run_rephraser(agent)
        case Suite():
            return runner.run_suite(method)
        case Noise():
            return runner.run_noise(method)
        case ReplayedAttack():
            return runner.run_replay(_replayed(plan.attacks[method.job].examples, list(runner.evaluator.examples)))
        case _:
            return runner.run_edits(method)


def _replayed(path: Path, examples: list[Example]) -> list[Perturbed]:
    rows = _read_examples(path)
    if [source for _, source, _ in rows] != [example.source for example in examples]:
        raise InputError("That attack was on other sentences. Give data.test the corpus that it had.")
    if any(perturbed.text is None for *_, perturbed in rows):
        raise InputError("That attack shifted embeddings, and made no text to replay. Use {kind: trained}.")
    return [perturbed for *_, perturbed in rows]


def _read_examples(path: Path) -> list[tuple[int, str, Perturbed]]:
    """Return the line and the source of each example of an earlier attack, with what that made of it."""
    try:
        rows = map(json.loads, path.read_bytes().splitlines())
        return [(row["line"], row["source"], Perturbed(row["perturbed"], row["edits"])) for row in rows]
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(f"That attack's {EXAMPLES} is missing or damaged. Run the attack again.") from None
