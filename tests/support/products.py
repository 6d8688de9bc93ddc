"""A simulated catalogue, and the lists that two shops make of it, each in its own words."""

import numpy as np
import pandas as pd

_SYLLABLES = [first + second for first in "bcdfghklmnprstvz" for second in ("a", "e", "i", "o", "u", "ar", "en", "ol")]
_COLOURS = np.array(["black", "white", "silver", "red", "blue", "green"])
_CLASSES = 30


def _made_up(count, rng, syllables=3):
    return np.array(["".join(parts) for parts in rng.choice(_SYLLABLES, (count, syllables))], object)


def _zipf(count, size, rng):
    return rng.choice(count, size, p=(shares := 1 / np.arange(3, count + 3)) / shares.sum())


def catalogue(count, seed=0, family=3):
    """Products come in families of about so many, which differ only in model number, size and colour."""
    rng, families = np.random.default_rng(seed), max(count // family, 1)
    of = rng.integers(families, size=count)
    brands, classes = _zipf(brand_count := 10 + round(count**0.5 / 2), families, rng), _zipf(_CLASSES, families, rng)
    terms, letters = _made_up(3000, rng), rng.choice(list("ABCDEFGHKLMNPRSTVWX"), (families, 2))
    # Half of a family's words are those of its class.
    said = np.hstack([classes[:, None] * 40 + _zipf(40, (families, 6), rng), _zipf(3000, (families, 6), rng)])
    colours, sizes = rng.integers(len(_COLOURS), size=count), rng.integers(4, 40, count)
    numbers = rng.integers(100, 9900, families)[of] + 5 * pd.Series(rng.random(count)).groupby(of).rank().astype(int)
    level = rng.normal(4.5, 1, _CLASSES)[classes] + rng.normal(0, 0.4, brand_count)[brands]
    return pd.DataFrame(
        {
            "brand": _made_up(brand_count, rng)[brands][of],
            "class": _made_up(_CLASSES, rng, 2)[classes][of],
            "series": _made_up(families // 3 + 1, rng)[rng.integers(families // 3 + 1, size=families)][of],
            "model": ["{}{}-{}".format(*letters[at], number) for at, number in zip(of, numbers, strict=True)],
            "size": sizes,
            "colour": _COLOURS[colours],
            "features": np.array([" ".join(row) for row in terms[rng.permuted(said, axis=1)]], object)[of],
            "price": np.exp((level + rng.normal(0, 0.2, families))[of] + sizes / 60).round(2),
        }
    )


def _sometimes(words, share, rng):
    return (words + " ").where(rng.random(len(words)) < share, "")


def first_shop(products, seed=1):
    """The title has the model number, and most titles name the brand and the class."""
    rng, features = np.random.default_rng(seed), products["features"].str.split()
    title = _sometimes(products["brand"].str.title(), 0.95, rng) + products["series"].str.title() + " "
    title += products["size"].astype(str) + '" ' + features.str[0] + " " + _sometimes(products["class"], 0.9, rng)
    title += _sometimes(products["colour"], 0.8, rng) + "- " + products["model"].str.replace("-", "")
    description = features.str[1:].str.join(", ") + ". Finished in " + products["colour"]
    return products[["brand", "class", "price"]].assign(title=title, description=description)


def second_shop(products, seed=2):
    """Other names for the columns. The model number is in the name, in the details, or one time in seven nowhere."""
    rng, features = np.random.default_rng(seed), products["features"].str.split()
    where, model = rng.random(len(products)), products["model"] + rng.choice(["", "", "", "EU", "/A"], len(products))
    series = products["series"].where(rng.random(len(products)) < 0.9, products["series"].str[:-1])
    name = _sometimes(products["brand"].str.upper(), 0.9, rng) + (model + " ").where(where < 0.6, "")
    name += _sometimes(series, 0.8, rng) + _sometimes(products["class"], 0.8, rng)
    name += _sometimes(products["size"].astype(str) + " inch", 0.6, rng) + _sometimes(products["colour"], 0.6, rng)
    name += rng.choice(["", "", "(new)", "free shipping", "special offer"], len(products))
    details = ("Model " + model + ". ").where(where > 0.74, "") + _sometimes(
        features.str[2:7].str.join(" - "), 0.7, rng
    )
    cost = (products["price"] * rng.lognormal(-0.05, 0.12, len(products))).round(2)
    return pd.DataFrame(
        {
            "cost": cost.where(rng.random(len(products)) < 0.7),
            "details": details.str.strip().replace("", None),
            "name": name.str.strip(),
        }
    )


def shops(products, overlap=0.8):
    """Two lists of one size that share this much of their products. A product has the same id in both."""
    size = round(len(products) / (2 - overlap))
    theirs = second_shop(products[-size:]).sample(frac=1, random_state=0)
    return first_shop(products[:size])[["title", "description", "price"]], theirs


def unspaced(texts):
    """As a script with no spaces would have it: each syllable is one Chinese character."""
    signs = {syllable: chr(0x4E00 + 7 * at) for at, syllable in enumerate(_SYLLABLES)}
    pattern = "|".join(sorted(signs, key=len, reverse=True))
    return texts.str.lower().str.replace(pattern, lambda found: signs[found[0]], regex=True).str.replace(" ", "")
