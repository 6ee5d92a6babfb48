"""Record in tests/releases/VERSION what this release stores, offers and documents, for tests/test_releases.py."""

import base64
import inspect
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import typer

import tolmach
from tolmach.api.app import routed_app
from tolmach.api.protocols.deepl import multilingual_glossaries as deepl_v3
from tolmach.api.protocols.deepl import routes as deepl
from tolmach.api.protocols.libretranslate import routes as libretranslate
from tolmach.cli.demo import phrasebook
from tolmach.cli.main import app
from tolmach.images import ImageOperations
from tolmach.local import LocalTranslator
from tolmach.ml.data.images.pictures import png
from tolmach.store.settings import ServiceSettings

Document = dict[str, Any]
Request = tuple[str, Document | None]  # a path, and a body if it is to be posted

_CHECKOUT = Path(__file__).parents[1]
RELEASES = _CHECKOUT / "tests" / "releases"
_LAYERS = {"width": 16, "num_encoder_layers": 1, "num_decoder_layers": 1}
_TRANSFORMER = _LAYERS | {"num_heads": 2, "feed_forward_width": 32}
_TEXT_MODELS: dict[str, Document] = {
    "recurrent": _LAYERS | {"family": "recurrent"},
    "flowseq": _TRANSFORMER | {"family": "flowseq", "flow": {"steps": [0]}},
}
_IMAGE_MODELS: dict[str, Document] = {
    "wolf": {"family": "wolf", "code": "none", "levels": [{"steps": 1, "hidden_channels": 4}] * 2},
    "pixelcnn": {"family": "pixelcnn", "width": 8, "num_layers": 1},
}


def offered_names() -> list[str]:
    """Return all that a program can name beside the REST API: commands, settings, Python and the protocols' routes."""
    names = list(_command_names(typer.main.get_command(app), "tolmach"))
    names += [f"TOLMACH_{setting.upper()}" for setting in ServiceSettings.model_fields]
    names += [f"tolmach.{name}" for name in tolmach.__all__]
    names += _parameter_names(tolmach.load_translator, "load_translator")
    names += _parameter_names(tolmach.Client.__init__, "Client.__init__")
    classes = {"Client": tolmach.Client, "Client.images": ImageOperations, "Translator": LocalTranslator}
    for label, public_class in classes.items():
        for name, method in inspect.getmembers(public_class, inspect.isfunction):
            if not name.startswith("_"):
                names += _parameter_names(method, f"{label}.{name}")
    routers = [("deepl", deepl.router), ("deepl", deepl_v3.router), ("libretranslate", libretranslate.router)]
    for protocol, router in routers:
        routes: list[Any] = list(router.routes)
        names += [f"{method} /{protocol}{route.path}" for route in routes for method in route.methods]
    return sorted(names)


def _command_names(command: Any, line: str) -> Iterator[str]:
    """Yield the command `line`, its arguments by position and its options, and the same for each subcommand."""
    yield line
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    options = [parameter for parameter in command.params if parameter not in arguments]
    yield from (f"{line} argument {position}" for position in range(1, len(arguments) + 1))
    yield from (f"{line} {flag}" for option in options for flag in option.opts)
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _command_names(subcommand, f"{line} {name}")


def _parameter_names(function: Any, label: str) -> Iterator[str]:
    """Yield each way to pass an argument: `f(1: name)` by position, `f(name=)` if optional, or else `f(name)`."""
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        is_positional = parameter.kind == parameter.POSITIONAL_OR_KEYWORD
        if is_positional:
            yield f"{label}({position}: {parameter.name})"
        if parameter.default is not parameter.empty:
            yield f"{label}({parameter.name}=)"
        elif not is_positional:
            yield f"{label}({parameter.name})"


def words_in(text: str) -> set[str]:
    """Return the words of a text in lower case. `max_minutes` and `--tab-field` are one word each."""
    return set(re.findall(r"\w+(?:-\w+)*", text.lower()))


def documented_words(checkout: Path) -> list[str]:
    """Return the words of a checkout's user docs: the README, the examples, and the manual without its internals."""
    manual = [page.relative_to(checkout) for page in (checkout / "docs").rglob("*.md")]
    for_users = [checkout / page for page in manual if page.stem != "architecture" and "internals" not in page.parts]
    pages = [checkout / "README.md", *(checkout / "examples").glob("*.yaml"), *for_users]
    return sorted(words_in("\n".join(page.read_text(encoding="utf-8") for page in pages)))


