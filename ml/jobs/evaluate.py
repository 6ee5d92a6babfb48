"""The `evaluate` job: models and other systems' output, side by side on a test corpus."""

import json
from dataclasses import dataclass, field
from functools import partial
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
from tolmach.ml.jobs.reranking import Beams
from tolmach.ml.recipes.automatic import resolved
from tolmach.ml.recipes.evaluation import EvaluateRecipe, OutputFile, check_test
from tolmach.ml.scoring import comparison
from tolmach.ml.scoring.metrics import WatchedOutputs, choose_tokenizer, score
from tolmach.ml.scoring.names import BleuTokenizer, merit
from tolmach.ml.serving.reranking import Fluency
from tolmach.ml.serving.served import ServedCheckpoint
from tolmach.ml.serving.translator import Hypothesis

LISTED_CHANGES = 10


@dataclass
class _System:
    facts: dict[str, Any]
    outputs: list[str]
    warnings: list[str] = field(default_factory=list)
    hypotheses: list[list[Hypothesis]] = field(default_factory=list)  # of a model


def evaluate(recipe: EvaluateRecipe, plan: Plan, report: Report, team: Team) -> dict[str, Any]:
    corpus = Corpus(plan.corpora[recipe.data.test])
    models = {name: Checkpoint(plan.checkpoints[name]) for name in recipe.translators().values()}
    scopes = {name: model.scope() for name, model in models.items()}
    languages = check_test(recipe.data.test, corpus.manifest, scopes)
    critic, valid = None, []
    if rerank := recipe.rerank:
        critic = ServedCheckpoint(plan.checkpoints[rerank.model])
        critic.scope.require_language_model(rerank.model, languages.target)
        if rerank.valid:
            check_test(rerank.valid, (tuning := Corpus(plan.corpora[rerank.valid])).manifest, scopes)
            valid = list(tuning.facing(languages, rerank.valid))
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
    tally, by_model = Tally(report, len(models) * (len(examples) + len(valid))), {}
    searches = recipe.searches({name: model.recipe().model.family for name, model in models.items()})
    for name, checkpoint in models.items():
        translator = BulkTranslator(checkpoint, languages, searches[name], on_gpu, plan, pulse)
        by_model[name] = [plain := _from_model(name, translator, plan, examples, tally)]
        plain.warnings += overlap_warnings(plan.learned_from.get(name, {}), examples, pulse)
        if critic:
            tuned_on = _translated(translator, valid, tally)
            fluency = partial(critic.fluency, pulse=pulse)
            by_model[name].append(_reranked(plain, recipe, plan, fluency, valid, tuned_on, tokenizer))
            seen = overlap_warnings(plan.learned_from.get(resolved(rerank).model, {}), _of_targets(examples), pulse)
            by_model[name][-1].warnings += seen
    systems = [own for s in recipe.models for own in ([found[s]] if isinstance(s, OutputFile) else by_model[s])]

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
    found = _translated(translator, examples, tally)
    speed = len(examples) / translator.seconds
    facts = {"name": plan.labels.get(name, name), "model": name, "engine": translator.engine}
    system = _System(facts | {"sentences_per_second": speed}, [own[0].text if own else "" for own in found], [], found)
    if too_long := found.count([]):
        system.warnings.append(f"Sentences that are too long for it, and are scored as blank: {too_long:,}.")
    return system


def _translated(translator: BulkTranslator, examples: list[Example], tally: Tally) -> list[list[Hypothesis]]:
    found = []
    for start in range(0, len(examples), CHUNK):
        found += translator.translate(examples[start : start + CHUNK])
        tally.add(len(found) - start)
    return found


def _reranked(
    plain: _System,
    recipe: EvaluateRecipe,
    plan: Plan,
    fluency: Fluency,
    valid: list[Example],
    tuned_on: list[list[Hypothesis]],
    tokenizer: BleuTokenizer,
) -> _System:
    """`tuned_on` is what the same model has found for `valid`."""
    settings, metric, references = resolved(recipe.rerank), recipe.metrics[0], [own.references for own in valid]
    weight, tried = settings.weight, dict[float, float]()
    if weight is None:  # of equals, the smallest
        tried = Beams.of(tuned_on, fluency).scores_by_weight(
            lambda own: score(metric, own, references, tokenizer).value
        )
        weight = max(tried, key=lambda own: merit(metric, tried[own]))
    rerank = {"model": settings.model, "weight": weight, "tried": [{"weight": w, metric: s} for w, s in tried.items()]}
    name = f"{plain.facts['name']} + {plan.labels.get(settings.model, settings.model)}"
    facts = {"name": name, "model": plain.facts["model"], "engine": plain.facts["engine"], "rerank": rerank}
    return _System(facts, Beams.of(plain.hypotheses, fluency).outputs(weight))


def _of_targets(examples: list[Example]) -> list[Example]:
    """What a language model must not have seen."""
    return [Example(example.line, example.target, "") for example in examples]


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
            row = {"line": example.line, "source": example.given, "references": example.references}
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
                "source": examples[n].given,
                "reference": examples[n].target,
                "baseline_output": baseline.outputs[n],
                "output": system.outputs[n],
                "chrf_difference": after[n] - before[n],
            }
            for n in sorted(changed, key=lambda n: sign * (before[n] - after[n]))[:LISTED_CHANGES]
        ]

    return {"largest_gains": rows(1), "largest_losses": rows(-1)}
