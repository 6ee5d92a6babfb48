"""`tolmach memories`, and the options of other commands that concern memories."""

import json

import pytest
from typer.testing import CliRunner

from tests.support.service import only_on
from tolmach.api.memories.schemas import MAX_ENTRIES
from tolmach.cli.main import app

pytestmark = only_on("sqlite")


@pytest.fixture
def run(service):
    """Run a command in this process, which spares a second for each, and return what it prints."""

    def run(*arguments):
        environment = {"TOLMACH_HOME": str(service.home)}
        result = CliRunner().invoke(app, list(map(str, arguments)), env=environment, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def test_a_memory_from_its_files_to_its_export(service, trained, run, tmp_path):
    (catalogue := tmp_path / "en.po").write_text(
        'msgctxt "menu"\nmsgid "Öffnen"\nmsgstr "Open"\n\n#, fuzzy\nmsgid "Zu"\nmsgstr "To"\n', encoding="utf-8"
    )
    added = run("memories", "add", "shop", catalogue, "--source", "de", "--target", "en")
    assert added.startswith("shop: 1 entry, de to en.")
    assert "1 fuzzy" in added
    (table := tmp_path / "many.tsv").write_text("".join(f"Zeile {n}\tLine {n}\n" for n in range(MAX_ENTRIES + 1)))
    assert run("memories", "fill", "shop", table).startswith(f"shop: {MAX_ENTRIES + 2:,} entries")  # by the worker

    run("memories", "set", "shop", "Öffnen", "Opening")
    translated = service.run("translate", "toy", "--memory", "shop", "--context", "menu", stdin="Öffnen\n".encode())
    assert translated.stdout == "Open\n"
    assert "Opening" in run("memories", "matches", "shop", "Öffnen").splitlines()[1]
    (entry,) = json.loads(run("memories", "entries", "shop", "--search", "opening", "--json"))
    run("memories", "remove", "shop", entry["id"])

    suggestion = json.loads(run("memories", "suggest", "shop", "Ja", "\x1b[2JYes\n", "--json"))
    assert r"\x1b[2JYes\n" in run("memories", "suggestions", "shop")
    run("memories", "accept", "shop", suggestion["id"], "--target", "Yes")
    key = json.loads(run("keys", "create", "shop", "--scope", "translate", "--memory", "shop", "--json"))
    assert key["memories"] == ["shop"]
    assert json.loads(run("keys", "memories", key["id"], "none", "--json"))["memories"] == []

    run("memories", "export", "shop", tmp_path / "shop.tmx")
    exported = (tmp_path / "shop.tmx").read_text(encoding="utf-8")
    assert exported.count("<tu ") == MAX_ENTRIES + 3
    assert "<seg>Yes</seg>" in exported
    run("memories", "default", "shop")
    assert "pair" in next(line for line in run("memories").splitlines() if line.startswith("shop"))
    run("memories", "delete", "shop")
    assert "shop" not in run("memories")
