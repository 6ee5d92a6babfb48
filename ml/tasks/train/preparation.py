"""What the leader of a job that trains does alone: the vocabulary, the encoded corpus and the automatic choices."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic

import numpy as np
import torch
from numpy.typing import NDArray

from tolmach.ml.attacks.settings import TrainedAttacker
from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Heartbeat, Report
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.batches.encoded import EncodedSplit, ValidationSet
from tolmach.ml.data.batches.pairs import CorpusMixture
from tolmach.ml.data.batches.split import VOCABULARY_PAIRS, CleanedSplit, Dataset, DatasetSample, DataSplit
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.languages.case_tables import CaseTables, add_to_base, learn_case_tables
from tolmach.ml.data.tokenizers.shortlist import Shortlist
from tolmach.ml.data.tokenizers.special_ids import LANGUAGES, NUM_RESERVED, TAGS
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer, learn_tokenizer
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.metrics.sacrebleu_metrics import choose_bleu_tokenizer
from tolmach.ml.tasks.plan import ARTIFACTS, SCRATCH, Plan
from tolmach.ml.tasks.train import defaults
from tolmach.ml.tasks.train.circumstances import Circumstances
from tolmach.ml.tasks.train.conflicts import conflict
from tolmach.ml.tasks.train.recipe import RecipeT, TrainingRecipe
from tolmach.ml.tasks.train.validation import ValidatedRecipe, validate_recipe
from tolmach.ml.training.checkpoints.manager import CheckpointManager
from tolmach.ml.training.devices import best_precision, operations_per_second

ENCODED = f"{SCRATCH}/encoded"


@dataclass(frozen=True)
class ReplayData:
    """What a job takes from the data of the model that it starts from. A run from scratch takes nothing."""

    share: float = 0
    train: Sequence[DatasetSample] = ()
    valid: Sequence[DatasetSample] = ()  # the base's own validation pairs, which measure what is forgotten

    def within(self, max_length: int, tokenizer: Tokenizer) -> "ReplayData":
        """Return it without training pairs of more tokens, and without validation pairs that no model could read."""
        readable = tokenizer.max_source_tokens
        train = [subset.within(min(max_length, readable), tokenizer) for subset in self.train]
        valid = [subset.within(readable, tokenizer) for subset in self.valid]
        return ReplayData(
            self.share, [subset for subset in train if subset.examples], [subset for subset in valid if subset.examples]
        )

    def counts(self, own_pairs: int) -> list[int]:
        """Return how many pairs of each replayed corpus go into an epoch, beside so many of the tuning's own.

        Corpora count by the square root of their size, so that a small earlier tuning is not lost beside a large
        first training. None gives more pairs than it has.
        """
        sizes = [len(subset.dataset.corpus) for subset in self.train]
        total = own_pairs * self.share / (1 - self.share)
        return [min(math.ceil(total * math.sqrt(size) / sum(map(math.sqrt, sizes))), size) for size in sizes]


class PreparationHooks(ABC, Generic[RecipeT]):
    """The steps of `prepare` that depend on the kind of job."""

    @abstractmethod
    def resolve(self, recipe: RecipeT, given: Circumstances) -> RecipeT:
        """Return the recipe with every automatic choice made."""

    def read_replay(
        self, validated: ValidatedRecipe[RecipeT], tags: list[str], split: DataSplit, resumed: ModelCheckpoint | None
    ) -> tuple[RecipeT, ReplayData]:
        """Return the recipe with its choices about replay made, and the earlier data that is replayed."""
        return validated.recipe, ReplayData()


@dataclass(frozen=True)
class Prepared(Generic[RecipeT]):
    """Sent to the other processes, so it holds no path of this machine."""

    recipe: RecipeT
    scope: ModelSignature
    tokenizer: Tokenizer
    shortlist: Shortlist | None
    case_tables: CaseTables | None
    language_tokens: NDArray[np.bool_] | None  # [languages, vocabulary], of each one's training targets
    dataset_sizes: list[int]
    mix: CorpusMixture | None
    replayed: list[dict[str, Any]]  # for the result: the pairs that each of the base's corpora gives an epoch
    width: int
    valid: list[ValidationSet]
    resume_from: str | None  # relative to the attempt's folder
    facts: dict[str, int]
    cleaning: dict[str, Any]  # its report


def prepare(
    recipe: RecipeT,
    hooks: PreparationHooks[RecipeT],
    plan: Plan,
    report: Report,
    checkpoint_manager: CheckpointManager,
    device: torch.device,
) -> Prepared[RecipeT]:
    models = {name: ModelCheckpoint(plan.checkpoints[name]) for name in recipe.named_models().values()}
    fitted = validate_recipe(
        recipe, {name: Corpus(plan.corpora[name]).manifest for name in recipe.named_corpora().values()}, models
    )
    recipe, languages = fitted.recipe, fitted.scope.languages
    base = models[recipe.starts_from] if recipe.starts_from else None
    origin = base.config if base else None
    bleu_tokenizer = choose_bleu_tokenizer(languages.target, recipe.validation.bleu_tokenizer)
    tokenizer = models[recipe.tokenizer_from].tokenizer() if recipe.tokenizer_from else None
    distillation = recipe.objective.distillation
    teachers_tags = models[distillation.teacher].config.tags if distillation else []
    base_tags = base.config.tags if base else []
    datasets, tags = _parts(fitted, plan, base_tags or teachers_tags, not tokenizer or tokenizer.has_tags)
    if any(ours != theirs for ours, theirs in zip(tags, teachers_tags, strict=False)):
        raise InputError(f"The teacher would misread this job's tags, because its own are {', '.join(teachers_tags)}.")
    valid_parts = [_part(fitted, plan, name, direction) for name, direction in fitted.valid]
    valid = [DatasetSample(dataset, list(dataset.corpus)) for dataset in valid_parts]
    split = CleanedSplit(
        datasets, valid, fitted.held_out_pairs, recipe.training.seed, Heartbeat(report), recipe.data.cleaning
    )
    pairs = sum(len(dataset.corpus) for dataset in datasets) - split.dropped

    resume_from = checkpoint_manager.reopen(plan.earlier)
    resumed = ModelCheckpoint(plan.folder / resume_from) if resume_from else None
    tokenizer = resumed.tokenizer() if resumed else _first_tokenizer(recipe, tokenizer, split, pairs)
    max_length = recipe.training.max_length
    recipe, replay = hooks.read_replay(fitted, tags, split, resumed)
    replay = replay.within(max_length, tokenizer)

    data = EncodedSplit.write(plan.folder / ENCODED, split, tokenizer, max_length, replay.train, replay.valid)
    own_sizes, own_valid = data.dataset_sizes[: len(datasets)], [own for own, _ in data.valid if not own.is_base_domain]
    cleaning = split.report(tokenizer, max_length, sum(own_sizes))
    (plan.folder / ARTIFACTS / "cleaning.json").write_text(json.dumps(cleaning, ensure_ascii=False), encoding="utf-8")
    mix = _mix(recipe, data.dataset_sizes, replay)
    epoch = data.train.lengths[mix.members(0)] if mix else data.train.lengths  # [pairs, 2]

    circumstances = Circumstances(
        device="cuda" if device.type == "cuda" else "cpu",
        languages=languages,
        corpus_pairs=pairs,
        epoch_tokens=int(epoch.sum()) // 2,
        length_ratio=max(data.length_ratio(), (origin.decoding.max_length_ratio or 0) if origin else 0),
        # A base can still read what it could, and the recipe's default adds its headroom to this.
        longest_source=max(
            data.longest_source(), round(origin.decoding.sentence_tokens / defaults.SENTENCE_HEADROOM) if origin else 0
        ),
        precision=best_precision(device, recipe.family.trains_in_float16(tokenizer)),
        bleu_tokenizer=bleu_tokenizer,
        epoch_pairs=len(epoch),
        held_out_pairs=fitted.held_out_pairs,
        valid_four_grams=sum(max(len(pair.target.split()) - 3, 0) for own in own_valid for pair in own.examples),
        tags=tuple(tags),
        pretrained_width=recipe.family.stored_width(recipe.model_settings, tokenizer),
        reads_prose=tokenizer.reads_prose,
        vocabulary_size=len(tokenizer.target_pieces),
        operations_per_second=operations_per_second(device),
    )
    recipe = hooks.resolve(recipe, circumstances)
    if reason := conflict(recipe):  # with an automatic choice
        raise InputError(reason)
    plan.announce(recipe, report)
    valid_pairs = sum(len(own.examples) for own in own_valid)
    facts = {
        "vocabulary_size": len(tokenizer),
        **({} if tokenizer.joint else {"target_vocabulary_size": len(tokenizer.target_pieces)}),
        "train_pairs": sum(own_sizes),
        "valid_pairs": valid_pairs,
        "learned_valid_pairs": sum(split.count_learned(own.direction, own.examples) for own in own_valid),
        "long_train_pairs": cleaning["rules"]["too_long"]["dropped"],
        "long_valid_pairs": sum(len(examples) for _, examples in split.valid) - valid_pairs,
    }
    shortlist = Shortlist.learn(data.train, len(tokenizer)) if recipe.decoding.shortlist else None
    if shortlist and base:
        shortlist |= resolved_value(base.shortlist())
    return Prepared(
        recipe=recipe,
        scope=fitted.scope,
        tokenizer=tokenizer,
        shortlist=shortlist,
        case_tables=_case_tables(split, base) if recipe.family.translates and not recipe.decoding.raw else None,
        language_tokens=_language_tokens(recipe, datasets, data, tokenizer),
        dataset_sizes=data.dataset_sizes,
        mix=mix,
        replayed=[
            {"corpus": subset.dataset.name, "pairs": count}
            for subset, count in zip(replay.train, mix.counts()[len(datasets) :] if mix else [], strict=True)
        ],
        width=circumstances.pretrained_width or recipe.model_settings.nominal_width,
        valid=[own for own, _ in data.valid],
        resume_from=resume_from,
        facts=facts,
        cleaning=cleaning,
    )


def _mix(recipe: TrainingRecipe, dataset_sizes: list[int], replay: ReplayData) -> CorpusMixture | None:
    """Return how the parts make up an epoch, or None if each of their pairs simply comes once."""
    own_sizes, seed = dataset_sizes[: len(dataset_sizes) - len(replay.train)], recipe.training.seed
    weights = recipe.data.weights(own_sizes)
    own_mix = CorpusMixture(own_sizes, weights, seed) if weights else None
    if not replay.train:
        return own_mix
    own_counts = own_mix.counts() if own_mix else own_sizes
    return CorpusMixture(dataset_sizes, [*own_counts, *replay.counts(sum(own_counts))], seed)


def _part(
    fitted: ValidatedRecipe[Any], plan: Plan, name: str, direction: LanguagePair, tag: int | None = None
) -> Dataset:
    return replace(Dataset.of(name, Corpus(plan.corpora[name]), direction, fitted.recipe.multilingual), tag=tag)


def _parts(
    fitted: ValidatedRecipe[Any], plan: Plan, base_tags: list[str], has_tags: bool
) -> tuple[list[Dataset], list[str]]:
    """The training corpora in their directions, and the tags in the order of their ids."""
    data = fitted.recipe.data
    uses = list(zip(data.uses(), fitted.directions, strict=True))
    if not has_tags and any(use.tag for use in data.uses()):
        raise InputError("A model from Hugging Face has no reserved tokens for tags. Leave 'tag' out.")
    wanted = [
        use.tag or _part(fitted, plan, use.corpus, own).corpus.source_tag if has_tags else None for use, own in uses
    ]
    tags = list(dict.fromkeys([*(data.tags or base_tags), *filter(None, wanted)]))
    if len(tags) > len(TAGS):
        raise InputError(f"A model has room for {len(TAGS)} tags, its base's included, but this makes {len(tags)}.")
    ids = [TAGS[tags.index(tag)] if tag else None for tag in wanted]
    return [_part(fitted, plan, use.corpus, own, tag) for (use, own), tag in zip(uses, ids, strict=True)], tags


def _first_tokenizer(
    recipe: TrainingRecipe, borrowed: Tokenizer | None, split: DataSplit, corpus_pairs: int
) -> Tokenizer:
    """Return a new tokenizer, or the borrowed one, which for an imported model gains the characters that it lacks."""
    if borrowed is None:
        return _new_tokenizer(recipe, split, corpus_pairs)
    # A teacher and an attacker know only the base's vocabulary.
    withstands = recipe.gate.withstands if recipe.gate else []
    gate_has_attacker = any(isinstance(entry.method, TrainedAttacker) for entry in withstands)
    if recipe.objective.distillation or gate_has_attacker or recipe.is_hardening:
        return borrowed
    return recipe.family.extend_tokenizer(borrowed, (example for _, example in split.train()))


def _new_tokenizer(recipe: TrainingRecipe, split: DataSplit, corpus_pairs: int) -> Tokenizer:
    settings = recipe.tokenizer_settings
    size = defaults.vocabulary_size(settings, corpus_pairs)
    if not recipe.family.translates:  # it has one side
        settings = settings.model_copy(update={"source": settings.target or settings.source})
    return learn_tokenizer(settings, split.vocabulary_examples(), resolved_value(recipe.data.fields), size)


def _case_tables(split: DataSplit, base: ModelCheckpoint | None) -> CaseTables:
    """Learn from a sample of each corpus, so that a small one's language is not lost among the large."""
    strides = [len(dataset.corpus) // VOCABULARY_PAIRS + 1 for dataset in split.datasets]
    tables = learn_case_tables(
        (split.datasets[number].corpus.languages, example)
        for position, (number, example) in enumerate(split.train())
        if position % strides[number] == 0
    )
    return add_to_base(tables, base.case_tables()) if base else tables


def _language_tokens(
    recipe: TrainingRecipe, datasets: list[Dataset], data: EncodedSplit, tokenizer: Tokenizer
) -> NDArray[np.bool_] | None:
    if not recipe.multilingual:
        return None
    seen = np.zeros((len(recipe.multilingual.labels()), size := len(tokenizer.target_pieces)), np.bool_)
    seen[:, :NUM_RESERVED] = True
    for number, dataset in enumerate(datasets):
        seen[LANGUAGES.index(resolved_value(dataset.language))] |= (
            data.train.target_counts(data.pairs_of_dataset(number), size) > 0
        )
    return seen
