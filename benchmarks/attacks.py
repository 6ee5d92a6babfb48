"""What the attack and hardening recipes in examples/ do to the model `captions` (see quality.py), through a service.

python benchmarks/attacks.py DATA/multi30k/raw gradient random actor-critic soft-actor-critic harden
"""

import argparse
import json
from pathlib import Path
from typing import Any

import yaml

from tolmach import Client

EXAMPLES = Path(__file__).parents[1] / "examples"
# Each experiment is a recipe in examples/, with what to change in it.
EXPERIMENTS: dict[str, tuple[str, dict[str, Any]]] = {
    "noise": ("attack-gradient", {"method": {"kind": "noise"}}),
    "gradient": ("attack-gradient", {}),
    "random": ("attack-gradient", {"method": {"kind": "random", "max_edits": 2}}),
    "random-neighbours": (
        "attack-gradient",
        {"method": {"kind": "random", "max_edits": 2, "candidates": {"neighbours": "all"}}},
    ),
    "actor-critic": ("attack-actor-critic", {}),
    "soft-actor-critic": ("attack-soft-actor-critic", {}),
    "improve-tokens": (
        "attack-actor-critic",
        {"method": {"kind": "actor_critic", "goal": "improve"}, "training": {"max_updates": 150}},
    ),
    "improve-embeddings": (
        "attack-soft-actor-critic",
        {"method": {"kind": "soft_actor_critic", "goal": "improve"}, "training": {"max_updates": 50}},
    ),
    "harden": ("harden", {}),
}


def measure(client: Client, experiment: str) -> dict[str, object]:
    """Run one experiment, and return its result.

    For an attack on text, `reproduced` counts the attacked sentences that the endpoint translates as the job did.
    """
    example, changes = EXPERIMENTS[experiment]
    recipe = yaml.safe_load((EXAMPLES / f"{example}.yaml").read_text(encoding="utf-8")) | changes
    job = client.wait(client.submit(recipe)["id"])
    figures = {"job": job["id"]} | {name: value for name, value in job["result"].items() if name != "worst"}
    if figures.get("space") == "text":
        rows = [json.loads(line) for line in client.artifact(job["id"], "examples.jsonl").splitlines()]
        served = client.translate(job["result"]["model"], [row["perturbed"] for row in rows], raw=True)["translations"]
        figures["reproduced"] = sum(
            translation["text"] == row["attacked_output"] for translation, row in zip(served, rows, strict=True)
        )
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    arguments = parser.parse_args()
    client = Client()
    if "multi30k-test" not in {corpus["name"] for corpus in client.corpora()}:
        files = [arguments.folder / f"test_2016_flickr.{language}.gz" for language in ("de", "en")]
        client.add_corpus("multi30k-test", files, source_language="de", target_language="en")
    for experiment in arguments.experiments:
        print(json.dumps({experiment: measure(client, experiment)}), flush=True)


if __name__ == "__main__":
    main()
