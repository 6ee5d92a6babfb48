"""What `harden` changes in a `tune` job: it trains and validates on attacked sources as well as on clean ones."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tolmach.ml.attacks.agents.attacker import Attacker
from tolmach.ml.attacks.compatibility import read_agent_method, require_attackable
from tolmach.ml.attacks.hardening import Hardening
from tolmach.ml.attacks.perturbation import Perturber
from tolmach.ml.attacks.perturbers import PerturberFactory, sampled_sources
from tolmach.ml.attacks.settings import HardenSettings, TextMethod, TrainedAttacker
from tolmach.ml.attacks.vocabulary import EditableVocabulary
from tolmach.ml.data.batches.encoded import EncodedCorpus
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.tasks.attack.checks import open_agent
from tolmach.ml.tasks.plan import SCRATCH, Plan
from tolmach.ml.tasks.train.preparation import PreparedRun
from tolmach.ml.tasks.tune.recipe import TuneRecipe
from tolmach.ml.training.objectives.terms import WeightedSum
from tolmach.ml.training.validation.pairs import PairValidator
from tolmach.ml.training.validation.validator import MeanValidator

_VALIDATION_SEED_OFFSET = 2**32  # beyond any recipe's seed, so that no attack job draws the same perturbations


def build_hardening(
    settings: HardenSettings,
    prepared: PreparedRun[TuneRecipe],
    plan: Plan,
    clean_objective: WeightedSum,
    clean_validator: PairValidator,
) -> tuple[Hardening, MeanValidator]:
    """Return the objective and the validator of a hardening, which extend those for clean sources.

    The network must still have its base's weights, so that every attempt finds the same neighbours of each token, and
    validates on the same attacked sources.
    """
    perturber = _make_perturber(settings.method, prepared, plan, clean_validator)
    folder = plan.folder / SCRATCH / "attacked"
    examples = clean_validator.process_group.run_on_main(
        lambda: _attack_validation_pairs(perturber, prepared, clean_validator, folder)
    )
    batches = replace(clean_validator.batches, corpus=EncodedCorpus(folder))
    attacked_validator = replace(clean_validator, examples=examples, batches=batches)
    validator = MeanValidator({"clean": clean_validator, "attacked": attacked_validator}, shown=["attacked"])

    max_length = min(prepared.recipe.training.max_length, prepared.tokenizer.max_source_tokens)
    return Hardening(clean_objective, perturber, prepared.tokenizer, settings, max_length), validator


def _make_perturber(
    method: TextMethod, prepared: PreparedRun[TuneRecipe], plan: Plan, validator: PairValidator
) -> Perturber:
    """Return what perturbs sources by this method, against the network that the validator scores."""
    base = ModelCheckpoint(plan.checkpoints[prepared.recipe.base])
    require_attackable(method.kind, base)
    direction = prepared.signature.languages
    names = prepared.recipe.data.train_corpora().values()
    corpora = [Corpus(plan.corpora[name]).with_direction(direction, name) for name in names]

    def sources() -> Iterator[str]:
        yield from (example.source for example in validator.examples)
        for corpus in corpora:
            yield from sampled_sources(corpus, validator.heartbeat)

    vocabulary = EditableVocabulary(prepared.tokenizer)
    factory = PerturberFactory(validator.model, vocabulary, direction.source, sources, validator.heartbeat)
    if not isinstance(method, TrainedAttacker):
        return factory.perturber(method)
    agent_checkpoint = open_agent(plan.jobs[method.job])
    read_agent_method(agent_checkpoint, base, for_text=True)  # which refuses an agent that does not suit the base
    factory, attacker = factory.with_agent(agent_checkpoint, base)
    assert isinstance(attacker, Attacker)
    return factory.perturber(attacker)


def _attack_validation_pairs(
    perturber: Perturber, prepared: PreparedRun[TuneRecipe], validator: PairValidator, folder: Path
) -> list[Example]:
    """Return the validator's examples with perturbed sources, and write their token ids into a new folder."""
    tokenizer = prepared.tokenizer
    validator.model.eval()
    perturbations = perturber(validator.examples, prepared.recipe.training.seed + _VALIDATION_SEED_OFFSET)
    examples = []
    for example, perturbation in zip(validator.examples, perturbations, strict=True):
        source = perturbation.text or ""
        is_readable = len(tokenizer.encode(source)) <= tokenizer.max_source_tokens
        examples.append(example._replace(source=source) if is_readable else example)
    pairs = ((tokenizer.encode(example.source), tokenizer.encode_target(example.target)) for example in examples)
    EncodedCorpus.write(folder, pairs)
    return examples
