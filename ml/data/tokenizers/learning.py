"""The tokenizer that a recipe asks for, learned from examples."""

from collections.abc import Iterable, Sequence

from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.data.tokenizers.settings import Level, SubwordLevel, TokenizerSettings
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer, Vocabularies
from tolmach.ml.data.tokenizers.vocabularies import Listed, Subwords, Vocabulary


def learn_tokenizer(
    settings: TokenizerSettings, examples: Sequence[Example], fields: Sequence[str], max_size: int
) -> Tokenizer:
    def learned(level: Level, texts: Iterable[str]) -> Vocabulary:
        size = level.vocabulary_size or max_size
        if isinstance(level, SubwordLevel):
            return Subwords.learn(texts, size, level.kind)
        return Listed(kind=level.kind, separator=getattr(level, "separator", " ")).learned(texts, size, level.min_count)

    def read_by_source(example: Example) -> list[str]:
        shared = [example.fields[name] for name in fields if name not in settings.fields]
        return [example.source, *shared, *[example.target] * settings.is_joint]

    own = {name: learned(level, (e.fields[name] for e in examples)) for name, level in settings.fields.items()}
    vocabularies = Vocabularies(
        source=learned(settings.source, (text for e in examples for text in read_by_source(e) if text)),
        target=None if settings.is_joint else learned(settings.target or settings.source, (e.target for e in examples)),
        fields={name: own.get(name) for name in fields},
    )
    return Tokenizer.of(vocabularies)
