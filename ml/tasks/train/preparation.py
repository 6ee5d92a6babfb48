"""The steps by which the main process prepares a run's data, in the order in which `run.py` takes them."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic

import numpy as np
import torch
from numpy.typing import NDArray

from tolmach.ml.attacks.settings import TrainedAttacker
from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.batches.encoded import TRAIN, EncodedSplit, ValidationSet
from tolmach.ml.data.batches.hints import EncodedHints
from tolmach.ml.data.batches.pairs import CorpusMixture, hinted_lengths
from tolmach.ml.data.batches.split import VOCABULARY_PAIRS, CleanedSplit, Dataset, DatasetSample, DataSplit
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.languages.case_tables import CaseTables, add_to_base, learn_case_tables
from tolmach.ml.data.tokenizers.hints import Hint
from tolmach.ml.data.tokenizers.shortlist import Shortlist
from tolmach.ml.data.tokenizers.special_ids import LANGUAGES, NUM_RESERVED, TAGS
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer, learn_tokenizer
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.metrics.metric import BleuTokenizer
from tolmach.ml.tasks.plan import ARTIFACTS, SCRATCH, Plan
from tolmach.ml.tasks.train.checks import ValidatedRecipe
from tolmach.ml.tasks.train.defaults import SENTENCE_HEADROOM, RunFacts, choose_vocabulary_size
from tolmach.ml.tasks.train.hints import HintPreparation, open_hints
from tolmach.ml.tasks.train.recipe import RecipeT, TrainingRecipe
from tolmach.ml.tasks.train.result import CleaningReport
from tolmach.ml.training.devices import best_precision, operations_per_second

ENCODED = f"{SCRATCH}/encoded"  # the folder of the run's token ids, within the attempt's


@dataclass(frozen=True)
class PreparedRun(Generic[RecipeT]):
    """The outcome of the preparation. It is sent to every process, so it holds no path of one machine."""

    recipe: RecipeT  # with every automatic choice made
    signature: ModelSignature
    width: int  # of the network's states
    resume_from: str | None  # a checkpoint, relative to the attempt's folder

    # What the model has beside its weights:
    tokenizer: Tokenizer
    shortlist: Shortlist | None
    case_tables: CaseTables | None
    language_masks: NDArray[np.bool_] | None  # [languages, vocabulary], True for a token that the language may use
    base_hints: list[Hint]  # those of the recipe's that it reads before the first update

    # How to read the data in `ENCODED`:
    dataset_sizes: list[int]
    mixture: CorpusMixture | None
    valid: list[ValidationSet]

    # What the result says of the data:
    counts: dict[str, int]
    cleaning: CleaningReport
    replayed: list[tuple[str, int]]  # each replayed corpus, with the number of its pairs in an epoch
    hinted_pairs: dict[Hint, int]  # how many training pairs have each of the recipe's hints

    @property
    def learned_hints(self) -> list[Hint]:
        """The hints that the trained model reads. It cannot learn one that no pair has."""
        return [hint for hint, pairs in self.hinted_pairs.items() if pairs or hint in self.base_hints]


# Reading the corpora


def split_corpora(
    validated: ValidatedRecipe[Any], plan: Plan, heartbeat: Callable[[], None]
) -> tuple[CleanedSplit, list[str]]:
    """Read and clean the recipe's corpora. Return their split, and the model's tags in the order of their tokens."""
    recipe: TrainingRecipe = validated.recipe

    def open_dataset(name: str, direction: LanguagePair) -> Dataset:
        return Dataset.of(name, Corpus(plan.corpora[name]), direction, recipe.multilingual)

    entries = zip(recipe.data.train_entries(), validated.directions, strict=True)
    untagged = [open_dataset(entry.corpus, direction) for entry, direction in entries]
    datasets, tags = _assign_tags(validated, untagged)
    valid_datasets = [open_dataset(name, direction) for name, direction in validated.valid]
    valid = [DatasetSample(dataset, list(dataset.corpus)) for dataset in valid_datasets]
    held_out_pairs, seed = validated.held_out_pairs, recipe.training.seed
    return CleanedSplit(datasets, valid, held_out_pairs, seed, heartbeat, recipe.data.cleaning), tags


def _assign_tags(validated: ValidatedRecipe[Any], datasets: list[Dataset]) -> tuple[list[Dataset], list[str]]:
    """Return the training datasets with the tokens of their tags, and all the model's tags in the order of those."""
    data = validated.recipe.data
    dataset_tags = [entry.tag for entry in data.train_entries()]
    if validated.tokenizer_model is None or validated.tokenizer_model.tokenizer().has_tags:
        dataset_tags = [tag or dataset.corpus.source_tag for tag, dataset in zip(dataset_tags, datasets, strict=True)]
    elif any(dataset_tags):
        raise InputError("A model from Hugging Face has no reserved tokens for tags. Leave 'tag' out.")

    # A tag keeps the token under which a base or a teacher has learned it, so theirs come first.
    base_tags = validated.base.config.tags if validated.base else []
    teacher_tags = validated.teacher.config.tags if validated.teacher else []
    first_tags = data.tags or base_tags or teacher_tags
    tags = list(dict.fromkeys([*first_tags, *filter(None, dataset_tags)]))
    if len(tags) > len(TAGS):
        raise InputError(
            f"A model has room for {len(TAGS)} tags, its base's included, but this makes {len(tags)}. Use fewer."
        )
    if any(tag != teacher_tag for tag, teacher_tag in zip(tags, teacher_tags, strict=False)):
        raise InputError(
            f"The teacher would misread this job's tags, because its own are {', '.join(teacher_tags)}. "
            "List those first in data.tags."
        )
    tokens = [TAGS[tags.index(tag)] if tag else None for tag in dataset_tags]
    return [replace(dataset, tag=token) for dataset, token in zip(datasets, tokens, strict=True)], tags


