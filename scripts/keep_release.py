"""Keeps what this release stores and offers in tests/releases/VERSION, for every later one to be held against."""

import base64
import inspect
import json
import os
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
from tolmach.api.protocols.deepl import routes as deepl
from tolmach.api.protocols.libretranslate import routes as libretranslate
from tolmach.cli.demo import phrasebook
from tolmach.cli.main import app
from tolmach.images import ImageOperations
from tolmach.local import LocalTranslator
from tolmach.ml.data.images.pictures import png
from tolmach.store.settings import ServiceSettings

Document = dict[str, Any]
Question = tuple[str, Document | None]  # a path, and a body if it is to be posted

RELEASES = Path(__file__).parents[1] / "tests" / "releases"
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


def names() -> list[str]:
    """What a program can rely on beside the REST API: commands, settings, Python and the other protocols' routes."""
    found = [
        *_commands(typer.main.get_command(app), "tolmach"),
        *(f"TOLMACH_{n.upper()}" for n in ServiceSettings.model_fields),
    ]
    found += [f"tolmach.{name}" for name in tolmach.__all__]
    found += _parameters(tolmach.load_translator, "load_translator")
    for label, kind in {
        "Client": tolmach.Client,
        "Client.images": ImageOperations,
        "Translator": LocalTranslator,
    }.items():
        for name, method in inspect.getmembers(kind, inspect.isfunction):
            if not name.startswith("_") or (name, label) == ("__init__", "Client"):
                found += _parameters(method, f"{label}.{name}")
    for protocol, router in {"deepl": deepl.router, "libretranslate": libretranslate.router}.items():
        routes: list[Any] = list(router.routes)
        found += [f"{method} /{protocol}{route.path}" for route in routes for method in route.methods]
    return sorted(found)


def _commands(command: Any, line: str) -> Iterator[str]:
    yield line
    arguments = [own for own in command.params if own.param_type_name == "argument"]
    yield from (f"{line} argument {place}" for place in range(1, len(arguments) + 1))
    yield from (f"{line} {flag}" for own in command.params if own not in arguments for flag in own.opts)
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{line} {name}")


def _parameters(function: Any, name: str) -> Iterator[str]:
    for place, own in enumerate(inspect.signature(function).parameters.values()):
        if own.kind == own.POSITIONAL_OR_KEYWORD:
            yield f"{name}({place}: {own.name})"
        if own.default is not own.empty:
            yield f"{name}({own.name}=)"
        elif own.kind != own.POSITIONAL_OR_KEYWORD:
            yield f"{name}({own.name})"


@contextmanager
def _service(home: Path) -> Iterator[tuple[str, str]]:
    """Its address and its key."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TOLMACH_")}
    command = [str(Path(sys.executable).with_name("tolmach")), "up", "--port", "0"]
    with subprocess.Popen(command, env=environment | {"TOLMACH_HOME": str(home), "OMP_NUM_THREADS": "1"}) as process:
        try:
            while not (home / "url").exists() and process.poll() is None:
                time.sleep(0.5)
            yield (home / "url").read_text().strip(), (home / "admin.key").read_text().strip()
        finally:
            process.terminate()


def _recipe(name: str, model: Document, updates: int, data: Document | None = None) -> Document:
    text = {"data": {"train": "train", "valid": "val"}, "tokenizer": {"vocabulary_size": 512}}
    return {
        "kind": "train",
        "name": name,
        **({"data": data} if data else text),
        "model": model,
        "training": {"max_updates": updates, "num_validations": 1, "learning_rate": 0.02, "warmup_updates": 2}
        | ({} if data else {"batch_tokens": 300, "placeholder_rate": 0}),
        "checkpoints": {"keep_last": 1, "keep_best": 1},
        "resources": {"device": "cpu"},
    }


def _fill(client: tolmach.Client, folder: Path) -> Iterator[Question]:
    """With generated data alone."""
    for split, files in list(phrasebook.write(folder).items())[:2]:
        client.add_corpus(split, files, source_language="de", target_language="en")
    pixels = np.random.default_rng(1).integers(0, 256, (40, 4, 4, 3), np.uint8)
    np.savez(folder / "noise.npz", images=pixels)
    client.add_corpus("noise", folder / "noise.npz")
    glossary = client.add_glossary("terms", {"Hund": "hound"}, source_language="de", target_language="en")
    pairs = [{"source": own["source"], "target": own["target"]} for own in client.examples("val", limit=3)]

    job = client.wait(client.submit(_recipe("finished", _TRANSFORMER | {"width": 32}, 600))["id"])["id"]
    yield "score", {"model": "finished", "pairs": pairs}
    yield "translate", {"model": "finished", "text": [own["source"] for own in pairs], "length_penalty": "gnmt"}
    for name, model in _TEXT_MODELS.items():
        client.wait(client.submit(_recipe(name, model, 20))["id"])
        yield "translate", {"model": name, "text": [pairs[0]["source"]], "raw": True}
    for name, model in _IMAGE_MODELS.items():
        client.wait(client.submit(_recipe(name, model, 5, {"train": "noise"}))["id"])
        yield "images/score", {"model": name, "images": [{"image": base64.b64encode(png(pixels[0])).decode()}]}
    paths = [
        "corpora",
        "corpora/val/examples?limit=3",
        "files",
        "audit?action=corpus.add",
        f"glossaries/{glossary['id']}/entries",
    ]
    paths += [f"jobs/{job}/{part}".rstrip("/") for part in ("", "metrics?name=train/loss", "checkpoints", "artifacts")]
    yield from ((path, None) for path in [*paths, "models/finished"])


def _write_home(home: Path) -> list[Document]:
    """Returns questions with this release's answers."""
    with _service(home) as (url, key), tolmach.Client(url, key) as client:
        questions = list(_fill(client, home.parent))
        http = httpx.Client(base_url=f"{url}/api/v1", headers={"Authorization": f"Bearer {key}"}, timeout=60)
        answers = [http.request("POST" if body else "GET", path, json=body) for path, body in questions]
        unfinished = client.submit(_recipe("unfinished", _TRANSFORMER, 700))["id"]  # which the shutdown interrupts
        while not client.job(unfinished)["progress"]["step"]:
            time.sleep(0.1)
    return [
        {"path": path, "body": body, "answer": answer.raise_for_status().json()}
        for (path, body), answer in zip(questions, answers, strict=True)
    ]


def main() -> None:
    (kept := RELEASES / version("tolmach")).mkdir(parents=True)  # a release that has been kept is never written again
    with tempfile.TemporaryDirectory() as scratch:
        answers = _write_home(home := Path(scratch, "home"))
        with tarfile.open(kept / "home.tar.xz", "w:xz") as archive:
            archive.add(home, "home", filter=_impersonal)
    for name, document in {"answers": answers, "openapi": routed_app().openapi(), "names": names()}.items():
        (kept / f"{name}.json").write_text(json.dumps(document, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def _impersonal(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Without the key, and without the plans, which hold this machine's paths and are never read again."""
    name = Path(member.name).name
    return (
        None
        if name in {"admin.key", "url"} or name.startswith("plan-")
        else member.replace(uname="", gname="", deep=False)
    )


if __name__ == "__main__":
    main()
