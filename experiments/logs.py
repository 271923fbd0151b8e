"""The public logs that the experiments on time, on updates and on new items share."""

from pathlib import Path

import pandas as pd


def imdb(folder: Path) -> pd.DataFrame:
    table = pd.read_parquet(folder / "imdb-reviews.parquet")
    return table.loc[table.rating > 5, ["user_id", "movie_id", "date"]]


def retail(folder: Path) -> pd.DataFrame:
    table = pd.read_csv(folder / "online-retail.csv.gz").dropna(subset="CustomerID")
    return table.loc[table.Quantity > 0, ["CustomerID", "StockCode", "InvoiceDate"]]


def beauty(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder / "amazon-beauty" / "events.parquet")


def movielens(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder / "ml1m-timed" / "events.parquet")


def beauty_titles(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder / "amazon-beauty" / "items.parquet")