def _count_corpus_pairs(split: CleanedSplit) -> int:
    """Return the number of pairs that cleaning has left in the training corpora, with any that are held out."""
    return sum(len(dataset.corpus) for dataset in split.datasets) - split.dropped


# The tokenizer


def make_tokenizer(validated: ValidatedRecipe[Any], split: CleanedSplit) -> Tokenizer:
    """Return the tokenizer of a run's first attempt, which is learned from the data unless the job reuses one.

    The tokenizer of a model from Hugging Face gains the characters of the data that it lacks.
    """
    recipe: TrainingRecipe = validated.recipe
    if validated.tokenizer_model is None:
        return _learn_tokenizer(recipe, split)
    tokenizer = validated.tokenizer_model.tokenizer()
    # A teacher and an attacker know only the vocabulary as it is.
    gate_attacks = recipe.gate.withstands if recipe.gate else []
    gate_has_attacker = any(isinstance(attack.method, TrainedAttacker) for attack in gate_attacks)
    if validated.teacher or gate_has_attacker or recipe.is_hardening:
        return tokenizer
    return recipe.family.extend_tokenizer(tokenizer, (example for _, example in split.train()))


def _learn_tokenizer(recipe: TrainingRecipe, split: CleanedSplit) -> Tokenizer:
    settings = recipe.tokenizer_settings
    size = choose_vocabulary_size(settings, _count_corpus_pairs(split))
    if not recipe.family.translates:  # a language model has only the target side
        settings = settings.model_copy(update={"source": settings.target or settings.source})
    return learn_tokenizer(settings, split.vocabulary_examples(), resolved_value(recipe.data.fields), size)


# Encoding


@dataclass(frozen=True)
class ReplayData:
    """What a job takes from the data of the model that it starts from. A run from scratch takes nothing."""

    share: float = 0  # of each epoch's pairs
    train: Sequence[DatasetSample] = ()
    valid: Sequence[DatasetSample] = ()  # the base's own validation pairs, which measure what is forgotten


