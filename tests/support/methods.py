"""A multilingual model of two fields, and a language model, in a running service."""

from tests.support import forms, toys


def add_models(service, folder):
    """Train the models `forms` and `english` in the service, and return their jobs."""
    client = service.client
    for language in forms.ENDINGS:
        for split, size in {"train": 300, "val": 20}.items():
            rows = (
                f"{example.source}\t{example.target}\t{example.fields['tags']}\n"
                for example in forms.examples(language, size, split)
            )
            path = folder / f"{language}-{split}.tsv"
            path.write_text("".join(rows), encoding="utf-8")
            sides = {"source_language": language, "target_language": language}
            client.add_corpus(f"inflection-{language}-{split}", path, **sides, options={"fields": {"tags": 3}})
    english = toys.recipe("english", max_updates=100, learning_rate=0.04) | {
        "model": {"family": "recurrent_lm", "width": 48}
    }
    jobs = [client.submit(recipe) for recipe in (forms.recipe("forms"), english)]
    return [client.wait(job["id"]) for job in jobs]
