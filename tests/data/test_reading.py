import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import jaxrec

ROWS = [("ann", "007", "5"), ("ann", "7", "1"), ("NA", "007", "4.5"), ("null", "x", "3")]
EXPECTED = {("ann", "007"): True, ("ann", "7"): False, ("NA", "007"): True, ("null", "x"): False}
HEADER = "user", "item", "rating"


def pairs(data):
    ids = zip(data.user_ids.values[data.users], data.item_ids.values[data.items], strict=True)
    return dict(zip(ids, data.liked, strict=True))


def text(delimiter=",", header=HEADER, end="\n"):
    return "".join(delimiter.join(row) + end for row in [header, *ROWS] if row)


@pytest.fixture
def read_text(tmp_path):
    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return jaxrec.read(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        *(
            text(d, header)
            for d in (",", "\t", ";", " ", "|", "::", ", ")
            for header in (HEADER, ())
        ),
        text(header=("User ID", "movieId", "Star Rating")),
        text(header=("customer_id", "asin", "overall")),
        text(";").replace("4.5", "4,5"),
        text(end="\r\n"),
        text(end="\r"),
        text(end=",,\n"),
        text(end="\n\n,,\n"),
        "\ufeff" + text(),
        "Ratings of my shop\n\n" + text(),
        text() + text(header=HEADER).splitlines()[0],
    ],
)
def test_ways_of_saving_a_table_read_alike(read_text, content):
    data = read_text(content)
    assert pairs(data) == EXPECTED and data.source.rows == 4


def test_a_review_is_not_mistaken_for_a_header(read_text):
    data = read_text("u1,i1,5,9,As a customer I like this product a lot\nu2,i1,1,9,No\n")
    assert pairs(data) == {("u1", "i1"): True, ("u2", "i1"): False}


def test_other_containers_read_alike(tmp_path):
    table = pd.DataFrame(ROWS, columns=HEADER).astype({"rating": float})
    table.to_parquet(tmp_path / "a.parquet")
    table.to_json(tmp_path / "array.json", orient="records", indent=2)
    table.to_excel(tmp_path / "a.xlsx", startrow=2, startcol=1, index=False)
    table.to_json(tmp_path / "a.json.gz", orient="records", lines=True)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text().encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("set/ratings.csv", text())
        archive.writestr("set/movies.csv", "item,title")
    for source in [*tmp_path.iterdir(), table, table.set_index("user"), pd.DataFrame(ROWS)]:
        assert pairs(jaxrec.read(source)) == EXPECTED


def test_a_workbook_gives_the_one_sheet_with_the_columns_or_asks(tmp_path):
    table, path = pd.DataFrame(ROWS, columns=HEADER), tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["My shop"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="2023", index=False)
    assert pairs(jaxrec.read(path)) == EXPECTED
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame({"user": [7], "item": [8.0]}).to_excel(book, sheet_name="2024", index=False)
    with pytest.raises(jaxrec.InputError, match=r"'2023', '2024'.*--sheet"):
        jaxrec.read(path)
    assert pairs(jaxrec.read(path, sheet="2024")) == {("7", "8"): True}


def test_a_glob_joins_files_by_role(tmp_path, cli):
    lines = text().splitlines(keepends=True)
    (tmp_path / "part1.csv").write_text("".join(lines[:2]))
    (tmp_path / "part2.csv").write_text("".join(lines[2:4]))
    (tmp_path / "part3.csv").write_text("Stars;Product ID;Customer\n3;x;null\n")
    assert pairs(jaxrec.read(tmp_path / "part*.csv")) == EXPECTED
    assert cli("inspect", *sorted(tmp_path.iterdir())) == cli("inspect", tmp_path / "*.csv")
    (tmp_path / "part4.csv").write_text("user,item,rating\na,b,5\na,c,-\n")
    with pytest.raises(jaxrec.InputError, match=r"Line 3 of .*part4.csv has '-'"):
        jaxrec.read(tmp_path / "part*.csv")
    (tmp_path / "part4.csv").write_text("user,item\na,b\n")
    with pytest.raises(jaxrec.InputError, match=r"part4.csv has a rating column"):
        jaxrec.read(tmp_path / "part*.csv")


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_file_past_the_limit_is_refused(read_text, monkeypatch, name):
    monkeypatch.setattr("jaxrec.io.unpacking.MOST_BYTES", 1000)
    content = (text() * 100).encode()
    with pytest.raises(jaxrec.InputError, match="the most that is read"):
        read_text(gzip.compress(content) if name.endswith("gz") else content, name)


def test_quoted_text_is_kept_whole(read_text):
    data = read_text('user,item,review\na,"Up, Again","Good.\n\n""Very"", good"\n')
    assert pairs(data) == {("a", "Up, Again"): True}
    assert data.texts.tolist() == ['Good.\n\n"Very", good']


def test_large_integer_ids_survive_a_gap(read_text, tmp_path):
    big = 9007199254740993
    table = pd.DataFrame({"user": pd.array([big, None], "Int64"), "item": [1, 2]})
    table.to_parquet(tmp_path / "a.parquet")
    lines = read_text(f'{{"user": {big}, "item": 1}}\n{{"item": 2}}', "a.jsonl")
    for data in (jaxrec.read(table), jaxrec.read(tmp_path / "a.parquet"), lines):
        assert pairs(data) == {(big, 1): True}
        assert (data.source.rows, data.source.rows_without_id) == (2, 1)


