import io
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pandas as pd
import pytest

import jaxrec
from jaxrec.serving.live import LiveModel

FILM = "The Last Heist (crime)"


@pytest.fixture(scope="module")
def live(folder):
    return LiveModel(folder)


@pytest.fixture(scope="module")
def client(live, serving):
    with serving(live) as address, httpx.Client(base_url=address, trust_env=False) as client:
        yield client


def test_the_lists_are_those_of_the_command_line(client, folder, cli):
    for path, body, flags in [
        ("recommend", {"user": "u17", "max_per": {"size": 1}}, ["--user=u17", "--max_per=size=1"]),
        (
            "recommend",
            {"items": [FILM], "where": {"size": {"<": 24}}},
            [f"--items={FILM}", "--where=size<24"],
        ),
        ("similar", {"item": FILM}, [f"--item={FILM}"]),
        ("explain", {"item": FILM, "user": "u17"}, [f"--item={FILM}", "--user=u17"]),
    ]:
        lines = pd.DataFrame(client.post(path, json=body | {"k": 4}).json()["items"])
        expected = pd.read_csv(io.StringIO(cli(path, folder, *flags, "--k=4")[1]))
        expected = expected.rename(columns={"effect": "score"})[list(lines)]
        pd.testing.assert_frame_equal(lines, expected)


def test_nothing_compiles_after_the_warm_up(client, live, compilations):
    items = live.current.item_ids.listed
    for n in range(1, 200, 20):
        assert (
            len(
                client.post("recommend", json={"items": items[:n], "k": n % 30 + 1}).json()["items"]
            )
            == n % 30 + 1
        )
        assert client.post("explain", json={"item": FILM, "user": f"u{n}"}).is_success
        assert client.post("similar", json={"item": FILM, "k": n}).is_success
    assert not compilations


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("recommend", {"user": "u1777"}, "user"),
        ("recommend", {"user": "u1", "items": [FILM]}, "user"),
        ("recommend", {"user": [1]}, "user"),
        ("recommend", {"k": 1001}, "k"),
        ("recommend", {"items": ["a"] * 2049}, "items"),
        ("recommend", {"text": "words"}, "text"),
        ("recommend", {"only": ["a"]}, "only"),
        ("recommend", {"profile": {"age": 1}}, "profile"),
        ("recommend", {"where": {"colour": 1}}, "where"),
        ("recommend", {"where": {"size": [{"a": None}]}}, "where"),
        ("recommend", {"max_per": {"size": "x"}}, "max_per"),
        ("recommend", {"kk": 1}, "kk"),
        ("recommend", [], "body"),
        ("recommend", {"text": "a" * 2**20}, "body"),
        ("similar", {}, "item"),
        ("explain", {"item": "a", "user": "u1"}, "item"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_names_its_field_and_no_other_user(client, path, body, field):
    answer = client.post(path, json=body)
    assert answer.is_client_error and answer.json()["field"] == field
    assert "u177'" not in answer.text


def test_health_metrics_and_the_schema(client):
    assert client.get("health").json()["status"] == "ok"
    assert 'jaxrec_request_seconds_count{path="/health",status="200"}' in client.get("metrics").text
    assert "# TYPE jaxrec_swaps_total counter" in client.get("metrics").text
    assert client.head("health").status_code == 200
    assert "max_per" in client.get("openapi.json").text


def test_a_token_or_else_a_loopback_name_is_needed(client, live, serving, folder, cli, monkeypatch):
    assert client.post("recommend", json={}, headers={"Host": "shop.test"}).status_code == 403
    with (
        serving(live, "secret") as address,
        httpx.Client(base_url=address, trust_env=False) as guarded,
    ):
        for given, status in [("", 401), ("Bearer secre", 401), ("Bearer secret", 200)]:
            assert (
                guarded.post("recommend", json={}, headers={"Authorization": given}).status_code
                == status
            )
        assert [guarded.get(path).status_code for path in ("metrics", "search", "health")] == [
            401,
            401,
            200,
        ]
    monkeypatch.delenv("JAXREC_TOKEN", raising=False)
    monkeypatch.delattr("socket.socket")
    status, _, err = cli("serve", folder, "--host=0.0.0.0")
    assert status == 2 and "needs a token" in err


def test_a_swap_fails_no_request_and_a_broken_folder_changes_nothing(folder, serving, tmp_path):
    own, stock = shutil.copytree(folder, tmp_path / "model"), tmp_path / "stock.csv"
    stock.write_text(f"item,stock\n{FILM},1\n")
    live = LiveModel(own, stock)

    def settle():
        live.refresh()
        live.refresh()

    def update():
        jaxrec.load(own).update(pd.DataFrame({"user": ["n"], "item": FILM, "rating": 5})).save(own)
        settle()

    with serving(live) as address, httpx.Client(base_url=address, trust_env=False) as client:
        with ThreadPoolExecutor(1) as pool:
            swap, statuses = pool.submit(update), []
            while not swap.done() and len(statuses) < 20_000:
                statuses.append(client.post("recommend", json={"user": "u1"}).status_code)
        swap.result()
        assert set(statuses) == {200} and client.post("recommend", json={"user": "n"}).is_success
        in_stock = {"where": {"stock": True}}
        stock.write_text("item,stock\nThe Lost Alibi (crime),3\n")
        settle()
        (line,) = client.post("recommend", json=in_stock).json()["items"]
        assert line["item"] == "The Lost Alibi (crime)"
        (own / "model.json").write_text("{")
        settle()
        assert client.post("recommend", json=in_stock).json()["items"] == [line]
        assert client.get("health").json()["status"] == "stale"


@pytest.mark.slow
def test_sigterm_stops_the_server_though_a_client_has_stalled(folder):
    command = [sys.executable, "-m", "jaxrec", "serve", folder, "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(line for line in server.stderr if "Serving" in line).split()[-1]
            with socket.create_connection(("127.0.0.1", httpx.URL(address).port)) as stalled:
                stalled.sendall(b"POST /recommend HTTP/1.1\r\nHost: localhost\r\n")
                stalled.sendall(b"Content-Length: 99\r\n\r\n{")
                assert httpx.get(f"{address}health", trust_env=False, timeout=60).is_success
                server.terminate()
                assert server.wait(60) in (0, -signal.SIGTERM)
        finally:
            server.kill()


def test_an_answer_carries_its_notes(client):
    assert "notes" not in client.post("recommend", json={"user": "u1"}).json()
    answer = client.post("recommend", json={"user": "u1", "where": {"size": 999}}).json()
    assert answer["items"] == [] and "No item has size=999" in answer["notes"][0]
    assert "popular" in client.post("recommend", json={"items": ["?"]}).json()["notes"][-1]
