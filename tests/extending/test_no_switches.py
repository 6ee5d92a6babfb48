"""Only a family's or a kind's own folder may ask for its name or its class. Other code asks the table."""

import ast
import re
from pathlib import Path

import pytest

from tests.support.service import ROOT
from tolmach.ml.families.table import FAMILIES
from tolmach.ml.tasks.table import TASKS

# Migrations are left out, because each is frozen with the names of its own day.
SOURCE_FOLDERS = ("api", "cli", "ml", "scheduler", "sdk", "store", "workers")


def folder_of(member):
    """Return the folder of a table's member, such as ml/tasks/train."""
    return Path(*member.partition(":")[0].split(".")[1:-1])


def classes_in(folder):
    for path in (ROOT / folder).rglob("*.py"):
        yield from re.findall(r"^class (\w+)", path.read_text(encoding="utf-8"), re.MULTILINE)


def questions(source, attribute):
    """Yield the line and the name of each class that the source tests for, and each text it compares `attribute` to."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in {"isinstance", "issubclass"}:
            yield from ((node.lineno, name) for name in re.findall(r"\w+", ast.unparse(node.args[1])))
        elif isinstance(node, ast.MatchClass):
            yield node.lineno, ast.unparse(node.cls)
        elif is_comparison(node) and re.search(rf"\b{attribute}\b", subject_of(node)):
            yield from ((node.lineno, inner.value) for inner in ast.walk(node) if isinstance(inner, ast.Constant))


def is_comparison(node):
    is_sql = isinstance(node, ast.Call) and ast.unparse(node.func).endswith((".in_", ".not_in", ".filter_by"))
    return is_sql or isinstance(node, ast.Compare | ast.Match)


def subject_of(comparison):
    return ast.unparse(comparison.subject if isinstance(comparison, ast.Match) else comparison)


@pytest.mark.parametrize(("table", "attribute"), [(FAMILIES, "family"), (TASKS, "kind")], ids=["families", "kinds"])
def test_no_other_folder_asks_for_a_name_or_a_class(table, attribute):
    homes = {name: folder_of(member) for name, member in table.items()}
    homes |= {name: folder for folder in set(homes.values()) for name in classes_in(folder)}
    paths = [path.relative_to(ROOT) for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*.py")]
    switches = [
        f"{path}:{line} asks for {name}"
        for path in paths
        for line, name in questions((ROOT / path).read_text(encoding="utf-8"), attribute)
        if name in homes and not path.is_relative_to(homes[name])
    ]
    assert switches == []


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("if recipe.kind == 'tune': pass", "tune"),
        ("if document['kind'] not in {'train', 'tune'}: pass", "tune"),
        ("select(Job).where(Job.kind.in_(['sweep']))", "sweep"),
        ("match job.kind:\n    case 'attack': pass", "attack"),
        ("match recipe:\n    case TuneRecipe(): pass", "TuneRecipe"),
        ("isinstance(recipe, TrainRecipe | TuneRecipe)", "TuneRecipe"),
    ],
)
def test_such_a_question_would_be_seen(source, name):
    assert name in [asked for _, asked in questions(source, "kind")]


def dashboard_questions(source):
    """Return the names that TypeScript source compares with a kind or a family."""
    subject = r"[\w.]*\b(?:kind|family)"
    compared = re.findall(rf'{subject} [!=]== "(\w+)"', source)
    listed = re.findall(rf"\[([^][]*)\]\.includes\({subject}\)", source)
    return [*compared, *re.findall(r'"(\w+)"', "".join(listed))]


def test_the_dashboard_asks_its_table_of_kinds():
    assert dashboard_questions('job.kind !== "tune" && ["sweep"].includes(job.kind)') == ["tune", "sweep"]
    switches = [
        f"{path.relative_to(ROOT)} asks for {name}"
        for path in (ROOT / "frontend" / "src").rglob("*.ts*")
        for name in dashboard_questions(path.read_text(encoding="utf-8"))
        if name in TASKS or name in FAMILIES
    ]
    assert switches == []
