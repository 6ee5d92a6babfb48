"""What a checkpoint loses when its sources come in capitals, in small letters or in title case.

    python benchmarks/casing.py CHECKPOINT SOURCES REFERENCES [--lines N] [--beam-size N]

SOURCES and REFERENCES have a sentence to a line, and may be gzipped. BLEU is without regard to case. `restored` is the
share of sentences that the model reads exactly as they were written.
"""

import argparse
import gzip
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from sacrebleu.metrics.bleu import BLEU

from tolmach.ml.serving.served_checkpoint import ServedCheckpoint
from tolmach.ml.training.checkpoints.archive import checkpoint_folder
from tolmach.ml.translation.casing.truecaser import Truecaser
from tolmach.ml.translation.casing.word_lists import MINOR_WORDS
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.words import split_words

ALL_MINOR_WORDS = frozenset().union(*MINOR_WORDS.values())


def headline(text: str) -> str:
    """Return a text in English title case, which leaves minor words small."""
    return " ".join(word if word in ALL_MINOR_WORDS else word[:1].upper() + word[1:] for word in text.split())


CASES: dict[str, Callable[[str], str]] = {
    "as written": str,
    "upper": str.upper,
    "lower": str.lower,
    "title": str.title,
    "headline": headline,
}


def is_restored(truecaser: Truecaser, source: str, original: str) -> bool:
    """Return whether truecasing `source` gives back the words of `original`."""
    spellings, _ = truecaser.truecase([word.text for word in split_words(source)])
    return spellings == [word.text for word in split_words(original)]


def measure(
    served: ServedCheckpoint, originals: list[str], references: list[str], options: TextOptions
) -> Iterator[dict[str, str | float]]:
    """Yield the BLEU, its loss and the share of restored sentences for each way of casing the sources."""
    pipeline = served.pipeline(options)
    scores = {}
    for case, convert in CASES.items():
        sources = list(map(convert, originals))
        outputs = [translation.text for translation in pipeline.translate(sources, options)]
        scores[case] = BLEU(lowercase=True).corpus_score(outputs, [references]).score
        restored = sum(is_restored(pipeline.truecaser, *pair) for pair in zip(sources, originals, strict=True))
        yield {
            "case": case,
            "bleu": round(scores[case], 2),
            "loss": round(scores["as written"] - scores[case], 2),
            "restored": round(restored / len(sources), 3),
        }


def read_lines(path: Path) -> list[str]:
    content = path.read_bytes()
    return (gzip.decompress(content) if path.suffix == ".gz" else content).decode().splitlines()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("checkpoint", "sources", "references"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--lines", type=int, help="take only the first so many")
    parser.add_argument("--beam-size", type=int, default=TextOptions().beam_size)
    arguments = parser.parse_args()
    sources, references = (read_lines(path)[: arguments.lines] for path in (arguments.sources, arguments.references))
    served = ServedCheckpoint(checkpoint_folder(arguments.checkpoint).resolve())
    for row in measure(served, sources, references, TextOptions(beam_size=arguments.beam_size)):
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
