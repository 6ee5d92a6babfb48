"""The checks of a training recipe against the corpora and the models that it names.

The API makes them when a recipe is submitted, and the job makes them again when it starts. The checks that need only
the recipe are in `conflicts.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import errors_at
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import fits, folded
from tolmach.ml.core.settings import with_defaults
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.batches.settings import DirectionSettings, MultilingualSettings, with_shared_tags
from tolmach.ml.data.corpora.corpus import CorpusManifest
from tolmach.ml.data.tokenizers.hints import Hint
from tolmach.ml.data.tokenizers.settings import CharacterLevel, SymbolLevel
from tolmach.ml.data.tokenizers.special_ids import LANGUAGES
from tolmach.ml.data.tokenizers.vocabularies import ListVocabulary
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.tasks.train.conflicts import RAW_MODEL_HAS_NO_HINTS, check_conflicts
from tolmach.ml.tasks.train.data_settings import DataSettings
from tolmach.ml.tasks.train.recipe import RecipeT, TrainingRecipe

Manifests = Mapping[str, CorpusManifest]  # by the corpus's name

NEW_MODEL = "The job's model"  # at the start of a message, in place of the name of a model that does not exist yet


@dataclass(frozen=True)
class ValidatedRecipe(Generic[RecipeT]):
    """A training recipe that suits its inputs, with all that follows from them without reading any pair."""

    recipe: RecipeT  # with what it inherits, its source fields and a multilingual model's directions
    signature: ModelSignature  # of the model that the job will make
    directions: list[LanguagePair]  # in which the corpora of `data.train` are read, one for each
    valid: list[tuple[str, LanguagePair]]  # each validation corpus, with the direction in which it is read
    held_out_pairs: int  # of each direction's first training corpus
    base: ModelCheckpoint | None
    tokenizer_model: ModelCheckpoint | None  # whose tokenizer the job reuses
    teacher: ModelCheckpoint | None

    def will_be_raw(self) -> bool:
        """Return the value that `decoding.raw` will resolve to, once the job has its tokenizer."""
        if self.recipe.decoding.raw is not None:
            return self.recipe.decoding.raw
        if self.tokenizer_model:
            return not self.tokenizer_model.tokenizer().reads_prose
        levels = [self.recipe.tokenizer_settings.source, self.recipe.tokenizer_settings.target]
        return bool(self.signature.fields) or any(isinstance(level, CharacterLevel | SymbolLevel) for level in levels)


def validate_recipe(
    recipe: RecipeT, corpora: Manifests, models: Mapping[str, ModelCheckpoint]
) -> ValidatedRecipe[RecipeT]:
    """Return the recipe with what follows from its corpora and models. Raise `InputError` if it does not suit them."""
    base = models[recipe.starts_from] if recipe.starts_from else None
    tokenizer_model = models[recipe.tokenizer_from] if recipe.tokenizer_from else None
    teacher = models[recipe.objective.distillation.teacher] if recipe.objective.distillation else None
    recipe = recipe.with_inherited_settings(models)
    data = _with_source_fields(recipe, corpora, tokenizer_model)
    recipe = recipe.model_copy(update={"data": data})
    check_conflicts(recipe)

    # The languages
    first_path, *_ = data.train_corpora()
    with errors_at(first_path):
        directions = _choose_directions(recipe, corpora, base.signature() if base else None)
    signature = ModelSignature(
        modality="text", translates=recipe.family.translates, directions=directions[:1], fields=data.fields or []
    )
    if recipe.multilingual:
        with errors_at("multilingual"):
            multilingual = _with_directions(recipe.multilingual, directions)
            base_directions = base.signature().directions if base else []
            _check_languages_are_learned(multilingual, [*directions, *base_directions])
        recipe = recipe.model_copy(update={"multilingual": multilingual})
        signature.directions = [direction.languages for direction in multilingual.directions]

    # The training corpora
    for (path, name), direction in zip(data.train_corpora().items(), directions, strict=True):
        with errors_at(path):
            _check_corpus(corpora[name], name, direction, signature)
    with errors_at(first_path):
        held_out_pairs = data.pairs_to_hold_out(_first_corpus_sizes(data, corpora, directions), base is not None)

    # The models
    if base:
        _check_base(base, signature)
    if tokenizer_model:
        _check_reused_tokenizer(tokenizer_model, signature, is_base=base is not None)
    if recipe.training.bpe_dropout or recipe.decoding.shortlist:
        _check_tokenizer_levels(recipe, tokenizer_model)
    if teacher:
        with errors_at("objective.distillation.teacher"):
            _check_teacher(teacher, recipe, signature, tokenizer_model)

    valid = _choose_validation_corpora(data, corpora, signature)
    validated = ValidatedRecipe(recipe, signature, directions, valid, held_out_pairs, base, tokenizer_model, teacher)
    if recipe.hints:
        with errors_at("hints"):
            _check_hints(validated, recipe.hints)
    return validated


def _with_source_fields(
    recipe: TrainingRecipe, corpora: Manifests, tokenizer_model: ModelCheckpoint | None
) -> DataSettings:
    """Return the recipe's `data` with its `fields`: those of a reused tokenizer, or else of the first corpus."""
    if tokenizer_model is None:
        first_corpus = corpora[recipe.data.train_entries()[0].corpus]
        return with_defaults(recipe.data, fields=first_corpus.fields if recipe.family.translates else [])
    fields = tokenizer_model.signature().fields
    if fields and not recipe.family.translates:
        raise InputError("A language model cannot take over a tokenizer that has fields. Let it learn its own.")
    data = with_defaults(recipe.data, fields=fields)
    if data.fields != fields:
        raise InputError(
            f"The tokenizer that the job takes over is for these fields: {', '.join(fields) or 'none'}. "
            "Leave data.fields out."
        )
    return data


