"""The manual keeps up with the code."""

import re
from typing import get_args

import pytest

from scripts.describe_recipes import reference
from tests.support.service import ROOT
from tolmach import Client
from tolmach.images import ImageOperations
from tolmach.ml.attacks.agents.settings import AgentMethod, AgentTraining, DiscriminatorSettings
from tolmach.ml.attacks.settings import Candidates, HardenSettings
from tolmach.ml.data.batches.settings import MultilingualSettings
from tolmach.ml.data.corpora.cleaning_settings import CleaningSettings
from tolmach.ml.data.corpora.options import CorpusFormat, ImportOptions
from tolmach.ml.families.flowseq.settings import FlowSettings
from tolmach.ml.families.images.settings import GaussianCode, PixelCnnSettings, WolfLevel, WolfSettings
from tolmach.ml.inference.options import ParallelSearch
from tolmach.ml.tasks.attack.recipe import AttackRecipe, Method
from tolmach.ml.tasks.gate.settings import Robustness
from tolmach.ml.tasks.parsing import parse_recipe
from tolmach.ml.tasks.table import TASKS, get_task
from tolmach.ml.tasks.train.images.recipe import ImageData
from tolmach.ml.tasks.train.recipe import TrainRecipe
from tolmach.ml.tasks.tune.recipe import TuningSettings
from tolmach.ml.training.objectives.settings import (
    DistillationSettings,
    Entmax,
    FenchelYoung,
    OnlineDistillationSettings,
    RiskSettings,
    VariationalSettings,
)
from tolmach.store.settings import ServiceSettings

PAGES = sorted((ROOT / "docs").rglob("*.md"))
REFERENCE = ROOT / "docs" / "reference" / "recipes.md"
DATA_SETS = "multi30k|tatoeba|software|g2p-fr|inflection-(de|tr|fi)"


def missing(names):
    """Return the names that no page shows as code. The generated reference does not count."""
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES if page != REFERENCE)
    return [name for name in names if f"`{name}`" not in text]


def test_every_recipe_field_setting_and_method_is_documented():
    sections = {name: getattr(field.annotation, "model_fields", ()) for name, field in TrainRecipe.model_fields.items()}
    sections["multilingual"] = MultilingualSettings.model_fields
    paths = [f"{name}.{key}" for name in sections for key in sections[name]]
    assert missing(paths) == []
    terms = (Entmax, FenchelYoung, DistillationSettings, OnlineDistillationSettings, RiskSettings)
    assert missing({name for term in terms for name in term.model_fields} - {"kind"}) == []
    recipe_types = [recipe_type for kind in TASKS if kind != "attack" for recipe_type in get_task(kind).recipe_types]
    all_fields = {name for recipe_type in recipe_types for name in recipe_type.model_fields}
    other_fields = all_fields - {"tuning", *TrainRecipe.model_fields}
    assert {"base", "repository"} <= other_fields
    assert missing([*other_fields, *(f"tuning.{name}" for name in TuningSettings.model_fields)]) == []
    assert missing([f"TOLMACH_{name.upper()}" for name in ServiceSettings.model_fields]) == []
    assert missing([name for name in dir(Client) if not name.startswith("_")]) == []


def test_every_setting_of_the_flows_is_documented():
    def fields(*classes):
        return {name for settings in classes for name in settings.model_fields} - {"kind", "family"}

    assert missing(fields(FlowSettings, VariationalSettings, ParallelSearch)) == []
    of_data = [f"data.{name}" for name in ImageData.model_fields]
    operations = [name for name in vars(ImageOperations) if not name.startswith("_")]
    of_models = fields(PixelCnnSettings, WolfSettings, WolfLevel, GaussianCode)
    assert missing([*of_data, *operations, *of_models]) == []


def test_every_import_option_and_cleaning_setting_is_documented():
    cleaning = [f"data.cleaning.{name}" for name in CleaningSettings.model_fields]
    assert missing([*cleaning, *ImportOptions.model_fields, *get_args(CorpusFormat)]) == []


def test_every_setting_of_attacks_and_hardening_is_documented():
    def fields(*classes):
        return {name for settings in classes for name in settings.model_fields} - {"kind", "name", "data", "resources"}

    untrained = [method for method in get_args(Method) if method not in get_args(AgentMethod)]
    assert missing(fields(AttackRecipe, *untrained, Candidates, HardenSettings, Robustness)) == []
    assert missing(fields(*get_args(AgentMethod), DiscriminatorSettings, AgentTraining)) == []


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda path: path.name)
def test_an_example_is_a_valid_recipe(path):
    recipe = parse_recipe(path.read_bytes())
    corpora = getattr(recipe, "recipe", recipe).named_corpora().values()
    assert corpora or recipe.kind == "import" or (recipe.kind == "tune" and recipe.data.memory)
    made = parse_recipe(path.with_name("distil-corpus.yaml").read_bytes()).name
    assert all(re.fullmatch(rf"({DATA_SETS})-(train|val|test)|{made}|pictures", name) for name in corpora)


def test_the_recipe_reference_is_current():
    assert REFERENCE.read_text(encoding="utf-8") == reference(), "Run `make reference`."


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *PAGES]:
        prose = re.sub(r"`[^`\n]*`", "code", page.read_text(encoding="utf-8"))
        for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose):
            target = page.parent / (name or page.name)
            assert target.exists(), f"{page.name} links to {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name} links to {name}#{anchor}"


@pytest.mark.parametrize("page", ["docs/internals/architecture.md", "docs/internals/extending.md", "CONTRIBUTING.md"])
def test_every_file_and_folder_that_a_page_names_exists(page):
    paths = re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", (ROOT / page).read_text(encoding="utf-8"))
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES if f"]({page.relative_to(ROOT)})" not in readme] == []
