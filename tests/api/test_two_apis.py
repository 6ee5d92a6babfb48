from concurrent.futures import ThreadPoolExecutor

from tests.api.test_protocols import SOURCE, TARGET
from tests.support import toys
from tests.support.needs import eventually
from tests.support.service import TOLMACH, Service, only_on


@only_on("postgres")
def test_two_processes_serve_one_installation(service, trained, tmp_path):
    (home := tmp_path / "home").mkdir()  # its own, or it would overwrite the address that other tests read
    for name in ("artifacts", "admin.key"):
        (home / name).symlink_to(service.home / name)
    with Service(home, (TOLMACH, "serve", "--port", "0"), **service.environment | {"TOLMACH_HOME": str(home)}) as other:
        key = service.client.create_key("of both", ["translate"])
        both = [own.http_with(key["key"]) for own in (service, other)]
        for http in both:
            assert http.post("/translate", json={"model": "toy", "text": [SOURCE]}).is_success
        document = both[0].post("/documents", params={"name": "a.txt", "model": "toy"}, content=SOURCE).json()
        eventually(lambda: both[1].get(f"/documents/{document['id']}/result").text == TARGET)
        eventually(lambda: sum(day["characters"] for day in other.client.usage(key["id"])) == 3 * len(SOURCE))

        service.client.revoke_key(key["id"])
        assert both[1].post("/translate", json={"model": "toy", "text": [SOURCE]}).status_code == 401

        def submit(own):
            return own.client.submit(toys.endless("of-both"), idempotency_key="of both")["id"]

        with ThreadPoolExecutor() as pool:
            (job_id,) = set(pool.map(submit, [service, other] * 3))
        other.client.cancel(job_id)
        service.job_in(job_id, "cancelled")
