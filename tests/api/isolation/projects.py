"""Two projects that each have every kind of thing, and a partner that lends to both and borrows from both.

Most things have the same name in both projects, but all their texts hold the project's own secret word. One thing of
each kind has that word in its name too, and one model translates from a language that the other project does not have.
"""

import re
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from tests.api.isolation.installation import Installation
from tests.store.rows import do
from tests.support import shapes, toys
from tolmach.store.auth import people
from tolmach.store.projects.members import ROLES
from tolmach.store.tenancy import DEFAULT_PROJECT

PARTNER = "partner"
KEYS = {
    "admin key": {"scopes": ["admin"]},
    "train key": {"scopes": ["train"]},
    "read key": {"scopes": ["read"]},
    "translate key": {"scopes": ["translate"]},
    "monitor key": {"scopes": ["monitor"]},
    "key for one model": {"scopes": ["train", "translate"], "models": ["news"]},
}
ON_CPU, ON_GPU = {"resources": {"device": "cpu"}}, {"resources": {"device": "cuda"}}
DE_EN = {"source_language": "de", "target_language": "en"}
ONE_UPDATE = {"max_updates": 1, "num_validations": 1}
_MODEL = toys.MODEL | {"width": 8, "feed_forward_width": 8}
_WORDS = {"Hund": "dog", "Katze": "cat", "Haus": "house", "Baum": "tree", "Kind": "child", "Buch": "book"}
_ID_OR_HASH = re.compile(r"[0-9a-f]{12,}")


def training(name, corpus="train", model=_MODEL):
    """Return the recipe of a model that is as cheap to make and to ask as can be."""
    recipe = toys.recipe(name, **ONE_UPDATE) | {"model": model, "data": {"train": corpus, "valid": corpus}}
    return recipe | ({"decoding": {"max_length_ratio": 0.5}} if model is _MODEL else {})


@dataclass
class Project:
    """One project, with what the placeholders in `routes.py` stand for in it."""

    installation: Installation
    name: str
    word: str
    language: str
    lone_name: str
    """A name that is no secret, but that only this project has given to a corpus, a model, a glossary and a memory."""
    things: dict[str, str] = field(default_factory=dict)
    """What the project's own members put in for each placeholder. The names are the same in both projects."""
    secret_things: dict[str, list[str]] = field(default_factory=dict)
    """What an outsider tries in their place. A walk that is not thorough tries only the first."""
    keys: dict[str, str] = field(default_factory=dict)
    """The secret of each of the `KEYS`."""

    def send(self, method, path, **options):
        """Send a request to `/api/v1` as the operator in this project, and return its successful response."""
        headers = {"Authorization": f"Bearer {self.installation.operator_key}", "Tolmach-Project": self.name}
        response = self.installation.http.request(method, f"/api/v1{path}", headers=headers, **options)
        assert response.is_success, response.text
        return response

    def get(self, path):
        return self.send("GET", path).json()

    def post(self, path, body=None):
        return self.send("POST", path, json=body).json()

    def sign_in(self, role):
        """Return the token of a new session of the person who has this role."""
        name = f"{self.word}-{role}"
        identity = people.Identity("issuer", name, name, f"{name}@example.org", [], is_operator=False)
        return do(self.installation.store, people.sign_in, identity)

    def rows(self):
        """Return the project's rows by their tables' names, with its people and their sessions."""
        tables = self.installation.rows()
        rows = {name: [row for row in table if row.get("project") == self.name] for name, table in tables.items()}
        person_ids = {key["person_id"] for key in rows["keys"]} - {None}
        return rows | {
            "projects": [row for row in tables["projects"] if row["name"] == self.name],
            "people": [row for row in tables["people"] if row["id"] in person_ids],
            "sign_ins": [row for row in tables["sign_ins"] if row["person_id"] in person_ids],
        }

    def files(self):
        """Return the content of the project's files, by their storage keys, which all begin with KIND/ID."""
        ids = {row.get("id") for table in self.rows().values() for row in table}
        return {key: path.read_bytes() for key, path in self.installation.files().items() if key.split("/")[1] in ids}

    def secrets(self):
        """Return all that no other project may learn: the word, the language, and every id and hash."""
        columns = ("id", "digest", "secret_digest", "sha256", "weights_sha256", "request_id")
        values = {row.get(column) for table in self.rows().values() for row in table for column in columns}
        ids = {value for value in values if isinstance(value, str) and _ID_OR_HASH.fullmatch(value)}
        return {self.word, self.language, self.things["document_secret"], *ids}

    def upload(self, name, content):
        return self.send("POST", "/files", params={"name": name}, content=content).json()["id"]

    def add_corpus(self, name, languages=DE_EN, length=1):
        """Add a corpus with every phrase of so many words, each followed by the secret word."""
        phrases = [zip(*pairs, strict=True) for pairs in product(_WORDS.items(), repeat=length)]
        lines = [f"{' '.join(source)} {self.word}\t{' '.join(target)} {self.word}\n" for source, target in phrases]
        self.post("/corpora", {"name": name, "files": [self.upload(f"{name}.tsv", "".join(lines))], **languages})

    def run(self, recipe):
        """Submit a job, let it succeed, and return its id."""
        if "training" in recipe:  # or both projects could arrive at the same weights, whose hash is a secret
            recipe = recipe | {"training": recipe["training"] | {"seed": sum(self.word.encode())}}
        job_id = self.post("/jobs", recipe | ON_CPU)["id"]
        self.installation.work()
        job = self.get(f"/jobs/{job_id}")
        assert job["state"] == "succeeded", job["error"]
        return job_id

    def lend(self, model, borrower):
        self.post(f"/models/{model}/loans", {"borrower": borrower, "access": "tune", "shares": ["data", "weights"]})

    def note(self, placeholder, own, *secret):
        """Say what a placeholder stands for within the project, and what outsiders try for it."""
        self.things[placeholder] = own
        self.secret_things[placeholder] = list(secret)

    def note_id(self, placeholder, *ids):
        """Say that a placeholder stands for the first of these ids. Outsiders try them all."""
        self.note(placeholder, ids[0], *ids)


