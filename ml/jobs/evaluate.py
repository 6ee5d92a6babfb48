"""The `evaluate` job: models and other systems' output, side by side on a test corpus."""

import json
from dataclasses import dataclass, field
from typing import Any

from tolmach.ml.checkpoints.folder import Checkpoint
from tolmach.ml.corpora.lines import Limits, TextFile, read_lines
from tolmach.ml.corpora.overlap import overlap_warnings
from tolmach.ml.corpora.stored import Corpus, Example
from tolmach.ml.devices import choose_device
from tolmach.ml.distributed.team import Team
from tolmach.ml.errors import InputError
from tolmach.ml.events import Pulse, Report, Started
from tolmach.ml.jobs.bulk import CHUNK, BulkTranslator, Tally
from tolmach.ml.jobs.plan import ARTIFACTS, Plan
from tolmach.ml.recipes.evaluation import EvaluateRecipe, OutputFile, check_test
from tolmach.ml.scoring import comparison
from tolmach.ml.scoring.metrics import WatchedOutputs, choose_tokenizer

LISTED_CHANGES = 10


@dataclass
class _System:
    facts: dict[str, Any]
    outputs: list[str]
    warnings: list[str] = field(default_factory=list)


def evaluate(recipe: EvaluateRecipe, plan: Plan, report: Report, team: Team) -> dict[str, Any]:
    corpus = Corpus(plan.corpora[recipe.data.test])
    models = {name: Checkpoint(plan.checkpoints[name]) for name in recipe.named_models().values()}
    languages = check_test(
        recipe.data.test,
        corpus.languages,
        len(corpus),
        {name: model.manifest.languages for name, model in models.items()},
    )
    examples, pulse = list(corpus.facing(languages, recipe.data.test)), Pulse(report)
    tokenizer = choose_tokenizer(languages.target, recipe.bleu_tokenizer)
    on_gpu = choose_device(recipe.resources.device, team).type == "cuda"
    plan.announce(recipe.model_copy(update={"bleu_tokenizer": tokenizer}), report)
    report(Started(step=0, fraction=0))

    # The files first, so that one that does not fit fails the job at once.
    found = {
        s: _from_file(s, plan.files[s.file], examples, corpus.manifest.lines, languages.target)
        for s in recipe.models
        if isinstance(s, OutputFile)
    }
    tally, by_model = Tally(report, len(models) * len(examples)), {}
    for name, checkpoint in models.items():
        by_model[name] = _from_model(name, BulkTranslator(checkpoint, recipe.search, on_gpu), plan, examples, tally)
        by_model[name].warnings += overlap_warnings(plan.learned_from.get(name, {}), examples, pulse)
    systems = [found[system] if isinstance(system, OutputFile) else by_model[system] for system in recipe.models]

    references = [example.references for example in examples]
    outputs = [WatchedOutputs(system.outputs, pulse) for system in systems]
    scores = comparison.compare(outputs, references, recipe.metrics, tokenizer)
    chrf = [comparison.sentence_chrf(texts, references) for texts in outputs]  # [systems, sentences]
    _write_table(plan, examples, systems, chrf)
    # TER is left out by length: it is slow, and tells no more there.
    quick = [metric for metric in recipe.metrics if metric != "ter"] or ["chrf"]
    return {
        "sentences": len(examples),
        "source_language": languages.source,
        "target_language": languages.target,
        "systems": [
            system.facts
            | {"scores": scores[n], "by_length": comparison.by_length(system.outputs, examples, quick, tokenizer)}
            | (_largest_changes(examples, systems[0], system, chrf[0], chrf[n]) if n else {})
            | {"warnings": system.warnings}
            for n, system in enumerate(systems)
        ],
    }


def _from_model(name: str, translator: BulkTranslator, plan: Plan, examples: list[Example], tally: Tally) -> _System:
    found = []
    for start in range(0, len(examples), CHUNK):
        found += translator.translate([example.source for example in examples[start : start + CHUNK]])
        tally.add(len(found) - start)
    speed = len(examples) / translator.seconds
    facts = {"name": plan.labels.get(name, name), "model": name, "engine": translator.engine}
    system = _System(facts | {"sentences_per_second": speed}, [best.text if best else "" for best in found])
    if too_long := found.count(None):
        system.warnings.append(f"Sentences that are too long for it, and are scored as blank: {too_long:,}.")
    return system


def _from_file(
    system: OutputFile, file: TextFile, examples: list[Example], original_lines: int | None, language: str
) -> _System:
    """It may have a line for each pair, or for each line of the files that the corpus was imported from."""
    lines = list(read_lines(file, Limits(unpacked_bytes=10**8), [language]))
    # Blank lines at the end may be an editor's, or the system's last outputs.
    counts = range(max((n for n, line in enumerate(lines, 1) if line.strip()), default=0), len(lines) + 1)
    readings = [lines[: len(examples)]] if len(examples) in counts else []
    if original_lines and original_lines in counts:
        readings.append([lines[example.line - 1] for example in examples])
    if readings and readings[0] != readings[-1]:
        raise InputError(
            f"{file.name} ends in blank lines, so it could have a line for each pair or for each line of the corpus's "
            f"files. Give exactly {len(examples):,} lines, one for each pair."
        )
    if readings:
        return _System({"name": system.name}, readings[0])
    raise InputError(
        f"{file.name} has {len(lines):,} lines, but the test corpus has {len(examples):,} pairs. Give a line for each."
    )


def _write_table(plan: Plan, examples: list[Example], systems: list[_System], chrf: list[list[float]]) -> None:
    with (plan.folder / ARTIFACTS / "sentences.jsonl").open("w", encoding="utf-8") as table:
        for n, example in enumerate(examples):
            row = {"line": example.line, "source": example.source, "references": example.references}
            found = {"outputs": [system.outputs[n] for system in systems], "chrf": [scores[n] for scores in chrf]}
            table.write(json.dumps(row | found, ensure_ascii=False) + "\n")


def _largest_changes(
    examples: list[Example], baseline: _System, system: _System, before: list[float], after: list[float]
) -> dict[str, Any]:
    def rows(sign: int) -> list[dict[str, Any]]:
        changed = [n for n in range(len(examples)) if sign * (after[n] - before[n]) > 0]
        return [
            {
                "line": examples[n].line,
                "source": examples[n].source,
                "reference": examples[n].target,
                "baseline_output": baseline.outputs[n],
                "output": system.outputs[n],
                "chrf_difference": after[n] - before[n],
            }
            for n in sorted(changed, key=lambda n: sign * (before[n] - after[n]))[:LISTED_CHANGES]
        ]

    return {"largest_gains": rows(1), "largest_losses": rows(-1)}
