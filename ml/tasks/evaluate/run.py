"""The `evaluate` job: models as they are served, and other systems' output, side by side on a test corpus."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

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
from tolmach.ml.tasks.checks import choose_test_direction
from tolmach.ml.tasks.corpus_translator import CorpusTranslator, SegmentCounter, SegmentOutput, count_warnings
from tolmach.ml.tasks.evaluate.recipe import EvaluateRecipe, OutputFile
from tolmach.ml.tasks.evaluate.reranking import Reranker, SearchCache
from tolmach.ml.tasks.evaluate.result import (
    ChangedSentence,
    EvaluatedSentence,
    EvaluatedSystem,
    EvaluateResult,
    TermUse,
    TrainingOverlap,
    UsedGlossary,
)
from tolmach.ml.tasks.memories import EvaluatedMemory, open_memory_for_test
from tolmach.ml.tasks.plan import ARTIFACTS, Plan
from tolmach.ml.training.devices import choose_device
from tolmach.ml.training.distributed.process_group import ProcessGroup

LISTED_CHANGES = 10
SENTENCE_METRIC = "chrf"  # of the common metrics, it says the most about one sentence
_MAX_OUTPUT_BYTES = 10**8  # of another system's file


@dataclass
class _System:
    """One system's outputs, and its part of the result, which is filled in as the job goes on."""

    outputs: list[SegmentOutput]
    entry: EvaluatedSystem

    @classmethod
    def named(cls, name: str, outputs: list[SegmentOutput]) -> "_System":
        """Return a system that has no scores yet."""
        return cls(outputs, EvaluatedSystem(name=name, scores={}, by_length=[], warnings=[]))


def evaluate(recipe: EvaluateRecipe, plan: Plan, report: Report, process_group: ProcessGroup) -> EvaluateResult:
    """Translate the test corpus with each model, and score every system against the first."""
    heartbeat = Heartbeat(report)
    corpus = Corpus(plan.corpora[recipe.data.test])
    checkpoints = {name: ModelCheckpoint(plan.checkpoints[name]) for name in recipe.translators()}
    signatures = {name: checkpoint.signature() for name, checkpoint in checkpoints.items()}
    searches = recipe.searches({name: checkpoint.family for name, checkpoint in checkpoints.items()})
    direction = choose_test_direction(recipe.data.test, corpus.manifest, signatures)
    unseen = plan.test_examples(recipe.data.test, direction, heartbeat)
    examples = unseen.examples

    bleu_tokenizer = choose_bleu_tokenizer(direction.target, recipe.bleu_tokenizer)
    recipe = recipe.model_copy(update={"bleu_tokenizer": bleu_tokenizer})
    reranker = Reranker(recipe, plan, signatures, direction, heartbeat) if recipe.rerank else None
    on_gpu = choose_device(recipe.resources.device, process_group).type == "cuda"
    plan.report_resolved_recipe(recipe, report)
    report(Started(step=0, fraction=0))

    # The files first, so that one that does not fit fails the job at once.
    systems: dict[str | OutputFile, list[_System]] = {}
    for system in recipe.models:
        if isinstance(system, OutputFile):
            lines = _read_outputs(plan.files[system.file], examples, corpus.manifest.lines)
            systems[system] = [_System.named(system.name, [SegmentOutput(line) for line in lines])]
    segments_per_model = len(examples) + (reranker.num_segments(examples) if reranker else 0)
    progress = SegmentCounter(report, len(searches) * segments_per_model)
    memory = None
    if recipe.memory:
        memory = open_memory_for_test(plan.memories[recipe.memory], examples, plan.screening is not None, heartbeat)
    evaluator = _Evaluator(recipe, plan, direction, examples, memory, reranker, on_gpu, progress, heartbeat)
    for name, search in searches.items():
        systems[name] = evaluator.translate(name, search)

    glossary = None
    if recipe.glossary:
        glossary = UsedGlossary(id=recipe.glossary, name=plan.glossaries[recipe.glossary].name)
    return EvaluateResult(
        sentences=len(examples),
        left_out=unseen.left_out,
        source_language=direction.source,
        target_language=direction.target,
        raw=recipe.raw,
        glossary=glossary,
        memory=memory.summary if memory else None,
        higher_is_better={name: get_metric(name).higher_is_better for name in recipe.metrics},
        systems=evaluator.compare([system for name in recipe.models for system in systems[name]]),
    )


