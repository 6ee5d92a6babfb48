"""A checkpoint that holds a model: its config, its tokenizer and its network. Only the network loads torch."""

import copy
import json
import shutil
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import RootModel, ValidationError

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import FieldErrors
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.languages.case_tables import CaseTables, load_case_tables
from tolmach.ml.data.tokenizers.shortlist import Shortlist
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.families.config import ImageModelConfig, ModelConfig, TextModelConfig
from tolmach.ml.families.family import TextFamily
from tolmach.ml.families.table import get_family
from tolmach.ml.training.checkpoints.checkpoint import (
    CASE_TABLES,
    CONFIG,
    RECIPE,
    SHORTLIST,
    TOKENIZER,
    WEIGHTS,
    Checkpoint,
    new_checkpoint,
)
from tolmach.ml.training.objectives.settings import ObjectiveSettings

if TYPE_CHECKING:
    from tolmach.ml.families.images.network import ImageNetwork
    from tolmach.ml.nn.network import Network, TextNetwork

_CONFIG_CLASSES: dict[str, type[ModelConfig]] = {"text": TextModelConfig, "image": ImageModelConfig}


class ModelCheckpoint(Checkpoint):
    """A checkpoint of a model of any family. Each part is read when it is first asked for."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._tokenizer: Tokenizer | None = None

    @cached_property
    def any_config(self) -> ModelConfig:
        """The model's description, whatever its modality. Raises `InputError` if it is malformed."""
        try:
            return self._read_config()
        except ValidationError as error:
            reason = str(FieldErrors(error.errors()))
        except (ValueError, LookupError, TypeError, AttributeError):  # not JSON, or without the sections of a model
            reason = "They describe no model."
        raise InputError(f"These files do not make a model that Tolmach can read. {reason} Export the model again.")

    def _read_config(self) -> ModelConfig:
        if CONFIG in self.manifest.sha256:
            document = json.loads(self.verified(CONFIG).read_bytes())
        else:
            document = _config_of_format_1(json.loads(self.verified(RECIPE).read_bytes()), self.folder.name)
        return _CONFIG_CLASSES[get_family(document["model"]["family"]).modality].model_validate(document)

    @property
    def config(self) -> TextModelConfig:
        """The description of a model of text. Raises `InputError` for any other."""
        if not isinstance(self.any_config, TextModelConfig):
            raise InputError("That is a model of images, which neither translates nor can be tuned. Name one of text.")
        return self.any_config

    @property
    def image_config(self) -> ImageModelConfig:
        """The description of a model of images. Raises `InputError` for any other."""
        if not isinstance(self.any_config, ImageModelConfig):
            raise InputError("That is a model of text. Name one of images.")
        return self.any_config

    @property
    def family(self) -> TextFamily[Any]:
        """The family of a model of text. Raises `InputError` for any other."""
        return self.config.family

    def signature(self) -> ModelSignature:
        """Return what the model takes and gives: its modality, its directions and its fields."""
        if not isinstance(self.any_config, TextModelConfig):
            return ModelSignature.of_images()
        if not self.family.translates:
            return ModelSignature.of_language_model(self.manifest.languages.target)
        multilingual = self.config.multilingual
        directions = [direction.languages for direction in multilingual.directions] if multilingual else []
        return ModelSignature.of_translator(directions or [self.manifest.languages], self.config.fields)

    def tokenizer(self) -> Tokenizer:
        """Return the tokenizer, which is loaded only once because an imported one takes a while."""
        if self._tokenizer is None:
            self._tokenizer = self.family.load_tokenizer(self.verified(TOKENIZER).read_bytes())
        return self._tokenizer

    def shortlist(self) -> Shortlist | None:
        """Return the model's vocabulary shortlist, if it is served with one."""
        if not self.config.decoding.shortlist:
            return None
        return Shortlist.load(self.verified(SHORTLIST), len(self.tokenizer()))

    def case_tables(self) -> CaseTables:
        """Return its truecasing tables by language. An imported model has none, nor has one of release 0.1.0."""
        return load_case_tables(self.verified(CASE_TABLES)) if CASE_TABLES in self.manifest.sha256 else {}

    def with_direction(self, direction: LanguagePair) -> Self:
        """Return a view of a multilingual model that has only this direction, and whose tokenizer marks it."""
        multilingual = self.config.multilingual
        if not multilingual:
            return self
        view = copy.copy(self)
        view.manifest = self.manifest.model_copy(update={"languages": direction})
        view._tokenizer = self.tokenizer().for_language(multilingual.token(direction))
        return view

    def verify_parts(self) -> None:
        """Read all that serving needs but the weights, and raise if any of it is missing or malformed."""
        if isinstance(self.any_config, TextModelConfig):
            if self.config.decoding.max_length_ratio is None:
                raise ValueError("it has no decoding.max_length_ratio.")
            self.tokenizer()
            self.shortlist()
            self.case_tables()

    def build_network(self) -> "Network":
        """Return the network of a model of any modality, with random weights."""
        if isinstance(self.any_config, TextModelConfig):
            return self.config.build_network(self.tokenizer())
        return self.any_config.build_network()

    def copy_for_serving(self, folder: Path) -> "ModelCheckpoint":
        """Write a copy without the trainer's state, in the current format, and return it."""
        recipe = RootModel[Any](json.loads(self.verified(RECIPE).read_bytes()))
        files = [WEIGHTS, *(name for name in (TOKENIZER, SHORTLIST, CASE_TABLES) if name in self.manifest.sha256)]
        languages = self.manifest.languages
        with new_checkpoint(folder, recipe, None, languages, self.metadata(), config=self.any_config) as draft:
            for name in files:
                shutil.copyfile(self.verified(name), draft / name)
        return ModelCheckpoint(folder)


