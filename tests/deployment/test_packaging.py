"""Tolmach as it is installed, away from the checkout. Its dependencies are borrowed from this environment."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support import web
from tests.support.journey import journey
from tests.support.needs import need
from tests.support.service import ROOT, Service

FOLDERS = {"sdk": ".", **{name: name for name in ("api", "cli", "migrations", "ml", "scheduler", "store", "workers")}}


def run(*command, cwd, **environment):
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    """The working tree, committed to a new repository."""
    need(shutil.which("git") and (ROOT / ".git").exists(), "git and a checkout")
    folder = tmp_path / "clone"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, folder / name)
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Everything", "--no-gpg-sign"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments, cwd=folder)
    return folder


def source_files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git", "git without npm"])
def test_an_installed_copy_is_one_whole_package_that_serves(way, clone, tmp_path, phrasebook):
    expected = {FOLDERS[name] / path: text for name in FOLDERS for path, text in source_files(clone / name).items()}
    programs = os.environ["PATH"]
    if way == "git without npm":
        (programs := tmp_path / "programs").mkdir()
        (programs / "git").symlink_to(shutil.which("git"))
    else:
        need(shutil.which("npm"), "npm")
    target = f"git+{clone.as_uri()}"
    if way == "wheel":  # built from the source archive, which is thereby checked too
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", clone, cwd=tmp_path)
        (target,) = (tmp_path / "dist").glob("*.whl")

    venv.create(environment := tmp_path / "venv", symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    # A folder named in a .pth file has its own .pth files ignored, and with them the editable Tolmach.
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(environment / "bin" / "python", "-m", "pip", "install", *options, target, cwd=tmp_path, PATH=str(programs))
    shutil.rmtree(clone)

    assert {path.name for path in site.iterdir() if path.suffix not in {".pth", ".dist-info"}} == {"tolmach"}
    installed = source_files(site / "tolmach")
    assert {path: text for path, text in installed.items() if not path.is_relative_to("api/static")} == expected
    where = run(environment / "bin" / "python", "-c", "import tolmach.ml; print(tolmach.ml.__file__)", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(site)
    with Service(tmp_path / "home", (environment / "bin" / "tolmach", "up", "--port", "0")) as service:
        start = web.get(service.url).text
        if way == "git without npm":
            assert "has not been built" in start
        else:
            assets = re.findall(r'"(/assets/[^"]+)"', start)
            assert {web.get(service.url + path).status_code for path in assets} == {200}
        assert service.client.jobs() == []
        if way == "wheel":  # the other ways have installed the same bytes
            journey(service.http, phrasebook)
