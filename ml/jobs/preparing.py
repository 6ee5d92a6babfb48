"""What the leader of a job that trains does alone: the vocabulary, the encoded corpus and the automatic choices."""

import json
from dataclasses import dataclass
from typing import Any

import torch

from tolmach.ml.checkpoints.folder import Checkpoint
from tolmach.ml.checkpoints.shelf import Shelf
from tolmach.ml.corpora.stored import Corpus, Example, Languages
from tolmach.ml.devices import best_precision, operations_per_second
from tolmach.ml.errors import InputError
from tolmach.ml.events import Pulse, Report
from tolmach.ml.jobs.cleaning import CleanSplit
from tolmach.ml.jobs.plan import ARTIFACTS, SCRATCH, Plan
from tolmach.ml.pretrained.families import fits_float16
from tolmach.ml.pretrained.tokenizer import PretrainedTokenizer
from tolmach.ml.recipes import defaults
from tolmach.ml.recipes.automatic import resolved
from tolmach.ml.recipes.circumstances import Circumstances
from tolmach.ml.recipes.data import DataSettings
from tolmach.ml.recipes.inheritance import inherit
from tolmach.ml.recipes.recipe import TrainingRecipe, TrainRecipe, TuneRecipe
from tolmach.ml.scoring.metrics import choose_tokenizer
from tolmach.ml.text.shortlist import Shortlist
from tolmach.ml.text.symbols import TAGS
from tolmach.ml.text.tokenizer import Tokenizer
from tolmach.ml.training.data import EncodedSplit, Part, Split
from tolmach.ml.training.mixing import Mix

ENCODED = f"{SCRATCH}/encoded"


@dataclass(frozen=True)
class Prepared:
    """Sent to the other processes, so it holds no path of this machine."""

    recipe: TrainingRecipe
    languages: Languages
    tokenizer: Tokenizer
    shortlist: Shortlist | None
    part_sizes: list[int]
    mix: Mix | None
    width: int
    valid_examples: list[Example]
    resume_from: str | None  # relative to the attempt's folder
    facts: dict[str, int]
    cleaning: dict[str, Any]  # its report


