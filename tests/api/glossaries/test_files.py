"""Files of glossaries, and several files of a corpus, through the service."""

from tests.api.problems import refusal
from tests.ml.data.sample_files import CASES, workbook
from tests.support.service import only_on

LANGUAGES = {"source_language": "en", "target_language": "de"}


def test_a_key_that_only_translates_makes_a_glossary_of_a_files_bytes(service):
    http = service.http_with(service.client.create_key("uploads-terms", ["translate"])["key"])
    content, num_files = workbook(Terms=[["noun", "Sessel", "chair"]]), len(service.client.files())
    params = {"name": "uploaded", **LANGUAGES}
    assert "Say in `columns`" in refusal(http.post("/glossaries/upload", params=params, content=content), 422)
    made = http.post("/glossaries/upload", params=params | {"columns": [3, 2]}, content=content).json()
    assert http.get(f"/glossaries/{made['id']}/entries").json()["items"] == [{"source": "chair", "target": "Sessel"}]
    assert len(service.client.files()) == num_files
    http.delete(f"/glossaries/{made['id']}")


def test_the_client_sends_a_file_or_a_table_with_options(service):
    client = service.client
    for entries, options in [(CASES / "glossary-turned.csv", None), ("a,Sessel,chair", {"columns": [3, 2]})]:
        made = client.add_glossary("from-the-client", entries, options=options, **LANGUAGES)
        assert client.glossary_entries(made["id"])["chair"] == "Sessel"
        client.delete_glossary(made["id"])


def test_all_conflicts_among_entries_are_reported_at_once(service):
    entries = [{"source": source, "target": target} for source, target in ("ab", "cd", "ax", "cy")]
    answer = service.http.post("/glossaries", json={"name": "conflicts", "entries": entries, **LANGUAGES})
    assert [line[:7] for line in refusal(answer, 422).splitlines()] == ["Entry 3", "Entry 4"]


@only_on("sqlite")
def test_the_commands_take_options_and_name_what_they_leave_out(service):
    languages = "--source", "en", "--target", "ru"
    done = service.run("glossaries", "add", "russian", "glossary-1251.csv", *languages, "--columns", "1,2", cwd=CASES)
    assert "has 3 terms.\nglossary-1251.csv is not UTF-8" in done.stdout, done.stderr
    service.client.delete_glossary("russian")
    done = service.run(
        "corpus", "add", "joined", "rows-a.txt", "unquoted.csv", "--source", "de", "--target", "en", cwd=CASES
    )
    assert "joined: 4 pairs" in done.stdout, done.stderr
    assert "1 uneven row (lines: 5)" in done.stdout
