"""The checks at submission of a recipe that trains or tunes."""

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import errors_at
from tolmach.ml.data.tokenizers.settings import CharacterLevel, SymbolLevel
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.tasks.catalog import Catalog, Installation
from tolmach.ml.tasks.checks import read_manifests
from tolmach.ml.tasks.train.images.recipe import ImageRecipe
from tolmach.ml.tasks.train.recipe import RecipeT, TrainingRecipe, TrainRecipe
from tolmach.ml.tasks.train.validation import ValidatedRecipe, validate_recipe

NEW_MODEL = "The job's model"  # at the start of a message, in place of the name of a model that does not exist yet


def validate_with_inputs(recipe: RecipeT, catalog: Catalog) -> ValidatedRecipe[RecipeT]:
    """Hold the recipe against the corpora and the models that it names, as its job will when it starts."""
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


def check_text_training(recipe: TrainRecipe, installation: Installation) -> ValidatedRecipe[TrainRecipe]:
    """Refuse a recipe for a new model of text that does not suit its inputs or the workers' memory."""
    validated = validate_with_inputs(recipe, installation)
    with errors_at("model"):
        check_memory(validated.recipe, recipe.count_parameters(), installation)
    return validated


def check_image_training(recipe: ImageRecipe, installation: Installation) -> None:
    """Refuse a recipe for a model of images that does not suit its corpora or the workers' memory."""
    recipe.fitted(read_manifests(recipe, installation))
    with errors_at("model"):
        check_memory(recipe, recipe.count_parameters(), installation)


def will_be_raw(validated: ValidatedRecipe[TrainingRecipe], catalog: Catalog) -> bool:
    """Return the value that `decoding.raw` will resolve to, once the job has its tokenizer."""
    recipe = validated.recipe
    if recipe.decoding.raw is not None:
        return recipe.decoding.raw
    if recipe.tokenizer_from:
        return not ModelCheckpoint(catalog.model(recipe.tokenizer_from).folder).tokenizer().reads_prose
    levels = [recipe.tokenizer_settings.source, recipe.tokenizer_settings.target]
    return bool(validated.scope.fields) or any(isinstance(level, CharacterLevel | SymbolLevel) for level in levels)
