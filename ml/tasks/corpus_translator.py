"""Translating a whole corpus with the pipeline that serves the model, so that a job gets what clients get."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Heartbeat, Progressed, Report
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.memory import Memory
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.corpora.term_tables import terms_for
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.rescoring import Rescorer
from tolmach.ml.inference.translator import Engine
from tolmach.ml.serving.served_checkpoint import ServedCheckpoint, UnloadableCheckpoint
from tolmach.ml.tasks.pipeline_settings import PipelineSettings
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.translation.glossary import Glossary
from tolmach.ml.translation.pipeline import Pipeline
from tolmach.ml.translation.results import Origin, Translation, WarningCode

CHUNK_SIZE = 500  # segments between reports of progress, which is enough for batches of similar length


@dataclass(frozen=True, slots=True)
class SegmentOutput:
    """What a job keeps of one segment's translation."""

    text: str
    warnings: tuple[WarningCode, ...] = ()
    num_terms: int = 0  # of the glossary, in the source
    refusal: str | None = None  # why the segment was not translated; its text is then blank
    origin: Origin = "model"

    @classmethod
    def of(cls, translation: Translation) -> Self:
        """Return what a job keeps of the pipeline's translation."""
        codes = tuple(warning.code for warning in translation.warning_details)
        return cls(translation.text, codes, translation.num_terms, origin=translation.origin)


def count_warnings(outputs: Iterable[SegmentOutput]) -> dict[str, int]:
    """Return how often each warning was given, the commonest first."""
    return dict(Counter(code for output in outputs for code in output.warnings).most_common())


class CorpusTranslator:
    """Translates segments with one of a job's models, under the job's settings.

    `wrap_engine` may put something between the pipeline and the engine, such as a cache. `memory` has the entries of
    the one that the settings name.
    """

    def __init__(
        self,
        name: str,
        settings: PipelineSettings,
        search: SearchOptions,
        direction: LanguagePair,
        plan: Plan,
        on_gpu: bool,
        heartbeat: Heartbeat,
        wrap_engine: Callable[[Engine], Engine] | None = None,
        memory: Memory | None = None,
    ) -> None:
        model = ServedCheckpoint(plan.checkpoints[name], "0" if on_gpu else None)  # a job sees only its own GPU
        self._rescorer = None
        if search.judge:
            rescoring_model = ServedCheckpoint(plan.checkpoints[search.judge])
            self._rescorer = rescoring_model.as_rescorer(search.judge, direction, heartbeat)
        self._field_names = model.signature.fields
        self._options = settings.text_options(search)
        self._glossary = None
        if settings.glossary:
            self._glossary = Glossary(*terms_for(plan.glossaries[settings.glossary].tables, direction))
        self._memory = memory
        self._make_pipeline = partial(model.pipeline, self._options, wrap_engine, heartbeat, direction)

        pipeline = self._make_pipeline()
        settings.validate_model(plan.label(name), pipeline.always_raw)
        self.engine = pipeline.translator.engine.name
        self.raw = settings.raw or pipeline.always_raw

    def translate(self, examples: Sequence[Example], rescorer: Rescorer | None = None) -> list[SegmentOutput]:
        """Return an output for each source. One that the pipeline refuses gets a blank one, with the reason."""
        return self._translate(self._make_pipeline(rescorer or self._rescorer), examples)

    def translate_in_chunks(
        self, examples: Sequence[Example], on_progress: Callable[[int], None], rescorer: Rescorer | None = None
    ) -> list[SegmentOutput]:
        """Translate any number of sources, and tell `on_progress` the size of each chunk that is done."""
        outputs: list[SegmentOutput] = []
        for start in range(0, len(examples), CHUNK_SIZE):
            chunk = examples[start : start + CHUNK_SIZE]
            outputs += self.translate(chunk, rescorer)
            on_progress(len(chunk))
        return outputs

    def _translate(self, pipeline: Pipeline, examples: Sequence[Example]) -> list[SegmentOutput]:
        """Translate a batch. The pipeline refuses it as a whole, so halve it until the refused segments stand alone."""
        pipeline.check_cancelled()
        texts = [example.source for example in examples]
        # A corpus may have more fields than the model reads.
        fields = [{name: example.fields[name] for name in self._field_names} for example in examples]
        try:
            return [
                SegmentOutput.of(translation)
                for translation in pipeline.translate(texts, self._options, self._glossary, fields, memory=self._memory)
            ]
        except UnloadableCheckpoint:
            raise
        except InputError as error:
            if len(examples) == 1:
                return [SegmentOutput("", refusal=str(error).replace("Text 1", f"Line {examples[0].line:,}", 1))]
        middle = len(examples) // 2
        return self._translate(pipeline, examples[:middle]) + self._translate(pipeline, examples[middle:])


@dataclass
class SegmentCounter:
    """Counts the segments that a job has done, and reports its progress with an estimate of the time that is left."""

    report: Report
    total: int
    done: int = 0  # with those of earlier attempts
    _done_in_attempt: int = 0
    _started_at: float = field(default_factory=time.monotonic)

    def add(self, count: int) -> None:
        """Count so many more segments as done."""
        self.done += count
        self._done_in_attempt += count
        seconds_each = (time.monotonic() - self._started_at) / self._done_in_attempt
        seconds_left = seconds_each * (self.total - self.done)
        self.report(Progressed(step=self.done, fraction=self.done / self.total, eta_seconds=seconds_left))
