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
from comparison.datasets import captions
from comparison.peers.stock import StockEngine
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.serving.engines import open_translator
from tolmach.ml.tasks.parsing import read_recipe
from tolmach.ml.training.checkpoints.checkpoint import WEIGHTS, new_checkpoint

EXAMPLES = Path(__file__).parents[2] / "examples"
TEACHER, SHORTLISTED = "captions", "captions-shortlisted"  # the same weights

_TEACHER_MINUTES = 10
_CLIENTS, _IDLE_SENTENCES = 32, 200


@dataclass(frozen=True)
class _Scenario:
    """One way of sending requests, with the bounds that it should reach."""

    name: str
    options: dict[str, Any]
    per_request: int
    speed: tuple[float, float] | tuple[()] = ()  # what to reach and what to aim at, in times stock
    bleu_lost: tuple[float, ...] = ()


def requests(bench: Bench) -> Findings:
    """Measure the teacher over HTTP, under load and on an idle service."""
    scenarios = [
        _Scenario("1 a request", {"model": TEACHER}, 1),
        _Scenario("32 a request", {"model": TEACHER}, 32),
        _Scenario("1 a request, shortlist", {"model": SHORTLISTED}, 1, (1, 1.5), (0.3,)),
        _Scenario("32 a request, shortlist", {"model": SHORTLISTED}, 32, (1.3, 1.5), (0.3,)),
    ]
    with _service(bench) as service:
        findings, texts = _against_stock(bench, service, scenarios), captions(bench.data).sources("test")
        for model in (TEACHER, SHORTLISTED):
            alone, batched = (load.send(service, {"model": model}, texts, 1, size).outputs for size in (1, 32))
            same = statistics.mean(single == in_batch for single, in_batch in zip(alone, batched, strict=True))
            findings.rows.append(Row(f"Share that is the same alone and batched, {model}", [same]))
        findings.rows.extend(_idle(bench, service, texts[:_IDLE_SENTENCES]))
    return findings


def student(bench: Bench) -> Findings:
    """Distil a student from the teacher, unless an earlier run has, and measure it over HTTP."""
    with _service(bench) as service:
        recipes = [yaml.safe_load((EXAMPLES / f"{name}.yaml").read_bytes()) for name in ("distil-corpus", "distil")]
        recipes[1]["training"]["max_minutes"] *= bench.scale
        recipes[1]["name"] += f"-{zlib.crc32(json.dumps(recipes).encode()):x}"  # so another recipe trains anew
        for recipe in recipes:
            if not service.client.jobs(name=recipe["name"], state="succeeded"):
                service.succeeded(recipe)
        model = {"model": recipes[1]["name"]}
        scenarios = [
            _Scenario("student, greedy", model | {"beam_size": 1}, 32, (3, 6), (1.5, 1)),
            _Scenario("student, beam 5", model, 32),
        ]
        return _against_stock(bench, service, scenarios)


def _against_stock(bench: Bench, service: ours.Service, scenarios: list[_Scenario]) -> Findings:
    """Measure each scenario's speed and BLEU against those of the teacher on stock CTranslate2."""
    dataset, stock = captions(bench.data), StockEngine(_model(bench, TEACHER), bench.workshop)
    texts, layout = dataset.sources("test"), stock.fastest_layout(dataset.sources("valid"))
    speeds, scores = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)

    def record(name: str, outputs: list[str], seconds: float) -> None:
        speeds[name].append(len(texts) / seconds)
        scores[name].append(dataset.bleu("test", outputs))

    for scenario in scenarios:  # which loads its model
        load.send(service, scenario.options, dataset.sources("valid")[:200], _CLIENTS, scenario.per_request)
    for _ in range(bench.rounds):
        record("stock", *stock.translate(texts, layout))
        for scenario in scenarios:
            answers = load.send(service, scenario.options, texts, _CLIENTS, scenario.per_request)
            record(scenario.name, answers.outputs, answers.seconds)
    rows = [Row("Sentences/s, stock CTranslate2", speeds["stock"]), Row("Its test BLEU", scores["stock"][:1])]
    for scenario in scenarios:
        lost = [stock_bleu - bleu for stock_bleu, bleu in zip(scores["stock"], scores[scenario.name], strict=True)]
        must, aim, *_ = *scenario.bleu_lost, None, None
        rows.append(
            Row(f"Times stock, {scenario.name}", ratios(speeds[scenario.name], speeds["stock"]), *scenario.speed)
        )
        rows.append(Row(f"BLEU lost, {scenario.name}", lost, must, aim, lower_is_better=True))
    teacher = read_recipe(_model(bench, TEACHER)).model_dump(mode="json", include={"model", "training"})
    return Findings(
        rows, {"teacher": teacher, "stock_layout": vars(layout), "sentences_per_second": speeds, "bleu": scores}
    )


