"""Tolmach, through its command."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from comparison.datasets import Dataset, SplitName
from comparison.processes import CommandResult, run
from tolmach import Client, load_translator

TOLMACH = Path(sys.executable).with_name("tolmach")


@dataclass(frozen=True)
class Run:
    """A `tolmach run` that has ended, with its output folder."""

    folder: Path
    finished: CommandResult

    def curve(self, name: str) -> list[float]:
        events = map(json.loads, (self.folder / "attempt-1" / "events.jsonl").read_bytes().splitlines())
        return [event["values"][name] for event in events if name in event.get("values", ())]

    def resolved_recipe(self) -> dict[str, Any]:
        recipe = json.loads((self.folder / "run.json").read_bytes())["resolved_recipe"]
        return {name: recipe[name] for name in ("model", "tokenizer", "training")}

    def bleu(self, dataset: Dataset, split: SplitName) -> float:
        """Return the model's BLEU on a split, translated at beam 5 as the service would."""
        translations = load_translator(self.folder).translate(
            dataset.sources(split), raw=dataset.bleu_tokenizer == "none"
        )
        return dataset.bleu(split, [translation["text"] for translation in translations])


def train(dataset: Dataset, sections: Mapping[str, Any], folder: Path) -> Run:
    """Run a training recipe with these sections on the dataset, into `folder`, which is emptied first."""
    data = {
        "train": str(dataset.stems["train"]),
        "valid": str(dataset.stems["valid"]),
        "source_language": dataset.source,
        "target_language": dataset.target,
    }
    recipe = {"kind": "train", "name": "compared", "resources": {"device": "cpu"}, **sections, "data": data}
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    recipe_file = folder.with_name(f"{folder.name}.json")
    recipe_file.write_text(json.dumps(recipe))
    return Run(folder, run([TOLMACH, "run", recipe_file, "--out", folder], folder.with_name(f"{folder.name}.log")))


@dataclass(frozen=True)
class Service:
    """The address and the admin key of a running service."""

    url: str
    key: str

    @property
    def client(self) -> Client:
        return Client(self.url, self.key)

    def succeeded(self, recipe: Mapping[str, Any]) -> dict[str, Any]:
        """Run a job to its end and return it. Exit unless it has succeeded."""
        job = self.client.wait(self.client.submit(dict(recipe))["id"])
        if job["state"] != "succeeded":
            sys.exit(f"The {recipe['kind']} job has {job['state']}: {job['error']}")
        return job


@contextmanager
def service(home: Path, import_folder: Path) -> Iterator[Service]:
    """Run a service on loopback. It keeps its corpora and models in `home` from one start to the next."""
    address = home / "url"
    address.unlink(missing_ok=True)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TOLMACH_")}
    environment |= {
        "TOLMACH_HOME": str(home),
        "TOLMACH_IMPORT_FOLDER": str(import_folder),
        "CUDA_VISIBLE_DEVICES": "",
    }
    with subprocess.Popen([TOLMACH, "up", "--port", "0"], env=environment, stdout=sys.stderr) as process:
        try:
            while not (address.exists() and address.read_text()):
                if process.poll() is not None:
                    sys.exit("The service did not start.")
                time.sleep(0.2)
            yield Service(address.read_text().strip(), (home / "admin.key").read_text().strip())
        finally:
            process.terminate()
