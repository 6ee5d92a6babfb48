"""The `evaluate` job: models as they are served, and other systems' output, side by side on a test corpus."""

import json
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Heartbeat, Report, Started
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.corpora.overlap import OverlapIndex
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile, read_lines
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.metrics.sacrebleu_metrics import choose_bleu_tokenizer
from tolmach.ml.metrics.scoring import CorpusStatistics, measure_corpus, scores_by_length
from tolmach.ml.metrics.significance import compare_systems
from tolmach.ml.metrics.table import get_metric
from tolmach.ml.tasks.corpus_translator import BulkTranslator, Output, Tally, count_warnings
from tolmach.ml.tasks.evaluate.recipe import EvaluateRecipe, OutputFile, check_test
from tolmach.ml.tasks.evaluate.reranking import Reranker, SearchCache
from tolmach.ml.tasks.plan import ARTIFACTS, Plan
from tolmach.ml.training.devices import choose_device
from tolmach.ml.training.distributed.process_group import ProcessGroup

LISTED_CHANGES = 10
SENTENCE_METRIC = "chrf"  # of the common metrics, it says the most about one sentence


@dataclass
class _System:
    facts: dict[str, Any]  # for the job's result
    outputs: list[Output]
    warnings: list[str] = field(default_factory=list)

    @property
    def texts(self) -> list[str]:
        return [output.text for output in self.outputs]


def evaluate(recipe: EvaluateRecipe, plan: Plan, report: Report, process_group: ProcessGroup) -> dict[str, Any]:
    corpus, heartbeat = Corpus(plan.corpora[recipe.data.test]), Heartbeat(report)
    checkpoints = {name: ModelCheckpoint(plan.checkpoints[name]) for name in recipe.translators().values()}
    scopes = {name: checkpoint.signature() for name, checkpoint in checkpoints.items()}
    searches = recipe.searches({name: checkpoint.family for name, checkpoint in checkpoints.items()})
    languages = check_test(recipe.data.test, corpus.manifest, scopes)
    selection = plan.test_examples(recipe.data.test, languages, heartbeat)
    examples = selection.examples
    recipe = recipe.model_copy(
        update={"bleu_tokenizer": choose_bleu_tokenizer(languages.target, recipe.bleu_tokenizer)}
    )
    reranker = Reranker(recipe, plan, scopes, languages, heartbeat) if recipe.rerank else None
    on_gpu = choose_device(recipe.resources.device, process_group).type == "cuda"
    plan.announce(recipe, report)
    report(Started(step=0, fraction=0))

    # The files first, so that one that does not fit fails the job at once.
    systems: dict[str | OutputFile, list[_System]] = {
        system: [_from_file(system, plan.files[system.file], examples, corpus.manifest.lines)]
        for system in recipe.models
        if isinstance(system, OutputFile)
    }
    segments_each = len(examples) + (reranker.num_segments(examples) if reranker else 0)
    test = _Test(
        recipe, plan, languages, examples, reranker, on_gpu, Tally(report, len(searches) * segments_each), heartbeat
    )
    for name, search in searches.items():
        systems[name] = test.run(name, search)

    glossary = {"id": recipe.glossary, "name": plan.glossaries[recipe.glossary].name} if recipe.glossary else None
    return {
        "sentences": len(examples),
        "left_out": selection.left_out,
        "source_language": languages.source,
        "target_language": languages.target,
        "raw": recipe.raw,
        "glossary": glossary,
        "higher_is_better": {name: get_metric(name).higher_is_better for name in recipe.metrics},
        "systems": test.compare([system for name in recipe.models for system in systems[name]]),
    }


