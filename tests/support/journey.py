"""From two text files to a translation, through HTTP alone."""

import hashlib

import yaml
from sacrebleu import corpus_bleu

from tests.support import toys
from tests.support.needs import eventually


def journey(http, files):
    """Upload the phrasebook's files, train a model on them and check its translations, all with the client `http`."""
    for split in ("train", "val"):
        ids = []
        for path in files[split]:
            upload = http.post("/files", params={"name": path.name}, content=path.read_bytes())
            assert upload.status_code == 201
            assert upload.json()["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
            ids.append(upload.json()["id"])
        request = {"name": f"journey-{split}", "files": ids, "source_language": "de", "target_language": "en"}
        assert http.post("/corpora", json=request).status_code == 202
        corpus = _settled(http, f"/corpora/journey-{split}", {"importing"})
        assert (corpus["state"], corpus["size"]) == ("ready", len(toys.lines(files[split][0])))

    recipe = toys.recipe("journey") | {"data": {"train": "journey-train", "valid": "journey-val"}}
    submitted = http.post("/jobs", content=yaml.safe_dump(recipe), headers={"Content-Type": "application/yaml"})
    assert submitted.status_code == 202
    path = f"/jobs/{submitted.json()['id']}"
    job = _settled(http, path, {"queued", "running"})
    assert job["state"] == "succeeded", job["error"]
    assert (job["attempt"], job["progress"]["step"], job["progress"]["fraction"]) == (1, 300, 1)
    assert job["recipe"] == recipe

    loss = [point["value"] for point in http.get(f"{path}/metrics").json()["train/loss"]]
    assert loss[-1] < loss[0] / 3
    checkpoints = http.get(f"{path}/checkpoints").json()["items"]
    (best,) = [checkpoint for checkpoint in checkpoints if checkpoint["best"]]
    assert best["score"] == max(checkpoint["score"] for checkpoint in checkpoints)

    sources, references = map(toys.lines, files["test"])
    answer = http.post("/translate", json={"model": "journey", "text": sources}).json()
    assert (answer["version"], answer["checkpoint"], answer["engine"]) == (1, best["id"], "ctranslate2")
    assert corpus_bleu([translation["text"] for translation in answer["translations"]], [references]).score > 80


def _settled(http, path, passing_states):
    """Wait until the thing at `path` has left these states, and return it."""
    eventually(lambda: http.get(path).json()["state"] not in passing_states, seconds=300)
    return http.get(path).json()
