import stat

from sqlalchemy import text

from tolmach.store.auth import keys
from tolmach.store.settings import ServiceSettings


def test_only_a_hash_is_stored(store):
    with store.transaction() as db:
        key, secret = keys.create(db, "ci", ["read"])
        assert keys.authenticate(db, secret).id == key.id
        assert keys.authenticate(db, key.digest) is None
        assert secret.removeprefix("tol_") not in str(db.execute(text("SELECT * FROM keys")).all())


def test_the_first_key_is_private_and_lasts_until_the_setting_replaces_it(store):
    path = store.settings.home / "admin.key"
    first = path.read_text().strip()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with store.transaction() as db:
        keys.install_operator_key(db, store.settings)
        assert keys.authenticate(db, first).scopes == ["admin"]
        keys.install_operator_key(db, ServiceSettings(admin_key="chosen-by-the-operator"))
        assert keys.authenticate(db, first) is None
        assert keys.authenticate(db, "chosen-by-the-operator").scopes == ["admin"]
