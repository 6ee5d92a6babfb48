"""What hints gain on Git's messages, for a model that is tuned equally long with them and without.

python benchmarks/hints.py DATA MODEL OUT

MODEL is a checkpoint that has been trained on messages/train, and is tuned on that again. OUT keeps both tunings, so a
second call only translates. The memory is git_memory, and the glossary is extracted from that too.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import regex
import sacrebleu

from tolmach.ml.core.memory import Entry
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.serving.served_checkpoint import ServedCheckpoint
from tolmach.ml.translation.glossary import Glossary
from tolmach.ml.translation.memory.index import IndexedMemory
from tolmach.ml.translation.morphology import morphology_of
from tolmach.ml.translation.options import TextOptions

TUNINGS = {"no hints": [], "hints": ["matches", "terms"]}  # the messages have no order, and so no context
OPTIMIZATION = {"optimizer": "muon", "learning_rate": 0.002, "warmup_updates": 20, "batch_tokens": 1000}
MIN_DICE, MIN_COUNT = 0.5, 3  # of a word and its translation in the glossary
WORD = regex.compile(r"(?<![\w%-])\p{L}{4,}(?![\w-])")

Pairs = list[tuple[str, str]]


def read_pairs(path: Path) -> Pairs:
    sides = (path.with_suffix(suffix).read_text(encoding="utf-8").splitlines() for suffix in (".en", ".de"))
    return list(zip(*sides, strict=True))


def extract_terms(pairs: Pairs) -> dict[str, str]:
    """Return English lemmas with the German noun that goes with each most often, by Dice's coefficient."""
    english, german = morphology_of("en"), morphology_of("de")
    source_counts, target_counts, both = Counter[str](), Counter[str](), Counter[tuple[str, str]]()
    for source, target in pairs:
        source_words = sorted({english.lemma(word.lower()) for word in WORD.findall(source)})
        # A message's first word has a capital whatever it is.
        nouns = [word[0] for word in WORD.finditer(target) if word.start() and word[0].istitle()]
        target_words = sorted({german.lemma(noun).capitalize() for noun in nouns})
        source_counts.update(source_words)
        target_counts.update(target_words)
        both.update(product(source_words, target_words))
    dice = {
        (source, target): 2 * count / (source_counts[source] + target_counts[target])
        for (source, target), count in both.items()
        if count >= MIN_COUNT
    }
    return dict(sorted((pair for pair in dice if dice[pair] >= MIN_DICE), key=dice.__getitem__))


def tune(messages: Path, model: Path, folder: Path, hints: list[str], updates: int) -> Path:
    """Tune the model on its own training data unless that has been done, and return its last checkpoint."""
    recipe = {
        "kind": "tune",
        "name": "hinted",
        "base": str(model.resolve()),
        "hints": hints,
        "data": {"train": str(messages.resolve() / "train"), "valid": str(messages.resolve() / "dev")},
        "tuning": {"replay": 0, "interpolation": 0},
        "training": {"max_updates": updates, "num_validations": 1, "selection_metric": "loss"} | OPTIMIZATION,
        "checkpoints": {"average_best": False},
    }
    recipe_path = folder.with_suffix(".json")
    recipe_path.parent.mkdir(parents=True, exist_ok=True)
    recipe_path.write_text(json.dumps(recipe))
    command: list[str | Path] = [
        Path(sys.executable).with_name("tolmach"),
        "run",
        recipe_path,
        "--out",
        folder,
        "--resume",
    ]
    subprocess.run(command, check=True, stdout=sys.stderr)
    return max((path.parent for path in folder.rglob("model.safetensors")), key=step_of)


def step_of(checkpoint: Path) -> int:
    return ModelCheckpoint(checkpoint).metadata().step


def score(checkpoint: Path, test: Pairs, memory: IndexedMemory, glossary: Glossary) -> dict[str, object]:
    """Return a model's BLEU and chrF alone, with the memory and with the glossary."""
    options = TextOptions()
    pipeline = ServedCheckpoint(checkpoint).pipeline(options)
    sources, references = map(list, zip(*test, strict=True))
    figures: dict[str, object] = {}
    runs: dict[str, dict[str, Any]] = {"alone": {}, "memory": {"memory": memory}, "glossary": {"glossary": glossary}}
    for name, given in runs.items():
        pipelines = {name: pipeline}
        if given and pipeline.hints:
            pipelines[f"{name}, hints withheld"] = replace(pipeline, hints=())
        for label, variant in pipelines.items():
            outputs = [translation.text for translation in variant.translate(sources, options, **given)]
            bleu, chrf = sacrebleu.corpus_bleu(outputs, [references]), sacrebleu.corpus_chrf(outputs, [references])
            figures[label] = {"bleu": round(bleu.score, 1), "chrf": round(chrf.score, 1)}
            print(label, figures[label], file=sys.stderr, flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--updates", type=int, default=400)
    parser.add_argument("--only", choices=TUNINGS, help="one of the two tunings")
    parser.add_argument("--no-scores", action="store_true", help="only tune")
    parser.add_argument("--split", choices=["git_dev", "git_test"], default="git_dev")
    arguments = parser.parse_args()

    messages = arguments.data / "messages"
    memory_pairs, test = read_pairs(messages / "git_memory"), read_pairs(messages / arguments.split)
    memory, terms = IndexedMemory(Entry(*pair) for pair in memory_pairs), extract_terms(memory_pairs)
    figures: dict[str, object] = {"terms": len(terms)}
    for name in [arguments.only] if arguments.only else TUNINGS:
        folder = arguments.out / name.replace(" ", "-")
        checkpoint = tune(messages, arguments.model, folder, TUNINGS[name], arguments.updates)
        if not arguments.no_scores:
            figures[name] = score(checkpoint, test, memory, Glossary(terms.items()))
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
