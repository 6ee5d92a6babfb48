"""What each key has had the models do, by calendar month in UTC."""

from sqlalchemy import update
from sqlalchemy.orm import Session

from tolmach.store.database import insert_if_absent
from tolmach.store.tables import Usage


def add(db: Session, key_id: str, month: str, requests: int, characters: int) -> None:
    insert_if_absent(db, Usage, key_id=key_id, month=month, requests=0, characters=0)
    row = update(Usage).filter_by(key_id=key_id, month=month)
    db.execute(row.values(requests=Usage.requests + requests, characters=Usage.characters + characters))
