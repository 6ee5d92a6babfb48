"""The requests with which the walk asks each route. A new route needs at least one line here.

Write a request that succeeds for a project's admin, with a placeholder such as `{corpus}` wherever it names something,
and for every parameter of its path. `projects.py` says what each placeholder stands for. The walk sends the request
with the walker's own things, with the other project's, and with things that do not exist.

The lines are sent in this order, so those that delete come last.
"""

import base64

from tests.api.isolation.projects import DE_EN, ON_GPU, ONE_UPDATE, PARTNER, training
from tests.api.isolation.requests import delete, get, get_and_post, patch, post, put
from tests.support import shapes

CONSTANTS = {"number": "1", "partner": PARTNER, "equal_model": "news"}

_TEXT = {"text": ["Hund"]}
_PAIR = {"source": "Hund", "target": "dog"}
_FILE = {"file": ("letter.txt", b"Hund")}
_IMAGE = {"image": base64.b64encode(shapes.file_of(shapes.images(1)[0][0])).decode()}
_CODES = {"global_code": [0] * 4, "local_code": [[[0] * 8] * 8] * 3}
_DEEPL_PAIR = {"source_lang": "{language}", "target_lang": "en"}
_DICTIONARY = {"source_lang": "fr", "target_lang": "en", "entries": "chien\tdog"}
_LIBRE_PAIR = {"source": "{language}", "target": "en"}

# These recipes ask for a GPU, so they stay in the queue.
_TRAIN = training("{new_name}", corpus="{corpus}") | ON_GPU
_DATA = {"train": "train", "valid": "test"}
_TUNE = {"kind": "tune", "name": "tuned", "base": "{model}", "data": _DATA, "training": ONE_UPDATE} | ON_GPU
_EVALUATE = {"kind": "evaluate", "models": ["{model}"], "data": {"test": "{corpus}"}} | ON_GPU
_ATTACK = {"kind": "attack", "model": "{model}", "data": {"test": "{corpus}"}} | ON_GPU
_TRANSLATE = {"kind": "translate", "name": "output", "model": "{model}", "data": {"text": "{corpus}"}} | ON_GPU
_SEARCH = {"training.learning_rate": {"low": 0.1, "high": 0.2}}
_SWEEP = {"kind": "sweep", "name": "tuned", "recipe": _TUNE, "search": _SEARCH}

