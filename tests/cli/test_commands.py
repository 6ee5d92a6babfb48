import json
import socket

import pytest
import yaml

from tests.support import toys
from tests.support.servers import free_port
from tests.support.service import tolmach

# The command line is the same on either database.
pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)


def failure(done):
    """Return the one line that a failed command printed."""
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    return line


def test_from_files_to_a_promoted_model(service, phrasebook, tmp_path):
    added = service.run("corpus", "add", "by-hand", *phrasebook["val"], "--source", "de", "--target", "en")
    assert added.stdout == "by-hand: 200 pairs, de to en.\n"
    assert "100%" in added.stderr

    (recipe := tmp_path / "recipe.yaml").write_text(
        yaml.safe_dump(toys.brief("typed") | {"data": {"train": "by-hand"}})
    )
    submitted = service.run("submit", recipe, "--follow")
    job_id = submitted.stdout.strip()
    assert "Training typed 100%" in submitted.stderr
    assert json.loads(service.run("jobs", "show", job_id, "--json").stdout)["state"] == "succeeded"
    assert [job_id, "train", "typed", "succeeded", "100%", "-"] in map(
        str.split, service.run("jobs").stdout.splitlines()
    )
    assert "Update 3" in service.run("jobs", "logs", job_id).stdout
    assert service.run("models", "promote", "typed", "1").stdout == "typed now serves version 1.\n"
    assert ["typed:1", "yes", "de", "en"] in [line.split()[:4] for line in service.run("models").stdout.splitlines()]


def test_translate_gives_a_line_for_each_line(service, trained, phrasebook):
    sources = [*toys.lines(phrasebook["test"][0]), "", "Hund\u2028Katze\rKind"]
    done = service.run("translate", "toy", stdin=("\ufeff" + "\r\n".join(sources)).encode())
    assert done.stdout == "".join(t["text"] + "\n" for t in service.client.translate("toy", sources)["translations"])
    detailed = service.run("translate", "toy", "--n-best", "2", "--json", stdin=b"Hund\n")
    assert len(json.loads(detailed.stdout)["alternatives"]) == 1


def test_translate_takes_a_whole_text_and_places_its_warnings(service, trained):
    sentence = "Heute sieht der kleine Hund die alte Katze."
    page = f"# {sentence}\n\n```\nHund\n```\n\n{sentence} {(sentence[:-1] + ', ') * 30}"
    done = service.run("translate", "toy", "--format", "markdown", stdin=page.encode())
    assert done.stdout.startswith("# Today the small dog sees the old cat.\n\n```\nHund\n```\n")
    assert f"Line 7, column {len(sentence) + 2}: A sentence had to be translated in parts" in done.stderr
    by_line = service.run("translate", "toy", stdin=f"{sentence}\n{page.splitlines()[-1]}".encode())
    assert f"Line 2, column {len(sentence) + 2}: A sentence had to be translated in parts" in by_line.stderr


def test_a_new_key_works_within_its_scope(service):
    key = service.run("keys", "create", "[bold]reader", "--scope", "read").stdout.strip()
    assert "[bold]reader" in service.run("keys").stdout
    remote = {"TOLMACH_URL": service.url, "TOLMACH_KEY": key}
    assert "train" in tolmach("corpus", **remote).stdout
    assert "scope 'admin'" in failure(tolmach("keys", **remote))


def test_a_failure_is_one_plain_line(service, tmp_path):
    (recipe := tmp_path / "recipe.yaml").write_text("kind: train\nname: m\ndata: {trian: c}")
    assert "Did you mean 'train'?" in failure(service.run("submit", recipe))
    assert "No such file" in failure(service.run("submit", tmp_path / "absent.yaml"))
    assert "no model named 'zzz'" in failure(service.run("translate", "zzz"))
    assert "Is the service running?" in failure(
        tolmach("jobs", TOLMACH_URL=f"http://127.0.0.1:{free_port()}", TOLMACH_KEY="k")
    )


def test_a_service_that_cannot_start_says_why(service, tmp_path):
    home = {"TOLMACH_HOME": str(tmp_path)}
    assert "tolmach migrate" in failure(tolmach("serve", "--port", "0", **home))
    assert "TOLMACH_ADMIN_KEY is not usable" in failure(tolmach("up", TOLMACH_ADMIN_KEY="short", **home))
    unreachable = failure(tolmach("migrate", TOLMACH_DATABASE_URL=f"postgresql://u:hunter2@127.0.0.1:{free_port()}/d"))
    assert "Cannot use the database" in unreachable
    assert "hunter2" not in unreachable
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in failure(tolmach("up", "--port", str(taken.getsockname()[1]), **home))
