"""The methods of `Client` that decide who may use what: keys, projects, members and people."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from tolmach.connection import Connection, dashboard_link

JsonObject = dict[str, Any]


class Administration:
    """The part of `Client` that manages keys, projects, members and people, and reads the audit record."""

    _connection: Connection

    def create_key(
        self,
        name: str,
        scopes: Sequence[str],
        *,
        models: Sequence[str] = (),
        memories: Sequence[str] = (),
        project: str | None = None,
        expires_at: datetime | str | None = None,
        **limits: int | None,
    ) -> JsonObject:
        """Create an API key, and return it with its secret under `key`.

        With `models`, it can use no other model. `memories` are its defaults. It belongs to `project`, or else to the
        client's. `expires_at` needs a time zone. `limits` are those of `limit_key`.
        """
        expiry = expires_at.isoformat() if isinstance(expires_at, datetime) else expires_at
        body = {"name": name, "scopes": scopes, "models": models, "project": project, "expires_at": expiry, **limits}
        return self._connection.call("POST", "keys", body=body | {"memories": memories})

    def set_key_memories(self, key_id: str, memories: Sequence[str]) -> JsonObject:
        """Give a key these default memories in place of any others, and return the key."""
        return self._connection.call("PATCH", "keys", key_id, body={"memories": memories})

    def limit_key(self, key_id: str, **limits: int | None) -> JsonObject:
        """Set a key's `requests_per_minute` or `characters_per_month`, and return the key.

        None lifts a limit, and one that is left out stays as it is.
        """
        return self._connection.call("PATCH", "keys", key_id, body=limits)

    def usage(self, key_id: str | None = None) -> list[JsonObject]:
        """List this key's requests and characters by month, the latest first. An admin can name any key."""
        return self._connection.list_all("usage", key=key_id)

    def audit(
        self, *, action: str | None = None, subject: str | None = None, key: str | None = None, limit: int | None = None
    ) -> list[JsonObject]:
        """List who has changed or exported what, the newest first."""
        return self._connection.list_all("audit", limit=limit, action=action, subject=subject, key=key)

    def keys(self, *, people: bool = False) -> list[JsonObject]:
        """List the project's API keys without their secrets, or with `people` the keys through which people act."""
        return self._connection.list_all("keys", people="true" if people else None)

    def revoke_key(self, key_id: str) -> JsonObject:
        """Revoke a key, and return it. Its sign-ins, streams and unfinished documents end with it."""
        return self._connection.call("DELETE", "keys", key_id)

    def sign_in_link(self) -> str:
        """Return an address that signs one browser in to the dashboard with this key, within an hour."""
        link = self._connection.call("POST", "session", "links")
        return dashboard_link(self._connection.url, link["token"], self._connection.project)

    def create_project(self, name: str, **limits: int | None) -> JsonObject:
        """Create an empty project, and return it. `limits` are those of `limit_project`. Only the operator may."""
        return self._connection.call("POST", "projects", body={"name": name, **limits})

    def project(self, name: str) -> JsonObject:
        """Return one project, with its limits and its usage."""
        return self._connection.call("GET", "projects", name)

    def projects(self) -> list[JsonObject]:
        """List the projects in which this key may read, each with its limits and its usage."""
        return self._connection.list_all("projects")

    def limit_project(self, name: str, **limits: int | None) -> JsonObject:
        """Set a project's `max_gpus`, `max_storage_bytes` or `characters_per_month`, and return the project.

        None lifts a limit, and one that is left out stays as it is. Only the operator may do this.
        """
        return self._connection.call("PATCH", "projects", name, body=limits)

    def delete_project(self, name: str) -> None:
        """Delete a project with all that it owns, unless one of its jobs is running. Only the operator may."""
        self._connection.send("DELETE", "projects", name)

    def add_member(self, role: str, *, email: str | None = None, group: str | None = None) -> JsonObject:
        """Give an e-mail address or a group a role in the project, in place of any that it has, and return the member.

        `role` is `translate`, `read`, `train` or `manage`.
        """
        return self._connection.call("POST", "members", body={"email": email, "group": group, "role": role})

    def members(self) -> list[JsonObject]:
        """List the addresses and then the groups that have a role in the project."""
        return self._connection.list_all("members")

    def remove_member(self, member_id: str) -> None:
        """Take a role away. A person keeps any role that one of their groups has."""
        self._connection.send("DELETE", "members", member_id)

    def people(self) -> list[JsonObject]:
        """List everyone who has signed in, with their roles in all projects. Only the operator may."""
        return self._connection.list_all("people")

    def remove_person(self, person_id: str) -> JsonObject:
        """Remove a person from all projects, end their sessions, and return them. Only the operator may."""
        return self._connection.call("DELETE", "people", person_id)

    def restore_person(self, person_id: str) -> JsonObject:
        """Let a removed person sign in again, and return them. Only the operator may."""
        return self._connection.call("POST", "people", person_id, "restore")