def load_network(checkpoint: ModelCheckpoint) -> "TextNetwork":
    """Return the network of a model of text with its stored weights, on the CPU and in evaluation mode."""
    from tolmach.ml.training.checkpoints.weights import load_weights

    network = checkpoint.config.build_network(checkpoint.tokenizer())
    load_weights(network, checkpoint.verified(WEIGHTS))
    return network.eval()


def load_image_network(checkpoint: ModelCheckpoint) -> "ImageNetwork":
    """Return the network of a model of images with its stored weights, on the CPU and in evaluation mode."""
    from tolmach.ml.training.checkpoints.weights import load_weights

    network = checkpoint.image_config.build_network()
    load_weights(network, checkpoint.verified(WEIGHTS))
    return network.eval()


def _config_of_format_1(recipe: dict[str, Any], checkpoint_name: str) -> dict[str, Any]:
    """Return the `config.json` that a checkpoint of format 1 lacks, from the resolved recipe that it holds.

    This reads a format that no longer changes, so it knows each kind of job by the sections that its recipe had.
    """
    if "method" in recipe:  # an attack, whose agent has no config in any format
        raise InputError(f"Checkpoint {checkpoint_name} holds an attack's agent, and no model that translates.")
    if "data" not in recipe:  # an import from Hugging Face. A model of Tolmach's own kept the recipe that trained it.
        return {"model": {"family": "pretrained"}, "decoding": recipe["decoding"]}

    model, data, objective = recipe["model"], recipe["data"], recipe.get("objective", {})
    family = get_family(model.get("family", "transformer"))
    # The section listed the settings of all families.
    settings = {name: value for name, value in model.items() if name in family.settings_class.model_fields}
    settings["family"] = family.name
    if family.modality == "image":
        return {"model": settings, "shape": data["shape"], "labels": data["labels"]}
    return {
        "model": settings,
        "output_alpha": ObjectiveSettings(likelihood=objective.get("likelihood")).alpha,
        "multilingual": recipe.get("multilingual"),
        "has_language_head": objective.get("language") is not None,
        "fields": data.get("fields") or [],
        "tags": data.get("tags", []),
        "decoding": recipe["decoding"],
        "learned_placeholders": recipe["training"].get("placeholder_rate") != 0,
        "hardened": recipe.get("harden") is not None,
    }
