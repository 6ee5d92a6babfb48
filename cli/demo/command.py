"""The demo itself. It is a client like any other: all that it does goes through the API."""

import json
import shlex
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from tolmach.cli.corpora import add_with_progress
from tolmach.cli.demo import multi30k, phrasebook
from tolmach.cli.jobs import wait_with_progress
from tolmach.cli.output import tell
from tolmach.cli.service import DEFAULT_HOST, DEFAULT_PORT, Host, Port
from tolmach.cli.summaries import summary
from tolmach.client import Client, Document

NUM_SHOWN = 4
SHORT_SUITE = {"kind": "suite", "max_edits": [1, 2], "rates": [0.1, 0.3], "verify": 2}


@dataclass(frozen=True)
class Dataset:
    model: str
    corpus: str  # its splits are CORPUS-train, CORPUS-val and CORPUS-test
    test_set: str  # for people
    note: str
    limits: Document


MULTI30K = Dataset("demo", "multi30k", "Multi30k test_2016_flickr", multi30k.TERMS, {})
SYNTHETIC = Dataset(
    "demo-synthetic",
    "synthetic-phrasebook",
    "the synthetic phrasebook's test set",
    "This model learns a small synthetic phrasebook. It can translate little else, "
    "and its score says nothing about real text.",
    {"max_updates": 200},  # a toy grammar does not need the whole time
)


def demo(
    minutes: Annotated[float, typer.Option(min=0.01, help="How long to train.")] = 5,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
) -> None:
    """Start the service, train and attack a German-English model, and keep serving it."""
    from tolmach.cli.parts import Parts

    with Parts(migrate=True) as parts:
        url = parts.start_api(host, port)
        parts.start_worker()
        settings = parts.store.settings
        key_file = settings.home / "admin.key"
        client = Client(url, settings.admin_key.get_secret_value() if settings.admin_key else key_file.read_text())

        dataset = _choose_and_import(client, settings.home / "demo")
        tell(dataset.note)
        model = _train_or_reuse(client, dataset, minutes)
        sentence = _show_results(client, dataset, model)
        _attack_or_reuse(client, dataset, model)

        key = "$TOLMACH_ADMIN_KEY" if settings.admin_key else f"$(cat {shlex.quote(str(key_file))})"
        headers = f'-H "Authorization: Bearer {key}" -H "Content-Type: application/json"'
        body = shlex.quote(json.dumps({"model": model, "text": [sentence]}, ensure_ascii=False))
        print(f"\nStill serving at {url}, until you press Ctrl-C. Try this in another terminal:\n")
        print(f"curl {url}/api/v1/translate {headers} -d {body}")
        print(f"\n{parts.dashboard_link(url)}", flush=True)
        parts.wait()


def _choose_and_import(client: Client, folder: Path) -> Dataset:
    while True:  # an interrupted start may have left an import, which the worker is finishing
        ours = [c for c in client.corpora() if c["name"].startswith((MULTI30K.corpus, SYNTHETIC.corpus))]
        if all(corpus["state"] != "importing" for corpus in ours):
            break
        time.sleep(0.5)
    known = {corpus["name"] for corpus in ours if corpus["state"] == "ready"}
    if f"{MULTI30K.corpus}-test" in known:  # the last to be imported
        return MULTI30K
    try:
        dataset, files = MULTI30K, multi30k.find(folder / "multi30k")
    except multi30k.Unavailable as reason:
        tell(f"Multi30k is not in TOLMACH_DATA and could not be downloaded ({reason}).")
        dataset, files = SYNTHETIC, phrasebook.write(folder / "synthetic")
    for split, paths in files.items():
        if (name := f"{dataset.corpus}-{split}") not in known:
            add_with_progress(client, name, paths, "de", "en")
    return dataset


def _train_or_reuse(client: Client, dataset: Dataset, minutes: float) -> str:
    """The name under which the trained model answers."""
    usable = _usable_jobs(client, dataset.model)
    if usable and usable[0]["state"] == "succeeded":
        tell(f"Reusing the model {dataset.model!r} from an earlier start.")
        job = usable[0]
    else:
        recipe = {
            "kind": "train",
            "name": dataset.model,
            "data": {"train": f"{dataset.corpus}-train", "valid": f"{dataset.corpus}-val"},
            "training": {"max_minutes": minutes, **dataset.limits},
        }
        job = wait_with_progress(client, usable[0] if usable else client.submit(recipe))
    tell(summary("train", job["result"]))
    model = client.model(dataset.model)
    version = next(version["version"] for version in model["versions"] if version["job"] == job["id"])
    return dataset.model if version == model["served_version"] else f"{dataset.model}:{version}"


def _attack_or_reuse(client: Client, dataset: Dataset, model: str) -> None:
    recipe = {
        "kind": "attack",
        "name": f"{dataset.model}-suite",
        "model": model,
        "method": SHORT_SUITE,
        "data": {"test": f"{dataset.corpus}-test"},
    }
    usable = [job for job in _usable_jobs(client, f"{dataset.model}-suite") if job["recipe"].get("model") == model]
    tell("\nAttacking it with typos and small edits, to see where it breaks.")
    print(summary("attack", wait_with_progress(client, usable[0] if usable else client.submit(recipe))["result"]))


def _usable_jobs(client: Client, name: str) -> list[Document]:
    """From earlier starts, the newest first."""
    return [job for job in client.jobs(name=name) if job["state"] not in {"failed", "cancelled"}]


def _show_results(client: Client, dataset: Dataset, model: str) -> str:
    """Print a few translations and the score. Returns a sentence to try."""
    from tolmach.ml.data.corpora.corpus import Example
    from tolmach.ml.metrics.scoring import measure_corpus

    examples = client.examples(f"{dataset.corpus}-test")
    tell(f"Translating {len(examples):,} sentences that the model has never seen.")
    answer = client.translate(model, [example["source"] for example in examples])
    outputs = [translation["text"] for translation in answer["translations"]]
    for example, output in zip(examples[:NUM_SHOWN], outputs, strict=False):
        print(f"\n  German     {example['source']}\n  Tolmach    {output}\n  Reference  {example['target']}")
    pairs = [Example(line, example["source"], example["target"]) for line, example in enumerate(examples, 1)]
    bleu = measure_corpus("bleu", outputs, pairs)
    print(f"\nBLEU on {dataset.test_set}: {bleu.score:.1f} ({bleu.signature})")
    return str(examples[0]["source"])
