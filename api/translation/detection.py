"""The source language of each text of a request that leaves it open, and the refusal of those that are not served."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_tags import closeness, english_name
from tolmach.ml.data.languages.detection import is_short, likeliest_languages, probability_of, unexpected_language
from tolmach.ml.data.languages.identification import LanguageEvidence

_MAX_LISTED_LANGUAGES = 30


class DetectedLanguage(NamedTuple):
    """The language that one text was found to be in."""

    tag: str  # as the model spells it
    probability: float  # among all that the identifier knows
    is_served: bool  # if not, the text is copied: it is in the target language, or a name in another script


@dataclass(frozen=True)
class LanguageDetector:
    """Tells which of the served source languages texts are in, and refuses texts that are clearly in another."""

    sources: list[str]
    """The languages that can be translated, the preferred one first."""
    target: str | None
    """The language that all of them are translated into, or None if there are several."""
    restriction: str
    """What limits the sources, as the start of a sentence that they can end: `news translates only from`."""

    def detect_each(self, texts: Sequence[str]) -> list[DetectedLanguage]:
        """Return each text's language, or raise `InputError`.

        A text that shows too little by itself leans towards the languages of the others.
        """
        evidence = [LanguageEvidence.of([text]) for text in texts]
        copied = {}  # the languages of the texts that will not be translated, by index
        for index, text_evidence in enumerate(evidence):
            if language := unexpected_language(text_evidence, self.sources):
                if not (self._is_target(language) or is_short(text_evidence)):
                    raise self._refusal(f"Text {index + 1}", language)
                copied[index] = language  # a short one may be a name, as in a menu of languages

        # A wrong guess of the target language leaves a text untranslated, so some text must show that language clearly.
        candidates = [*self.sources, *set(filter(self._is_target, copied.values()))]
        whole = evidence[0] if len(evidence) == 1 else LanguageEvidence.of(texts)
        if language := unexpected_language(whole, candidates):  # labels may show together what none shows alone
            if not self._is_target(language):
                raise self._refusal("Text 1" if len(texts) == 1 else "The request", language)
            candidates.append(language)
        likeliest = likeliest_languages(evidence, candidates)
        tags = [copied.get(index, tag) for index, tag in enumerate(likeliest)]
        return [
            DetectedLanguage(tag, probability_of(text_evidence, tag), tag in self.sources)
            for tag, text_evidence in zip(tags, evidence, strict=True)
        ]

    def detect_whole(self, texts: Sequence[str]) -> str:
        """Return the one source language of texts that belong together, such as those of a document."""
        evidence = LanguageEvidence.of(texts)
        if language := unexpected_language(evidence, self.sources):
            raise self._refusal("The source", language)
        return likeliest_languages([evidence], self.sources)[0]

    def _is_target(self, language: str) -> bool:
        return bool(self.target and closeness(language, self.target))

    def _refusal(self, subject: str, language: str) -> InputError:
        """Return the error for a text in a language that is not served. `subject` names the text."""
        sources = ", ".join(map(_name_and_tag, self.sources[:_MAX_LISTED_LANGUAGES]))
        return InputError(
            f"{subject} is in {_name_and_tag(language)}, but {self.restriction} {sources}. "
            "If it is in another language than that, give its source language."
        )


def _name_and_tag(tag: str) -> str:
    name = english_name(tag)
    return name if name == tag or "(" in name else f"{name} ({tag})"
