"""Serving a remote surface to browsers: one page, and a WebSocket for each viewer. Both need the token."""

from __future__ import annotations

import contextlib
import getpass
import importlib.resources
import ipaddress
import logging
import queue
import secrets
import shlex
import socket
import threading
import time
from http import HTTPStatus
from urllib.parse import parse_qs

import msgspec
from websockets import CloseCode, ConnectionClosed, Request, Response
from websockets.sync.server import ServerConnection, serve

from interop.demo.app.surfaces.remote import RemoteSurface
from interop.errors import UsageError

_MOST_VIEWERS = 32
_MOST_MESSAGE_BYTES = 512
_MOST_MESSAGES_PER_SECOND = 1000
_CLOSING_SECONDS = 1


class Server:
    """It listens from the start, so that a bad port is known before any long work."""

    def __init__(self, host: str, port: int) -> None:
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            listener = socket.create_server(address[:2], family=family)
        except (OSError, UnicodeError) as error:
            reason = (getattr(error, "strerror", None) or "it is no address").partition(" (")[0]
            raise UsageError(
                f"Cannot listen on {host}, port {port}: {reason}. Name another --port or --host."
            ) from None
        self._address = ipaddress.ip_address(listener.getsockname()[0])
        self._port, self._token = listener.getsockname()[1], secrets.token_urlsafe(24)
        self.surface = RemoteSurface()
        self._connections: set[ServerConnection] = set()
        logger = logging.getLogger(__name__)
        logger.setLevel(logging.CRITICAL)  # a stranger's bad request is not the user's concern
        self._server = serve(
            self._serve_viewer,
            sock=listener,
            process_request=self._admit,
            max_size=_MOST_MESSAGE_BYTES,
            compression=None,
            close_timeout=_CLOSING_SECONDS,
            server_header=None,
            logger=logger,
        )
        threading.Thread(target=self._server.serve_forever, name="interop-server", daemon=True).start()

    @property
    def is_private(self) -> bool:
        return self._address.is_loopback

    @property
    def instructions(self) -> str:
        host = f"[{self._address}]" if self._address.version == 6 else str(self._address)
        if self._address.is_unspecified:
            host = socket.gethostname()
        lines = [f"Watch at http://{host}:{self._port}/?token={self._token}"]
        if self.is_private:
            login = socket.gethostname()
            with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
                login = f"{getpass.getuser()}@{login}"
            tunnel = shlex.join(["ssh", "-L", f"{self._port}:{host}:{self._port}", login])
            lines.append(f"From another machine, first run: {tunnel}")
        return "\n".join(lines)

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        """Return the page or a refusal, or None to let a WebSocket through."""
        path, _, query = request.path.partition("?")
        token = parse_qs(query).get("token", [""])[0]
        if not secrets.compare_digest(token.encode(errors="replace"), self._token.encode()):
            return connection.respond(HTTPStatus.FORBIDDEN, "Open the whole address that interop printed.\n")
        own = [
            f"{scheme}://{host}" for scheme in ("http", "https") for host in request.headers.get_all("Host")
        ]
        if any(origin not in own for origin in request.headers.get_all("Origin")):
            return connection.respond(HTTPStatus.FORBIDDEN, "Another site may not use this demo.\n")
        if path != "/":
            return connection.respond(HTTPStatus.NOT_FOUND, "There is only one page.\n")
        if "Upgrade" not in request.headers:
            return _page(connection)
        if len(self._connections) >= _MOST_VIEWERS:
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, "Too many are watching.\n")
        return None

    def _serve_viewer(self, connection: ServerConnection) -> None:
        outbox: queue.SimpleQueue[bytes | str | None] = queue.SimpleQueue()
        threading.Thread(target=_deliver, args=(outbox, connection), daemon=True).start()
        self._connections.add(connection)
        link = self.surface.join(outbox.put)
        try:
            for message in connection:
                link.receive(message)
                time.sleep(1 / _MOST_MESSAGES_PER_SECOND)
        except ConnectionClosed:
            pass
        except (msgspec.DecodeError, UnicodeError):
            connection.close(CloseCode.POLICY_VIOLATION, "That is not a viewer's message.")
        finally:
            self.surface.leave(link)
            self._connections.discard(connection)
            outbox.put(None)

    def close(self) -> None:
        for connection in list(
            self._connections
        ):  # with no closing handshake, which a stalled viewer would hold up
            with contextlib.suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)
        self._server.shutdown()


def _deliver(outbox: queue.SimpleQueue[bytes | str | None], connection: ServerConnection) -> None:
    with contextlib.suppress(ConnectionClosed):
        while (message := outbox.get()) is not None:
            connection.send(message)


def _page(connection: ServerConnection) -> Response:
    folder, nonce = importlib.resources.files("interop.demo.app.surfaces"), secrets.token_urlsafe(12)
    page = (folder / "page.html").read_text("utf-8").replace("NONCE", nonce)
    script = (folder / "viewer.js").read_text("utf-8")
    response = connection.respond(HTTPStatus.OK, page.replace("// viewer.js", script))
    del response.headers["Content-Type"]
    policy = f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'"
    response.headers.update(
        {
            "Content-Type": "text/html; charset=utf-8",
            "Content-Security-Policy": f"{policy}; img-src data:; frame-ancestors 'none'",
            "Referrer-Policy": "no-referrer",
            "Cache-Control": "no-store",
        }
    )
    return response
