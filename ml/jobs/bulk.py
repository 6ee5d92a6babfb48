"""What the jobs that translate a whole corpus share."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tolmach.ml.checkpoints.folder import Checkpoint
from tolmach.ml.corpora.stored import Example, Languages
from tolmach.ml.events import Progressed, Pulse, Report
from tolmach.ml.jobs.plan import Plan
from tolmach.ml.search.options import SearchOptions
from tolmach.ml.serving.judging import JudgedEngine
from tolmach.ml.serving.loading import engine_for, open_translator
from tolmach.ml.serving.served import ServedCheckpoint
from tolmach.ml.serving.translator import Hypothesis

CHUNK = 500  # sentences between signs of life; enough for batches of similar length


class BulkTranslator:
    """On the engine that serves the model, so that it finds what clients get."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        direction: Languages,
        options: SearchOptions,
        on_gpu: bool,
        plan: Plan,
        pulse: Pulse,
    ) -> None:
        checkpoint, gpu, self._options = checkpoint.facing(direction), "0" if on_gpu else None, options
        self._translator = open_translator(checkpoint, engine_for(checkpoint.recipe(), options, gpu), gpu=gpu)
        self.engine = self._translator.engine.name
        if name := options.judge:
            judge = ServedCheckpoint(plan.checkpoints[name]).as_judge(name, direction, pulse)
            engine = JudgedEngine(self._translator.engine, self._translator.tokenizer, judge, self.engine)
            self._translator = replace(self._translator, engine=engine)
        self.seconds = 0.0

    def translate(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        """None at all for a source that is too long for the model."""
        started = time.perf_counter()
        texts, fields = [example.source for example in examples], [example.fields for example in examples]
        found = self._translator.translate_readable(texts, self._options, fields)
        self.seconds += time.perf_counter() - started
        return found


@dataclass
class Tally:
    """Progress, in sentences."""

    report: Report
    total: int
    done: int = 0
    _worked: int = 0
    _began: float = field(default_factory=time.monotonic)

    def add(self, count: int) -> None:
        self.done, self._worked = self.done + count, self._worked + count
        left = (time.monotonic() - self._began) / self._worked * (self.total - self.done)
        self.report(Progressed(step=self.done, fraction=self.done / self.total, eta_seconds=left))
