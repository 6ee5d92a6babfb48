"""How many of a glossary's terms a served model uses, and what that does to its chrF, through HTTP.

    python benchmarks/terminology.py MODEL DATA/terminology/wmt25.ende.jsonl

The service and its key are those that `tolmach.Client` finds. Each line of the file has `en`, `de` and the sentence's
own terms under `proper`. Each sentence is translated without a glossary, and with a glossary of just its terms.

Terms are counted by rules that share nothing with Tolmach's own checks, and the references are counted too:

- `exact`: the output has the term as whole words, in any case.
- `any_form`: each word of the term is in a word of the output, in order and side by side. That word has the same lemma
  by `simplemma`, or has the term's word within it if that has at least five letters. A verb whose particle stands
  apart does not count.

Every term of the file counts, also one that Tolmach does not find in its source.
"""

import argparse
import json
import re
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import simplemma
from sacrebleu.metrics.chrf import CHRF

import tolmach

MIN_IN_COMPOUND = 5
WORD = re.compile(r"\w+")

Example = dict[str, Any]


def has_exactly(output: str, term: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(term)}(?!\w)", output, re.IGNORECASE))


def has_any_form(output: str, term: str) -> bool:
    words, term_words = WORD.findall(output), WORD.findall(term)
    runs = (words[start : start + len(term_words)] for start in range(len(words) - len(term_words) + 1))
    return any(all(map(is_form, run, term_words)) for run in runs)


def is_form(word: str, term: str) -> bool:
    if word.lower() == term.lower() or (len(term) >= MIN_IN_COMPOUND and term.lower() in word.lower()):
        return True
    return simplemma.lemmatize(word, "de", low_memory=True) == simplemma.lemmatize(term, "de", low_memory=True)


def measure(outputs: Sequence[str], examples: Sequence[Example]) -> dict[str, float]:
    """Return the outputs' chrF, and the share of the terms that they have by each rule, in per cent."""
    uses = [
        (output, term) for output, example in zip(outputs, examples, strict=True) for term in example["proper"].values()
    ]
    return {
        "chrf": round(float(CHRF().corpus_score(outputs, [[example["de"] for example in examples]]).score), 2),
        "exact": round(100 * sum(has_exactly(*use) for use in uses) / len(uses), 1),
        "any_form": round(100 * sum(has_any_form(*use) for use in uses) / len(uses), 1),
    }


def translate(client: tolmach.Client, model: str, example: Example, terms: dict[str, str]) -> str:
    """Return the translation of an example with a glossary of these terms, which is deleted afterwards."""
    if not terms:
        return str(client.translate(model, example["en"])["translations"][0]["text"])
    name = f"benchmark-{uuid.uuid4().hex}"
    glossary = client.add_glossary(name, terms, source_language="en", target_language="de")["id"]
    try:
        return str(client.translate(model, example["en"], glossary=glossary)["translations"][0]["text"])
    finally:
        client.delete_glossary(glossary)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("file", type=Path)
    parser.add_argument("--runs", nargs="+", choices=["plain", "glossary"], default=["plain", "glossary"])
    parser.add_argument("--clients", type=int, default=8, help="how many requests are under way at once")
    parser.add_argument("--outputs", type=Path, help="a folder to write the translations to")
    arguments = parser.parse_args()

    examples = [json.loads(line) for line in arguments.file.read_text(encoding="utf-8").splitlines()]
    num_terms = sum(len(example["proper"]) for example in examples)
    print(f"{len(examples)} sentences, {num_terms} terms")
    print("references", measure([example["de"] for example in examples], examples))
    with tolmach.Client() as client, ThreadPoolExecutor(arguments.clients) as pool:
        for run in arguments.runs:
            terms: list[dict[str, str]] = [example["proper"] if run == "glossary" else {} for example in examples]
            start = time.monotonic()
            outputs = list(pool.map(lambda *job: translate(client, arguments.model, *job), examples, terms))
            print(run, measure(outputs, examples), f"{time.monotonic() - start:.0f} s", flush=True)
            if arguments.outputs:
                (arguments.outputs / f"{run}.txt").write_text("\n".join([*outputs, ""]), encoding="utf-8")


if __name__ == "__main__":
    main()
