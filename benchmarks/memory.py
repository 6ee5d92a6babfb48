"""What a translation memory gains and costs, through a running service and nothing else.

    python benchmarks/memory.py measure MODEL DATA/messages git_test
    python benchmarks/memory.py unrelated MODEL DATA/messages DATA/multi30k/raw/test_2016_flickr
    python benchmarks/memory.py calibrate DATA/messages CHECKPOINT...

All models translate English to German, and the memory is `git_memory`. `measure` scores and times a test set with the
memory and without. `unrelated` scores captions in the same way. `calibrate` needs no service: it fits the weights of
the confidence on `git_dev`, for the checkpoint folders that it is given.
"""

import argparse
import gzip
import json
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from tolmach import Client
from tolmach.ml.core.matching import match_words, similarity
from tolmach.ml.core.memory import Entry
from tolmach.ml.serving.served_checkpoint import ServedCheckpoint
from tolmach.ml.translation.memory.index import IndexedMemory
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.output import confidence

MEMORY = "git"
ROUNDS = 3


def read_pairs(stem: Path) -> tuple[list[str], list[str]]:
    """Return the English and the German lines of a pair of files, which may be packed."""

    def lines(language: str) -> list[str]:
        path = stem.with_name(f"{stem.name}.{language}")
        content = path.read_bytes() if path.exists() else gzip.decompress(Path(f"{path}.gz").read_bytes())
        return content.decode().removesuffix("\n").split("\n")

    return lines("en"), lines("de")


def connect(messages: Path) -> Client:
    """Return a client of a service that has the memory."""
    client = Client()
    if MEMORY not in {memory["name"] for memory in client.memories()}:
        files = [messages / "git_memory.en", messages / "git_memory.de"]
        client.add_corpus("git-memory", files, source_language="en", target_language="de")
        client.add_memory(MEMORY, source_language="en", target_language="de", corpora=["git-memory"])
    return client


def translate(client: Client, model: str, sources: list[str], memory: str, size: int) -> tuple[list[Any], float]:
    """Return the translations, from requests of `size` sentences, and the sentences a second."""
    started = time.perf_counter()
    translations = [
        translation
        for start in range(0, len(sources), size)
        for translation in client.translate(model, sources[start : start + size], memory=memory)["translations"]
    ]
    return translations, len(sources) / (time.perf_counter() - started)


