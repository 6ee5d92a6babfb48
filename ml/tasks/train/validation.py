"""A training recipe, held against the corpora and models that it names. The API and the job both do this."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import errors_at
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import fits, folded
from tolmach.ml.core.settings import with_defaults
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.batches.settings import DirectionSettings, MultilingualSettings, with_shared_tags
from tolmach.ml.data.corpora.corpus import CorpusManifest
from tolmach.ml.data.tokenizers.special_ids import LANGUAGES
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.tasks.train.conflicts import conflict
from tolmach.ml.tasks.train.data_settings import DataSettings
from tolmach.ml.tasks.train.recipe import RecipeT, TrainingRecipe

Manifests = Mapping[str, CorpusManifest]  # by the corpus's name


@dataclass(frozen=True)
class ValidatedRecipe(Generic[RecipeT]):
    recipe: RecipeT  # with what it inherits, its fields and its directions
    scope: ModelSignature
    directions: list[LanguagePair]  # in which each corpus of `data.train` is read
    valid: list[tuple[str, LanguagePair]]  # a corpus for some of the directions
    held_out_pairs: int  # of each direction's first corpus


def validate_recipe(
    recipe: RecipeT, corpora: Manifests, models: Mapping[str, ModelCheckpoint]
) -> ValidatedRecipe[RecipeT]:
    base = models[recipe.starts_from] if recipe.starts_from else None
    recipe = recipe.inherited(models)
    lender = models[recipe.tokenizer_from] if recipe.tokenizer_from else None
    data = _with_fields(recipe, corpora, lender)
    recipe = recipe.model_copy(update={"data": data})
    if reason := conflict(recipe):
        raise InputError(reason)

    paths = list(recipe.named_corpora())
    with errors_at(paths[0]):
        directions = _directions(recipe, corpora, base.signature() if base else None)
    scope = ModelSignature(
        modality="text", translates=recipe.family.translates, directions=directions[:1], fields=data.fields or []
    )
    if recipe.multilingual:
        with errors_at("multilingual"):
            several = _with_directions(recipe.multilingual, directions)
            _require_taught(several, [*directions, *(base.signature().directions if base else [])])
        recipe = recipe.model_copy(update={"multilingual": several})
        scope.directions = [own.languages for own in several.directions]
    for path, use, direction in zip(paths, data.uses(), directions, strict=False):
        with errors_at(path):
            _require_readable(corpora[use.corpus], use.corpus, direction, scope)
    with errors_at(paths[0]):
        firsts = {str(own).lower(): use for own, use in reversed(list(zip(directions, data.uses(), strict=True)))}
        held_out = data.pairs_to_hold_out([corpora[use.corpus].size for use in firsts.values()], base is not None)
    _check_models(recipe, scope, models)
    return ValidatedRecipe(recipe, scope, directions, _valid(data, corpora, scope), held_out)


def _with_fields(recipe: TrainingRecipe, corpora: Manifests, lender: ModelCheckpoint | None) -> DataSettings:
    """`lender` is the model whose tokenizer the job takes."""
    if lender and lender.signature().fields and not recipe.family.translates:
        raise InputError("A language model cannot take over a tokenizer that has fields. Let it learn its own.")
    own = corpora[recipe.data.uses()[0].corpus].fields if recipe.family.translates else []
    data = with_defaults(recipe.data, fields=lender.signature().fields if lender else own)
    if lender and data.fields != (theirs := lender.signature().fields):
        raise InputError(
            f"The tokenizer that the job takes over is for these fields: {', '.join(theirs) or 'none'}. "
            "Leave data.fields out."
        )
    return data


def _directions(recipe: TrainingRecipe, corpora: Manifests, base: ModelSignature | None) -> list[LanguagePair]:
    data = recipe.data
    own = [corpora[use.corpus].languages for use in data.uses()]
    if not recipe.family.translates:
        language = data.target_language or (base and base.languages.target) or own[0].target or own[0].source
        return [LanguagePair(source="", target=language)] * len(own)
    first_corpus = data.uses()[0].corpus
    corpora[first_corpus].require_parallel(own[0], first_corpus)
    if recipe.multilingual:
        turned = [found.reversed() if use.reverse else found for use, found in zip(data.uses(), own, strict=True)]
        listed = [direction.languages for direction in recipe.multilingual.directions]
        return with_shared_tags(turned, [*listed, *(base.directions if base else [])])
    return [data.languages(own[0], base.languages if base else None)] * len(own)


def _with_directions(settings: MultilingualSettings, wanted: list[LanguagePair]) -> MultilingualSettings:
    known = {str(own.languages).lower(): own for own in settings.directions}
    for own in wanted:
        if own.source and own.target:  # any other is refused with its corpus's name
            known.setdefault(str(own).lower(), DirectionSettings(source=own.source, target=own.target))
    directions = list(known.values())
    several_targets = len({own.target.lower() for own in directions}) > 1
    settings = with_defaults(
        settings.model_copy(update={"directions": directions}), by="target" if several_targets else "source"
    )
    if len(directions) < 2 and all(own.target for own in wanted):
        raise InputError(f"All the corpora are {wanted[0]}. List one of another pair in data.train, or leave this out.")
    if settings.by == "source" and len(settings.labels()) < len(directions):
        raise InputError("One source language has several targets, so it cannot tell the model which to write.")
    if len(settings.labels()) > len(LANGUAGES):
        raise InputError(f"A model has room for {len(LANGUAGES)} languages, but this makes {len(settings.labels())}.")
    return settings


def _require_taught(settings: MultilingualSettings, taught: list[LanguagePair]) -> None:
    """A pair needs no corpus of its own, but the model must have read the one language and written the other."""
    sources, targets = {folded(own.source) for own in taught}, {folded(own.target) for own in taught}
    for own in settings.directions:
        if folded(own.source) not in sources or folded(own.target) not in targets:
            side = f"into {own.target}" if folded(own.source) in sources else f"from {own.source}"
            raise InputError(f"'directions' has {own.languages}, but no corpus translates {side}. Leave it out.")


def _require_readable(corpus: CorpusManifest, name: str, direction: LanguagePair, scope: ModelSignature) -> None:
    if not scope.translates:
        return corpus.require_language(direction.target, name)
    corpus.require_parallel(direction, name)
    scope.require_fields_in(corpus.fields, name)
    if corpus.fields and not corpus.languages.fits(direction):
        raise InputError(f"{name!r} has fields beside its source, so it cannot be turned round to {direction}.")


def _valid(data: DataSettings, corpora: Manifests, scope: ModelSignature) -> list[tuple[str, LanguagePair]]:
    """A corpus serves each direction that it has, unless that has one that lies its way."""
    found: dict[str, tuple[str, LanguagePair]] = {}
    for path, name in data.valid_corpora().items():
        with errors_at(f"data.{path}"):
            several = len(scope.directions) > 1
            direction = corpora[name].direction_for(scope, name) if several else scope.directions[0]
            _require_readable(corpora[name], name, direction, scope)
            if str(direction) in found:
                raise InputError(f"{found[str(direction)][0]!r} validates {direction} already. Name one for each pair.")
        found[str(direction)] = name, direction
    for name, direction in list(found.values()):
        for opposite in scope.directions:
            if opposite.same_as(direction.reversed()) and not corpora[name].fields:
                found.setdefault(str(opposite), (name, opposite))
    return list(found.values())


def _check_models(recipe: TrainingRecipe, scope: ModelSignature, models: Mapping[str, ModelCheckpoint]) -> None:
    if recipe.starts_from:
        _check_base(scope, models[recipe.starts_from])
    elif recipe.tokenizer_from and not models[recipe.tokenizer_from].family.from_scratch:
        raise InputError("The tokenizer of a model from Hugging Face cannot be reused. Tune that model instead.")
    if recipe.tokenizer_from:
        _check_sides(scope, models[recipe.tokenizer_from])
    if recipe.training.bpe_dropout or recipe.decoding.shortlist:
        _check_levels(recipe, models)
    if recipe.objective.distillation:
        _check_teacher(recipe, scope, models[recipe.objective.distillation.teacher], models)


def _check_base(scope: ModelSignature, base: ModelCheckpoint) -> None:
    if base.family.has_fixed_direction and not scope.languages.fits(theirs := base.manifest.languages):
        raise InputError(f"The base was imported for {theirs}, but the job is {scope}. Import it again.")


def _check_sides(scope: ModelSignature, lender: ModelCheckpoint) -> None:
    theirs = lender.signature()
    only_read = [
        target
        for _, target in scope.pairs
        if any(fits(target, read) for read, _ in theirs.pairs)
        and not any(fits(target, written) for _, written in theirs.pairs)
    ]
    if only_read and not lender.tokenizer().joint:
        raise InputError(
            f"The tokenizer that the job takes over has a vocabulary for each side of {theirs}, so it cannot write "
            f"{only_read[0]}. Train a model with a tokenizer of its own."
        )


def _check_levels(recipe: TrainingRecipe, models: Mapping[str, ModelCheckpoint]) -> None:
    if recipe.tokenizer_from:
        tokenizer = models[recipe.tokenizer_from].tokenizer()
        joint, merges = tokenizer.joint, tokenizer.merges
    else:
        settings = recipe.tokenizer_settings
        source, target = settings.source, settings.target or settings.source
        joint = settings.is_joint
        merges = target.kind == "bpe" or (source.kind == "bpe" and recipe.family.translates)
    if recipe.training.bpe_dropout and not merges:
        raise InputError("training.bpe_dropout needs a side of the level bpe, of a model of our own. Leave it out.")
    if recipe.decoding.shortlist and not joint:
        raise InputError("decoding.shortlist needs a joint vocabulary, so that any token can be copied. Leave it out.")


def _check_teacher(
    recipe: TrainingRecipe, scope: ModelSignature, teacher: ModelCheckpoint, models: Mapping[str, ModelCheckpoint]
) -> None:
    with errors_at("objective.distillation.teacher"):
        if not teacher.family.autoregressive:
            raise InputError(
                f"A {teacher.family.name} model has no probabilities of a next token. Distil it with a `translate` job."
            )
        if not recipe.tokenizer_from or not teacher.shares_tokenizer(models[recipe.tokenizer_from]):
            raise InputError(
                "The teacher has another tokenizer, so its probabilities are of other tokens. Distil it through its "
                "translations, with a `translate` job."
            )
        theirs = teacher.signature()
        in_order = zip(theirs.directions, scope.directions, strict=False)  # which gives the languages their tokens
        if len(theirs.directions) != len(scope.directions) or not all(one.fits(other) for one, other in in_order):
            raise InputError(f"The teacher is for {theirs}, but the job is for {scope}. Name another.")
        origin, ours = teacher.config, recipe.multilingual
        if ours and origin.multilingual and ours.by != origin.multilingual.by:
            raise InputError(f"The teacher's tokens name the {origin.multilingual.by}. Give multilingual.by the same.")
