import functools
import gzip
import json
import shutil
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.needs import need
from tests.support.service import TOLMACH, Service
from tolmach.cli.demo import multi30k as source
from tolmach.cli.demo import phrasebook


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """An empty folder, served in place of Multi30k's repository."""
    (folder := tmp_path / "mirror").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("TOLMACH_MULTI30K_URL", f"http://127.0.0.1:{server.server_port}")
        yield folder
        server.shutdown()


@pytest.mark.slow
def test_without_data_it_says_so_serves_a_synthetic_model_and_reuses_it(mirror, tmp_path):
    need(shutil.which("curl"), "curl")
    demo = Service(tmp_path / "my home", (TOLMACH, "demo", "--minutes", "0.05", "--port", "0"), TOLMACH_DATA="")
    with demo:
        demo.wait_for_output("\nOpen the dashboard")
        assert "BLEU went from" in demo.output()
        token = demo.output().splitlines()[-1].partition(f"{demo.url}/#token=")[2]
        assert demo.http_with(None).post("/session", json={"token": token}).json()["name"] == "admin"
        assert "could not be downloaded (the server answered 404)" in demo.output()
        assert "BLEU on the synthetic phrasebook's test set" in demo.output()
        curl = subprocess.run(demo.output().splitlines()[-3], shell=True, capture_output=True)
        assert json.loads(curl.stdout)["model"] == "demo-synthetic"
    with demo:
        demo.wait_for_output("\nOpen the dashboard")
        assert "Reusing the model" in demo.output()
        assert [(job["kind"], job["state"]) for job in demo.client.jobs()] == [
            ("attack", "succeeded"),
            ("train", "succeeded"),
        ]
    assert demo.process.returncode == 0


def test_local_data_comes_first(multi30k, mirror, tmp_path):
    assert source.find(tmp_path / "downloads")["val"][0].samefile(multi30k / "val.de.gz")


def test_a_download_is_checked_by_hash(multi30k, mirror, tmp_path, monkeypatch):
    monkeypatch.delenv("TOLMACH_DATA")
    for path in multi30k.iterdir():
        shutil.copyfile(path, mirror / path.name)
    (mirror / "val.en.gz").write_bytes(gzip.compress(b"something else\n"))
    with pytest.raises(source.Unavailable, match=r"val\.en\.gz does not have the expected hash"):
        source.find(tmp_path / "downloads")
    assert not (tmp_path / "downloads" / "val.en.gz").exists()

    shutil.copyfile(multi30k / "val.en.gz", mirror / "val.en.gz")
    assert source.find(tmp_path / "downloads")["val"][1].read_bytes() == (multi30k / "val.en.gz").read_bytes()


def test_the_phrasebook_repeats_no_sentence():
    pairs = phrasebook.pairs(sum(phrasebook.SIZES.values()))
    assert len({german for german, _ in pairs}) == len(pairs)
