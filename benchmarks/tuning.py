"""What the tuning recipes in examples/ gain and forget, through a running service.

python benchmarks/tuning.py DATA chat        (needs the model `captions`: see quality.py)
python benchmarks/tuning.py DATA software
"""

import argparse
import json
from pathlib import Path

from tolmach import Client

EXAMPLES = Path(__file__).parents[1] / "examples"
# By domain: the files of the splits train, val and test.
FILES = {
    "multi30k": [f"multi30k/raw/{name}.{{}}.gz" for name in ("train", "val", "test_2016_flickr")],
    "tatoeba": [f"tatoeba/{name}.{{}}" for name in ("train_10k", "dev", "test")],
    "software": [f"software_docs/{name}.{{}}" for name in ("train", "dev", "test")],
}
# The models that are there already, the recipes that make the others, and the domains to score them on.
EXPERIMENTS = {
    "chat": (["captions"], ["tune", "tune-without-replay"], ["tatoeba", "multi30k"]),
    "software": ([], ["import-t5", "tune-t5", "tune-t5-lora"], ["software", "multi30k"]),
}


def measure(data: Path, experiment: str, split: str) -> dict[str, object]:
    """Run an experiment's recipes, and return every model's BLEU on each of its domains."""
    client = Client()
    models, examples, domains = EXPERIMENTS[experiment]
    existing = {corpus["name"] for corpus in client.corpora()}
    for domain in domains:
        for name, pattern in zip(("train", "val", "test"), FILES[domain], strict=True):
            if f"{domain}-{name}" not in existing:  # jobs turn a corpus round as they need it
                files = [data / pattern.format(language) for language in ("de", "en")]
                client.add_corpus(f"{domain}-{name}", files, source_language="de", target_language="en")
    figures: dict[str, object] = {}
    for example in examples:
        job = client.wait(client.submit(EXAMPLES / f"{example}.yaml")["id"])
        models = [*models, f"{job['name']}:{client.model(job['name'])['versions'][-1]['version']}"]
        figures[example] = {"updates": job["result"].get("updates"), "validation": job["result"]["best"]["score"]}
    for corpus in (f"{domain}-{split}" for domain in domains):
        recipe = {"kind": "evaluate", "raw": True, "models": models, "data": {"test": corpus}, "metrics": ["bleu"]}
        systems = client.wait(client.submit(recipe)["id"])["result"]["systems"]
        figures[corpus] = {system["name"]: [system["scores"]["bleu"], *system["warnings"]] for system in systems}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("--split", choices=["val", "test"], default="test", help="val, while choosing settings")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
