"""What the leader of a job that trains does alone: the vocabulary, the encoded corpus and the automatic choices."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tolmach.ml.checkpoints.folder import Checkpoint, Origin
from tolmach.ml.checkpoints.shelf import Shelf
from tolmach.ml.corpora.stored import Corpus, Languages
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
from tolmach.ml.recipes.conflicts import conflict
from tolmach.ml.recipes.fitting import Fitted, fit
from tolmach.ml.recipes.recipe import TrainingRecipe, TrainRecipe, TuneRecipe
from tolmach.ml.scoring.metrics import choose_tokenizer
from tolmach.ml.text.case_tables import CaseTables, add_to_base, learn_case_tables
from tolmach.ml.text.learning import learn_tokenizer
from tolmach.ml.text.scope import Scope
from tolmach.ml.text.shortlist import Shortlist
from tolmach.ml.text.symbols import LANGUAGES, NUM_RESERVED, TAGS
from tolmach.ml.text.tokenizer import Tokenizer
from tolmach.ml.training.data import VOCABULARY_PAIRS, EncodedSplit, Part, Split, ValidSet
from tolmach.ml.training.mixing import Mix

ENCODED = f"{SCRATCH}/encoded"


@dataclass(frozen=True)
class Prepared:
    """Sent to the other processes, so it holds no path of this machine."""

    recipe: TrainingRecipe
    scope: Scope
    tokenizer: Tokenizer
    shortlist: Shortlist | None
    case_tables: CaseTables | None
    language_tokens: NDArray[np.bool_] | None  # [languages, vocabulary], of each one's training targets
    part_sizes: list[int]
    mix: Mix | None
    width: int
    valid: list[ValidSet]
    resume_from: str | None  # relative to the attempt's folder
    facts: dict[str, int]
    cleaning: dict[str, Any]  # its report


def prepare(recipe: TrainingRecipe, plan: Plan, report: Report, shelf: Shelf, device: torch.device) -> Prepared:
    models = {name: Checkpoint(plan.checkpoints[name]) for name in recipe.named_models().values()}
    fitted = fit(
        recipe, {name: Corpus(plan.corpora[name]).manifest for name in recipe.named_corpora().values()}, models
    )
    recipe, languages = fitted.recipe, fitted.scope.languages
    base = models[recipe.base] if isinstance(recipe, TuneRecipe) else None
    origin = base.recipe() if base else None
    bleu_tokenizer = choose_tokenizer(languages.target, recipe.validation.bleu_tokenizer)
    tokenizer = models[recipe.tokenizer_from].tokenizer() if recipe.tokenizer_from else None
    distillation = recipe.objective.distillation
    teachers_tags = _tags_of(models[distillation.teacher].recipe() if distillation else None)
    parts, tags = _parts(fitted, plan, _tags_of(origin) or teachers_tags, not tokenizer or tokenizer.has_tags)
    if any(ours != theirs for ours, theirs in zip(tags, teachers_tags, strict=False)):
        raise InputError(f"The teacher would misread this job's tags, because its own are {', '.join(teachers_tags)}.")
    valid = [_part(fitted, plan, name, direction) for name, direction in fitted.valid]
    split = CleanSplit(parts, valid, fitted.held_out_pairs, recipe.training.seed, Pulse(report), recipe.data.cleaning)
    pairs = sum(len(part.corpus) for part in parts) - split.dropped

    if resume_from := shelf.reopen(plan.earlier):
        tokenizer = Checkpoint(plan.folder / resume_from).tokenizer()
    tokenizer = tokenizer or _new_tokenizer(recipe, split, pairs)
    pretrained = tokenizer if isinstance(tokenizer, PretrainedTokenizer) else None
    data = EncodedSplit.write(plan.folder / ENCODED, split, tokenizer, recipe.training.max_length)
    cleaning = split.report(tokenizer, recipe.training.max_length, len(data.train))
    (plan.folder / ARTIFACTS / "cleaning.json").write_text(json.dumps(cleaning, ensure_ascii=False), encoding="utf-8")
    weights = recipe.data.weights(data.part_sizes)
    mix = Mix(data.part_sizes, weights, recipe.training.seed) if weights else None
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
        precision=best_precision(device, not pretrained or fits_float16(pretrained.config)),
        bleu_tokenizer=bleu_tokenizer,
        epoch_pairs=len(epoch),
        held_out_pairs=fitted.held_out_pairs,
        tags=tuple(tags),
        pretrained_width=pretrained.config.d_model if pretrained else None,
        reads_prose=tokenizer.reads_prose,
        vocabulary_size=len(tokenizer.target_pieces),
        operations_per_second=operations_per_second(device),
    )
    recipe = defaults.resolve(recipe, circumstances)
    if reason := conflict(recipe):  # with an automatic choice
        raise InputError(reason)
    plan.announce(recipe, report)
    valid_pairs = sum(len(corpus) for _, corpus in data.valid)
    facts = {
        "vocabulary_size": len(tokenizer),
        **({} if tokenizer.joint else {"target_vocabulary_size": len(tokenizer.target_pieces)}),
        "train_pairs": len(data.train),
        "valid_pairs": valid_pairs,
        "long_train_pairs": cleaning["rules"]["too_long"]["dropped"],
        "long_valid_pairs": sum(len(examples) for _, examples in split.valid) - valid_pairs,
    }
    shortlist = Shortlist.learn(data.train, len(tokenizer)) if recipe.decoding.shortlist else None
    if shortlist and base:
        shortlist |= resolved(base.shortlist())
    return Prepared(
        recipe=recipe,
        scope=fitted.scope,
        tokenizer=tokenizer,
        shortlist=shortlist,
        case_tables=_case_tables(split, base) if recipe.model.translates and not recipe.decoding.raw else None,
        language_tokens=_language_tokens(recipe, parts, data, tokenizer),
        part_sizes=data.part_sizes,
        mix=mix,
        width=circumstances.pretrained_width or resolved(recipe.model.width),
        valid=[own for own, _ in data.valid],
        resume_from=resume_from,
        facts=facts,
        cleaning=cleaning,
    )


def _tags_of(origin: Origin | None) -> list[str]:
    return origin.data.tags if isinstance(origin, TrainingRecipe) else []


def _part(fitted: Fitted, plan: Plan, name: str, direction: Languages, tag: int | None = None) -> Part:
    corpus, several = Corpus(plan.corpora[name]), fitted.recipe.multilingual
    corpus = corpus.facing(direction, name) if direction.source else corpus.as_targets(direction.target)
    return Part(name, corpus, tag, several.token(direction) if several else None)


def _parts(fitted: Fitted, plan: Plan, base_tags: list[str], has_tags: bool) -> tuple[list[Part], list[str]]:
    """The training corpora in their directions, and the tags in the order of their ids."""
    data = fitted.recipe.data
    uses = list(zip(data.uses(), fitted.directions, strict=True))
    if not has_tags and any(use.tag for use in data.uses()):
        raise InputError("A model from Hugging Face has no reserved tokens for tags. Leave 'tag' out.")
    wanted = [use.tag or _part(fitted, plan, use.corpus, own).corpus.own_tag if has_tags else None for use, own in uses]
    tags = list(dict.fromkeys([*(data.tags or base_tags), *filter(None, wanted)]))
    if len(tags) > len(TAGS):
        raise InputError(f"A model has room for {len(TAGS)} tags, its base's included, but this makes {len(tags)}.")
    ids = [TAGS[tags.index(tag)] if tag else None for tag in wanted]
    return [_part(fitted, plan, use.corpus, own, tag) for (use, own), tag in zip(uses, ids, strict=True)], tags


def _new_tokenizer(recipe: TrainingRecipe, split: Split, corpus_pairs: int) -> Tokenizer:
    assert isinstance(recipe, TrainRecipe)  # a tuning has its base's
    settings, size = recipe.tokenizer, defaults.vocabulary_size(recipe, corpus_pairs)
    if not recipe.model.translates:  # it has one side
        settings = settings.model_copy(update={"source": settings.target or settings.source})
    return learn_tokenizer(settings, split.vocabulary_examples(), resolved(recipe.data.fields), size)


def _case_tables(split: Split, base: Checkpoint | None) -> CaseTables:
    """Learn from a sample of each corpus, so that a small one's language is not lost among the large."""
    strides = [len(part.corpus) // VOCABULARY_PAIRS + 1 for part in split.parts]
    tables = learn_case_tables(
        (split.parts[number].corpus.languages, example)
        for position, (number, example) in enumerate(split.train())
        if position % strides[number] == 0
    )
    return add_to_base(tables, base.case_tables()) if base else tables


def _language_tokens(
    recipe: TrainingRecipe, parts: list[Part], data: EncodedSplit, tokenizer: Tokenizer
) -> NDArray[np.bool_] | None:
    if not recipe.multilingual:
        return None
    seen = np.zeros((len(recipe.multilingual.labels()), size := len(tokenizer.target_pieces)), np.bool_)
    seen[:, :NUM_RESERVED] = True
    for number, part in enumerate(parts):
        seen[LANGUAGES.index(resolved(part.language))] |= data.train.target_counts(data.pairs_of_part(number), size) > 0
    return seen
