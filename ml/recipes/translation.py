"""The recipe that makes a corpus with a model."""

from typing import Literal

from tolmach.ml.recipes.base import Name, Settings
from tolmach.ml.recipes.job import CorpusReference, JobRecipe, ModelReference, OneProcess
from tolmach.ml.search.options import SearchOptions

BACK_TRANSLATION_TAG = "back_translation"


class TextData(Settings):
    """What to translate."""

    text: CorpusReference
    """Monolingual text in the model's source language, or a parallel corpus with that on either side."""


class TranslateRecipe(JobRecipe):
    """Run a model over a corpus, and keep the pairs as a new one."""

    kind: Literal["translate"]
    name: Name
    """Of the new corpus."""
    model: ModelReference
    """The model that translates: `news`, `news:3` or `news@ID`."""
    data: TextData
    purpose: Literal["distillation", "back_translation"] = "distillation"
    """`back_translation` makes the output the source, and gives the corpus that tag."""
    search: SearchOptions = SearchOptions()
    resources: OneProcess = OneProcess()

    def named_corpora(self) -> dict[str, str]:
        return {"data.text": self.data.text}

    def named_models(self) -> dict[str, str]:
        return {"model": self.model}
