"""Freeing a real sweep, by the command and by the client."""

import json

import pytest

from tests.api.problems import refusal
from tests.support import toys
from tests.support.service import only_on


@pytest.mark.slow
@only_on("sqlite")
def test_a_freed_sweep_keeps_on_disk_only_the_checkpoint_that_it_serves(service):
    client, search = service.client, {"training.learning_rate": {"low": 1e-4, "high": 1e-2}}
    recipe = {"kind": "sweep", "name": "freed", "recipe": toys.brief("freed"), "search": search, "trials": 2}
    sweep = client.wait(client.submit(recipe)["id"])
    winner = sweep["result"]["best"]["job"]
    (loser,) = {trial["job"] for trial in sweep["result"]["trials"]} - {winner}

    def weights(job_id):
        return list((service.home / "artifacts" / "jobs" / job_id).rglob("model.safetensors"))

    assert len(weights(loser)) == 1
    assert json.loads(service.run("jobs", "free", sweep["id"], "--json").stdout) == {"deleted": 1, "kept": 1}
    assert client.free_checkpoints(sweep["id"]) == {"deleted": 0, "kept": 1}
    assert (weights(loser), client.checkpoints(loser), len(weights(winner))) == ([], [], 1)
    assert client.metrics(loser)
    assert client.translate("freed", "ein Hund")["checkpoint"] == client.checkpoints(winner)[0]["id"]

    client.delete_job(loser)
    assert not (service.home / "artifacts" / "jobs" / loser).exists()
    assert "holds the model freed:1" in refusal(service.http.delete(f"/jobs/{winner}"), 409)
    client.delete_model("freed")
    client.delete_job(sweep["id"])
