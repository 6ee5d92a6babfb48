"""What tuning gains and forgets, through a running service that has the model `captions` (see quality.py).

    python benchmarks/tuning.py DATA

It runs the tuning recipes in examples/, and evaluates all three models on both domains.
"""

import argparse
import json
from pathlib import Path

from tolmach import Client

EXAMPLES = Path(__file__).parents[1] / "examples"
CORPORA = {
    "multi30k-train": "multi30k/raw/train.{}.gz",
    "multi30k-val": "multi30k/raw/val.{}.gz",
    "multi30k-test": "multi30k/raw/test_2016_flickr.{}.gz",
    "tatoeba-train": "tatoeba/train_10k.{}",
    "tatoeba-val": "tatoeba/dev.{}",
    "tatoeba-test": "tatoeba/test.{}",
}


def measure(data: Path, split: str) -> dict[str, object]:
    client = Client()
    for name in CORPORA.keys() - {corpus["name"] for corpus in client.corpora()}:
        files = [data / CORPORA[name].format(language) for language in ("de", "en")]
        client.add_corpus(name, files, source_language="de", target_language="en")
    figures: dict[str, object] = {}
    models = ["captions"]
    for example in ("tune.yaml", "tune-with-replay.yaml"):
        job = client.wait(client.submit(EXAMPLES / example)["id"])
        models.append(f"{job['name']}:{client.model(job['name'])['versions'][-1]['version']}")
        figures[example] = {"updates": job["result"]["updates"], "validation": job["result"]["best"]["score"]}
    for corpus in (f"tatoeba-{split}", f"multi30k-{split}"):
        job = client.wait(client.submit({"kind": "evaluate", "models": models, "data": {"test": corpus}})["id"])
        figures[corpus] = {s["name"]: [s["scores"]["bleu"], *s["warnings"]] for s in job["result"]["systems"]}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["val", "test"], default="test", help="val, while choosing settings")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
