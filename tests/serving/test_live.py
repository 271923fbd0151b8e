"""What is served while the files behind the server go wrong."""

import shutil

import pandas as pd
import pytest

import jaxrec
from jaxrec.serving.live import LiveModel

EVENTS = pd.DataFrame({"user": range(20), "item": [f"p{n}" for n in range(20)]})
STOCK = "item,stock\n" + "".join(f"p{n},{10 * (n % 2)}\n" for n in range(20))


@pytest.fixture
def live(tmp_path):
    (tmp_path / "stock.csv").write_text(STOCK)
    jaxrec.fit(EVENTS, "popular", item_table=EVENTS[["item"]].assign(stock=1), out=tmp_path / "m")
    return LiveModel(tmp_path / "m", tmp_path / "stock.csv")


def in_stock(live):
    live.refresh()
    live.refresh()
    return {item for item, _ in live.current.recommend_one(k=99, where={"stock": {"!=": 0}})}


@pytest.mark.parametrize(
    "content",
    [
        STOCK.replace("stock", "qty"),
        STOCK.partition("p17")[0],
        STOCK[:-3],
        STOCK.replace("p3,10", "p3,#REF!"),
        "item,stock\n",
        "",
    ],
    ids=["renamed", "cut at a line", "cut in a line", "broken", "header", "empty"],
)
def test_the_last_good_stock_serves_and_blocks_no_new_model(live, content, tmp_path):
    expected = in_stock(live)
    (tmp_path / "stock.csv").write_text(content)
    assert in_stock(live) == expected and live.stale == {"stock"} and len(expected) == 10
    live.current.update(EVENTS[:1].assign(user=99)).save(tmp_path / "m")
    assert in_stock(live) == expected and 99 in live.current.user_ids.listed
    assert live.stale == {"stock"}
    (tmp_path / "stock.csv").write_text(STOCK.replace("p1,10", "p1,0").replace("p5,10\n", ""))
    assert "p1" not in in_stock(live) and not live.stale


def test_a_folder_that_is_copied_manifest_first_is_tried_again(live, tmp_path):
    jaxrec.fit(EVENTS[:15], "popular", out=tmp_path / "new")
    shutil.copy(tmp_path / "new" / "model.json", tmp_path / "m")
    assert in_stock(live) and live.stale == {"model"}
    shutil.copytree(
        tmp_path / "new", tmp_path / "m", dirs_exist_ok=True, ignore=lambda *_: ["model.json"]
    )
    assert in_stock(live) and not live.stale and len(live.current.user_ids) == 15
