"""AWS clients, one of each for the process."""

import threading
from typing import Any

import boto3
from botocore.config import Config

# The defaults would outlast API Gateway's 29 seconds.
CONNECT_TIMEOUT = 3
READ_TIMEOUT = 8
ATTEMPTS = 3
CONNECTIONS = 50

_clients: dict[str, Any] = {}
_creating = threading.Lock()  # A client is thread-safe, but making one is not.


def client(service: str) -> Any:
    if service not in _clients:
        with _creating:
            if service not in _clients:
                config = Config(
                    connect_timeout=CONNECT_TIMEOUT,
                    read_timeout=READ_TIMEOUT,
                    retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
                    max_pool_connections=CONNECTIONS,
                    signature_version="s3v4" if service == "s3" else None,
                    s3={"addressing_style": "path"},  # Or it would presign for the global host, which may redirect.
                )
                _clients[service] = boto3.client(service, config=config)
    return _clients[service]


def forget_clients() -> None:
    """For a process that changes its endpoint or its credentials."""
    _clients.clear()
