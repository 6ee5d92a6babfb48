"""The Compose files, without a Docker engine: Compose checks them, and their commands run on this machine."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from contextlib import ExitStack

import pytest

from tests.support import web
from tests.support.journey import journey
from tests.support.needs import eventually, need
from tests.support.servers import Postgres, free_port, postgres_programs
from tests.support.service import ROOT, TOLMACH


def services_of(*files):
    """Return the services of these Compose files, as Compose itself resolves them."""
    commands = [command for command in (["docker", "compose"], ["docker-compose"]) if shutil.which(command[0])]
    working = [
        command for command in commands if subprocess.run([*command, "version"], capture_output=True).returncode == 0
    ]
    options = ["--env-file", os.devnull, *(f"--file={file}" for file in files)]
    command = [*need(working, "Docker Compose")[0], *options, "config", "--format", "json"]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)["services"]


@pytest.fixture(scope="module")
def services():
    return services_of("docker-compose.yml")


def test_only_the_api_is_published_and_on_loopback(services):
    assert [(name, port["host_ip"]) for name in services for port in services[name].get("ports", [])] == [
        ("api", "127.0.0.1")
    ]


def test_each_service_is_watched_or_runs_once_and_is_awaited_accordingly(services):
    once = {name for name, service in services.items() if service["restart"] == "no"}
    assert once == {"secrets", "migrate"}
    for name, service in services.items():
        assert name in once or (service["restart"] == "unless-stopped" and service["healthcheck"]["test"])
        for dependency, awaited in service.get("depends_on", {}).items():
            assert awaited["condition"] == (
                "service_completed_successfully" if dependency in once else "service_healthy"
            )


def test_no_secret_is_written_down(services):
    for service in services.values():
        for name, value in service.get("environment", {}).items():
            assert not value or name.endswith("_FILE") or not re.search("PASSWORD|KEY", name)
            assert not re.search(r"://[^/]*:[^/]*@", value or "")


def test_the_gpu_override_gives_the_worker_devices_and_shared_memory():
    worker = services_of("docker-compose.yml", "docker-compose.gpu.yml")["worker"]
    assert worker["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"
    assert int(worker["shm_size"]) >= 2**30


def test_the_dockerfile_copies_what_exists_and_all_that_is_installed_and_drops_root():
    dockerfile = (ROOT / "Dockerfile").read_text()
    copied = {source for line in re.findall(r"^COPY (?!--from)(.+)", dockerfile, re.M) for source in line.split()[:-1]}
    assert all((ROOT / source).exists() for source in copied)
    assert copied >= set(
        tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"].values()
    )
    final = re.split(r"^FROM ", dockerfile, flags=re.M)[-1]
    assert re.findall(r"^USER (.+)", final, re.M) == ["10001"]


class Host:
    """Runs a service's own command and health check, with the containers' paths, hosts and ports made local."""

    def __init__(self, services, folder):
        self.services, self.folder = services, folder
        self.local = {
            "/usr/local/bin/make-secrets.sh": str(ROOT / "docker" / "make-secrets.sh"),
            **{path: f"{folder}{path}" for path in ("/secrets", "/data", "/tmp/worker-heartbeat")},
            **{port: str(free_port()) for port in ("5432", "6379", "8000")},
            "@postgres:": "@127.0.0.1:",
            "//redis:": "//127.0.0.1:",
            "0.0.0.0": "127.0.0.1",
            "$$": "$",
        }
        for name in ("secrets", "tmp"):
            (folder / name).mkdir()

    def start(self, name, command=None):
        def localised(text):
            return re.sub("|".join(map(re.escape, self.local)), lambda match: self.local[match[0]], text)

        service = self.services[name]
        environment = os.environ | {
            key: localised(value or "") for key, value in service.get("environment", {}).items()
        }
        environment["PATH"] = os.pathsep.join([str(TOLMACH.parent), str(postgres_programs()), os.environ["PATH"]])
        return subprocess.Popen(
            [localised(part) for part in command or service["command"]], env=environment, cwd=self.folder
        )

    def is_healthy(self, name):
        kind, *test = self.services[name]["healthcheck"]["test"]
        return self.start(name, ["sh", "-c", *test] if kind == "CMD-SHELL" else test).wait() == 0


@pytest.mark.slow
def test_the_services_own_commands_run_the_journey(services, tmp_path, phrasebook):
    need(shutil.which("redis-server"), "redis-server")
    host = Host(services, tmp_path)
    passwords = []
    for _ in range(2):
        assert host.start("secrets").wait() == 0
        passwords.append((tmp_path / "secrets" / "postgres").read_text())
    assert passwords[0] == passwords[1] != (tmp_path / "secrets" / "redis").read_text()

    with ExitStack() as stack:
        postgres = Postgres(passwords[0])  # in place of its image's own start-up
        postgres.port = int(host.local["5432"])
        stack.enter_context(postgres).new_database(services["postgres"]["environment"]["POSTGRES_DB"])
        assert host.is_healthy("postgres")
        assert host.start("migrate").wait() == 0
        for name in ("redis", "api", "worker"):
            assert not host.is_healthy(name)
            stack.callback(stack.enter_context(host.start(name)).terminate)
            eventually(lambda name=name: host.is_healthy(name))
        headers = {"Authorization": f"Bearer {(tmp_path / 'data' / 'admin.key').read_text().strip()}"}
        journey(
            web.client(base_url=f"http://127.0.0.1:{host.local['8000']}/api/v1", headers=headers),
            phrasebook,
        )
