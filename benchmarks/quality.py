"""Train Multi30k de->en and score its test set, through a running service and nothing else.

python benchmarks/quality.py DATA/multi30k/raw --max-minutes 15
"""

import argparse
import gzip
import json
import time
from pathlib import Path

from sacrebleu.metrics.bleu import BLEU

from tolmach import Client


def lines(path: Path) -> list[str]:
    return gzip.decompress(path.read_bytes()).decode().removesuffix("\n").split("\n")


def measure(folder: Path, name: str, **budget: float | None) -> dict[str, object]:
    """Train the model `name` within the budget, and return its test BLEU, its speed and its job's result."""
    client = Client()
    for split in {"train", "val"} - {corpus["name"].removeprefix("multi30k-") for corpus in client.corpora()}:
        files = [folder / f"{split}.de.gz", folder / f"{split}.en.gz"]
        client.add_corpus(f"multi30k-{split}", files, source_language="de", target_language="en")
    recipe = {
        "kind": "train",
        "name": name,
        "data": {"train": "multi30k-train", "valid": "multi30k-val"},
        "training": {limit: value for limit, value in budget.items() if value},
    }
    job = client.wait(client.submit(recipe)["id"])
    number = next(version["version"] for version in client.model(name)["versions"] if version["job"] == job["id"])
    model = f"{name}:{number}"

    client.translate(model, ["Hallo"])  # loads it
    start = time.perf_counter()
    answer = client.translate(model, lines(folder / "test_2016_flickr.de.gz"), beam_size=5)
    seconds = time.perf_counter() - start
    outputs = [translation["text"] for translation in answer["translations"]]
    metric = BLEU()
    return {
        "test_bleu": round(metric.corpus_score(outputs, [lines(folder / "test_2016_flickr.en.gz")]).score, 2),
        "signature": str(metric.get_signature()),
        "engine": answer["engine"],
        "sentences_per_second": round(len(outputs) / seconds),
        "job": job["id"],
        "result": job["result"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--name", default="captions")
    budget = parser.add_mutually_exclusive_group(required=True)
    budget.add_argument("--max-minutes", type=float)
    budget.add_argument("--max-updates", type=int)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