def prepare(recipe: TrainingRecipe, plan: Plan, report: Report, shelf: Shelf, device: torch.device) -> Prepared:
    base = None
    if isinstance(recipe, TuneRecipe):
        base = Checkpoint(plan.checkpoints[recipe.base])
        recipe = inherit(recipe, base.recipe())
    first = Corpus(plan.corpora[recipe.data.uses()[0].corpus])
    languages = recipe.data.languages(first.languages, base.manifest.languages if base else None)
    bleu_tokenizer = choose_tokenizer(languages.target, recipe.validation.bleu_tokenizer)
    origin, base_tokenizer = (base.recipe(), base.tokenizer()) if base else (None, None)
    base_tags = origin.data.tags if isinstance(origin, TrainingRecipe) else []
    parts, tags = _parts(recipe.data, plan, languages, base_tags, not base_tokenizer or base_tokenizer.has_tags)
    pretrained = base_tokenizer if isinstance(base_tokenizer, PretrainedTokenizer) else None
    if base and pretrained and not languages.same_as(base.manifest.languages):
        raise InputError(
            f"The base was imported for {base.manifest.languages}, but the job is {languages}. Import it again."
        )
    valid = Corpus(plan.corpora[recipe.data.valid]).facing(languages, recipe.data.valid) if recipe.data.valid else None
    held_out = recipe.data.pairs_to_hold_out(len(first))
    split = CleanSplit(parts, valid, held_out, recipe.training.seed, Pulse(report), recipe.data.cleaning)
    pairs = sum(len(part.corpus) for part in parts) - split.dropped

    resume_from = shelf.reopen(plan.earlier)
    if resume_from:
        tokenizer = Checkpoint(plan.folder / resume_from).tokenizer()
    else:
        tokenizer = base_tokenizer or _first_tokenizer(recipe, plan, split, pairs)
    data = EncodedSplit.write(plan.folder / ENCODED, split, tokenizer, recipe.training.max_length)
    cleaning = split.report(tokenizer, recipe.training.max_length, len(data.train))
    (plan.folder / ARTIFACTS / "cleaning.json").write_text(json.dumps(cleaning, ensure_ascii=False), encoding="utf-8")
    weights = [use.weight for use in recipe.data.uses() if use.weight]
    mix = Mix(data.part_sizes, weights, recipe.training.seed) if weights else None
    epoch = data.train.lengths[mix.members(0)] if mix else data.train.lengths  # [pairs, 2]

    circumstances = Circumstances(
        device="cuda" if device.type == "cuda" else "cpu",
        languages=languages,
        corpus_pairs=pairs,
        epoch_tokens=int(epoch.sum()) // 2,
        length_ratio=max(data.length_ratio(), (base.recipe().decoding.max_length_ratio or 0) if base else 0),
        # A base can still read what it could, and the recipe's default adds a quarter to this.
        longest_source=max(data.longest_source(), round(origin.decoding.sentence_tokens / 1.25) if origin else 0),
        precision=best_precision(device, not pretrained or fits_float16(pretrained.config)),
        bleu_tokenizer=bleu_tokenizer,
        epoch_pairs=len(epoch),
        held_out_pairs=held_out,
        tags=tuple(tags),
        pretrained_width=pretrained.config.d_model if pretrained else None,
        vocabulary_size=len(tokenizer),
        operations_per_second=operations_per_second(device),
    )
    recipe = defaults.resolve(recipe, circumstances)
    plan.announce(recipe, report)
    facts = {
        "vocabulary_size": len(tokenizer),
        "train_pairs": len(data.train),
        "valid_pairs": len(data.valid),
        "long_train_pairs": cleaning["rules"]["too_long"]["dropped"],
        "long_valid_pairs": len(split.valid) - len(data.valid),
    }
    width = circumstances.pretrained_width or resolved(recipe.model.width)
    shortlist = Shortlist.learn(data.train, len(tokenizer)) if recipe.decoding.shortlist else None
    if shortlist and base:
        shortlist |= resolved(base.shortlist())
    return Prepared(
        recipe,
        languages,
        tokenizer,
        shortlist,
        data.part_sizes,
        mix,
        width,
        data.valid_examples,
        resume_from,
        facts,
        cleaning,
    )


def _parts(
    data: DataSettings, plan: Plan, languages: Languages, base_tags: list[str], has_tags: bool
) -> tuple[list[Part], list[str]]:
    """The training corpora in the job's direction, and the tags in the order of their ids."""
    corpora = [Corpus(plan.corpora[use.corpus]).facing(languages, use.corpus) for use in data.uses()]
    if not has_tags and any(use.tag for use in data.uses()):
        raise InputError("A model from Hugging Face has no reserved tokens for tags. Leave 'tag' out.")
    wanted = [use.tag or corpus.own_tag if has_tags else None for use, corpus in zip(data.uses(), corpora, strict=True)]
    tags = list(dict.fromkeys([*(data.tags or base_tags), *filter(None, wanted)]))
    if len(tags) > len(TAGS):
        raise InputError(f"A model has room for {len(TAGS)} tags, its base's included, but this makes {len(tags)}.")
    parts = zip(data.uses(), corpora, wanted, strict=True)
    return [Part(use.corpus, corpus, TAGS[tags.index(tag)] if tag else None) for use, corpus, tag in parts], tags


def _first_tokenizer(recipe: TrainingRecipe, plan: Plan, split: Split, corpus_pairs: int) -> Tokenizer:
    assert isinstance(recipe, TrainRecipe)  # a tuning has its base's
    if not recipe.tokenizer.reuse:
        return Tokenizer.learn(split.vocabulary_texts(), defaults.vocabulary_size(recipe, corpus_pairs))
    tokenizer = Checkpoint(plan.checkpoints[recipe.tokenizer.reuse]).tokenizer()
    if isinstance(tokenizer, PretrainedTokenizer):
        raise InputError("The tokenizer of a model from Hugging Face cannot be reused. Tune that model instead.")
    return tokenizer