def test_a_sparse_matrix_keeps_its_shape_and_is_not_changed():
    matrix = sparse.csr_matrix(([5, 0, 2, 4], [2, 0, 1, 0], [0, 3, 3, 4]), shape=(3, 4))
    assert jaxrec.read(matrix).liked.all()
    data = jaxrec.read(matrix, min_rating=4)
    assert data.shape == (3, 4) and pairs(data) == {(0, 2): True, (0, 1): False, (2, 0): True}
    assert matrix.indices.tolist() == [2, 0, 1, 0]


@pytest.mark.parametrize(
    ("column", "values", "liked"),
    [
        ("rating", [1, 3.5, 4, 5], [4, 5]),
        ("rating", [1, 5, 6, 10], [6, 10]),
        ("rating", [0.5, 2.5, 3, 4], [3, 4]),
        ("score", [10, 74, 75, 100], [75, 100]),
        ("rating", [-10, 4, 5, 10], [5, 10]),
        ("liked", [False, True], [1]),
        ("rating", [5, None, 1], [5]),
        ("plays", [0, 1, 5], [1, 5]),
        ("playCount", [0, 1, 5], [1, 5]),
        ("Quantity", [-1, 1, 3], [1, 3]),
    ],
)
def test_default_rules_for_likes(column, values, liked):
    data = jaxrec.read(pd.DataFrame({"user": 1, "item": range(len(values)), column: values}))
    assert data.ratings[data.liked].tolist() == liked


def test_choosing_columns_and_the_threshold(read_text):
    content = text(header=("who", "what", "mark"))
    named = {"user_column": "who", "item_column": "what"}
    assert pairs(read_text(content, **named, rating_column="mark")) == EXPECTED
    assert read_text(text(), min_rating=3).liked.sum() == 3
    assert read_text(text(), rating_column="").liked.all()
    assert ("007", "ann") in pairs(read_text(text(header=()), user_column=2, item_column=1))


@pytest.mark.parametrize(
    ("content", "liked"),
    [
        ("user,item,rating\na,x,5\na,x,1", False),
        ("user,item,rating\na,x,5\na,x,", True),
        ("user,item,rating,time\na,x,5,100\na,x,1,99", True),
        ("user,item,rating,date\na,x,5,02/01/2024\na,x,1,13/12/2023", True),
        ("user,item,rating,date\na,x,5,14 May 2024\na,x,1,30 Jan 2024", True),
        ("user,item,plays\na,x,2\na,x,0", True),
    ],
)
def test_a_repeated_pair_counts_once_with_its_latest_rating(read_text, content, liked):
    data = read_text(content)
    assert len(data) == 1 and pairs(data) == {("a", "x"): liked}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("user,item\n", {}, "No row has both"),
        ("user,thing\na,1\nb,2", {}, "No item column .* 'thing'"),
        ("who,what\nann,Heat\nbob,Up", {}, "whether the first row"),
        (text(), {"user_column": "usr"}, "nearest is 'user'"),
        (text(), {"user_column": "item"}, "No item column"),
        ("user,item,rating\na,x,5\n\nb,x,good", {}, "Line 4 has 'good'"),
        ('user,item,review,rating\na,x,"Two\r\nlines",5\nb,x,,-', {}, "Line 4 has '-'"),
        ("user,item\na,x\nb,Up, Again", {}, "line 3 has more"),
        ('user,item\na,"x\nb,y', {}, "double quotes"),
        ("user,item\né,x".encode("cp1252"), {}, "encoding"),
        ("a,x,1\na,y,1\nb,x,5", {}, "counts or ratings"),
        ("user,item\na,x", {"min_rating": 3}, "no ratings"),
        ("user,item,rating,date\na,x,5,01/02/2024\na,x,1,02/01/2024", {}, "day first"),
    ],
)
def test_bad_or_ambiguous_files_are_explained(read_text, content, options, message):
    with pytest.raises(jaxrec.InputError, match=message):
        read_text(content, **options)


def test_a_date_in_another_row_settles_whether_the_day_is_first(read_text):
    rows = "user,item,rating,date\na,x,5,01/02/2024\na,x,1,02/01/2024\nb,x,5,"
    assert pairs(read_text(rows + "13/01/2024"))["a", "x"]
    assert not pairs(read_text(rows + "01/13/2024"))["a", "x"]


@pytest.mark.parametrize("line", range(52, 58))
def test_a_long_row_is_noticed_wherever_a_chunk_starts(read_text, monkeypatch, line):
    monkeypatch.setattr("jaxrec.io.delimited._ROWS_AT_ONCE", 3)
    with pytest.raises(jaxrec.InputError, match="do not line up"):
        read_text("user,item\n" + "a,x\n" * (line - 2) + "b,Up, Again, And Again\nc,y\n")


def test_json_keeps_ids_exact_across_chunks(read_text, monkeypatch):
    monkeypatch.setattr("jaxrec.io.records._LINES_AT_ONCE", 1)
    users = [9007199254740993, 2.0, 2**70]
    lines = [f'{{"user": {user}, "item": "a", "review": "cut \\ud83d"}}\n\n' for user in users]
    data = read_text("".join([*lines, '{"item": "a"}']), "a.jsonl")
    assert set(data.user_ids.values) == set(users) and set(data.texts) == {"cut ?"}


def test_hold_out_parts_the_likes_and_leaves_everyone_one(reviews):
    data = jaxrec.read(pd.concat([reviews, reviews]))
    for share in (0.1, 0.9):
        train, test = jaxrec.hold_out(data, share)
        assert (train.seen + test.seen != data.seen).nnz == 0 and test.liked.all()
        assert np.array_equal(train.likes.sum(axis=1) > 0, data.likes.sum(axis=1) > 0)
        assert len(test) / data.liked.sum() == pytest.approx(share, abs=0.03)