@dataclass(frozen=True)
class _Evaluator:
    """Translates and scores the test corpus, with all that the job's models share."""

    recipe: EvaluateRecipe  # resolved
    plan: Plan
    direction: LanguagePair
    examples: list[Example]
    memory: EvaluatedMemory | None
    reranker: Reranker | None
    on_gpu: bool
    progress: SegmentCounter
    heartbeat: Heartbeat

    def translate(self, model: str, search: SearchOptions) -> list[_System]:
        """Translate the corpus with a model. Return that system, and then the reranked one if there is any."""
        wrap_engine = SearchCache().wrap if self.reranker else None
        memory = self.memory.memory if self.memory else None
        translator = CorpusTranslator(
            model, self.recipe, search, self.direction, self.plan, self.on_gpu, self.heartbeat, wrap_engine, memory
        )
        started = time.perf_counter()
        outputs = translator.translate_in_chunks(self.examples, self.progress.add)
        seconds = time.perf_counter() - started

        plain = self._describe(self.plan.label(model), model, translator, outputs)
        plain.entry.sentences_per_second = len(outputs) / seconds
        self._note_overlap(plain.entry, model, self._test_index)
        if self.reranker is None:
            return [plain]

        language_model = self.reranker.language_model
        outputs, rerank = self.reranker.translate(translator, self.examples, self.progress.add)
        reranked = self._describe(f"{plain.entry.name} + {self.plan.label(language_model)}", model, translator, outputs)
        reranked.entry.rerank = rerank
        targets = [Example(example.line, example.target, "") for example in self.examples]
        self._note_overlap(reranked.entry, language_model, OverlapIndex(targets, self.heartbeat))
        return [plain, reranked]

    def compare(self, systems: list[_System]) -> list[EvaluatedSystem]:
        """Score the systems against the first, write the table of their sentences, and return their entries."""
        statistics = [self._measure(system) for system in systems]
        chrf = [by_metric[SENTENCE_METRIC].segment_scores() for by_metric in statistics]  # [systems, sentences]
        self._write_table(systems, chrf)

        # Copies, because a model that the recipe names twice is one system, and only its first entry is the baseline.
        entries = [system.entry.model_copy(deep=True) for system in systems]
        for name in dict.fromkeys(self.recipe.metrics):
            baseline, compared = compare_systems(statistics[0][name], [by_metric[name] for by_metric in statistics[1:]])
            for entry, score in zip(entries, [baseline, *compared], strict=True):
                entry.scores[name] = score
        for entry, by_metric in zip(entries, statistics, strict=True):
            entry.by_length = scores_by_length(by_metric, self.examples)
        for entry, system, system_chrf in zip(entries[1:], systems[1:], chrf[1:], strict=True):
            gains = [after - before for before, after in zip(chrf[0], system_chrf, strict=True)]
            entry.largest_gains = self._largest_changes(systems[0], system, gains, sign=1)
            entry.largest_losses = self._largest_changes(systems[0], system, gains, sign=-1)
        return entries

    @cached_property
    def _test_index(self) -> OverlapIndex:
        return OverlapIndex(self.examples, self.heartbeat)

    def _describe(self, name: str, model: str, translator: CorpusTranslator, outputs: list[SegmentOutput]) -> _System:
        """Return the system of a model's outputs, with the counts of its refusals, warnings and terms."""
        refusals = [output.refusal for output in outputs if output.refusal]
        warnings = []
        if refusals:
            warnings.append(f"{refusals[0]} Segments that were refused, and are scored as blank: {len(refusals):,}.")
        entry = EvaluatedSystem(
            name=name,
            model=model,
            engine=translator.engine,
            raw=translator.raw,
            refused=len(refusals),
            warning_counts=count_warnings(outputs),
            terms=_count_terms(outputs) if self.recipe.glossary else None,
            scores={},
            by_length=[],
            warnings=warnings,
        )
        if self.memory:
            entry.from_memory = sum(output.origin == "memory" for output in outputs)
            entry.warnings += self.memory.warnings
        return _System(outputs, entry)

    def _note_overlap(self, entry: EvaluatedSystem, model: str, index: OverlapIndex) -> None:
        """Count the indexed sentences that the model has trained on, and warn of them."""
        trained_on = self.plan.possibly_seen(model)
        entry.warnings += index.warnings(trained_on) + self.plan.erasure_warnings(model)
        overlap = index.search_corpora(trained_on.values())
        entry.overlap = TrainingOverlap(exact=len(overlap.exact), near=len(overlap.near))

    def _measure(self, system: _System) -> dict[str, CorpusStatistics]:
        """Return the system's statistics under the recipe's metrics, and the one that single sentences are shown by."""
        tokenizer = resolved_value(self.recipe.bleu_tokenizer)
        texts = [output.text for output in system.outputs]
        names = dict.fromkeys([*self.recipe.metrics, SENTENCE_METRIC])
        return {name: measure_corpus(name, texts, self.examples, tokenizer, self.heartbeat) for name in names}

    def _write_table(self, systems: list[_System], chrf: list[list[float]]) -> None:
        with (self.plan.folder / ARTIFACTS / "sentences.jsonl").open("w", encoding="utf-8") as table:
            for index, example in enumerate(self.examples):
                row = EvaluatedSentence(
                    line=example.line,
                    source=example.source_with_fields,
                    references=list(example.references),
                    outputs=[system.outputs[index].text for system in systems],
                    chrf=[scores[index] for scores in chrf],
                    warnings=[list(system.outputs[index].warnings) for system in systems],
                )
                if self.memory:
                    row.origins = [system.outputs[index].origin for system in systems]
                table.write(json.dumps(row.to_json(), ensure_ascii=False) + "\n")

    def _largest_changes(
        self, baseline: _System, system: _System, gains: Sequence[float], sign: int
    ) -> list[ChangedSentence]:
        """Return the sentences with the largest gains in chrF over the baseline, or with a `sign` of -1 the losses."""
        changed = [index for index, gain in enumerate(gains) if sign * gain > 0]
        changed.sort(key=lambda index: -abs(gains[index]))
        return [
            ChangedSentence(
                line=self.examples[index].line,
                source=self.examples[index].source_with_fields,
                reference=self.examples[index].target,
                baseline_output=baseline.outputs[index].text,
                output=system.outputs[index].text,
                chrf_difference=gains[index],
            )
            for index in changed[:LISTED_CHANGES]
        ]


