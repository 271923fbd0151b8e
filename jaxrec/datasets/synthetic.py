"""Seeded synthetic film reviews and a film shop, for the demo, the manual and the tests."""

import itertools

import numpy as np
import pandas as pd

_GENRES = {
    "sci-fi": (["Orbit", "Android", "Nebula", "Signal", "Colony"], "space robots aliens future"),
    "western": (["Canyon", "Sheriff", "Saloon", "Ranch", "Outlaw"], "horses desert duel frontier"),
    "horror": (["Cellar", "Curse", "Crypt", "Scream", "Ghost"], "dread blood haunted nightmare"),
    "romance": (["Kiss", "Letter", "Wedding", "Promise", "Waltz"], "love longing tender couple"),
    "crime": (["Heist", "Alibi", "Witness", "Ransom", "Verdict"], "detective gang clues robbery"),
    "comedy": (["Picnic", "Uncle", "Prank", "Holiday", "Mix-Up"], "jokes silly slapstick witty"),
}
_ADJECTIVES = "Last", "Silent", "Broken", "Golden", "Distant", "Second", "Midnight", "Lost"


def synthetic_reviews(users: int = 600, seed: int = 0) -> pd.DataFrame:
    """Made-up reviews of 240 made-up films, by users who each favour one genre.

    The columns are `user`, `item`, `rating` (1 to 5) and `review`. A title ends in its genre.
    """
    rng = np.random.default_rng(seed)
    films = [
        (f"The {adjective} {noun} ({genre})", genre)
        for genre, (nouns, _) in _GENRES.items()
        for adjective, noun in itertools.product(_ADJECTIVES, nouns)
    ]
    genres = np.array([genre for _, genre in films])
    fame = rng.lognormal(sigma=0.7, size=len(films))
    rows = []
    for user in range(users):
        favourite = genres == rng.choice(list(_GENRES))
        appeal = fame * np.where(favourite, 15, 1)
        watched = rng.choice(len(films), rng.integers(10, 26), False, appeal / appeal.sum())
        for film in watched:
            title, genre = films[film]
            rating = int(np.clip(np.round(rng.normal(4.5 if favourite[film] else 2.5, 0.8)), 1, 5))
            first, second = rng.choice(_GENRES[genre][1].split(), 2, replace=False)
            review = f"{'Loved' if rating >= 4 else 'Tired of'} the {first} and the {second}."
            rows.append((f"u{user}", title, rating, review))
    return pd.DataFrame(rows, columns=["user", "item", "rating", "review"])


def synthetic_shop(seed: int = 0) -> dict[str, pd.DataFrame]:
    """The exports of a made-up shop that sells those films, by the names of their files.

    `orders` and `tonight` are purchases up to the last day and on it. `products` describes every
    film, of which a tenth have no order before tonight, and `stock` counts them. `customers` has a
    tenth who have bought nothing.
    """
    rng, reviews = np.random.default_rng(seed), synthetic_reviews(400, seed)
    skus, names = pd.factorize(reviews.item, sort=True)
    films = names.str.extract(r"(?P<title>.*) \((?P<genre>.*)\)")
    products = films.assign(
        studio=rng.choice(["Alder", "Birch", "Cedar", "Elm"], len(films)),
        price=rng.integers(5, 25, len(films)) - 0.01,
    ).rename(lambda sku: f"p{sku}")
    days = pd.to_timedelta(np.where(skus % 10, rng.integers(40, size=len(skus)), 39), "D")
    orders = pd.DataFrame(
        {
            "customer": reviews.user,
            "sku": products.index[skus],
            "date": pd.Timestamp("2025-01-01") + days,
        }
    )[reviews.rating > 3].sort_values("date", kind="stable")
    clubs = (
        products.genre[orders.sku].groupby(orders.customer.to_numpy()).agg(lambda g: g.mode()[0])
    )
    orders = orders[~orders.customer.str.endswith("0")]
    is_tonight = orders.date == orders.date.max()
    return {
        "orders": orders[~is_tonight],
        "tonight": orders[is_tonight],
        "products": products.reset_index(names="sku"),
        "stock": pd.DataFrame({"sku": products.index, "stock": rng.integers(4, size=len(films))}),
        "customers": clubs.rename("newsletter").rename_axis("customer").reset_index(),
    }
