"""The commands that the manual shows."""

import gzip
import os
import re
import shlex
import subprocess

import pytest
import typer

from tests.support.service import ROOT, TOLMACH, Service
from tolmach.cli.main import app
from tolmach.ml.tasks.parsing import parse_recipe

PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


def script_of(page):
    return "".join(re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))


def command_of(words):
    """Takes its names off the words."""
    command = typer.main.get_command(app)
    while words and words[0] in getattr(command, "commands", {}):
        command = command.commands[words.pop(0)]
    assert not (hasattr(command, "commands") and words and not words[0].startswith("-")), f"no command {words[0]}"
    return command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_that_is_shown_exists_and_takes_those_arguments(page):
    for line in re.findall(r"(?:^|[ (])tolmach ([^\n|<>)]*)", script_of(page).replace("\\\n", ""), re.MULTILINE):
        command_of(words := shlex.split(line, comments=True)).make_context("tolmach", words)
    for line in re.findall(r"`tolmach ([^`]+)`", page.read_text(encoding="utf-8")):  # these leave arguments out
        options = {name for param in command_of(line.split()).params for name in (*param.opts, *param.secondary_opts)}
        assert set(re.findall(r"--[\w-]+", line)) <= {*options, "--help"}, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_recipe_target_and_benchmark_that_is_shown_is_sound(page):
    text = page.read_text(encoding="utf-8")
    for recipe in re.findall(r"(?<=```yaml\n)kind:.*?(?=```)|(?<=echo ')\{kind:[^']*", text, re.DOTALL):
        parse_recipe(recipe.encode())
    for target in re.findall(r"(?:^|`)make ([a-z-]+)", text, re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text(encoding="utf-8")
    for script in re.findall(r"python ((?:benchmarks|scripts)/\S+\.py)", text):
        assert (ROOT / script).is_file()


@pytest.mark.slow
def test_the_tutorial_runs_as_it_is_written_but_for_its_size(tmp_path, multi30k):
    for split, size in {"train": 400, "val": 130, "test_2016_flickr": 10}.items():
        for name in (f"{split}.de.gz", f"{split}.en.gz"):
            lines = gzip.decompress((multi30k / name).read_bytes()).splitlines(keepends=True)
            (tmp_path / name).write_bytes(gzip.compress(b"".join(lines[:size])))
    script = re.sub(
        r"max_minutes: \d+", "max_updates: 2, num_validations: 1", script_of(ROOT / "docs" / "start" / "tutorial.md")
    )
    with Service(tmp_path / "home") as service:
        given = {"RAW": str(tmp_path), "TOLMACH_URL": service.url, "PATH": f"{TOLMACH.parent}:{os.environ['PATH']}"}
        environment = os.environ | service.environment | given
        subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, env=environment, check=True)
        assert service.client.model("captions")["versions"][1]["gate"]
        assert service.client.keys()[-1]["characters"] == len("Zwei Kinder spielen im Garten.")
    assert (tmp_path / "captions.zip").exists()
