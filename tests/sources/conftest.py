import socket

import pytest


@pytest.fixture(autouse=True)
def requests_made(monkeypatch):
    """The hosts that a test looks up. Any but the loopback address is refused, and fails the test."""
    hosts = []
    look_up = socket.getaddrinfo

    def guarded(host, *rest, **options):
        hosts.append(host)
        if host != "127.0.0.1":
            raise OSError(f"tests may not reach {host}")
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield hosts
    assert set(hosts) <= {"127.0.0.1"}


@pytest.fixture
def no_data_dir(monkeypatch):
    monkeypatch.delenv("FSL_DATA_DIR", raising=False)