def _idle(bench: Bench, service: ours.Service, texts: list[str]) -> list[Row]:
    """Measure what HTTP adds to one sentence, beyond the engine's search from ids to ids."""
    translator, options = open_translator(_model(bench, TEACHER), "ctranslate2"), SearchOptions()

    def seconds(text: str) -> float:
        ids, start = translator.tokenizer.encode(text), time.perf_counter()
        translator.engine.search([ids], [translator.max_output_length(len(ids))], options)
        return time.perf_counter() - start

    engine, above = [], []
    for _ in range(bench.rounds):
        # A few sentences at a time on each side, because the difference is smaller than the machine's drift.
        in_engine, served = list[float](), list[float]()
        for start in range(0, len(texts), 10):
            in_engine += map(seconds, texts[start : start + 10])
            served += load.send(service, {"model": TEACHER}, texts[start : start + 10], 1, 1).waits
        engine.append(1000 * statistics.median(in_engine))
        above.append(1000 * statistics.median(served) - engine[-1])
    return [
        Row("Milliseconds for one sentence, engine", engine),
        Row("More over HTTP", above, 5, 2, lower_is_better=True),
    ]


def _model(bench: Bench, name: str) -> ModelCheckpoint:
    """Return the teacher with or without its shortlist. It is trained on the first call."""
    models = bench.workshop / "models"
    if not (models / TEACHER).exists():
        training = {"max_minutes": _TEACHER_MINUTES * bench.scale}
        sections = {"model": {"preset": "tiny"}, "training": training, "decoding": {"shortlist": True}}
        run = ours.train(captions(bench.data), sections, bench.workshop / "runs" / "teacher")
        best = ModelCheckpoint(shutil.copytree(run.folder / "best", models / SHORTLISTED, dirs_exist_ok=True))
        plain = read_recipe(best).with_values({"decoding.shortlist": False})
        decoding = best.config.decoding.model_copy(update={"shortlist": False})
        config = best.config.model_copy(update={"decoding": decoding})
        with new_checkpoint(
            models / TEACHER, plain, best.tokenizer(), best.manifest.languages, best.metadata(), config=config
        ) as draft:
            shutil.copy(best.verified(WEIGHTS), draft)
    return ModelCheckpoint(models / name)


@contextmanager
def _service(bench: Bench) -> Iterator[ours.Service]:
    """Run a service that has the teacher and Multi30k."""
    dataset, models = captions(bench.data), _model(bench, TEACHER).folder.parent
    with ours.service(bench.workshop / "home", import_folder=models) as service:
        client = service.client
        for name in {TEACHER, SHORTLISTED} - {model["name"] for model in client.models()}:
            service.succeeded({"kind": "import", "name": name, "folder": name})
        known = {corpus["name"] for corpus in client.corpora()}
        for stem in (dataset.stems["train"], dataset.stems["valid"]):
            if (name := f"multi30k-{stem.name}") not in known:
                files = [Path(f"{stem}.{language}.gz") for language in (dataset.source, dataset.target)]
                client.add_corpus(name, files, source_language=dataset.source, target_language=dataset.target)
        yield service