def fill(installation):
    """Make and return the two projects, of which the first is `default`."""
    first = Project(installation, DEFAULT_PROJECT, word="narwhal", language="haw", lone_name="winter")
    second = Project(installation, "axolotl", word="axolotl", language="gsw", lone_name="summer")
    partner = Project(installation, PARTNER, word="ordinary", language="de", lone_name="")
    for project in (second, partner):
        first.post("/projects", {"name": project.name})
    partner.add_corpus("train")
    installation.work()
    partner.run(training("news"))

    # Each step is taken in both before the next, so that every job could have read the other project's things.
    things = (_add_corpora, _add_glossaries, _add_memories, _add_models, _add_reports, _add_callers)
    for step in (*things, _start_job, _queue_jobs):
        for project in (first, second):
            step(project)
    for project, other in ((first, second), (second, first)):
        partner.lend("news", project.name)
        project.note("project", project.name, project.name)
        project.note("lender", PARTNER, project.name)
        project.note("new_name", other.lone_name)
    installation.save()
    return first, second


def _add_corpora(project):
    word = project.word
    for name in ("train", "spare", project.lone_name):
        project.add_corpus(name)
    project.add_corpus("test", length=3)  # enough for a gate
    project.add_corpus(word, DE_EN | {"source_language": project.language})
    pixels, labels = shapes.images(8, seed=sum(word.encode()))
    images = shapes.npz(images=pixels, labels=labels, class_names=np.array([f"lying {word}", f"standing {word}"]))
    project.post("/corpora", {"name": "bars", "files": [project.upload("bars.npz", images)]})
    project.installation.work()

    project.note("corpus", "train", word)
    project.note("test_corpus", "test", word)
    project.note("spare_corpus", "spare", word)
    project.note("image_corpus", "bars", word)
    project.note("language", "de", project.language)
    project.note_id("file", project.upload(f"{word}.txt", f"{word}\n" * len(_WORDS)))
    project.note_id("spare_file", project.upload("spare.txt", word))


def _add_glossaries(project):
    def add(name):
        entries = [{"source": "Hund", "target": project.word}]
        return project.post("/glossaries", {"name": name, "entries": entries, **DE_EN})["id"]

    add(project.lone_name)
    add(project.word)
    project.note("glossary", "terms", project.word, add("terms"))
    project.note("spare_glossary", "spare", project.word, add("spare"))
    project.note_id("glossary_id", add("by-id"))


