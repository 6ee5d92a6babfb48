"""Refusing a model that no worker has the memory for."""

from tests.api.problems import refusal
from tests.store.rows import add_worker
from tests.support import toys
from tolmach.api.jobs.new_corpora import NewCorpora
from tolmach.api.jobs.submission import DatabaseInstallation
from tolmach.ml.core.errors import InputError
from tolmach.ml.tasks.table import RECIPE
from tolmach.ml.tasks.train.task import check_memory


def recipe(model, **more):
    return RECIPE.validate_python({"kind": "train", "name": "m", "data": {"train": "c"}, "model": model, **more})


def test_the_largest_device_that_the_job_could_get_decides(store):
    def fits(**resources):
        try:
            with store.transaction() as db:
                installation = DatabaseInstallation(NewCorpora(db, store.artifacts, {}), store.artifacts, key=None)
                check_memory(recipe({}, resources=resources), 10**8, installation)  # 1.6 GB
        except InputError:
            return False
        return True

    assert fits()
    add_worker(store, "small", memory_mb=1000)
    assert (fits(), fits(device="cuda")) == (False, True)
    add_worker(store, "large", memory_mb=2000)
    assert (fits(), fits(processes=2)) == (True, False)
    add_worker(store, "unknown", gpus=["0"], cpu_slots=0)
    assert (fits(processes=2), fits(processes=2, device="cpu")) == (True, False)


def test_a_model_too_large_for_any_worker_is_refused_with_its_estimate(service):
    model = {"width": 8192, "feed_forward_width": 32768, "num_encoder_layers": 64, "num_decoder_layers": 64}
    resources = {"device": "cpu", "processes": 64}
    refused = service.http.post("/jobs", json=toys.brief("giant") | {"model": model, "resources": resources})
    assert "120,259 million parameters, and training them takes at least 1,924.1 GB" in refusal(refused, 422)