# The languages


def _choose_directions(recipe: TrainingRecipe, corpora: Manifests, base: ModelSignature | None) -> list[LanguagePair]:
    """Return the direction in which the job reads each corpus of `data.train`."""
    entries = recipe.data.train_entries()
    first_name = entries[0].corpus
    first_languages = corpora[first_name].languages
    if not recipe.family.translates:
        base_language = base.languages.target if base else None
        language = recipe.data.target_language or base_language or first_languages.target or first_languages.source
        return [LanguagePair(source="", target=language)] * len(entries)

    corpora[first_name].require_parallel(first_languages, first_name)
    if not recipe.multilingual:
        return [recipe.data.choose_direction(first_languages, base.languages if base else None)] * len(entries)
    directions = [entry.direction_of(corpora[entry.corpus].languages) for entry in entries]
    listed_directions = [direction.languages for direction in recipe.multilingual.directions]
    base_directions = base.directions if base else []
    return with_shared_tags(directions, [*listed_directions, *base_directions])


def _with_directions(settings: MultilingualSettings, corpus_directions: list[LanguagePair]) -> MultilingualSettings:
    """Return a recipe's `multilingual` with the directions of its corpora added, and with `by` chosen."""
    by_name = {str(direction.languages).lower(): direction for direction in settings.directions}
    for pair in corpus_directions:
        if pair.source and pair.target:  # a monolingual corpus is refused later, under its name
            by_name.setdefault(str(pair).lower(), DirectionSettings(source=pair.source, target=pair.target))
    directions = list(by_name.values())
    targets = {direction.target.lower() for direction in directions}
    settings = settings.model_copy(update={"directions": directions})
    settings = with_defaults(settings, by="target" if len(targets) > 1 else "source")

    if len(directions) < 2 and all(pair.target for pair in corpus_directions):
        raise InputError(
            f"All the corpora are {corpus_directions[0]}. List one of another pair in data.train, or leave this out."
        )
    num_languages = len(settings.labels())
    if settings.by == "source" and num_languages < len(directions):
        raise InputError(
            "One source language has several targets, so it cannot tell the model which to write. Use by: target."
        )
    if num_languages > len(LANGUAGES):
        raise InputError(f"A model has room for {len(LANGUAGES)} languages, but this makes {num_languages}. Use fewer.")
    return settings


