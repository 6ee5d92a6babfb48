import pytest

from tests.support import toys
from tests.support.service import only_on


@pytest.mark.slow
@only_on("sqlite")
def test_a_sweep_is_freed_and_its_losing_trial_deleted(service, visit):
    client, search = service.client, {"training.learning_rate": {"low": 1e-4, "high": 1e-2}}
    recipe = {"kind": "sweep", "name": "roomy", "recipe": toys.brief("roomy"), "search": search, "trials": 2}
    sweep = client.wait(client.submit(recipe)["id"])
    winner = sweep["result"]["best"]["job"]
    (loser,) = {trial["job"] for trial in sweep["result"]["trials"]} - {winner}

    user = visit(service).sign_in(at=f"/jobs/{sweep['id']}")
    user.press("Free space")
    user.press("Delete the checkpoints")
    user.sees("Checkpoints: 1 deleted, 1 kept.")
    assert client.checkpoints(loser) == []
    user.audit()

    user.page.goto(f"/jobs/{loser}")
    user.press("Delete")
    user.press("Delete for good")
    user.sees_page("Jobs")
    assert [trial["id"] for trial in client.jobs(parent=sweep["id"])] == [winner]
    client.delete_model("roomy")
    client.delete_job(sweep["id"])
