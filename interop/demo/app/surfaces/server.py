"""Serving a remote surface to browsers: one page, a WebSocket for each viewer, and the saved files.

All need the token.
"""

from __future__ import annotations

import contextlib
import getpass
import importlib.resources
import ipaddress
import logging
import os
import queue
import secrets
import shlex
import socket
import sys
import threading
import time
from http import HTTPStatus
from urllib.parse import parse_qs, quote, unquote

import msgspec
from websockets import CloseCode, ConnectionClosed, Headers, Request, Response, State
from websockets.sync.server import ServerConnection, serve

from interop.demo.app.surfaces.remote import RemoteSurface
from interop.errors import UsageError

_MAX_VIEWERS = 32
_MAX_MESSAGE_BYTES = 512
_MAX_MESSAGES_PER_SECOND = 1000
_CLOSING_SECONDS = 1
_DOWNLOADS = "/saved/"
_WRONG_TOKEN = (
    "This address is incomplete, or from an earlier run. Each run prints a new one: open all of that.\n"
)
_PRIVATE = {
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
_Outbox = queue.SimpleQueue[bytes | str | None]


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
        self._viewers: set[ServerConnection] = set()  # from before their handshakes end
        self._admitting = threading.Lock()
        self._downloads: set[ServerConnection] = set()
        self._senders: dict[threading.Thread, _Outbox] = {}
        logger = logging.getLogger(__name__)
        logger.setLevel(logging.CRITICAL)  # a stranger's bad request is not the user's concern
        self._server = serve(
            self._serve_viewer,
            sock=listener,
            process_request=self._admit,
            max_size=_MAX_MESSAGE_BYTES,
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
        """Return the page, a file or a refusal, or None to let a WebSocket through."""
        path, _, query = request.path.partition("?")
        token = parse_qs(query).get("token", [""])[0]
        if not secrets.compare_digest(token.encode(errors="replace"), self._token.encode()):
            return connection.respond(HTTPStatus.FORBIDDEN, _WRONG_TOKEN)
        own = [
            f"{scheme}://{host}" for scheme in ("http", "https") for host in request.headers.get_all("Host")
        ]
        if any(origin not in own for origin in request.headers.get_all("Origin")):
            return connection.respond(HTTPStatus.FORBIDDEN, "Another site may not use this demo.\n")
        if path.startswith(_DOWNLOADS):
            return self._download(connection, unquote(path.removeprefix(_DOWNLOADS)))
        if path not in ("/", "/room"):
            return connection.respond(HTTPStatus.NOT_FOUND, "There is only one page.\n")
        if path == "/" and "Upgrade" not in request.headers:
            return _page(connection)
        with self._admitting:
            self._viewers = {viewer for viewer in self._viewers if viewer.protocol.state is not State.CLOSED}
            if len(self._viewers) >= _MAX_VIEWERS:
                text = f"{_MAX_VIEWERS} are watching already. This page waits until one leaves.\n"
                return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, text)
            if path == "/room":  # a page asks this, since a browser does not say why a WebSocket was refused
                return connection.respond(HTTPStatus.OK, "Connecting…\n")
            self._viewers.add(connection)
        return None

    def _download(self, connection: ServerConnection, name: str) -> Response:
        """Send a file that this run saved, unless something else has taken its place."""
        if not (saved := self.surface.status.files.get(name)):
            return connection.respond(HTTPStatus.NOT_FOUND, "This run has saved no such file.\n")
        self._downloads.add(connection)
        with contextlib.suppress(OSError), saved.path.open("rb") as file:
            now = os.fstat(file.fileno())
            if os.path.samestat(now, saved.stat) and now.st_mtime_ns == saved.stat.st_mtime_ns:
                headers = {
                    "Content-Type": "application/octet-stream",
                    "Content-Length": str(now.st_size),
                    "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, errors='replace')}",
                }
                # As a response's body, a video would be held in memory and get only `close_timeout` to arrive.
                connection.socket.sendall(Response(200, "OK", Headers(headers | _PRIVATE)).serialize())
                connection.socket.sendfile(file)
                connection.socket.shutdown(socket.SHUT_WR)  # so the answer below goes nowhere
        self._downloads.discard(connection)
        return connection.respond(
            HTTPStatus.GONE, "This file has been changed or removed since it was saved.\n"
        )

    def _serve_viewer(self, connection: ServerConnection) -> None:
        outbox = _Outbox()
        sender = threading.Thread(target=_deliver, args=(outbox, connection), daemon=True)
        sender.start()
        self._senders[sender] = outbox
        link = self.surface.join(outbox.put)
        try:
            for message in connection:
                link.receive(message)
                time.sleep(1 / _MAX_MESSAGES_PER_SECOND)
        except ConnectionClosed:
            pass
        except (msgspec.DecodeError, UnicodeError):
            connection.close(CloseCode.POLICY_VIOLATION, "That is not a viewer's message.")
        finally:
            self.surface.leave(link)
            del self._senders[sender]
            outbox.put(None)

    def close(self) -> None:
        """Tell the viewers that the run has ended, and why if an exception is on its way. Then hang up."""
        self.surface.end("The demo has ended.", sys.exception())
        deadline = time.monotonic() + _CLOSING_SECONDS
        for sender, outbox in list(self._senders.items()):
            outbox.put(None)
            sender.join(max(deadline - time.monotonic(), 0))
        # There is no closing handshake, which a stalled viewer would hold up.
        for connection in self._viewers | self._downloads:
            with contextlib.suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)
        self._server.shutdown()


def _deliver(outbox: _Outbox, connection: ServerConnection) -> None:
    with contextlib.suppress(ConnectionClosed):
        while (message := outbox.get()) is not None:
            connection.send(message)


def _page(connection: ServerConnection) -> Response:
    folder, nonce = importlib.resources.files("interop.demo.app.surfaces"), secrets.token_urlsafe(12)
    page = (folder / "page.html").read_text("utf-8").replace("NONCE", nonce)
    for name in ("panel.css", "viewer.js", "panel.js"):
        page = page.replace(f"/* {name} */", (folder / name).read_text("utf-8"))
    response = connection.respond(HTTPStatus.OK, page)
    del response.headers["Content-Type"]
    policy = f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'"
    response.headers.update(
        {
            "Content-Type": "text/html; charset=utf-8",
            "Content-Security-Policy": f"{policy}; img-src data:; frame-ancestors 'none'",
            **_PRIVATE,
        }
    )
    return response