def scores(outputs: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    metrics = {"bleu": BLEU(), "chrf": CHRF()}
    return {name: round(metric.corpus_score(outputs, [references]).score, 1) for name, metric in metrics.items()}


def sentence_chrf(outputs: Sequence[str], references: Sequence[str]) -> list[float]:
    return [
        CHRF().sentence_score(*pair).score / 100 for pair in zip(outputs, ([line] for line in references), strict=True)
    ]


def spearman(first: Sequence[float], second: Sequence[float]) -> float:
    """Return the correlation of two lists' ranks. Equal values share their mean rank."""

    def ranks(values: Sequence[float]) -> list[float]:
        ordered = np.sort(values)
        return list(np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right"))

    return float(np.corrcoef(ranks(first), ranks(second))[0, 1])


def report(translations: Sequence[Any], references: Sequence[str]) -> dict[str, float]:
    """Return the translations' scores, and how well their confidence tells their chrF."""
    outputs = [translation["text"] for translation in translations]
    confidences, chrf = [translation["confidence"] for translation in translations], sentence_chrf(outputs, references)
    return scores(outputs, references) | {
        "from_memory": sum(translation["origin"] == "memory" for translation in translations),
        "spearman": round(spearman(confidences, chrf), 3),
        "mean_confidence": round(statistics.mean(confidences), 3),
        "mean_chrf": round(statistics.mean(chrf), 3),
    }


def copy_best_matches(sources: Sequence[str], messages: Path) -> list[str]:
    """Return the target of each source's best match, which is found by comparing it with every entry."""
    entries = [
        (match_words(source), target) for source, target in zip(*read_pairs(messages / "git_memory"), strict=True)
    ]
    return [max(entries, key=lambda entry: similarity(words, entry[0]))[1] for words in map(match_words, sources)]


def measure(model: str, messages: Path, test_set: str, request_sizes: list[int], rounds: int) -> dict[str, object]:
    """Score the test set, and time it. The first pass with the memory finds nothing of it in the model's caches."""
    client, (sources, references) = connect(messages), read_pairs(messages / test_set)
    for memory in ("none", MEMORY):  # loads both engines
        client.translate(model, ["could not open the index"], memory=memory)
    alone, _ = translate(client, model, sources, "none", request_sizes[0])
    steered, first_speed = translate(client, model, sources, MEMORY, request_sizes[0])
    speeds = {}
    for size in request_sizes if rounds else []:
        passes = [
            [translate(client, model, sources, name, size)[1] for name in ("none", MEMORY)] for _ in range(rounds)
        ]
        without, with_memory = (round(statistics.median(column), 1) for column in zip(*passes, strict=True))
        speeds[size] = {"without": without, "with": with_memory, "ratio": round(with_memory / without, 2)}
    return {
        "best_match_copied": scores(copy_best_matches(sources, messages), references),
        "without_memory": report(alone, references),
        "with_memory": report(steered, references),
        "sentences_per_second_in_first_pass": round(first_speed, 1),
        "sentences_per_second_by_request_size": speeds,
    }


def unrelated(model: str, messages: Path, captions: Path) -> dict[str, object]:
    """Score captions with the memory of Git's messages and without."""
    client, (sources, references) = connect(messages), read_pairs(captions)
    alone, steered = (
        [translation["text"] for translation in translate(client, model, sources, memory, 100)[0]]
        for memory in ("none", MEMORY)
    )
    changed = sum(map(str.__ne__, alone, steered))
    return {"without_memory": scores(alone, references), "with_memory": scores(steered, references), "changed": changed}


def calibrate(messages: Path, checkpoints: list[Path]) -> dict[str, float]:
    """Return the weights that bring the confidence nearest to the chrF of `git_dev`, with the memory and without."""
    sources, references = read_pairs(messages / "git_dev")
    memory, options = IndexedMemory(map(Entry, *read_pairs(messages / "git_memory"))), TextOptions()
    evidence, outputs, expected = [], [], []
    for checkpoint in checkpoints:
        pipeline = ServedCheckpoint(checkpoint).pipeline(options)
        for chosen_memory in (None, memory):
            for source, reference in zip(sources, references, strict=True):
                with patch.object(confidence, "estimate_quality", wraps=confidence.estimate_quality) as estimate:
                    (translation,) = pipeline.translate([source], options, memory=chosen_memory)
                if estimate.call_count == 1:  # it is one sentence, which the model has translated
                    evidence.append(estimate.call_args.args[0])
                    outputs.append(translation.text)
                    expected.append(reference)
    inputs, chrf = np.array(evidence, float), np.array(sentence_chrf(outputs, expected))
    weights = np.zeros(inputs.shape[1])
    for _ in range(20):  # Newton's method for a logistic regression, whose labels are shares
        estimates = 1 / (1 + np.exp(-inputs @ weights))
        hessian = (inputs.T * estimates * (1 - estimates)) @ inputs
        weights += np.linalg.solve(hessian, inputs.T @ (chrf - estimates))
    fitted = dict(zip(confidence.Evidence._fields, weights.round(1).tolist(), strict=True))
    return fitted | {"spearman": round(spearman(list(inputs @ weights), list(chrf)), 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    measuring, harming, fitting = (commands.add_parser(name) for name in ("measure", "unrelated", "calibrate"))
    for command, function in ((measuring, measure), (harming, unrelated), (fitting, calibrate)):
        command.set_defaults(function=function)
        if command is not fitting:
            command.add_argument("model")
        command.add_argument("messages", type=Path)
    measuring.add_argument("test_set", choices=["git_dev", "git_test"])
    measuring.add_argument("--request-sizes", type=int, nargs="+", default=[500, 32, 1])
    measuring.add_argument("--rounds", type=int, default=ROUNDS)
    harming.add_argument("captions", type=Path)
    fitting.add_argument("checkpoints", type=Path, nargs="+")
    arguments = vars(parser.parse_args())
    print(json.dumps(arguments.pop("function")(**arguments), indent=2))


if __name__ == "__main__":
    main()
