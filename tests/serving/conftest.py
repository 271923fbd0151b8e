import contextlib
import socket
import threading

import pytest

import jaxrec

uvicorn = pytest.importorskip("uvicorn")


@pytest.fixture(scope="module")
def folder(reviews, tmp_path_factory):
    """A model whose titles would run if a page took them for markup."""
    items = reviews[["item"]].drop_duplicates()
    table = items.assign(
        title="<img src=x onerror=alert(1)>" + items.item, size=items.item.str.len()
    )
    folder = tmp_path_factory.mktemp("model")
    jaxrec.fit(reviews, "ease", item_table=table).save(folder)
    return folder


@pytest.fixture(scope="session")
def serving():
    """A context with a server on the loopback, which gives its address."""
    from jaxrec.serving.app import application

    @contextlib.contextmanager
    def context(live, token=None):
        server = uvicorn.Server(uvicorn.Config(application(live, token), log_level="error"))
        with socket.socket(proto=socket.IPPROTO_TCP) as listener:
            listener.bind(("127.0.0.1", 0))
            listener.listen()
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()

    return context
