"""An address in a request is text. The server here is the test's own, and must never be called."""

import select
import socket

from tests.ml.data import sample_files
from tests.support import toys
from tests.support.needs import eventually
from tests.support.service import only_on


@only_on("sqlite")
def test_nothing_makes_the_service_fetch_an_address(service, trained):
    http = service.http
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a"
        importing = {"kind": "import", "name": "m", "source_language": "de", "target_language": "en"}
        recipes = [
            *(importing | {field: url} for field in ("repository", "file")),
            importing | {"repository": "a/b", "revision": url},
            toys.brief("m") | {"data": {"train": url}},
            *(toys.brief("m") | {"reporting": {"wandb": {field: url}}} for field in ("project", "entity", "base_url")),
        ]
        assert {http.post("/jobs", json=recipe).status_code for recipe in recipes} <= {404, 422}

        unit = sample_files.xliff(("de", "en", sample_files.trans_unit("Hund", "dog")))
        include = f'<include xmlns="http://www.w3.org/2001/XInclude" href="{url}"/>'
        documents = [
            f'<!DOCTYPE xliff SYSTEM "{url}">{unit}',
            f'<!DOCTYPE xliff [<!ENTITY e SYSTEM "{url}">]>{unit.replace("Hund", "&e;")}',
            f'<!DOCTYPE xliff [<!ENTITY % e SYSTEM "{url}"> %e;]>{unit}',
            unit.replace("Hund", f"Hund{include}"),
        ]
        for number, text in enumerate(documents):
            assert http.post("/translate", json={"model": "toy", "text": [text], "format": "xml"}).status_code < 500
            assert http.post("/documents", params={"model": "toy", "name": "a.xlf"}, content=text).status_code < 500
            upload = http.post("/files", params={"name": "a.xlf"}, content=text).json()
            assert http.post("/corpora", json={"name": f"address-{number}", "files": [upload["id"]]}).is_success
            eventually(lambda number=number: http.get(f"/corpora/address-{number}").json()["state"] != "importing")
        eventually(lambda: all(task["state"] in {"done", "failed"} for task in http.get("/documents").json()["items"]))
        assert select.select([listener], [], [], 0)[0] == []