def _check_languages_are_learned(settings: MultilingualSettings, learned: list[LanguagePair]) -> None:
    """Refuse a direction whose source the model never reads, or whose target it never writes, in those it learns.

    A direction needs no corpus of its own, because the model may translate it zero-shot.
    """
    sources = {folded(pair.source) for pair in learned}
    targets = {folded(pair.target) for pair in learned}
    for direction in settings.directions:
        if folded(direction.source) not in sources:
            missing = f"from {direction.source}"
        elif folded(direction.target) not in targets:
            missing = f"into {direction.target}"
        else:
            continue
        raise InputError(f"'directions' has {direction.languages}, but no corpus translates {missing}. Leave it out.")


# The corpora


def _check_corpus(corpus: CorpusManifest, name: str, direction: LanguagePair, signature: ModelSignature) -> None:
    """Refuse a corpus that a model of this signature cannot read in this direction."""
    if not signature.translates:
        corpus.require_language(direction.target, name)
        return
    corpus.require_parallel(direction, name)
    signature.require_fields_in(corpus.fields, name)
    if corpus.fields and not corpus.languages.fits(direction):
        raise InputError(
            f"{name!r} has fields beside its source, so it cannot be turned round to {direction}. "
            "Name a corpus of that direction."
        )


def _first_corpus_sizes(data: DataSettings, corpora: Manifests, directions: list[LanguagePair]) -> list[int]:
    """Return the size of each direction's first training corpus, which is the one that pairs are held out of."""
    sizes: dict[str, int] = {}
    for entry, direction in zip(data.train_entries(), directions, strict=True):
        sizes.setdefault(str(direction).lower(), corpora[entry.corpus].size)
    return list(sizes.values())


def _choose_validation_corpora(
    data: DataSettings, corpora: Manifests, signature: ModelSignature
) -> list[tuple[str, LanguagePair]]:
    """Return each corpus of `data.valid` with the direction that it validates.

    A corpus comes a second time, reversed, if the model has the opposite direction too and that has no corpus.
    """
    by_direction: dict[str, tuple[str, LanguagePair]] = {}
    for path, name in data.valid_corpora().items():
        with errors_at(path):
            is_multilingual = len(signature.directions) > 1
            direction = corpora[name].direction_for(signature, name) if is_multilingual else signature.directions[0]
            _check_corpus(corpora[name], name, direction, signature)
            if str(direction) in by_direction:
                earlier_name, _ = by_direction[str(direction)]
                raise InputError(f"{earlier_name!r} validates {direction} already. Name one for each pair.")
        by_direction[str(direction)] = name, direction
    for name, direction in list(by_direction.values()):
        for opposite in signature.directions:
            if opposite.same_as(direction.reversed()) and not corpora[name].fields:
                by_direction.setdefault(str(opposite), (name, opposite))
    return list(by_direction.values())


# The models


def _check_base(base: ModelCheckpoint, signature: ModelSignature) -> None:
    """Refuse a base that is bound to another direction than the job's."""
    base_direction = base.manifest.languages
    if base.family.has_fixed_direction and not signature.languages.fits(base_direction):
        raise InputError(f"The base was imported for {base_direction}, but the job is {signature}. Import it again.")


