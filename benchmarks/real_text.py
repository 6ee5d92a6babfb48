"""What the pipeline costs on clean text, how well our models carry placeholders, and whether batches change outputs.

    python benchmarks/real_text.py DATA/multi30k/raw CHECKPOINT...

Some nouns of the Multi30k test set become placeholders, in the source and in the reference alike.
"""

import argparse
import gzip
import json
import re
import statistics
import time
from pathlib import Path

from sacrebleu.metrics.bleu import BLEU

import tolmach

NOUNS = {"Hund": "dog", "Frau": "woman", "Junge": "boy", "Mädchen": "girl", "Hemd": "shirt", "Straße": "street"}
NOUNS |= {"Wasser": "water", "Ball": "ball", "Tisch": "table", "Gebäude": "building", "Hut": "hat", "Strand": "beach"}

ROUNDS = 9  # of each speed


def with_placeholders(source: str, reference: str) -> tuple[str, str]:
    for n, pair in enumerate(NOUNS.items()):
        (ours, found), (theirs, wanted) = (
            re.subn(rf"\b{w}\b", f"{{{n}}}", own) for w, own in zip(pair, (source, reference), strict=True)
        )
        if found == wanted == 1:
            source, reference = ours, theirs
    return source, reference


def measure(checkpoint: Path, pairs: list[tuple[str, str]]) -> dict[str, float]:
    translator = tolmach.load_translator(checkpoint)

    def outputs(some: list[tuple[str, str]], raw: bool = False) -> list[str]:
        return [own["text"] for own in translator.translate([source for source, _ in some], raw=raw)]

    def bleu(some: list[tuple[str, str]], found: list[str]) -> float:
        return round(float(BLEU().corpus_score(found, [[reference for _, reference in some]]).score), 2)

    def speed(raw: bool) -> float:
        start = time.perf_counter()
        outputs(pairs, raw)
        return len(pairs) / (time.perf_counter() - start)

    held = [own for pair in pairs if (own := with_placeholders(*pair)) != pair]
    together = outputs(pairs)
    speeds, raw_speeds = zip(*((speed(raw=False), speed(raw=True)) for _ in range(ROUNDS)), strict=True)
    return {
        "bleu": bleu(pairs, together),
        "raw_bleu": bleu(pairs, outputs(pairs, raw=True)),
        "sentences_per_second": round(statistics.median(speeds)),
        "raw_sentences_per_second": round(statistics.median(raw_speeds)),
        "same_alone": sum(outputs([pair]) == [own] for pair, own in zip(pairs, together, strict=True)),
        "with_placeholders": len(held),
        "placeholder_bleu": bleu(held, outputs(held)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("checkpoints", type=Path, nargs="+")
    arguments = parser.parse_args()
    files = (arguments.folder / f"test_2016_flickr.{language}.gz" for language in ("de", "en"))
    sources, references = (gzip.decompress(file.read_bytes()).decode().splitlines() for file in files)
    for checkpoint in arguments.checkpoints:
        print(json.dumps(measure(checkpoint, list(zip(sources, references, strict=True)))), flush=True)


if __name__ == "__main__":
    main()
