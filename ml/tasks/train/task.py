"""The `train` kind of job with its checks at submission, and what `tune` shares with it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Report
from tolmach.ml.core.field_errors import errors_at
from tolmach.ml.core.language_pair import NO_LANGUAGES, LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.corpora.screening import Screening
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.tasks.catalog import Catalog, Installation, JobRecords, StoredJob
from tolmach.ml.tasks.checks import read_manifests
from tolmach.ml.tasks.gate.checks import check_gate
from tolmach.ml.tasks.gate.comparison import advance_gate, gate_screening
from tolmach.ml.tasks.gate.result import without_gate_text
from tolmach.ml.tasks.parent import ParentJob
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.tasks.result import JsonObject, with_empty_lists
from tolmach.ml.tasks.task import ResultT, ScoreOrigin, Task, ValidationData, ValidationPart
from tolmach.ml.tasks.train.checks import ValidatedRecipe, validate_recipe
from tolmach.ml.tasks.train.images.recipe import ImageRecipe, is_for_images
from tolmach.ml.tasks.train.recipe import RecipeT, TrainingRecipe, TrainRecipe
from tolmach.ml.tasks.train.result import TrainResult
from tolmach.ml.training.settings import WandbSettings

if TYPE_CHECKING:
    from tolmach.ml.training.distributed.process_group import ProcessGroup

TrainingRecipeT = TypeVar("TrainingRecipeT", bound=TrainingRecipe | ImageRecipe)

_VALIDATION_IN_WORDS: dict[ValidationPart, str] = {
    "whole": "{amount} of {corpora}",
    "half": "{amount} of the validation half of {corpora}",
    "held_out": "{amount} held out of {corpora}",
    "trained_on": "{amount} of {corpora}, which it trained on",
}


class TrainingTask(Task[TrainingRecipeT, ResultT]):
    """A kind of job that runs the training loop on a model. A sweep can run it as its trials."""

    slow_imports = ("torch._dynamo",)  # which any optimiser loads
    has_text_in_trainer_state = False
    step_unit = "update"

    def wandb_settings(self, recipe: TrainingRecipeT) -> WandbSettings | None:
        return recipe.reporting.wandb

    def allows_several_processes(self, recipe: TrainingRecipeT) -> bool:
        return True

    def score_origin(self, job: StoredJob, records: JobRecords) -> ScoreOrigin:
        # As JSON, so that a job is still listed if its recipe would no longer be accepted.
        recipe = job.resolved_recipe or job.recipe
        result = job.result or {}
        metric = result.get("best", {}).get("metric", recipe.get("training", {}).get("selection_metric"))
        return ScoreOrigin(metric, _describe_validation(job, records))

    def without_text(self, result: JsonObject) -> JsonObject:
        return without_gate_text(with_empty_lists(result, "examples"))  # of the pairs that cleaning has dropped


class TrainTask(TrainingTask[TrainRecipe | ImageRecipe, TrainResult]):
    """Trains a new model. The modality of the model's family chooses between a recipe for text and one for images."""

    recipe_types = (TrainRecipe, ImageRecipe)
    result_type = TrainResult
    model_corpora_use = "none"
    activity = "Training"

    def recipe_type_for(self, document: JsonObject) -> type[TrainRecipe | ImageRecipe]:
        return ImageRecipe if is_for_images(document) else TrainRecipe

    def check(self, recipe: TrainRecipe | ImageRecipe, installation: Installation) -> ModelSignature:
        if isinstance(recipe, ImageRecipe):
            recipe.validated(read_manifests(recipe, installation))
            with errors_at("model"):
                check_memory(recipe, recipe.count_parameters(), installation)
            return ModelSignature.of_images()
        validated = _check_text_training(recipe, installation)
        if recipe.gate:
            check_gate(recipe.gate, recipe, validated, installation)
        return validated.signature

    def check_trial(self, recipe: TrainRecipe | ImageRecipe, installation: Installation) -> ValidatedRecipe[Any]:
        assert isinstance(recipe, TrainRecipe)  # a sweep takes no recipe for images
        return _check_text_training(recipe, installation)

    def run(
        self, recipe: TrainRecipe | ImageRecipe, plan: Plan, report: Report, process_group: "ProcessGroup"
    ) -> TrainResult | None:
        if isinstance(recipe, ImageRecipe):
            from tolmach.ml.tasks.train.images.run import train_images

            return train_images(recipe, plan, report, process_group)

        from tolmach.ml.tasks.train.run import TrainingFromScratch

        return TrainingFromScratch(plan, report, process_group).run(recipe)

    def has_children(self, recipe: TrainRecipe | ImageRecipe, is_child: bool) -> bool:
        return recipe.has_gate

    def advance(self, recipe: TrainRecipe | ImageRecipe, parent: ParentJob) -> bool:
        if isinstance(recipe, TrainRecipe) and recipe.gate:
            return advance_gate(recipe.gate, recipe, parent)
        return True

    def child_screening(
        self, recipe: TrainRecipe | ImageRecipe, parent: StoredJob, child: StoredJob, catalog: Catalog
    ) -> Screening | None:
        return gate_screening(recipe, parent, child, catalog)

    def file_languages(
        self, recipe: TrainRecipe | ImageRecipe, names_its_languages: Callable[[str], bool]
    ) -> LanguagePair:
        if isinstance(recipe, ImageRecipe):
            return NO_LANGUAGES
        languages = LanguagePair(source=recipe.data.source_language or "", target=recipe.data.target_language or "")
        if languages.source and languages.target:
            return languages
        if languages.target and not recipe.family.translates:
            return languages.reversed()  # monolingual text has only a source
        if all(map(names_its_languages, recipe.named_corpora().values())):
            return languages
        if recipe.multilingual:
            raise InputError("Give each corpus its source_language and target_language, in PATH.options.yaml.")
        fields = "data.source_language and data.target_language" if recipe.family.translates else "data.target_language"
        raise InputError(f"Give the recipe {fields}: the endings of its files.")