def _check_reused_tokenizer(model: ModelCheckpoint, signature: ModelSignature, is_base: bool) -> None:
    """Refuse a model whose tokenizer a new network cannot use, or whose tokenizer cannot write the job's targets."""
    if not is_base and not model.family.from_scratch:
        raise InputError("The tokenizer of a model from Hugging Face cannot be reused. Tune that model instead.")
    model_signature = model.signature()
    for _, language in signature.pairs:
        reads_it = any(fits(language, source) for source, _ in model_signature.pairs)
        writes_it = any(fits(language, target) for _, target in model_signature.pairs)
        if reads_it and not writes_it and not model.tokenizer().joint:
            raise InputError(
                f"The tokenizer that the job takes over has a vocabulary for each side of {model_signature}, so it "
                f"cannot write {language}. Train a model with a tokenizer of its own."
            )


def _check_tokenizer_levels(recipe: TrainingRecipe, tokenizer_model: ModelCheckpoint | None) -> None:
    """Refuse BPE dropout with a tokenizer that has no merges, and a shortlist with one that has two vocabularies."""
    if tokenizer_model:
        is_joint = tokenizer_model.tokenizer().joint
        has_merges = tokenizer_model.tokenizer().merges
    else:
        settings = recipe.tokenizer_settings
        source, target = settings.source, settings.target or settings.source
        is_joint = settings.is_joint
        has_merges = target.kind == "bpe" or (source.kind == "bpe" and recipe.family.translates)
    if recipe.training.bpe_dropout and not has_merges:
        raise InputError(
            "training.bpe_dropout needs a side of the level bpe, in a tokenizer that Tolmach has learned. Leave it out."
        )
    if recipe.decoding.shortlist and not is_joint:
        raise InputError("decoding.shortlist needs a joint vocabulary, so that any token can be copied. Leave it out.")


def _check_teacher(
    teacher: ModelCheckpoint, recipe: TrainingRecipe, signature: ModelSignature, tokenizer_model: ModelCheckpoint | None
) -> None:
    """Refuse a teacher whose probabilities are not of the student's tokens, in the student's directions."""
    if not teacher.family.autoregressive:
        raise InputError(
            f"A {teacher.family.name} model has no probabilities of a next token. Distil it with a `translate` job."
        )
    if not tokenizer_model or not teacher.shares_tokenizer(tokenizer_model):
        raise InputError(
            "The teacher has another tokenizer, so its probabilities are of other tokens. Distil it through its "
            "translations, with a `translate` job."
        )
    teacher_directions = teacher.signature().directions
    # The order matters too, because it gives the languages their tokens.
    is_equally_long = len(teacher_directions) == len(signature.directions)
    if not is_equally_long or not all(map(LanguagePair.fits, teacher_directions, signature.directions)):
        raise InputError(f"The teacher is for {teacher.signature()}, but the job is for {signature}. Name another.")
    teacher_settings = teacher.config.multilingual
    if recipe.multilingual and teacher_settings and recipe.multilingual.by != teacher_settings.by:
        raise InputError(f"The teacher's tokens name the {teacher_settings.by}. Give multilingual.by the same.")


def _check_hints(validated: ValidatedRecipe[Any], hints: list[Hint]) -> None:
    """Refuse hints that the model could never be given or could not spell, or that its teacher has not learned."""
    if validated.will_be_raw():
        raise InputError(RAW_MODEL_HAS_NO_HINTS)
    if validated.tokenizer_model:
        tokenizer = validated.tokenizer_model.tokenizer()
        spells_targets = tokenizer.joint or not isinstance(tokenizer.source, ListVocabulary)
    else:
        settings = validated.recipe.tokenizer_settings
        spells_targets = settings.is_joint or settings.source.kind != "word"
    if not spells_targets and hints != ["context"]:
        raise InputError(
            "Matches and terms are in the target language, which this model's list of source words cannot spell. "
            "Give only 'context', or use a joint vocabulary."
        )
    if validated.teacher and (unknown := [hint for hint in hints if hint not in validated.teacher.config.hints]):
        raise InputError(
            f"The teacher reads the same sources, but has not learned these hints: {', '.join(unknown)}. "
            "Give 'hints' without them, or tune the teacher with them first."
        )
