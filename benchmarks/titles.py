"""Joining product titles, beside TF-IDF with a sparse top-k search: python -m benchmarks.titles [case ...]"""

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

import ebops
from benchmarks.measuring import main, peak_gigabytes, timed
from ebops.numerics.threads import core_count
from tests.support.products import catalogue, shops

ROWS = 200_000


def _lists(rows=ROWS, overlap=0.8):
    ours, theirs = shops(catalogue(round(rows * (2 - overlap))), overlap)
    return ours.sample(frac=1, random_state=1), theirs


def _titles():
    ours, theirs = _lists()
    return ours[["title"]].copy(), theirs[["name"]].copy()


def _scores(ours, theirs, rows, labels):
    right, pairs = (ours.index[rows] == theirs.index[labels]).sum(), len(ours.index.intersection(theirs.index))
    precision, f1 = right / max(len(rows), 1), 2 * right / (len(rows) + pairs)
    return f"precision {precision:.3f}, recall {right / pairs:.3f}, F1 {f1:.3f}"


def _link(ours, theirs):
    ebops.link(*_lists(2000))  # compiles the kernels
    result, seconds = timed(ebops.link, ours.reset_index(drop=True), theirs.reset_index(drop=True))
    links = result.table.dropna(subset="ebops_link_best")
    sure, likely = links[links["ebops_link_status"] == "linked"], links[links["ebops_link_probability"] > 0.5]
    sure, likely = (_scores(ours, theirs, part.index, part["ebops_link_best"].astype(int)) for part in (sure, likely))
    return f"{seconds:.1f} s, {peak_gigabytes():.1f} GB; linked: {sure}; above one half: {likely}"


def _tf_idf(ours, theirs, **tokens):
    """Each row's five nearest labels, and of those the mutual best with a cosine above 0.3."""
    texts = pd.concat([ours["title"], theirs["name"]]).str.replace(r"[-/']", "", regex=True)
    vectors = TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **tokens).fit_transform(texts)
    alike = sp_matmul_topn(vectors[: len(ours)], vectors[len(ours) :].T, 5, 0.3, n_threads=core_count()).tocoo()
    pairs = pd.DataFrame({"row": alike.row, "label": alike.col}).take(np.argsort(-alike.data))
    return pairs[~pairs["row"].duplicated() & ~pairs["label"].duplicated()]


def _peer(**tokens):
    ours, theirs = _titles()
    pairs, seconds = timed(_tf_idf, ours, theirs, **tokens)
    return f"{seconds:.1f} s, {peak_gigabytes():.1f} GB; {_scores(ours, theirs, pairs['row'], pairs['label'])}"


def ebops_titles():
    return _link(*_titles())


def tf_idf_of_words():
    return _peer()


def tf_idf_of_3_grams():
    return _peer(analyzer="char_wb", ngram_range=(3, 3))


def ebops_every_column():
    return _link(*_lists())


def ebops_long_descriptions():
    """Each description has those of three other products added, which makes about 400 characters."""
    ours, theirs = _lists()
    others = (np.roll(ours["description"].to_numpy(), shift) for shift in (1, 2, 3))
    return _link(ours.assign(description=ours["description"].str.cat(list(others), sep=". ")), theirs)


def ebops_few_partners():
    return _link(*_lists(overlap=0.1))


if __name__ == "__main__":
    main(
        ebops_titles,
        tf_idf_of_words,
        tf_idf_of_3_grams,
        ebops_every_column,
        ebops_long_descriptions,
        ebops_few_partners,
    )
