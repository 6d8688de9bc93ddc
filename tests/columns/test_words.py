import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebops.columns import words
from ebops.columns.words import Words, runs_of


def spelt(found):
    return [
        set(found.vocabulary.take(row).to_pylist()) for row in np.split(found.held.indices, found.held.indptr[1:-1])
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Yamaha RX-V663/ Café a_b", "yamaha rx v663 rxv663 cafe a b"),
        ("ＡＢ１２\u00a0(ЧЁРНЫЙ),\tblack BLACK", "ab12 черныи black"),  # noqa: RUF001
        ("索尼A7相机、黑", "索尼 a7 相机 黑"),
        ("ブラック", "ブラ ラッ ック"),
        ("हिन्दी किताब", "हिन्दी किताब"),
        (" -- ", ""),
    ],
)
def test_the_words_of_a_text_never_change(text, expected):
    assert spelt(Words.of(pd.Index([text]))) == [set(expected.split())]


@given(st.lists(st.text("abc1 ", max_size=12), min_size=1, max_size=12))
def test_texts_give_the_same_words_in_blocks_of_any_size(texts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(words, "_BLOCK_CHARACTERS", 10)
        assert spelt(Words.of(pd.Index(texts, dtype=str))) == [set(text.split()) for text in texts]


@given(st.lists(st.text("abé相", min_size=1, max_size=7), min_size=1, max_size=6))
def test_runs_are_those_of_a_plain_loop(texts):
    expected = [{text[at : at + 3] for at in range(max(len(text) - 2, 1))} for text in texts]
    assert spelt(runs_of(pa.array(texts, pa.large_string()), 3)) == expected


def test_an_empty_cell_holds_no_word():
    found = Words.of(pd.Index(["a b", "c"]))
    assert found.of_cells(np.array([1, np.nan, 0, -1])).sum(axis=1).tolist() == [1, 0, 2, 0]
    assert Words.of(pd.Index([], dtype=str)).of_cells(np.array([np.nan])).shape == (1, 0)
