"""The Python client, against a running service."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import tolmach
from tests.support import toys
from tests.support.servers import free_port
from tolmach import Client, TolmachError, connection


def test_the_public_api():
    assert tolmach.__all__ == ["Client", "TolmachError", "load_translator"]


def test_the_local_key_is_used_for_the_local_service_alone(service, monkeypatch):
    monkeypatch.setenv("TOLMACH_HOME", str(service.home))
    assert Client().corpus("val")["size"] == 200
    with pytest.raises(TolmachError, match="Set TOLMACH_KEY"):
        Client(f"http://127.0.0.1:{free_port()}")


@pytest.mark.parametrize("name", ["..", "../jobs", "val?x=1", "val#"])
def test_a_name_cannot_lead_to_another_route(service, name):
    with pytest.raises(TolmachError) as refusal:
        service.client.corpus(name)
    assert refusal.value.status == 404


def test_lists_are_read_to_their_end(service, monkeypatch):
    whole = service.client.corpora()
    monkeypatch.setattr(connection, "_PAGE_SIZE", 1)
    assert len(whole) > 1
    assert service.client.corpora() == whole
    assert [example["line"] for example in service.client.examples("val", offset=197)] == [198, 199, 200]
    assert [example["line"] for example in service.client.examples("val", offset=5, limit=2)] == [6, 7]


def test_waiting_for_a_job_that_does_not_succeed_raises(service):
    job_id = service.client.submit(toys.endless("unwanted"))["id"]
    service.client.cancel(job_id)
    with pytest.raises(TolmachError, match="was cancelled"):
        service.client.wait(job_id)


def test_a_folder_that_is_no_checkpoint_is_refused(tmp_path):
    with pytest.raises(TolmachError, match="is not a checkpoint"):
        tolmach.load_translator(tmp_path)


def test_threads_that_share_a_client_never_close_each_others_connections():
    num_threads, ports = 32, set()
    all_have_asked = threading.Barrier(num_threads)

    class AnswersAllAtOnce(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            ports.add(self.client_address[1])
            all_have_asked.wait(30)
            body = json.dumps({"name": self.path.rpartition("/")[2]}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    class Server(ThreadingHTTPServer):
        request_queue_size = num_threads

    names = [f"corpus-{number}" for number in range(4 * num_threads)]
    with Server(("127.0.0.1", 0), AnswersAllAtOnce) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        with Client(url, "key", timeout=30) as client, ThreadPoolExecutor(num_threads) as pool:
            answers = list(pool.map(client.corpus, names))
        server.shutdown()
    assert [answer["name"] for answer in answers] == names
    assert len(ports) == num_threads