@contextmanager
def _running_service(home: Path) -> Iterator[tuple[str, str]]:
    """Run `tolmach up` in `home`, and yield its address and its admin key."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TOLMACH_")}
    command = [str(Path(sys.executable).with_name("tolmach")), "up", "--port", "0"]
    with subprocess.Popen(command, env=environment | {"TOLMACH_HOME": str(home), "OMP_NUM_THREADS": "1"}) as process:
        try:
            while not (home / "url").exists() and process.poll() is None:
                time.sleep(0.5)
            yield (home / "url").read_text().strip(), (home / "admin.key").read_text().strip()
        finally:
            process.terminate()


def _recipe(name: str, model: Document, updates: int, image_corpus: str | None = None) -> Document:
    """Return a recipe that trains `model` on the phrasebook, or on `image_corpus` if that is given."""
    training = {"max_updates": updates, "num_validations": 1, "learning_rate": 0.02, "warmup_updates": 2}
    inputs: Document
    if image_corpus:
        inputs = {"data": {"train": image_corpus}}
    else:
        inputs = {"data": {"train": "train", "valid": "val"}, "tokenizer": {"vocabulary_size": 512}}
        training |= {"batch_tokens": 300, "placeholder_rate": 0}
    return {
        "kind": "train",
        "name": name,
        **inputs,
        "model": model,
        "training": training,
        "checkpoints": {"keep_last": 1, "keep_best": 1},
        "resources": {"device": "cpu"},
    }


def _fill_installation(client: tolmach.Client, scratch: Path) -> Iterator[Request]:
    """Add generated corpora, a glossary and a model of each family. Yield the requests that read them back."""
    splits = phrasebook.write(scratch)
    for split in ("train", "val"):
        client.add_corpus(split, splits[split], source_language="de", target_language="en")
    pixels = np.random.default_rng(1).integers(0, 256, (40, 4, 4, 3), np.uint8)
    np.savez(scratch / "noise.npz", images=pixels)
    client.add_corpus("noise", scratch / "noise.npz")
    glossary = client.add_glossary("terms", {"Hund": "hound"}, source_language="de", target_language="en")
    pairs = [{"source": example["source"], "target": example["target"]} for example in client.examples("val", limit=3)]

    def train(recipe: Document) -> str:
        return str(client.wait(client.submit(recipe)["id"])["id"])

    job_id = train(_recipe("finished", _TRANSFORMER | {"width": 32}, 600))
    yield "score", {"model": "finished", "pairs": pairs}
    yield "translate", {"model": "finished", "text": [pair["source"] for pair in pairs], "length_penalty": "gnmt"}
    for name, model in _TEXT_MODELS.items():
        train(_recipe(name, model, 20))
        yield "translate", {"model": name, "text": [pairs[0]["source"]], "raw": True}
    for name, model in _IMAGE_MODELS.items():
        train(_recipe(name, model, 5, image_corpus="noise"))
        yield "images/score", {"model": name, "images": [{"image": base64.b64encode(png(pixels[0])).decode()}]}
    for path in (
        "corpora",
        "corpora/val/examples?limit=3",
        "files",
        "audit?action=corpus.add",
        f"glossaries/{glossary['id']}/entries",
        f"jobs/{job_id}",
        f"jobs/{job_id}/metrics?name=train/loss",
        f"jobs/{job_id}/checkpoints",
        f"jobs/{job_id}/artifacts",
        "models/finished",
    ):
        yield path, None


def _write_home(home: Path) -> list[Document]:
    """Fill a new home folder, and leave a job unfinished in it. Return some requests with this release's answers."""
    with _running_service(home) as (url, key), tolmach.Client(url, key) as client:
        requests = list(_fill_installation(client, home.parent))
        http = httpx.Client(base_url=f"{url}/api/v1", headers={"Authorization": f"Bearer {key}"}, timeout=60)
        answers = [http.request("POST" if body else "GET", path, json=body) for path, body in requests]
        unfinished = client.submit(_recipe("unfinished", _TRANSFORMER, 700))["id"]  # which the shutdown interrupts
        while not client.job(unfinished)["progress"]["step"]:
            time.sleep(0.1)
    return [
        {"path": path, "body": body, "answer": answer.raise_for_status().json()}
        for (path, body), answer in zip(requests, answers, strict=True)
    ]


def _without_local_details(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Leave out the owner's name, the admin key, and the plans, which hold local paths and are never read again."""
    name = Path(member.name).name
    if name in {"admin.key", "url"} or name.startswith("plan-"):
        return None
    return member.replace(uname="", gname="", deep=False)


def main() -> None:
    """Write the folder of the installed release. It fails if that exists, since a release is kept only once."""
    release = RELEASES / version("tolmach")
    release.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch, "home")
        answers = _write_home(home)
        with tarfile.open(release / "home.tar.xz", "w:xz") as archive:
            archive.add(home, "home", filter=_without_local_details)
    records = {
        "answers": answers,
        "openapi": routed_app().openapi(),
        "names": offered_names(),
        "words": documented_words(_CHECKOUT),
    }
    for name, record in records.items():
        (release / f"{name}.json").write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