def _add_memories(project):
    """Add memories, of which one is the default of its pair, and so has a part in every translation."""
    word = project.word
    for name in (project.lone_name, word, "spare"):
        project.post("/memories", {"name": name, "corpora": ["spare"], **DE_EN})
    memory = project.post("/memories", {"name": "approved", "corpora": ["train"], **DE_EN})
    project.post("/memories/approved/default")
    project.post("/memories/approved/entries", {"entries": [{"source": "Hund", "target": word, "proposed": "dog"}]})
    project.note("memory", "approved", word)
    project.note("spare_memory", "spare", word)
    project.note_id("import", memory["latest_import"]["id"])
    project.note_id("pairs_file", project.upload("pairs.tsv", f"Maus {word}\tmouse {word}\n"))
    project.note("entry", str(project.get("/memories/approved/entries")["items"][0]["id"]))
    for placeholder in ("suggestion", "spare_suggestion"):
        suggestion = project.post("/memories/approved/suggestions", {"source": placeholder, "target": word})
        project.note_id(placeholder, suggestion["id"])


def _add_models(project):
    pictures = shapes.recipe("pictures", shapes.WOLF | {"attention": True}, **ONE_UPDATE, batch_images=4)
    recipes = {
        "model": training("news"),
        "language_model": training("english", model={"family": "recurrent_lm", "width": 8}),
        "image_model": pictures | {"data": {"train": "bars", "held_out_images": 4}},
    }
    project.run(training(project.word, corpus=project.word))
    for placeholder, recipe in recipes.items():
        project.run(recipe)
        name = recipe["name"]
        (version,) = project.get(f"/models/{name}")["versions"]
        project.note(placeholder, name, project.word, f"{project.name}/{name}", f"{name}@{version['checkpoint']}")

    (version,) = project.get("/models/news")["versions"]
    project.note_id("checkpoint", version["checkpoint"])
    project.note_id("training_job", version["job"])
    project.note("model_name", "news", project.word)
    project.post("/models/news/promote", {"version": 1})
    data = {"train": "train", "valid": "train"}
    project.run({"kind": "tune", "name": "news", "base": "news", "data": data, "training": ONE_UPDATE})
    project.note("version", "2")
    project.lend("news", PARTNER)
    project.note_id("archive", project.upload("news.zip", project.send("GET", "/models/news/export").content))


def _add_reports(project):
    attack = {"kind": "attack", "model": "news", "data": {"test": "train"}, "method": "random"}
    project.note_id("attack_job", project.run(attack))
    evaluation = {"kind": "evaluate", "models": ["news"], "data": {"test": "train"}, "metrics": ["bleu"]}
    project.note_id("spare_job", project.run(evaluation | {"glossary": "terms", "memory": "spare"}))
    artifacts = project.get(f"/jobs/{project.things['attack_job']}/artifacts")["items"]
    project.note("artifact", artifacts[0]["path"])


def _add_callers(project):
    word = project.word
    for role in ROLES:
        project.post("/members", {"email": f"{word}-{role}@example.org", "role": role})
        project.sign_in(role)
    project.note_id("member", project.post("/members", {"group": word, "role": "read"})["id"])
    project.note_id("person", project.rows()["people"][0]["id"])
    for name, settings in KEYS.items():
        project.keys[name] = project.post("/keys", {"name": f"{word}'s {name}", **settings})["key"]
    project.note_id("key", project.post("/keys", {"name": word, "scopes": ["read"]})["id"])

    form = {"auth_key": project.keys["translate key"], "source_lang": "de", "target_lang": "en"}
    file = {"file": (f"{word}.txt", f"Hund {word}".encode())}
    document = project.installation.http.post("/deepl/v2/document", data=form, files=file).json()
    project.note_id("document", document["document_id"])
    project.note_id("document_secret", document["document_key"])
    project.note("own_document_secret", document["document_key"])


def _start_job(project):
    project.note_id("running_job", project.post("/jobs", training(f"{project.word}-running") | ON_GPU)["id"])
    project.installation.start_gpu_job()


def _queue_jobs(project):
    """Queue two jobs behind those that hold the GPUs, and cancel one."""
    queued, cancelled = (project.post("/jobs", training(name) | ON_GPU)["id"] for name in (project.lone_name, "halted"))
    project.post(f"/jobs/{cancelled}/cancel")
    project.note_id("queued_job", queued, project.things["running_job"])
    project.note_id("cancelled_job", cancelled)
    project.note_id("job", project.things["training_job"], project.things["running_job"])