@dataclass(frozen=True)
class RunData:
    """A run's data as text and as token ids. Only the main process has it."""

    split: CleanedSplit
    tokenizer: Tokenizer
    encoded: EncodedSplit
    cleaning: CleaningReport
    mixture: CorpusMixture | None  # None if an epoch has every pair once
    replayed: list[tuple[str, int]]  # each replayed corpus, with the number of its pairs in an epoch
    hints: EncodedHints | None  # of the training pairs
    hinted_pairs: dict[Hint, int]

    @property
    def valid(self) -> list[ValidationSet]:
        """The validation sets that steer the run, which those of a base do not."""
        return [validation_set for validation_set, _ in self.encoded.valid if not validation_set.is_base_domain]


def encode_data(
    recipe: TrainingRecipe,
    split: CleanedSplit,
    replay: ReplayData,
    tokenizer: Tokenizer,
    attempt_folder: Path,
    heartbeat: Callable[[], None],
) -> RunData:
    """Write the run's token ids, its hints and the report of cleaning, and decide how the corpora make up an epoch."""
    max_length, seed = recipe.training.max_length, recipe.training.seed
    encoded = EncodedSplit.write(attempt_folder / ENCODED, split, tokenizer, max_length, replay.train, replay.valid)
    num_datasets = len(split.datasets)
    sizes, replayed_sizes = encoded.dataset_sizes[:num_datasets], encoded.dataset_sizes[num_datasets:]

    cleaning = split.report(tokenizer, max_length, sum(sizes))
    report_path = attempt_folder / ARTIFACTS / "cleaning.json"
    report_path.write_text(json.dumps(cleaning, ensure_ascii=False), encoding="utf-8")

    weights = recipe.data.weights(sizes)
    mixture = CorpusMixture(sizes, weights, seed) if weights else None
    replayed = []
    # A corpus whose pairs are all too long has no part in the replay.
    replayed_datasets = [sample.dataset for sample, size in zip(replay.train, replayed_sizes, strict=True) if size]
    if replayed_datasets:
        new_counts = mixture.counts() if mixture else sizes
        replay_counts = _count_replayed_pairs(replayed_datasets, replay.share, sum(new_counts))
        mixture = CorpusMixture([*sizes, *filter(None, replayed_sizes)], [*new_counts, *replay_counts], seed)
        names = [dataset.name for dataset in replayed_datasets]
        replayed = list(zip(names, mixture.counts()[num_datasets:], strict=True))

    hinted_pairs: dict[Hint, int] = {}
    if recipe.hints:
        preparation = HintPreparation(recipe, split, replay.train, encoded, tokenizer, heartbeat)
        hinted_pairs = preparation.write(attempt_folder / ENCODED)
    hints = open_hints(attempt_folder / ENCODED / TRAIN, recipe.hints or [], seed, tokenizer)
    report = CleaningReport.model_validate(cleaning)
    return RunData(split, tokenizer, encoded, report, mixture, replayed, hints, hinted_pairs)


def _count_replayed_pairs(datasets: list[Dataset], share: float, new_pairs: int) -> list[int]:
    """Return how many pairs each dataset adds to an epoch of `new_pairs`, so that together they are `share` of it.

    Corpora count by the square root of their size, so that a small earlier tuning is not lost beside a large first
    training. No corpus gives more pairs than it has.
    """
    sizes = [len(dataset.corpus) for dataset in datasets]
    replayed_pairs = new_pairs * share / (1 - share)
    total_weight = sum(map(math.sqrt, sizes))
    return [min(math.ceil(replayed_pairs * math.sqrt(size) / total_weight), size) for size in sizes]


# The inputs of the automatic choices


