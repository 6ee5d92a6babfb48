"""The recipe that makes a corpus with a model."""

from collections.abc import Iterator
from typing import Literal

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.settings import CorpusReference, Language, ModelReference, Name, Settings
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.corpora.corpus import CorpusManifest
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.tasks.pipeline_settings import PipelineSettings
from tolmach.ml.tasks.recipe import JobInput, JobRecipe, OneProcess

BACK_TRANSLATION_TAG = "back_translation"

# Folders within an attempt's:
NEW_CORPUS = "corpus"  # what the job has made
PARTS = "parts"  # its work so far, which later attempts take up


class TextData(Settings):
    """What to translate."""

    text: CorpusReference
    """Monolingual text in the model's source language, or a parallel corpus with that on either side."""
    source_language: Language | None = None
    """The language to translate from, which chooses among a multilingual model's pairs."""
    target_language: Language | None = None
    """The language to translate into, which chooses among a multilingual model's pairs."""


class TranslateRecipe(JobRecipe, PipelineSettings):
    """Run a model over a corpus, and keep the pairs as a new one."""

    makes = "corpus"

    kind: Literal["translate"]
    name: Name
    """The name of the new corpus."""
    model: ModelReference
    """The model that translates: `news`, `news:3` or `news@ID`."""
    data: TextData
    purpose: Literal["distillation", "back_translation"] = "distillation"
    """What the corpus is for. `back_translation` makes the model's output the source, and gives the corpus that tag."""
    search: SearchOptions = SearchOptions()
    resources: OneProcess = OneProcess()

    def choose_direction(self, model: ModelSignature, text: CorpusManifest) -> LanguagePair:
        """Return the direction in which the model translates the text. Refuse the two if they do not go together."""
        model.require_translator(self.model)
        languages = model.direction_between(self.data.source_language, self.data.target_language, "data.{}_language")
        text.require_language(languages.source, self.data.text)
        model.require_fields_in(text.fields, self.data.text)
        if text.fields and self.purpose == "back_translation":
            raise InputError(f"{self.data.text!r} has fields beside its source, so its pairs cannot be turned round.")
        return languages

    def inputs(self) -> Iterator[JobInput]:
        yield from super().inputs()
        yield JobInput("model", "model", self.model)
        yield JobInput("corpus", "data.text", self.data.text)
        if self.search.judge:
            yield JobInput("model", "search.parallel.judge", self.search.judge)
        yield from self.pipeline_inputs()
