"""What the leader of a `train` job does alone: the vocabulary, the encoded corpus and the automatic choices."""

from dataclasses import dataclass

import torch
import yaml

from tolmach.ml.checkpoints.folder import Checkpoint
from tolmach.ml.checkpoints.shelf import Shelf
from tolmach.ml.corpora.stored import Corpus, Example, Languages
from tolmach.ml.devices import best_precision
from tolmach.ml.events import Pulse, Report, Resolved
from tolmach.ml.jobs.plan import ARTIFACTS, SCRATCH, Plan
from tolmach.ml.recipes import defaults
from tolmach.ml.recipes.recipe import Recipe
from tolmach.ml.scoring.metrics import choose_tokenizer
from tolmach.ml.text.tokenizer import Tokenizer
from tolmach.ml.training.data import EncodedSplit, Split

ENCODED = f"{SCRATCH}/encoded"


@dataclass(frozen=True)
class Prepared:
    """Sent to the other processes, so it holds no path of this machine."""

    recipe: Recipe
    languages: Languages
    tokenizer: Tokenizer
    valid_examples: list[Example]
    resume_from: str | None  # relative to the attempt's folder
    facts: dict[str, int]


def prepare(plan: Plan, report: Report, shelf: Shelf, device: torch.device) -> Prepared:
    recipe = plan.recipe
    corpus = Corpus(plan.corpora[recipe.data.train])
    languages = corpus.manifest.languages
    bleu_tokenizer = choose_tokenizer(languages.target, recipe.validation.bleu_tokenizer)
    valid = Corpus(plan.corpora[recipe.data.valid]) if recipe.data.valid else None
    split = Split(corpus, valid, recipe.data.pairs_to_hold_out(len(corpus)), recipe.training.seed, Pulse(report))

    if resume_from := shelf.reopen(plan.earlier):
        tokenizer = Checkpoint(plan.folder / resume_from).tokenizer()
    elif model := recipe.tokenizer.reuse:
        tokenizer = Checkpoint(plan.checkpoints[model]).tokenizer()
    else:
        tokenizer = Tokenizer.learn(split.vocabulary_texts(), defaults.vocabulary_size(recipe, len(corpus)))
    data = EncodedSplit.write(plan.folder / ENCODED, split, tokenizer, recipe.training.max_length)

    circumstances = defaults.Circumstances(
        device="cuda" if device.type == "cuda" else "cpu",
        languages=languages,
        corpus_pairs=len(corpus),
        epoch_tokens=int(data.train.lengths.sum()) // 2,
        length_ratio=data.length_ratio(),
        precision=best_precision(device),
        bleu_tokenizer=bleu_tokenizer,
    )
    recipe = defaults.resolve(recipe, circumstances)
    report(Resolved(recipe=recipe.model_dump()))
    (plan.folder / ARTIFACTS / "recipe.yaml").write_text(yaml.safe_dump(recipe.model_dump(), sort_keys=False))
    facts = {
        "vocabulary_size": len(tokenizer),
        "train_pairs": len(data.train),
        "valid_pairs": len(data.valid),
        "long_train_pairs": split.train_size - len(data.train),
        "long_valid_pairs": len(split.valid) - len(data.valid),
    }
    return Prepared(recipe, languages, tokenizer, data.valid_examples, resume_from, facts)
