"""For tests that hand the product made-up addresses: no name is looked up, and no socket connects."""

import socket
from contextlib import ExitStack, contextmanager
from unittest.mock import patch


@contextmanager
def offline():
    """Gives the list of what was asked for, and refused."""
    asked = []

    def look_up(host, *_, **__):
        asked.append(host)
        raise socket.gaierror(socket.EAI_NONAME, "The test has no network")

    def connect(_, *arguments):
        asked.append(arguments[-1])
        raise ConnectionRefusedError("The test has no network")

    with ExitStack() as stack:
        for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr"):
            stack.enter_context(patch.object(socket, name, look_up))
        for name in ("connect", "connect_ex", "sendto"):
            stack.enter_context(patch.object(socket.socket, name, connect))
        yield asked