def _count_terms(outputs: list[SegmentOutput]) -> TermUse:
    """Return how often the sources have a term of the glossary, and how often the outputs have its translation."""
    total = sum(output.num_terms for output in outputs)
    used = total - sum(output.warnings.count("term_missing") for output in outputs)
    return TermUse(total=total, used=used, share=used / total if total else None)


def _read_outputs(file: TextFile, examples: list[Example], original_lines: int | None) -> list[str]:
    """Return another system's output for each example.

    The file has a line for each pair, or one for each of the `original_lines` of the corpus's own files.
    """
    lines = list(read_lines(file, FileLimits(unpacked_bytes=_MAX_OUTPUT_BYTES)))
    # Blank lines at the end may be an editor's, or the system's last outputs.
    last_with_text = max((number for number, line in enumerate(lines, 1) if line.strip()), default=0)
    possible_counts = range(last_with_text, len(lines) + 1)
    readings = []
    if len(examples) in possible_counts:
        readings.append(lines[: len(examples)])
    if original_lines and original_lines in possible_counts:
        readings.append([lines[example.line - 1] for example in examples])

    if not readings:
        raise InputError(
            f"{file.name} has {len(lines):,} lines, but the test corpus has {len(examples):,} pairs. Give a line for "
            "each."
        )
    if readings[0] != readings[-1]:
        raise InputError(
            f"{file.name} ends in blank lines, so it could have a line for each pair or for each line of the corpus's "
            f"files. Give exactly {len(examples):,} lines, one for each pair."
        )
    return readings[0]
