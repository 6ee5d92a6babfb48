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
    """Return a pair in which each of `NOUNS` that occurs once on both sides has become a placeholder."""
    for n, (german, english) in enumerate(NOUNS.items()):
        new_source, in_source = re.subn(rf"\b{german}\b", f"{{{n}}}", source)
        new_reference, in_reference = re.subn(rf"\b{english}\b", f"{{{n}}}", reference)
        if in_source == in_reference == 1:
            source, reference = new_source, new_reference
    return source, reference


def measure(checkpoint: Path, pairs: list[tuple[str, str]]) -> dict[str, float]:
    """Return a checkpoint's BLEU and speed with and without the pipeline, and its BLEU with placeholders."""
    translator = tolmach.load_translator(checkpoint)

    def outputs(sample: list[tuple[str, str]], raw: bool = False) -> list[str]:
        return [translation["text"] for translation in translator.translate([source for source, _ in sample], raw=raw)]

    def bleu(sample: list[tuple[str, str]], translations: list[str]) -> float:
        return round(float(BLEU().corpus_score(translations, [[reference for _, reference in sample]]).score), 2)

    def speed(raw: bool) -> float:
        start = time.perf_counter()
        outputs(pairs, raw)
        return len(pairs) / (time.perf_counter() - start)

    placeholder_pairs = [with_placeholders(*pair) for pair in pairs if with_placeholders(*pair) != pair]
    together = outputs(pairs)
    speeds, raw_speeds = zip(*((speed(raw=False), speed(raw=True)) for _ in range(ROUNDS)), strict=True)
    return {
        "bleu": bleu(pairs, together),
        "raw_bleu": bleu(pairs, outputs(pairs, raw=True)),
        "sentences_per_second": round(statistics.median(speeds)),
        "raw_sentences_per_second": round(statistics.median(raw_speeds)),
        "same_alone": sum(outputs([pair]) == [output] for pair, output in zip(pairs, together, strict=True)),
        "with_placeholders": len(placeholder_pairs),
        "placeholder_bleu": bleu(placeholder_pairs, outputs(placeholder_pairs)),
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