@dataclass(frozen=True)
class _Test:
    """The test corpus, with all that the job's models share."""

    recipe: EvaluateRecipe  # resolved
    plan: Plan
    languages: LanguagePair
    examples: list[Example]
    reranker: Reranker | None
    on_gpu: bool
    tally: Tally
    heartbeat: Heartbeat

    @cached_property
    def index(self) -> OverlapIndex:
        return OverlapIndex(self.examples, self.heartbeat)

    def run(self, name: str, search: SearchOptions) -> list[_System]:
        """Translate the corpus with a model. Return that system, and then the reranked one if there is any."""
        wrap_engine = SearchCache().around if self.reranker else None
        translator = BulkTranslator(
            name, self.recipe, search, self.languages, self.plan, self.on_gpu, self.heartbeat, wrap_engine
        )
        label = self.plan.labels.get(name, name)
        facts = {"name": label, "model": name, "engine": translator.engine, "raw": translator.raw}

        started = time.perf_counter()
        outputs = translator.translate_in_chunks(self.examples, self.tally.add)
        speed = len(outputs) / (time.perf_counter() - started)
        plain = self._system(facts | {"sentences_per_second": speed}, outputs, name, self.index)
        if self.reranker is None:
            return [plain]

        language_model = self.reranker.language_model
        outputs, rerank = self.reranker.translate(translator, self.examples, self.tally.add)
        facts |= {"name": f"{label} + {self.plan.labels.get(language_model, language_model)}", "rerank": rerank}
        targets = [Example(example.line, example.target, "") for example in self.examples]
        return [plain, self._system(facts, outputs, language_model, OverlapIndex(targets, self.heartbeat))]

    def compare(self, systems: list[_System]) -> list[dict[str, Any]]:
        """Score the systems, write the table of their sentences, and return each one's part of the result."""
        statistics = [self._measure(system) for system in systems]
        scores: list[dict[str, Any]] = [{} for _ in systems]
        for name in dict.fromkeys(self.recipe.metrics):
            baseline, compared = compare_systems(statistics[0][name], [measured[name] for measured in statistics[1:]])
            for system_scores, score in zip(scores, [baseline, *compared], strict=True):
                system_scores[name] = score.model_dump(mode="json")
        chrf = [measured[SENTENCE_METRIC].segment_scores() for measured in statistics]  # [systems, sentences]
        _write_table(self.plan, self.examples, systems, chrf)

        by_length = [list(map(dict, scores_by_length(measured, self.examples))) for measured in statistics]
        return [
            system.facts
            | {"scores": scores[n], "by_length": by_length[n], "warnings": system.warnings}
            | (_largest_changes(self.examples, systems[0], system, chrf[0], chrf[n]) if n else {})
            for n, system in enumerate(systems)
        ]

    def _measure(self, system: _System) -> dict[str, CorpusStatistics]:
        """Return the system's statistics under the recipe's metrics, and the one that single sentences are shown by."""
        tokenizer = resolved_value(self.recipe.bleu_tokenizer)
        names = dict.fromkeys([*self.recipe.metrics, SENTENCE_METRIC])
        return {name: measure_corpus(name, system.texts, self.examples, tokenizer, self.heartbeat) for name in names}

    def _system(self, facts: dict[str, Any], outputs: list[Output], model: str, unseen: OverlapIndex) -> _System:
        """Return a model's outputs with their counts and warnings. It must not have trained on `unseen`."""
        warnings = []
        if refusals := [output.refusal for output in outputs if output.refusal]:
            warnings.append(f"{refusals[0]} Segments that were refused, and are scored as blank: {len(refusals):,}.")
        trained_on = self.plan.possibly_seen(model)
        warnings += unseen.warnings(trained_on)
        overlap = unseen.search_corpora(trained_on.values())
        terms = _term_use(outputs) if self.recipe.glossary else None
        counts = {"refused": len(refusals), "warning_counts": count_warnings(outputs), "terms": terms}
        seen = {"overlap": {"exact": len(overlap.exact), "near": len(overlap.near)}}
        return _System(facts | counts | seen, outputs, warnings)


def _term_use(outputs: list[Output]) -> dict[str, float | None]:
    """Return how often the sources have a term of the glossary, and how often the outputs have its translation."""
    total = sum(output.num_terms for output in outputs)
    used = total - sum(output.warnings.count("term_missing") for output in outputs)
    return {"total": total, "used": used, "share": used / total if total else None}


def _from_file(system: OutputFile, file: TextFile, examples: list[Example], original_lines: int | None) -> _System:
    """Read another system's output, which has a line for each pair, or for each line of the corpus's files."""
    lines = list(read_lines(file, FileLimits(unpacked_bytes=10**8)))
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
        return _System({"name": system.name}, list(map(Output, readings[0])))
    raise InputError(
        f"{file.name} has {len(lines):,} lines, but the test corpus has {len(examples):,} pairs. Give a line for each."
    )


def _write_table(plan: Plan, examples: list[Example], systems: list[_System], chrf: list[list[float]]) -> None:
    with (plan.folder / ARTIFACTS / "sentences.jsonl").open("w", encoding="utf-8") as table:
        for n, example in enumerate(examples):
            row = {
                "line": example.line,
                "source": example.source_with_fields,
                "references": example.references,
                "outputs": [system.outputs[n].text for system in systems],
                "chrf": [scores[n] for scores in chrf],
                "warnings": [system.outputs[n].warnings for system in systems],
            }
            table.write(json.dumps(row, ensure_ascii=False) + "\n")


def _largest_changes(
    examples: list[Example], baseline: _System, system: _System, before: list[float], after: list[float]
) -> dict[str, Any]:
    def rows(sign: int) -> list[dict[str, Any]]:
        changed = [n for n in range(len(examples)) if sign * (after[n] - before[n]) > 0]
        return [
            {
                "line": examples[n].line,
                "source": examples[n].source_with_fields,
                "reference": examples[n].target,
                "baseline_output": baseline.outputs[n].text,
                "output": system.outputs[n].text,
                "chrf_difference": after[n] - before[n],
            }
            for n in sorted(changed, key=lambda n: sign * (before[n] - after[n]))[:LISTED_CHANGES]
        ]

    return {"largest_gains": rows(1), "largest_losses": rows(-1)}
