"""The real download code, against a server on this machine."""

import functools
import gzip
import hashlib
import http.server
import threading
import types
import zipfile

import pytest

import jaxrec


@pytest.fixture
def site(tmp_path, monkeypatch):
    folder, requests = tmp_path / "site", []
    folder.mkdir()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    handler = functools.partial(Handler, directory=folder)
    server = http.server.HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("JAXREC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def publish(name, content):
        """Serves `content` in place of the data set, and returns the path served."""
        dataset = jaxrec.DATASETS[name]
        path = folder / dataset.url.rpartition("/")[2]
        if path.suffix == ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                for member, text in content.items():
                    archive.writestr(member, text)
        else:
            path.write_bytes(content)
        checksum = dataset.sha256 and hashlib.sha256(path.read_bytes()).hexdigest()
        url = f"http://127.0.0.1:{server.server_port}/{path.name}"
        monkeypatch.setitem(jaxrec.DATASETS, name, dataset._replace(url=url, sha256=checksum))
        return path

    def close():
        server.shutdown()
        server.server_close()

    yield types.SimpleNamespace(publish=publish, requests=requests, close=close)
    close()


def test_a_data_set_is_downloaded_once(site):
    site.publish("ml-100k", {"ml-100k/u.data": "1\t7\t5\t99\n2\t7\t3\t98\n", "ml-100k/u.item": "x"})
    for _ in range(2):
        data = jaxrec.read("ml-100k")
        assert (data.shape, data.liked.tolist()) == ((2, 1), [True, False])
    assert len(site.requests) == 1


def test_ml_1m_gets_the_jova_papers_preparation(site):
    rows = [(user, item, 4) for user in range(6) for item in range(6)]
    rows += [(9, item, 5) for item in range(5)] + [(user, 9, 3) for user in range(6)] + [(0, 8, 5)]
    text = "".join(f"{user}::{item}::{stars}::978300760\n" for user, item, stars in rows)
    site.publish("ml-1m", {"ml-1m/ratings.dat": text, "ml-1m/movies.dat": "", "ml-1m/README": ""})
    data = jaxrec.read("ml-1m")
    assert (data.shape, len(data)) == ((6, 6), 36)


def test_a_file_with_the_wrong_checksum_is_refused_and_not_kept(site, tmp_path):
    site.publish("jova-yelp", b"user,item\n1,2\n").write_bytes(b"user,item\n1,3\n")
    with pytest.raises(jaxrec.InputError, match="wrong checksum"):
        jaxrec.read("jova-yelp")
    assert not list((tmp_path / "cache").iterdir())


def test_a_damaged_copy_is_fetched_again_though_no_checksum_is_published(site, tmp_path):
    site.publish("amazon-baby", gzip.compress(b'{"reviewerID": "A", "asin": "007", "overall": 5}'))
    jaxrec.read("amazon-baby")
    (tmp_path / "cache" / "amazon-baby.json.gz").write_bytes(b"damaged")
    assert jaxrec.read("amazon-baby").item_ids.values.tolist() == ["007"]
    assert len(site.requests) == 2


def test_offline_the_message_says_which_file_to_put_where(site, cli):
    served = site.publish("jova-yelp", b"user,item\n1,2\n")
    site.close()
    status, _, message = cli("inspect", "jova-yelp")
    assert status == 2 and f"Download {jaxrec.DATASETS['jova-yelp'].url} and" in message
    served.rename(message.strip().removesuffix(".").rpartition("save it as ")[2])
    assert cli("inspect", "jova-yelp")[0] == 0


def test_a_file_of_that_name_comes_first_and_a_typo_gets_the_name(site, tmp_path, monkeypatch):
    site.publish("jova-yelp", b"user,item\n1,2\n")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jova-yelp").write_text("user,item\na,b\nc,d\n")
    assert jaxrec.read("jova-yelp").shape == (2, 2) and not site.requests
    with pytest.raises(jaxrec.InputError, match="nearest is 'ml-100k'"):
        jaxrec.read("ml100k")


@pytest.mark.parametrize("name", ["jova-yelp", "jova-yelp-test", "jova-ml1m-test"])
def test_checksums_are_those_of_the_released_files(real_data, name):
    file = real_data / name.removesuffix("-test") / ("test.csv" if "test" in name else "train.csv")
    assert hashlib.sha256(file.read_bytes()).hexdigest() == jaxrec.DATASETS[name].sha256


def test_a_published_file_is_streamed_past_the_limit_on_size(site, monkeypatch):
    monkeypatch.setattr("jaxrec.io.unpacking.MOST_BYTES", 10)
    site.publish(
        "amazon-books", gzip.compress(b'{"reviewerID": "a", "asin": "b", "helpful": [0, 1]}')
    )
    assert jaxrec.read("amazon-books").shape == (1, 1)


@pytest.mark.parametrize(("name", "encoding"), [("ml-1m", "latin-1"), ("ml-20m", "utf-8")])
def test_titles_keep_their_accents(site, name, encoding):
    site.publish(
        name, {"ratings.csv": "", "movies.csv": "movieId,title\n1,Amélie".encode(encoding)}
    )
    assert jaxrec.read_titles(name).tolist() == ["Amélie"]


def test_a_mirror_stands_in_for_a_publisher_if_its_file_has_the_checksum(site, monkeypatch):
    served = site.publish("ml-100k", {"u.data": "1\t7\t5\t99\n"})
    mirror, _, file = (dataset := jaxrec.DATASETS["ml-100k"]).url.rpartition("/")
    monkeypatch.setitem(jaxrec.DATASETS, "ml-100k", dataset._replace(url=f"{mirror}/gone/{file}"))
    monkeypatch.setattr("jaxrec.io.downloads._MIRRORS", {f"{mirror}/gone": mirror})
    content = served.read_bytes()
    served.write_bytes(b"altered")
    with pytest.raises(jaxrec.InputError, match="wrong checksum"):
        jaxrec.read("ml-100k")
    served.write_bytes(content)
    assert jaxrec.read("ml-100k").shape == (1, 1)
