"""The `train` job: a tokenizer and a translation model from a parallel corpus."""

import logging
from typing import Any, Literal

import torch
import yaml

from tolmach.ml.checkpoints.folder import Checkpoint
from tolmach.ml.corpora.stored import Corpus
from tolmach.ml.errors import InputError
from tolmach.ml.events import Report, Resolved
from tolmach.ml.jobs.plan import ARTIFACTS, SCRATCH, Plan
from tolmach.ml.jobs.stopping import stop_requests
from tolmach.ml.models.transformer import Transformer
from tolmach.ml.objectives.cross_entropy import CrossEntropy
from tolmach.ml.recipes import defaults
from tolmach.ml.recipes.base import resolved
from tolmach.ml.recipes.recipe import Recipe
from tolmach.ml.serving.pytorch_engine import PyTorchEngine
from tolmach.ml.serving.translator import Translator
from tolmach.ml.text.tokenizer import Tokenizer
from tolmach.ml.training.allocator import keep_freed_memory
from tolmach.ml.training.batches import PairBatch, PairBatches
from tolmach.ml.training.data import EncodedSplit, Split
from tolmach.ml.training.loop import Loop
from tolmach.ml.training.monitor import Monitor
from tolmach.ml.training.progress import Progress
from tolmach.ml.training.saving import Saver, restore
from tolmach.ml.training.trainer import Trainer
from tolmach.ml.training.validation import TranslationValidator

log = logging.getLogger(__name__)


def train(plan: Plan, report: Report) -> dict[str, Any] | None:
    """The job's result, or None if it was asked to stop first."""
    recipe = plan.recipe
    device = _device(recipe)
    corpus = Corpus(plan.corpora[recipe.data.train])
    valid = Corpus(plan.corpora[recipe.data.valid]) if recipe.data.valid else None
    split = Split(corpus, valid, recipe.data.pairs_to_hold_out(len(corpus)), recipe.training.seed)
    tokenizer = _tokenizer(plan, split, len(corpus))
    data = EncodedSplit.write(plan.folder / SCRATCH / "encoded", split, tokenizer, recipe.training.max_length)

    languages, epoch_tokens = corpus.manifest.languages, int(data.train.lengths().sum()) // 2
    recipe = defaults.resolve(
        recipe, defaults.Circumstances(device, languages, len(corpus), epoch_tokens, data.length_ratio())
    )
    report(Resolved(recipe=recipe.model_dump()))
    (plan.folder / ARTIFACTS / "recipe.yaml").write_text(yaml.safe_dump(recipe.model_dump(), sort_keys=False))

    loop = _loop(Saver(plan.folder, recipe, tokenizer, languages, report), data)
    progress = restore(loop.trainer, Checkpoint(plan.resume_from)) if plan.resume_from else Progress()
    facts = {
        "parameters": sum(parameter.numel() for parameter in loop.trainer.model.parameters()),
        "vocabulary_size": len(tokenizer),
        "train_pairs": len(data.train),
        "valid_pairs": len(data.valid),
        "long_train_pairs": split.train_size - len(data.train),
        "long_valid_pairs": len(split.valid) - len(data.valid),
    }
    log.info("Training on %s from update %d: %s", device, progress.step, facts)
    keep_freed_memory()
    with stop_requests() as stop:
        loop.run(progress, stop)
    return _outcome(progress, recipe) | facts if progress.finished else None


def _device(recipe: Recipe) -> Literal["cpu", "cuda"]:
    if recipe.resources.device != "cpu" and torch.cuda.is_available():
        return "cuda"
    if recipe.resources.device == "cuda":
        raise InputError("The recipe asks for the device 'cuda', but this machine has no GPU. Use 'auto' or 'cpu'.")
    return "cpu"


def _tokenizer(plan: Plan, split: Split, corpus_pairs: int) -> Tokenizer:
    if plan.resume_from:
        return Checkpoint(plan.resume_from).tokenizer()
    if model := plan.recipe.tokenizer.reuse:
        return Checkpoint(plan.checkpoints[model]).tokenizer()
    return Tokenizer.learn(split.vocabulary_texts(), defaults.vocabulary_size(plan.recipe, corpus_pairs))


def _loop(saver: Saver, data: EncodedSplit) -> Loop[PairBatch]:
    recipe, tokenizer = saver.recipe, saver.tokenizer
    settings, device = recipe.training, torch.device(recipe.resources.device)
    torch.manual_seed(settings.seed)
    model = Transformer(recipe.model, len(tokenizer)).to(device)
    engine = PyTorchEngine(model, tokenizer.banned_ids)
    translator = Translator(engine, tokenizer, resolved(recipe.decoding.max_length_ratio))
    train_batches, valid_batches = (
        PairBatches(pairs, resolved(settings.batch_tokens), settings.seed, device) for pairs in (data.train, data.valid)
    )
    return Loop(
        Trainer(model, CrossEntropy(model, settings.label_smoothing), settings),
        train_batches.from_position,
        TranslationValidator(model, translator, data.valid_examples, valid_batches),
        saver,
        Monitor(saver.report, saver.folder / ARTIFACTS),
    )


def _outcome(progress: Progress, recipe: Recipe) -> dict[str, Any]:
    shares = progress.shares(recipe.training)
    return {
        "best": progress.model_dump()["best"],
        "stop_reason": max(shares, key=shares.__getitem__),
        "updates": progress.step,
        "epochs": progress.position.epochs_done,
        "minutes": progress.seconds / 60,
    }
