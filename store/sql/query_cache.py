"""Answers that are read again only after something has been committed, so they are never out of date."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from sqlalchemy.orm import Session

from tolmach.store.sql.database import Database

T = TypeVar("T")

_MAX_SECONDS = 10  # a reading may have to renew something, as that of a served checkpoint does
_MAX_ANSWERS = 1000


@dataclass
class _Epoch:
    stamp: object
    began: float = field(default_factory=time.monotonic)
    answers: dict[Hashable, Any] = field(default_factory=dict)


class QueryCache:
    """For what each translation asks, which would cost more to read than a short sentence does to translate."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._epoch = _Epoch(object())

    def answer(self, question: Hashable, read: Callable[[Session], T]) -> T:
        """Callers share the answer, so none may change it."""
        # The stamp comes first. If a commit falls between it and the reading, the next stamp differs.
        stamp, epoch = self._database.commit_stamp(), self._epoch
        if stamp != epoch.stamp or time.monotonic() - epoch.began > _MAX_SECONDS or len(epoch.answers) > _MAX_ANSWERS:
            self._epoch = epoch = _Epoch(stamp)
        if question not in epoch.answers:
            with self._database.transaction() as db:
                found = read(db)
            epoch.answers[question] = found
        return cast(T, epoch.answers[question])
