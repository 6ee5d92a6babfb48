"""Sentences a second over HTTP, against stock CTranslate2 in process. The clients share the service's cores."""

import json
import shutil
import statistics
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from comparison import load, ours
from comparison.bench import Bench, Findings, Row, ratios
from comparison.peers.stock import StockEngine
from comparison.tasks import captions
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.serving.loading import open_translator
from tolmach.ml.training.checkpoints.checkpoint import WEIGHTS, Checkpoint, new_checkpoint

EXAMPLES = Path(__file__).parents[2] / "examples"
TEACHER, SHORTLISTED = "captions", "captions-shortlisted"  # the same weights

_TEACHER_MINUTES = 10
_CLIENTS, _IDLE_SENTENCES = 32, 200


@dataclass(frozen=True)
class _Way:
    name: str
    options: dict[str, Any]
    per_request: int
    speed: tuple[float, float] | tuple[()] = ()  # what to reach and what to aim at, in times stock
    bleu_lost: tuple[float, ...] = ()


def requests(bench: Bench) -> Findings:
    ways = [
        _Way("1 a request", {"model": TEACHER}, 1),
        _Way("32 a request", {"model": TEACHER}, 32),
        _Way("1 a request, shortlist", {"model": SHORTLISTED}, 1, (1, 1.5), (0.3,)),
        _Way("32 a request, shortlist", {"model": SHORTLISTED}, 32, (1.3, 1.5), (0.3,)),
    ]
    with _service(bench) as service:
        findings, texts = _against_stock(bench, service, ways), captions(bench.data).sources("test")
        for model in (TEACHER, SHORTLISTED):
            alone, batched = (load.send(service, {"model": model}, texts, 1, size).outputs for size in (1, 32))
            same = statistics.mean(one == other for one, other in zip(alone, batched, strict=True))
            findings.rows.append(Row(f"Share that is the same alone and batched, {model}", [same]))
        findings.rows.extend(_idle(bench, service, texts[:_IDLE_SENTENCES]))
    return findings


def student(bench: Bench) -> Findings:
    with _service(bench) as service:
        recipes = [yaml.safe_load((EXAMPLES / f"{name}.yaml").read_bytes()) for name in ("distil-corpus", "distil")]
        recipes[1]["training"]["max_minutes"] *= bench.scale
        recipes[1]["name"] += f"-{zlib.crc32(json.dumps(recipes).encode()):x}"  # so another recipe trains anew
        for recipe in recipes:
            if not service.client.jobs(name=recipe["name"], state="succeeded"):
                service.succeeded(recipe)
        model = {"model": recipes[1]["name"]}
        ways = [
            _Way("student, greedy", model | {"beam_size": 1}, 32, (3, 6), (1.5, 1)),
            _Way("student, beam 5", model, 32),
        ]
        return _against_stock(bench, service, ways)


def _against_stock(bench: Bench, service: ours.Service, ways: list[_Way]) -> Findings:
    task, stock = captions(bench.data), StockEngine(_model(bench, TEACHER), bench.workshop)
    texts, layout = task.sources("test"), stock.fastest_layout(task.sources("valid"))
    speeds, scores = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)

    def note(name: str, outputs: list[str], seconds: float) -> None:
        speeds[name].append(len(texts) / seconds)
        scores[name].append(task.bleu("test", outputs))

    for way in ways:  # which loads its model
        load.send(service, way.options, task.sources("valid")[:200], _CLIENTS, way.per_request)
    for _ in range(bench.rounds):
        note("stock", *stock.translate(texts, layout))
        for way in ways:
            answers = load.send(service, way.options, texts, _CLIENTS, way.per_request)
            note(way.name, answers.outputs, answers.seconds)
    rows = [Row("Sentences/s, stock CTranslate2", speeds["stock"]), Row("Its test BLEU", scores["stock"][:1])]
    for way in ways:
        lost = [theirs - own for theirs, own in zip(scores["stock"], scores[way.name], strict=True)]
        must, aim, *_ = *way.bleu_lost, None, None
        rows.append(Row(f"Times stock, {way.name}", ratios(speeds[way.name], speeds["stock"]), *way.speed))
        rows.append(Row(f"BLEU lost, {way.name}", lost, must, aim, lower_is_better=True))
    teacher = _model(bench, TEACHER).recipe().model_dump(mode="json", include={"model", "training"})
    return Findings(
        rows, {"teacher": teacher, "stock_layout": vars(layout), "sentences_per_second": speeds, "bleu": scores}
    )


def _idle(bench: Bench, service: ours.Service, texts: list[str]) -> list[Row]:
    """The engine's own time is that of the search alone, from ids to ids."""
    translator, options = open_translator(_model(bench, TEACHER), "ctranslate2"), SearchOptions()

    def seconds(text: str) -> float:
        ids, start = translator.tokenizer.encode(text), time.perf_counter()
        translator.engine.search([ids], [translator.max_output_length(len(ids))], options)
        return time.perf_counter() - start

    engine, above = [], []
    for _ in range(bench.rounds):
        # A few sentences at a time on each side, because the difference is smaller than the machine's moods.
        own, served = list[float](), list[float]()
        for start in range(0, len(texts), 10):
            own += map(seconds, texts[start : start + 10])
            served += load.send(service, {"model": TEACHER}, texts[start : start + 10], 1, 1).waits
        engine.append(1000 * statistics.median(own))
        above.append(1000 * statistics.median(served) - engine[-1])
    return [
        Row("Milliseconds for one sentence, engine", engine),
        Row("More over HTTP", above, 5, 2, lower_is_better=True),
    ]


def _model(bench: Bench, name: str) -> Checkpoint:
    """`tiny`, trained once."""
    models = bench.workshop / "models"
    if not (models / TEACHER).exists():
        training = {"max_minutes": _TEACHER_MINUTES * bench.scale}
        sections = {"model": {"preset": "tiny"}, "training": training, "decoding": {"shortlist": True}}
        run = ours.train(captions(bench.data), sections, bench.workshop / "runs" / "teacher")
        best = Checkpoint(shutil.copytree(run.folder / "best", models / SHORTLISTED, dirs_exist_ok=True))
        plain = best.recipe().with_values({"decoding.shortlist": False})
        with new_checkpoint(
            models / TEACHER, plain, best.tokenizer(), best.manifest.languages, best.metadata()
        ) as draft:
            shutil.copy(best.verified(WEIGHTS), draft)
    return Checkpoint(models / name)


@contextmanager
def _service(bench: Bench) -> Iterator[ours.Service]:
    task, models = captions(bench.data), _model(bench, TEACHER).folder.parent
    with ours.service(bench.workshop / "home", import_folder=models) as service:
        client = service.client
        for name in {TEACHER, SHORTLISTED} - {model["name"] for model in client.models()}:
            service.succeeded({"kind": "import", "name": name, "folder": name})
        known = {corpus["name"] for corpus in client.corpora()}
        for stem in (task.stems["train"], task.stems["valid"]):
            if (name := f"multi30k-{stem.name}") not in known:
                files = [Path(f"{stem}.{language}.gz") for language in (task.source, task.target)]
                client.add_corpus(name, files, source_language=task.source, target_language=task.target)
        yield service
