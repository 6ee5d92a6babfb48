"""What `harden` changes in a `tune` job: the objective and the validation."""

from collections.abc import Iterator
from dataclasses import replace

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
from tolmach.ml.tasks.train.preparation import Prepared
from tolmach.ml.tasks.tune.recipe import TuneRecipe
from tolmach.ml.training.objectives.terms import WeightedSum
from tolmach.ml.training.validation.pairs import PairValidator
from tolmach.ml.training.validation.validator import MeanValidator


def harden(
    settings: HardenSettings, prepared: Prepared[TuneRecipe], plan: Plan, plain: WeightedSum, clean: PairValidator
) -> tuple[Hardening, MeanValidator]:
    """The model must have its base's weights, so that every attempt finds the same neighbours and validates alike."""
    recipe, tokenizer, folder = prepared.recipe, prepared.tokenizer, plan.folder / SCRATCH / "attacked"
    perturber = _perturber(settings.method, recipe, prepared, plan, clean)

    def attacked_examples() -> list[Example]:
        clean.model.eval()
        found = perturber(clean.examples, recipe.training.seed + 2**32)  # no attack job can have this seed
        examples = [
            example._replace(source=text) if len(tokenizer.encode(text)) <= tokenizer.max_source_tokens else example
            for example, text in zip(clean.examples, (perturbed.text or "" for perturbed in found), strict=True)
        ]
        EncodedCorpus.write(folder, ((tokenizer.encode(e.source), tokenizer.encode_target(e.target)) for e in examples))
        return examples

    examples = clean.process_group.run_on_main(attacked_examples)
    attacked = replace(clean, examples=examples, batches=replace(clean.batches, corpus=EncodedCorpus(folder)))
    max_length = min(recipe.training.max_length, tokenizer.max_source_tokens)
    both = MeanValidator({"clean": clean, "attacked": attacked}, shown=["attacked"])
    return Hardening(plain, perturber, tokenizer, settings, max_length), both


def _perturber(
    method: TextMethod, recipe: TuneRecipe, prepared: Prepared[TuneRecipe], plan: Plan, clean: PairValidator
) -> Perturber:
    base = ModelCheckpoint(plan.checkpoints[recipe.base])
    require_attackable(method.kind, base)
    corpora = [
        Corpus(plan.corpora[use.corpus]).with_direction(prepared.scope.languages, use.corpus)
        for use in recipe.data.uses()
    ]

    def sources() -> Iterator[str]:
        yield from (example.source for example in clean.examples)
        for corpus in corpora:
            yield from sampled_sources(corpus, clean.heartbeat)

    toolkit = PerturberFactory(
        clean.model, EditableVocabulary(prepared.tokenizer), prepared.scope.languages.source, sources, clean.heartbeat
    )
    if not isinstance(method, TrainedAttacker):
        return toolkit.perturber(method)
    read_agent_method(stored := open_agent(plan.jobs[method.job]), base, for_text=True)
    toolkit, attacker = toolkit.with_agent(stored, base)
    assert isinstance(attacker, Attacker)
    return toolkit.perturber(attacker)
