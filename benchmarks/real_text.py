"""How well models of ours carry placeholders, and whether a sentence's neighbours change its translation.

    python benchmarks/real_text.py DATA/multi30k/raw CHECKPOINT...

Some nouns of the Multi30k test set become placeholders, in the source and in the reference alike.
"""

import argparse
import gzip
import json
import re
from pathlib import Path

from sacrebleu.metrics.bleu import BLEU

import tolmach

NOUNS = {"Hund": "dog", "Frau": "woman", "Junge": "boy", "Mädchen": "girl", "Hemd": "shirt", "Straße": "street"}
NOUNS |= {"Wasser": "water", "Ball": "ball", "Tisch": "table", "Gebäude": "building", "Hut": "hat", "Strand": "beach"}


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

    held = [own for pair in pairs if (own := with_placeholders(*pair)) != pair]
    together = outputs(pairs)
    return {
        "bleu": bleu(pairs, together),
        "raw_bleu": bleu(pairs, outputs(pairs, raw=True)),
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
