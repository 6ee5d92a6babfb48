"""The answers about uploaded files."""

from datetime import datetime

from tolmach.api.http.schemas import View


class FileView(View):
    """An uploaded file. A corpus or a recipe names it by its `id`."""

    id: str
    name: str
    bytes: int
    sha256: str
    created_at: datetime