def _check_text_training(recipe: TrainRecipe, installation: Installation) -> ValidatedRecipe[TrainRecipe]:
    """Refuse a recipe for a new model of text that does not suit its inputs or the workers' memory."""
    validated = validate_with_inputs(recipe, installation)
    with errors_at("model"):
        check_memory(validated.recipe, recipe.count_parameters(), installation)
    return validated


def validate_with_inputs(recipe: RecipeT, catalog: Catalog) -> ValidatedRecipe[RecipeT]:
    """Look up the corpora and the models that a recipe names, and validate it against them as its job will."""
    manifests = read_manifests(recipe, catalog)
    models = {name: ModelCheckpoint(catalog.model(name).folder) for name in recipe.named_models().values()}
    return validate_recipe(recipe, manifests, models)


def check_memory(recipe: TrainingRecipe | ImageRecipe, parameters: int, installation: Installation) -> None:
    """Raise `InputError` if no worker has the memory to train so many parameters. If in doubt, let the job try."""
    needed = parameters * recipe.bytes_per_parameter
    available = installation.most_memory(recipe.resources)
    if available is not None and needed > available:
        raise InputError(
            f"This model has about {parameters / 1e6:,.0f} million parameters, and training them takes at least "
            f"{needed / 1e9:,.1f} GB in each process, but no worker has more than {available / 1e9:,.1f} GB for one. "
            "Make it smaller, or add a larger worker."
        )


def _describe_validation(job: StoredJob, records: JobRecords) -> ValidationData:
    """Return the examples on which a job that trains or tunes has scored its checkpoints."""
    recipe = job.resolved_recipe or job.recipe
    result = job.result or {}
    size = result.get("valid_pairs") or result.get("valid_images")
    part: ValidationPart
    if corpora := records.corpora_used_for(job.id, "validate"):
        part = "half" if records.halved_corpora(job.id) else "whole"
        if part == "whole" and size is None and len(corpora) == 1:
            size = records.corpus_size(corpora[0])
    else:
        held_out = recipe["data"].get("held_out_pairs", recipe["data"].get("held_out_images"))
        part = "trained_on" if held_out == 0 else "held_out"
        size = size or held_out or None
        corpora = records.corpora_used_for(job.id, "train")
        if not recipe.get("multilingual"):  # only each direction's first corpus has pairs held out
            corpora = corpora[:1]

    unit = "image" if is_for_images(recipe) else "sentence"
    units = unit if size == 1 else f"{unit}s"
    amount = units if size is None else f"{size:,} {units}"
    description = _VALIDATION_IN_WORDS[part].format(amount=amount, corpora=", ".join(corpora))
    learned_pairs = result.get("learned_valid_pairs")
    if learned_pairs and part != "trained_on":
        description += f", of which it trained on {learned_pairs:,}"
    if recipe.get("hints"):
        description += ", with hints"
    is_comparable = part in {"whole", "half"} and not learned_pairs and not recipe.get("hints")
    bleu_tokenizer = recipe.get("validation", {}).get("bleu_tokenizer")
    return ValidationData(corpora, part, size, description, is_comparable, bleu_tokenizer)


TRAIN = TrainTask()
