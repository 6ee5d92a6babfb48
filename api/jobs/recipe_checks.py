"""Every check of a recipe that needs the database, and can be made before a worker is troubled."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from tolmach.api.glossaries.selection import GlossaryPins
from tolmach.api.jobs.attack_checks import check_method, check_replay
from tolmach.api.jobs.gate_checks import exposure_of, require_unseen
from tolmach.api.jobs.memory_check import check_memory
from tolmach.api.translation.selection import signature_of
from tolmach.ml.attacks.settings import ReplayedAttack
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import errors_at
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.corpora.corpus import Corpus, CorpusManifest
from tolmach.ml.data.corpora.screening import MIN_GATE_SENTENCES, Exposure
from tolmach.ml.data.tokenizers.settings import CharacterLevel, SymbolLevel
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.families.family import TextFamily
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.rescoring import require_rescorer
from tolmach.ml.tasks.attack.recipe import AttackRecipe
from tolmach.ml.tasks.evaluate.recipe import EvaluateRecipe, check_test
from tolmach.ml.tasks.gate.settings import GateSettings
from tolmach.ml.tasks.pipeline_settings import PipelineSettings
from tolmach.ml.tasks.sweep.recipe import SweepRecipe
from tolmach.ml.tasks.table import Recipe
from tolmach.ml.tasks.train.images.recipe import ImageRecipe
from tolmach.ml.tasks.train.recipe import BYTES_PER_VALUE, TrainingRecipe, TrainRecipe
from tolmach.ml.tasks.train.validation import ValidatedRecipe, validate_recipe
from tolmach.ml.tasks.translate.recipe import TranslateRecipe
from tolmach.ml.tasks.tune.recipe import TuneRecipe
from tolmach.ml.training.checkpoints.checkpoint import WEIGHTS
from tolmach.store import corpora, files
from tolmach.store.artifacts import Artifacts
from tolmach.store.errors import Invalid, NotFound
from tolmach.store.model import checkpoints, models
from tolmach.store.model.models import ResolvedModel


def check(db: Session, recipe: Recipe, artifacts: Artifacts, glossaries: GlossaryPins) -> ModelSignature | None:
    """Validate a recipe, and pin its glossaries. Return the scope of the version that it adds, if it adds one now."""
    for path, file_id in recipe.named("file").items():
        with _blame(path):
            files.get(db, file_id)
    named = {}
    for path, name in recipe.named_models().items():
        with _blame(path):
            named[name] = checkpoints.pin(db, name)
    checks = _Checks(db, artifacts, named, glossaries)

    match recipe:
        case TrainRecipe() | TuneRecipe():
            return checks.verdicts(recipe, recipe, checks.training(recipe))
        case ImageRecipe():
            recipe.fitted(checks.manifests(recipe))
            with _blame("model"):
                check_memory(db, recipe, recipe.count_parameters())
            return ModelSignature.of_images()
        case SweepRecipe():
            with _blame("recipe"):
                fitted = checks.training(recipe.recipe)
                if not (fitted.valid or fitted.held_out_pairs):
                    raise InputError(
                        "The trials would be compared on pairs that they train on. Give data.valid, or "
                        "data.held_out_pairs."
                    )
                if fitted.recipe.selection_metric != recipe.recipe.selection_metric:
                    raise InputError("The trials would take their base's metric. Give training.selection_metric.")
            return checks.verdicts(recipe, recipe.recipe, fitted, "recipe.")
        case AttackRecipe():
            checks.attack(recipe)
        case EvaluateRecipe():
            checks.evaluation(recipe)
        case TranslateRecipe():
            with _blame("data.text"):
                languages = recipe.direction(checks.scope(recipe.model), checks.manifest(recipe.data.text))
            checks.search(recipe.search, recipe.model, languages)
            checks.pipeline(recipe, [recipe.model], languages)
            corpora.require_free(db, recipe.name)
    return None


@dataclass(frozen=True)
class _Checks:
    db: Session
    artifacts: Artifacts
    models: dict[str, ResolvedModel]  # by their names in the recipe
    glossaries: GlossaryPins

    def manifest(self, name: str) -> CorpusManifest:
        return Corpus(corpora.folder(self.db, name, self.artifacts)).manifest

    def scope(self, name: str) -> ModelSignature:
        return signature_of(self.models[name].version)

    def checkpoint(self, model: ResolvedModel) -> ModelCheckpoint:
        return ModelCheckpoint(self.artifacts.path(model.checkpoint.storage_key))

    def family(self, name: str) -> TextFamily[Any]:
        return self.checkpoint(self.models[name]).family

    def pipeline(self, settings: PipelineSettings, names: Iterable[str], direction: LanguagePair) -> None:
        """Refuse a glossary or a format that a request to these models could not have either."""
        with _blame("glossary" if settings.glossary else "format"):
            for name in names:
                settings.validate_model(name, self.always_raw(self.models[name]))
            if settings.glossary:
                self.glossaries.pin("glossary", settings.glossary, direction)

    def always_raw(self, model: ResolvedModel) -> bool:
        return bool(self.checkpoint(model).config.decoding.raw)

    def search(self, options: SearchOptions, model: str, direction: LanguagePair) -> None:
        with _blame("search"):
            self.family(model).check_search(options)
        if judge := options.judge:
            with _blame("search.parallel.judge"):
                require_rescorer(judge, self.family(judge).autoregressive, self.scope(judge), direction)

    def manifests(self, recipe: Recipe) -> dict[str, CorpusManifest]:
        manifests = {}
        for path, name in recipe.named_corpora().items():
            with _blame(path):
                manifests[name] = self.manifest(name)
        return manifests

    def training(self, recipe: TrainRecipe | TuneRecipe) -> ValidatedRecipe[Any]:
        folders = {name: self.artifacts.path(found.checkpoint.storage_key) for name, found in self.models.items()}
        fitted = validate_recipe(
            recipe, self.manifests(recipe), {name: ModelCheckpoint(folder) for name, folder in folders.items()}
        )
        if isinstance(recipe, TuneRecipe):
            field, parameters = "base", (folders[recipe.base] / WEIGHTS).stat().st_size // BYTES_PER_VALUE
        else:
            field, parameters = "model", recipe.count_parameters()
        with _blame(field):
            check_memory(self.db, fitted.recipe, parameters)
        return fitted

    def verdicts(
        self,
        job: TrainingRecipe | SweepRecipe,
        recipe: TrainRecipe | TuneRecipe,
        fitted: ValidatedRecipe[TrainingRecipe],
        within: str = "",
    ) -> ModelSignature:
        """Check the gate and the hardening of a job, whose mistakes would otherwise show only after the training."""
        scope, document = fitted.scope, job.model_dump(exclude_unset=True)
        base = [self.models[recipe.base]] if recipe.kind == "tune" else []
        if job.gate:
            reference = models.opponent(self.db, job.name, base[0].pinned if base else None)
            opponent = [models.resolve(self.db, reference)] if reference else []
            directions = self.gate(job.gate, fitted, opponent[0] if opponent else None)
            exposure = exposure_of(self.db, self.artifacts, document, base + opponent)
            for path, name in job.gate.corpora().items():
                self.unseen(path, name, directions[path], exposure, MIN_GATE_SENTENCES)
        if recipe.kind == "tune" and (harden := recipe.harden):
            direction = self.test(f"{within}harden.test", recipe.report_corpus, {"The job's model": scope})
            for field, method in {"method": harden.method, "attack": harden.attack or harden.method}.items():
                with _blame(f"{within}harden.{field}"):
                    check_method(self.db, self.artifacts, method, recipe.base, for_text=True)
            if job is recipe:  # a sweep's trials have no report
                exposure = exposure_of(self.db, self.artifacts, document, base)
                self.unseen("harden.test", recipe.report_corpus, direction, exposure, 1)
        return scope

    def gate(
        self, gate: GateSettings, fitted: ValidatedRecipe[TrainingRecipe], opponent: ResolvedModel | None
    ) -> dict[str, LanguagePair]:
        """Check that both models can be measured as the gate says. Return each corpus's direction, by its path."""
        rivals = {opponent.label: signature_of(opponent.version)} if opponent else {}
        rivals["The job's model"] = fitted.scope
        if len(fitted.scope.directions) == 1:  # then its own direction is the one to hold the opponent against
            rivals = dict(reversed(rivals.items()))
        directions = {path: self.test(path, name, rivals) for path, name in gate.corpora().items()}
        if gate.glossary or gate.format != "text":
            with _blame("gate.glossary" if gate.glossary else "gate.format"):
                gate.validate_model("The job's model", self.will_be_raw(fitted))
                if opponent:
                    gate.validate_model(opponent.label, self.always_raw(opponent))
                if gate.glossary:
                    for path in gate.compared_on():
                        self.glossaries.pin("gate.glossary", gate.glossary, directions[path])
        like = fitted.recipe.tokenizer_from  # a model with the new one's vocabulary
        for n, robustness in enumerate(gate.withstands):
            with _blame(f"gate.withstands.{n}.method"):
                if fitted.scope.fields:
                    raise InputError("An attack edits a sentence, so it cannot attack a model of several fields.")
                for model in [like, opponent.pinned] if opponent else [like]:
                    check_method(self.db, self.artifacts, robustness.method, model, for_text=True)
        return directions

    def unseen(self, path: str, name: str, direction: LanguagePair, exposure: Exposure, min_sentences: int) -> None:
        with _blame(path):
            require_unseen(name, corpora.folder(self.db, name, self.artifacts), direction, exposure, min_sentences)

    def will_be_raw(self, fitted: ValidatedRecipe[TrainingRecipe]) -> bool:
        """Return the `decoding.raw` that the job will resolve to, once it has its tokenizer."""
        recipe = fitted.recipe
        if recipe.decoding.raw is not None:
            return recipe.decoding.raw
        if recipe.tokenizer_from:
            return not self.checkpoint(self.models[recipe.tokenizer_from]).tokenizer().reads_prose
        levels = [recipe.tokenizer.source, recipe.tokenizer.target] if isinstance(recipe, TrainRecipe) else []
        return bool(fitted.scope.fields) or any(isinstance(level, CharacterLevel | SymbolLevel) for level in levels)

    def attack(self, recipe: AttackRecipe) -> None:
        languages = self.test("data.test", recipe.data.test, {recipe.model: self.scope(recipe.model)})
        self.search(recipe.search, recipe.model, languages)
        for path, name in recipe.named_corpora().items():
            with _blame(path):
                manifest = self.manifest(name)
                if path == "data.train":
                    manifest.require_parallel(languages, name)
                manifest.require_language(languages.source, name)
        with _blame("method"):
            if isinstance(recipe.method, ReplayedAttack):
                check_replay(self.db, recipe.method, recipe.data.test)
            check_method(self.db, self.artifacts, recipe.method, recipe.model)

    def evaluation(self, recipe: EvaluateRecipe) -> None:
        scopes = {name: self.scope(name) for name in recipe.translators().values()}
        languages = self.test("data.test", recipe.data.test, scopes)
        with _blame("search"):
            searches = recipe.searches({name: self.family(name) for name in scopes})
        for name, search in searches.items():
            self.search(search, name, languages)
        self.pipeline(recipe, scopes, languages)
        if rerank := recipe.rerank:
            with _blame("rerank.model"):
                self.scope(rerank.model).require_language_model(rerank.model, languages.target)
            if rerank.valid:
                self.test("rerank.valid", rerank.valid, scopes)
                with _blame("rerank.valid"):
                    self.manifest(rerank.valid).require_parallel(languages, rerank.valid)

    def test(self, path: str, name: str, models: dict[str, ModelSignature]) -> LanguagePair:
        with _blame(path):
            return check_test(name, self.manifest(name), models)


def _blame(field: str) -> AbstractContextManager[None]:
    """A name in a recipe that leads nowhere is a mistake in that field, not a missing page."""
    return errors_at(field, NotFound, Invalid)