REQUESTS = [
    # Translation
    post("/translate", _TEXT | {"model": "{model}", "glossary": "{glossary}"}),
    post("/translate", _TEXT | {"source": "{language}", "target": "en"}),
    post("/translate", _TEXT | {"target": "en"}),
    post("/translate", _TEXT | {"model": "news", "memory": "{memory}"}),
    post("/translate", _TEXT | {"target": "en", "memory": "{memory}"}),
    post("/translate", _TEXT | {"model": "news", "beam_size": 2, "rerank": {"model": "{language_model}", "weight": 1}}),
    post("/score", {"model": "{model}", "pairs": [_PAIR]}),
    post("/attention", _PAIR | {"model": "{model}", "glossary": "{glossary}"}),
    get("/languages"),
    post("/language-models/score", {"model": "{language_model}", "text": ["dog"]}),
    post("/language-models/sample", {"model": "{language_model}", "seed": 1}),
    # Images
    get("/images/models/{image_model}"),
    post("/images/score", {"model": "{image_model}", "images": [_IMAGE]}),
    post("/images/synthesize", {"model": "{image_model}"}),
    post("/images/encode", {"model": "{image_model}", "images": [_IMAGE]}),
    post("/images/decode", {"model": "{image_model}", "codes": [_CODES]}),
    post("/images/switch", {"model": "{image_model}", "images": [_IMAGE, _IMAGE]}),
    post("/images/interpolate", {"model": "{image_model}", "images": [_IMAGE, _IMAGE], "steps": 2}),
    post("/images/attention", {"model": "{image_model}", "images": [_IMAGE]}),
    # Files and corpora
    post("/files?name=spare.txt", content=b"Hund"),
    get("/files"),
    get("/files/{file}"),
    post("/corpora", {"name": "{new_name}", "files": ["{file}"], "source_language": "de"}),
    get("/corpora"),
    get("/corpora/{corpus}"),
    get("/corpora/{corpus}/examples"),
    get("/corpora/{corpus}/export"),
    get("/corpora/{corpus}/lengths"),
    get("/corpora/{corpus}/erasure"),
    get("/corpora/{image_corpus}/images/{number}"),
    # Jobs
    post("/jobs", _TRAIN),
    post("/jobs", _TRAIN | {"tokenizer": {"reuse": "{model}"}, "data": {"train": "train"}}),
    post("/jobs", _TUNE | {"gate": {"better_on": "{test_corpus}"}}),
    post("/jobs", _EVALUATE | {"glossary": "{glossary}"}),
    post("/jobs", _EVALUATE | {"models": ["news", {"name": "other", "file": "{file}"}], "data": {"test": "train"}}),
    post("/jobs", _ATTACK | {"method": {"kind": "replay", "job": "{attack_job}"}}),
    post("/jobs", _TRANSLATE | {"glossary": "{glossary}"}),
    post("/jobs", _EVALUATE | {"models": ["news"], "data": {"test": "train"}, "memory": "{memory}"}),
    post("/jobs", _SWEEP),
    post("/jobs", {"kind": "import", "name": "imported", "file": "{archive}"} | ON_GPU),
    post("/jobs/check", _EVALUATE | {"glossary": "{glossary}"}),
    get("/jobs"),
    get("/jobs?search={job}"),
    get("/jobs?parent={job}"),
    get("/jobs?name={model_name}"),
    get("/jobs?model={model_name}"),
    get("/jobs/{queued_job}"),
    get("/jobs/{job}/attempts"),
    get("/jobs/{job}/metrics"),
    get("/metrics?job={job}"),
    get("/jobs/{job}/samples"),
    get("/jobs/{job}/checkpoints"),
    get("/jobs/{job}/logs"),
    get("/jobs/{job}/events"),
    get("/jobs/{attack_job}/artifacts"),
    get("/jobs/{attack_job}/artifacts/{artifact}"),
    post("/jobs/{queued_job}/cancel"),
    post("/jobs/{cancelled_job}/resume"),
    # Models and loans
    get("/models"),
    get("/models/{model_name}"),
    get("/models/{model}/export"),
    post("/models/{model_name}/versions", {"checkpoint": "{checkpoint}"}),
    post("/models/{model_name}/promote", {"version": 2}),
    post("/models/{model_name}/rollback"),
    post("/models/{model_name}/default"),
    post("/models/{model_name}/loans", {"borrower": PARTNER, "access": "translate"}),
    get("/loans"),
    get("/borrowed-models"),
    get("/borrowed-models/{lender}/{equal_model}/export"),
    get("/borrowed-models/{lender}/{equal_model}/corpora/{corpus}/export"),
    post("/borrowed-models/{lender}/{equal_model}/default"),
    # Memories
    post("/memories", {"name": "{new_name}", "corpora": ["{corpus}"], "files": ["{pairs_file}"], **DE_EN}),
    get("/memories"),
    get("/memories?usable=true"),
    get("/memories/{memory}"),
    post("/memories/{memory}/default"),
    post("/memories/{memory}/imports", {"corpora": ["{corpus}"], "files": ["{pairs_file}"]}),
    get("/memories/{memory}/imports"),
    get("/memories/{memory}/imports/{import}"),
    get("/memories/{memory}/entries?search=Hund"),
    post("/memories/{memory}/entries", {"entries": [_PAIR | {"proposed": "hound"}]}),
    patch("/memories/{memory}/entries/{entry}", {"target": "dog"}),
    get("/memories/{memory}/matches?source=Hund"),
    get("/memories/{memory}/export"),
    get("/memories/{memory}/editing"),
    post("/memories/{memory}/suggestions", _PAIR),
    get("/memories/{memory}/suggestions"),
    post("/memories/{memory}/suggestions/{suggestion}/accept"),
    # Glossaries and documents
    post("/glossaries", {"name": "{new_name}", "entries": [_PAIR], **DE_EN}),
    post("/glossaries/upload?name={new_name}&source_language=de&target_language=en", content=b"Hund\tdog\n"),
    get("/glossaries"),
    get("/glossaries?usable=true"),
    get("/glossaries/{glossary}"),
    get("/glossaries/{glossary}/entries"),
    patch("/glossaries/{spare_glossary}", {"entries": [{"source": "Katze", "target": "cat"}]}),
    get("/glossaries/{glossary}/rows"),
    patch("/glossaries/{spare_glossary}/rows", {"changes": [{"new": {"terms": ["Maus", "mouse"]}}]}),
    post("/documents?name=letter.txt&source=de&model={model}&glossary={glossary}", content=b"Hund"),
    post("/documents?name=letter.txt&source=de&model=news&memory={memory}", content=b"Hund"),
    get("/documents"),
    get("/documents?key={key}"),
    get("/documents/{document}"),
    get("/documents/{document}/result"),
    get("/documents/{document}/warnings"),
    get("/documents/{document}/segments"),
    get("/documents/{document}/segment-order"),
    put("/documents/{document}/segments/{number}", {"target": "dog"}),
    # Keys, members and projects
    post("/keys", {"name": "new", "scopes": ["translate"], "memories": ["{memory}"]}),
    patch("/keys/{key}", {"memories": ["{memory}"]}),
    post("/keys", {"name": "new", "scopes": ["read"], "models": ["{model_name}"], "project": "{project}"}),
    post("/keys", {"name": "new", "scopes": ["monitor"]}, refused=403),
    get("/keys"),
    get("/keys?people=true"),
    patch("/keys/{key}", {"requests_per_minute": 1}),
    get("/usage"),
    get("/usage?key={key}"),
    get("/audit"),
    get("/audit?key={key}&subject={job}"),
    post("/members", {"group": "reviewers", "role": "manage"}),
    get("/members"),
    get("/people", refused=403),
    post("/people/{person}/restore", refused=403),
    post("/projects", {"name": "{project}"}, refused=403),
    get("/projects"),
    get("/projects/{project}"),
    patch("/projects/{project}", {"max_gpus": 0}, refused=403),
    # Sessions
    get("/session"),
    post("/session", {"key": "{walkers_key}"}),
    post("/session/links"),
    get("/session/provider"),
    get("/session/openid/start", refused=404),  # there is no provider here
    get("/session/openid/callback", refused=404),
    # Monitoring, and the routes outside /api/v1
    get("/workers"),
    get("/events"),
    get("/metrics", root=""),
    get("/health", root=""),
    get("/health/live", root=""),
    get("/openapi.json", root=""),
    # DeepL
    *get_and_post("/translate", _DEEPL_PAIR | {"text": "Hund", "glossary_id": "{glossary_id}"}, root="/deepl/v2"),
    *get_and_post("/languages", {}, root="/deepl/v2"),
    *get_and_post("/usage", {}, root="/deepl/v2"),
    get("/glossary-language-pairs", root="/deepl/v2"),
    post("/glossaries", {"name": "new", "source_lang": "de", "target_lang": "en", "entries": "a\tb"}, root="/deepl/v2"),
    get("/glossaries", root="/deepl/v2"),
    get("/glossaries/{glossary}", root="/deepl/v2"),
    get("/glossaries/{glossary}/entries", root="/deepl/v2"),
    post("/glossaries", {"name": "{new_name}-v3", "dictionaries": [_DICTIONARY]}, root="/deepl/v3"),
    get("/glossaries", root="/deepl/v3"),
    get("/glossaries/{glossary}", root="/deepl/v3"),
    get("/glossaries/{glossary}/entries?source_lang=de&target_lang=en", root="/deepl/v3"),
    patch("/glossaries/{spare_glossary}", {"dictionaries": [_DICTIONARY]}, root="/deepl/v3"),
    put("/glossaries/{spare_glossary}/dictionaries", _DICTIONARY, root="/deepl/v3"),
    delete("/glossaries/{spare_glossary}/dictionaries?source_lang=fr&target_lang=en", root="/deepl/v3"),
    post("/document", data=_DEEPL_PAIR | {"glossary_id": "{glossary_id}"}, files=_FILE, root="/deepl/v2"),
    *get_and_post("/document/{document}", {"document_key": "{document_secret}"}, root="/deepl/v2"),
    *get_and_post("/document/{document}/result", {"document_key": "{document_secret}"}, root="/deepl/v2"),
    # LibreTranslate
    post("/translate", _LIBRE_PAIR | {"q": "Hund"}, root="/libretranslate"),
    post("/detect", {"q": "?"}, root="/libretranslate"),
    get("/languages", root="/libretranslate"),
    post("/translate_file", data=_LIBRE_PAIR, files=_FILE, root="/libretranslate"),
    # Whoever has a document's whole link may fetch it, so the walker never has the other project's secret here.
    get("/download_file/{document}-{own_document_secret}.txt", root="/libretranslate"),
    get("/frontend/settings", root="/libretranslate"),
    post("/suggest", _LIBRE_PAIR | {"q": "Hund", "s": "dog", "memory": "{memory}"}, root="/libretranslate"),
    get("/health", root="/libretranslate"),
    # Deletions
    delete("/files/{spare_file}"),
    post("/corpora/{spare_corpus}/erase"),
    post("/corpora/{corpus}/erase", refused=409),
    delete("/corpora/{spare_corpus}"),
    delete("/corpora/{corpus}", refused=409),  # the refusal names the jobs that need it
    delete("/jobs/{training_job}/checkpoints"),
    delete("/jobs/{spare_job}"),
    delete("/models/{model_name}/loans/{partner}"),
    delete("/borrowed-models/{lender}/{equal_model}"),
    delete("/models/{model_name}/versions/{version}"),
    delete("/models/{model_name}", refused=409),
    delete("/models/{image_model}"),
    post("/corpora/{image_corpus}/erase"),  # which reaches the samples and the log of a job
    delete("/memories/{memory}/suggestions/{spare_suggestion}"),
    delete("/memories/{memory}/entries/{entry}"),
    delete("/memories/{memory}/default"),
    delete("/memories/{memory}", refused=409),
    delete("/memories/{spare_memory}"),
    delete("/glossaries/{spare_glossary}"),
    delete("/glossaries/{glossary}", root="/deepl/v2", refused=400),
    delete("/glossaries/{new_name}", root="/deepl/v2"),
    delete("/glossaries/{glossary}", root="/deepl/v3", refused=400),
    delete("/glossaries/{new_name}-v3", root="/deepl/v3"),
    delete("/documents/{document}"),
    delete("/keys/{key}"),
    delete("/members/{member}"),
    delete("/people/{person}", refused=403),
    delete("/projects/{project}", refused=403),
    delete("/session"),
]
