"""The types of recipe fields that name something else: a corpus, a model, a file, a glossary or an attack."""

from typing import Annotated

from pydantic import Field

from tolmach.ml.core.settings import Text

# A name or an id in the service; a path under `tolmach run`.
Reference = Annotated[Text, Field(min_length=1, max_length=1024)]
# The same, where the schema should say what a form can offer.
CorpusReference = Annotated[Reference, Field(json_schema_extra={"x-refers-to": "corpus"})]
ModelReference = Annotated[Reference, Field(json_schema_extra={"x-refers-to": "model"})]
FileReference = Annotated[Reference, Field(json_schema_extra={"x-refers-to": "file"})]
GlossaryReference = Annotated[Reference, Field(json_schema_extra={"x-refers-to": "glossary"})]
AttackReference = Annotated[Reference, Field(json_schema_extra={"x-refers-to": "attack"})]
