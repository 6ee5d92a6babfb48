"""The `tune` kind of job, with its checks at submission."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tolmach.ml.attacks.settings import HardenSettings
from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.events import Report
from tolmach.ml.core.field_errors import errors_at
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.corpora.screening import Screening
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.tasks.attack.checks import check_method
from tolmach.ml.tasks.catalog import Catalog, Installation, JobRecords, StoredJob
from tolmach.ml.tasks.checks import check_test_corpus
from tolmach.ml.tasks.gate.checks import check_gate
from tolmach.ml.tasks.gate.comparison import advance_gate, gate_screening
from tolmach.ml.tasks.gate.exposure import exposure_of, require_unseen
from tolmach.ml.tasks.parent import ParentJob
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.tasks.result import JsonObject
from tolmach.ml.tasks.task import ScoreOrigin
from tolmach.ml.tasks.train.checks import NEW_MODEL, ValidatedRecipe
from tolmach.ml.tasks.train.recipe import BYTES_PER_VALUE
from tolmach.ml.tasks.train.task import TrainingTask, check_memory, validate_with_inputs
from tolmach.ml.tasks.tune.gains import MAX_CORPORA, tune_on_gains
from tolmach.ml.tasks.tune.hardening_report import MIN_REPORT_SENTENCES, advance_report, report_screening
from tolmach.ml.tasks.tune.inheritance import read_training_recipe
from tolmach.ml.tasks.tune.recipe import TuneRecipe
from tolmach.ml.tasks.tune.result import TuneResult
from tolmach.ml.training.checkpoints.checkpoint import WEIGHTS

if TYPE_CHECKING:
    from tolmach.ml.training.distributed.process_group import ProcessGroup


class TuneTask(TrainingTask[TuneRecipe, TuneResult]):
    """Trains a model further. After the training come the report of a hardening, and then the gate."""

    recipe_types = (TuneRecipe,)
    result_type = TuneResult
    model_corpora_use = "copy"  # it replays its base's pairs, and validates on them
    activity = "Tuning"

    def max_new_corpora(self, recipe: TuneRecipe) -> int:
        return MAX_CORPORA if recipe.data.memory else 0

    def complete(self, recipe: TuneRecipe, installation: Installation) -> JsonObject:
        return tune_on_gains(recipe, recipe.data.memory, installation) if recipe.data.memory else {}

    def check(self, recipe: TuneRecipe, installation: Installation) -> ModelSignature:
        validated = _check_tuning(recipe, installation)
        if recipe.gate:
            check_gate(recipe.gate, recipe, validated, installation)
        if recipe.harden:
            direction = _check_hardening(recipe.harden, recipe, validated.signature, installation)
            exposure = exposure_of(recipe, [], installation)
            with errors_at("harden.test"):
                folder = installation.corpus_folder(recipe.report_corpus)
                require_unseen(recipe.report_corpus, folder, direction, exposure, MIN_REPORT_SENTENCES)
        return validated.signature

    def check_trial(self, recipe: TuneRecipe, installation: Installation) -> ValidatedRecipe[TuneRecipe]:
        validated = _check_tuning(recipe, installation)
        if recipe.harden:
            _check_hardening(recipe.harden, recipe, validated.signature, installation)
        return validated

    def run(self, recipe: TuneRecipe, plan: Plan, report: Report, process_group: "ProcessGroup") -> TuneResult | None:
        from tolmach.ml.tasks.tune.run import Tuning

        return Tuning(plan, report, process_group).run(recipe)

    def has_children(self, recipe: TuneRecipe, is_child: bool) -> bool:
        # A sweep's trial and a hardening's control are not worth a report of their own.
        return recipe.has_gate or (recipe.harden is not None and not is_child)

    def advance(self, recipe: TuneRecipe, parent: ParentJob) -> bool:
        has_report = "hardening" in resolved_value(parent.job.result)
        if recipe.harden and not has_report:
            has_report = advance_report(recipe.harden, recipe, parent)
            if not has_report:
                return False
        return advance_gate(recipe.gate, recipe, parent) if recipe.gate else True

    def child_screening(
        self, recipe: TuneRecipe, parent: StoredJob, child: StoredJob, catalog: Catalog
    ) -> Screening | None:
        return gate_screening(recipe, parent, child, catalog) or report_screening(recipe, parent, child, catalog)

    def score_origin(self, job: StoredJob, records: JobRecords) -> ScoreOrigin:
        origin = super().score_origin(job, records)
        if not (job.resolved_recipe or job.recipe).get("harden"):
            return origin
        validation = resolved_value(origin.validation)
        description = f"{validation.description}, as the mean of clean and attacked"
        return ScoreOrigin(origin.metric, replace(validation, description=description, is_comparable=False))

    def file_languages(self, recipe: TuneRecipe, names_its_languages: Callable[[str], bool]) -> LanguagePair | None:
        if recipe.data.source_language and recipe.data.target_language:
            return LanguagePair(source=recipe.data.source_language, target=recipe.data.target_language)
        return None

    def base_corpora(self, recipe: TuneRecipe, base: Path) -> tuple[list[str], list[str]]:
        base_recipe = read_training_recipe(ModelCheckpoint(base))
        if base_recipe is None:
            return [], []
        replayable = [] if recipe.tuning.replay == 0 else [entry.corpus for entry in base_recipe.learned_corpora()]
        return replayable, base_recipe.used_for("validate")


def _check_tuning(recipe: TuneRecipe, installation: Installation) -> ValidatedRecipe[TuneRecipe]:
    """Refuse a recipe that does not suit its base, its corpora or the workers' memory."""
    validated = validate_with_inputs(recipe, installation)
    weights = installation.model(recipe.base).folder / WEIGHTS
    num_parameters = weights.stat().st_size // BYTES_PER_VALUE  # the file holds little else
    with errors_at("base"):
        check_memory(validated.recipe, num_parameters, installation)
    return validated


def _check_hardening(
    settings: HardenSettings, recipe: TuneRecipe, signature: ModelSignature, catalog: Catalog
) -> LanguagePair:
    """Refuse a hardening whose methods or test corpus do not suit the model. Return the direction of its report."""
    direction = check_test_corpus(catalog, "harden.test", recipe.report_corpus, {NEW_MODEL: signature})
    with errors_at("harden.method"):
        check_method(catalog, settings.method, recipe.base, for_text=True)
    if settings.attack:
        with errors_at("harden.attack"):
            check_method(catalog, settings.attack, recipe.base, for_text=True)
    return direction


TUNE = TuneTask()
