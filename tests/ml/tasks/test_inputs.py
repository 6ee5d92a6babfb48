"""What a recipe names. Deletions, keys and plans all rest on this list."""

import pytest

from tolmach.ml.tasks.table import RECIPE

TRAINED = {"kind": "trained", "job": "agent"}
GATE = {
    "better_on": "new",
    "keeps": [{"corpus": "old", "max_loss": 1}],
    "withstands": [{"corpus": "noisy", "method": TRAINED}],
    "glossary": "terms",
}
TUNING = {"kind": "tune", "name": "m", "base": "b:2", "data": {"train": ["one", "two"], "valid": "val"}}


def inputs(document):
    """Return the type, the name and the use of each input, and whether it is for children, by its path."""
    items = list(RECIPE.validate_python(document).inputs())
    assert len({item.path for item in items}) == len(items)
    return {item.path: (item.type, item.name, item.use, item.for_children) for item in items}


def test_a_tuning_names_what_its_report_and_its_gate_will_read():
    assert inputs(TUNING | {"gate": GATE, "harden": {"method": TRAINED, "attack": TRAINED}}) == {
        "name": ("model", "m", "make", False),
        "base": ("model", "b:2", "base", False),
        "data.train.0.corpus": ("corpus", "one", "train", False),
        "data.train.1.corpus": ("corpus", "two", "train", False),
        "data.valid": ("corpus", "val", "validate", False),
        "harden.test": ("corpus", "val", "report", True),
        "harden.method.job": ("job", "agent", "read", False),
        "harden.attack.job": ("job", "agent", "read", True),
        "gate.better_on": ("corpus", "new", "gate", True),
        "gate.keeps.0.corpus": ("corpus", "old", "gate", True),
        "gate.withstands.0.corpus": ("corpus", "noisy", "gate", True),
        "gate.withstands.0.method.job": ("job", "agent", "read", True),
        "gate.glossary": ("glossary", "terms", "read", True),
    }


def test_a_sweep_pins_the_models_of_its_trials_and_leaves_them_the_rest():
    search = {"model.dropout": {"choices": [0, 0.1]}}
    trial = TUNING | {"data": {"train": "one", "valid": "val"}, "harden": {}}
    assert inputs({"kind": "sweep", "name": "best", "recipe": trial, "search": search}) == {
        "name": ("model", "best", "make", False),
        "recipe.base": ("model", "b:2", "base", False),
        "recipe.data.train": ("corpus", "one", "train", True),
        "recipe.data.valid": ("corpus", "val", "validate", True),
        "recipe.harden.test": ("corpus", "val", "read", True),
    }


@pytest.mark.parametrize(
    ("document", "input_type", "expected"),
    [
        (TUNING | {"gate": GATE}, "glossary", {}),
        (TUNING | {"gate": GATE}, "model", {"base": "b:2"}),
        ({"kind": "translate", "name": "made", "model": "m", "data": {"text": "t"}}, "corpus", {"data.text": "t"}),
        (
            {"kind": "evaluate", "models": ["m", {"name": "rival", "file": "f"}], "data": {"test": "t"}},
            "file",
            {"models.1.file": "f"},
        ),
    ],
)
def test_a_job_itself_reads_neither_what_it_makes_nor_what_is_for_its_children(document, input_type, expected):
    assert RECIPE.validate_python(document).named(input_type) == expected