def gather_facts(
    validated: ValidatedRecipe[Any], data: RunData, tags: list[str], bleu_tokenizer: BleuTokenizer, device: torch.device
) -> RunFacts:
    """Measure the encoded data and the device, and return all that the automatic choices depend on."""
    recipe: TrainingRecipe = validated.recipe
    tokenizer = data.tokenizer
    epoch_lengths = hinted_lengths(data.encoded.train, data.hints, epoch=0)  # [pairs, (source, target)]
    if data.mixture:
        epoch_lengths = epoch_lengths[data.mixture.members(epoch=0)]

    length_ratio, longest_source = data.encoded.length_ratio(), data.encoded.longest_source()
    if validated.base:  # a tuned model can still read and write whatever its base could
        decoding = validated.base.config.decoding
        length_ratio = max(length_ratio, decoding.max_length_ratio or 0)
        longest_source = max(longest_source, round(decoding.sentence_tokens / SENTENCE_HEADROOM))

    references = [example.target for validation_set in data.valid for example in validation_set.examples]
    return RunFacts(
        device="cuda" if device.type == "cuda" else "cpu",
        languages=validated.signature.languages,
        corpus_pairs=_count_corpus_pairs(data.split),
        epoch_tokens=int(epoch_lengths.sum()) // 2,
        length_ratio=length_ratio,
        precision=best_precision(device, recipe.family.trains_in_float16(tokenizer)),
        bleu_tokenizer=bleu_tokenizer,
        epoch_pairs=len(epoch_lengths),
        held_out_pairs=validated.held_out_pairs,
        valid_four_grams=sum(max(len(reference.split()) - 3, 0) for reference in references),
        tags=tuple(tags),
        longest_source=longest_source,
        pretrained_width=recipe.family.stored_width(recipe.model_settings, tokenizer),
        reads_prose=tokenizer.reads_prose,
        vocabulary_size=len(tokenizer.target_pieces),
        operations_per_second=operations_per_second(device),
    )


# What the model and the result take from the data, once the recipe is resolved


def learn_shortlist(recipe: TrainingRecipe, data: RunData, base: ModelCheckpoint | None) -> Shortlist | None:
    """Return the vocabulary shortlist of the training pairs, joined with any base's, if the recipe asks for one."""
    if not recipe.decoding.shortlist:
        return None
    shortlist = Shortlist.learn(data.encoded.train, len(data.tokenizer))
    if base:
        shortlist |= resolved_value(base.shortlist())
    return shortlist


def learn_truecasing(recipe: TrainingRecipe, split: DataSplit, base: ModelCheckpoint | None) -> CaseTables | None:
    """Return the truecasing tables of the training pairs, added to any base's, if the model translates sentences."""
    if not recipe.family.translates or recipe.decoding.raw:
        return None
    # Each corpus is sampled by itself, so that a small one's language is not lost among the large.
    strides = [len(dataset.corpus) // VOCABULARY_PAIRS + 1 for dataset in split.datasets]
    tables = learn_case_tables(
        (split.datasets[dataset_index].corpus.languages, example)
        for position, (dataset_index, example) in enumerate(split.train())
        if position % strides[dataset_index] == 0
    )
    return add_to_base(tables, base.case_tables()) if base else tables


def learn_language_masks(recipe: TrainingRecipe, data: RunData) -> NDArray[np.bool_] | None:
    """Return which tokens each language of a multilingual model has in its targets, as [languages, vocabulary]."""
    if not recipe.multilingual:
        return None
    vocabulary_size = len(data.tokenizer.target_pieces)
    masks = np.zeros((len(recipe.multilingual.labels()), vocabulary_size), np.bool_)
    masks[:, :NUM_RESERVED] = True
    for index, dataset in enumerate(data.split.datasets):
        token_counts = data.encoded.train.target_counts(data.encoded.pairs_of_dataset(index), vocabulary_size)
        masks[LANGUAGES.index(resolved_value(dataset.language))] |= token_counts > 0
    return masks


def count_tokens_and_pairs(data: RunData) -> dict[str, int]:
    """Return the sizes of the vocabulary and of the data, under the keys that they have in `TrainResult`."""
    counts = {"vocabulary_size": len(data.tokenizer)}
    if not data.tokenizer.joint:
        counts["target_vocabulary_size"] = len(data.tokenizer.target_pieces)
    valid_pairs = sum(len(valid.examples) for valid in data.valid)
    return counts | {
        "train_pairs": data.cleaning.kept,
        "valid_pairs": valid_pairs,
        "learned_valid_pairs": sum(data.split.count_learned(valid.direction, valid.examples) for valid in data.valid),
        "long_train_pairs": data.cleaning.rules["too_long"].dropped,
        "long_valid_pairs": sum(len(sample.examples) for sample in data.split.valid) - valid_pairs,
    }
