"""`serve`: a model folder behind a web server."""

import importlib.util
import logging
import os
import socket

from jaxrec.errors import InputError
from jaxrec.options import checked
from jaxrec.serving.addresses import is_loopback

_log = logging.getLogger(__name__)

_NEEDED = "fastapi", "uvicorn", "prometheus_client"
_SECONDS_TO_FINISH = 5
"""How long the requests that are under way may take, once the server is told to stop."""


def serve(
    folder: str | os.PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    item_table: str | os.PathLike[str] | None = None,
    index: bool = False,
    encoding: str = "utf-8",
) -> None:
    """Answers requests until it is interrupted. It needs the extra `serve`.

    Args:
        folder: a model folder. When it is saved again, the new model takes over.
        host: the address to listen at.
        port: the port; 0 picks a free one.
        token: what a request must send as `Authorization: Bearer TOKEN`. Any address but the
            loopback needs one.
        item_table: a file as `Recommender.with_item_table` takes. It is read again when it changes.
        index: whether to answer through `Recommender.with_index`.
        encoding: that of `item_table`.
    """
    token = None if token is None else token.strip()
    if token == "":
        raise InputError("The token is empty.")
    if not (token or is_loopback(host)):
        raise InputError(
            f"Other machines can reach {host!r}, so it needs a token. Set JAXREC_TOKEN, or give "
            "--token_file."
        )
    if not all(map(importlib.util.find_spec, _NEEDED)):
        raise InputError("Serving needs more packages: pip install 'jaxrec[serve]'.")
    import uvicorn

    from jaxrec.serving.app import application
    from jaxrec.serving.live import LiveModel

    address = host, checked("port", port, int, least=0, below=2**16)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind(address)  # Before the model is loaded, so that a port in use fails at once.
        live = LiveModel(folder, item_table, index, encoding)
        listener.listen()
        name = f"[{host}]" if ":" in host else host
        _log.info(f"Serving {live.current.name} at http://{name}:{listener.getsockname()[1]}/")
        config = uvicorn.Config(
            application(live, token),
            log_level="warning",
            access_log=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        with live.watching():
            uvicorn.Server(config).run([listener])
