"""The words of texts in any script, and the runs of characters in those words."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ebops.numerics.arrays import Ints
from ebops.numerics.threads import map_threads

# Scripts that put no space between words. The long vowel mark of Japanese belongs to none.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\x{30fc}\x{3099}\x{309a}"
_SEPARATOR = r"[^\pL\pN\pM\-./' ]"
_JOINERS = "-./'"
_LONGEST_WORD = 32  # characters; the rest of a longer one is dropped
_BLOCK_CHARACTERS = 4_000_000
_PROBED_TEXTS = 64
_FEWEST_WORDS = 3  # of the mean phrase


@dataclass(frozen=True, eq=False)
class Words:
    """Which texts hold which words. Stored fits hold words, so what a text gives must never change.

    Case and accents are ignored. "RX-V663" gives "rx", "v663" and "rxv663". In a script with no spaces, every two
    adjacent characters are a word, as in the indexes of search engines.
    """

    vocabulary: pa.Array  # each word once
    held: sparse.csr_array  # (texts, vocabulary), True where the text holds the word

    @classmethod
    def of(cls, texts: pd.Index) -> "Words":
        cells = pa.table({"": texts})[0].cast(pa.large_string()).combine_chunks()
        ends = np.cumsum(pc.binary_length(cells).to_numpy())
        cuts = [0, *(np.flatnonzero(np.diff(ends // _BLOCK_CHARACTERS)) + 1).tolist(), len(cells)]
        return stacked(map_threads(lambda at: _words(cells[cuts[at] : cuts[at + 1]]), range(len(cuts) - 1)))

    @cached_property
    def counts(self) -> Ints:
        """How many different words each text holds."""
        return np.diff(self.held.indptr)

    def of_cells(self, codes: np.ndarray) -> sparse.csr_array:
        """A row of `held` for each cell, given its text's place. It is empty where that is −1 or NaN."""
        places, held = np.nan_to_num(codes, nan=-1).astype(np.intp), self.held
        with_empty = held.data, held.indices, np.append(held.indptr, held.indptr[-1])
        return sparse.csr_array(with_empty, shape=(held.shape[0] + 1, held.shape[1]))[places]


def unit_vectors(held: sparse.csr_array, weights: np.ndarray) -> sparse.csr_matrix:
    """Each row's items by their `weights`, scaled to a length of 1, in the type that `sparse_dot_topn` takes."""
    values, owners = weights[held.indices], np.repeat(np.arange(held.shape[0]), np.diff(held.indptr))
    values = (values / np.sqrt(np.bincount(owners, np.square(values)))[owners]).astype(np.float32)
    return sparse.csr_matrix((values, held.indices, held.indptr), held.shape)


def are_phrases(texts: pd.Index) -> bool:
    """Whether they have several words each, as titles do and names or codes don't."""
    probe = texts[:: max(-(-len(texts) // _PROBED_TEXTS), 1)]
    if all(map(str.isascii, plain := probe.tolist())):
        return sum(len(set(text.split())) for text in plain) >= _FEWEST_WORDS * max(len(plain), 1)
    return bool(Words.of(probe).counts.mean() >= _FEWEST_WORDS)


def is_unspaced(word: str) -> bool:
    return bool(pc.match_substring_regex(word, f"^[{_UNSPACED}]").as_py())


def folded(texts: pa.Array) -> pa.Array:
    """Without case or accents."""
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKD"), "[\u0300-\u036f]", "")
    return pc.utf8_lower(texts)


def stacked(parts: list[Words]) -> Words:
    """The texts of all parts, one after another, with one vocabulary."""
    if len(parts) == 1:
        return parts[0]
    vocabulary, helds = in_one_vocabulary(parts)
    return Words(vocabulary, sparse.vstack(helds, format="csr"))


def in_one_vocabulary(parts: list[Words]) -> tuple[pa.Array, list[sparse.csr_array]]:
    """The words of all parts, and each part's `held` by their places there."""
    coded = pc.dictionary_encode(pa.concat_arrays([part.vocabulary for part in parts]))
    places = np.split(coded.indices.to_numpy(), np.cumsum([len(part.vocabulary) for part in parts])[:-1])
    return coded.dictionary, [
        sparse.csr_array((held.data, place[held.indices], held.indptr), shape=(held.shape[0], len(coded.dictionary)))
        for held, place in zip((part.held for part in parts), places, strict=True)
    ]


def runs_of(words: pa.Array, length: int) -> Words:
    """Every run of `length` characters in each word: its n-grams. A shorter word is its own."""
    lengths = pc.utf8_length(words).to_numpy()
    owners, runs = [np.arange(len(words))], [pc.utf8_slice_codeunits(words, 0, length)]
    while len(longer := owners[-1][lengths[owners[-1]] >= length + len(owners)]):
        runs.append(pc.utf8_slice_codeunits(words.take(longer), len(owners), len(owners) + length))
        owners.append(longer)
    return _gathered(np.concatenate(owners), pa.concat_arrays(runs), len(words))


def _words(texts: pa.Array) -> Words:
    """What lies between spaces repeats a lot, so only its distinct spellings are taken apart."""
    chunks = _split(texts)
    plain = pc.replace_substring_regex(folded(chunks.vocabulary), _SEPARATOR, " ")
    plain = pc.replace_substring_regex(plain, f"([{_UNSPACED}]+)", r" \1 ")
    apart, joined = plain, plain
    for joiner in _JOINERS:
        apart, joined = pc.replace_substring(apart, joiner, " "), pc.replace_substring(joined, joiner, "")
    pieces = _split(pc.binary_join_element_wise(apart, joined, pa.scalar(" ", pa.large_string())))
    words = _cut(pieces.vocabulary)
    return Words(words.vocabulary, chunks.held @ (pieces.held @ words.held))


def _cut(pieces: pa.Array) -> Words:
    """Each piece as one word, or if its script has no spaces as its pairs of characters."""
    unspaced = pc.match_substring_regex(pieces, f"^[{_UNSPACED}]").to_numpy(zero_copy_only=False)
    composed = [unicodedata.normalize("NFC", piece) for piece in pieces.filter(unspaced).to_pylist()]
    whole, pairs = np.flatnonzero(~unspaced), runs_of(pa.array(composed, pa.large_string()), 2)
    owners, places = pairs.held.nonzero()
    words = pc.utf8_slice_codeunits(pieces.take(whole), 0, _LONGEST_WORD), pairs.vocabulary.take(places)
    return _gathered(np.append(whole, np.flatnonzero(unspaced)[owners]), pa.concat_arrays(words), len(pieces))


def _split(texts: pa.Array) -> Words:
    lists = pc.utf8_split_whitespace(texts)
    pieces = pc.list_flatten(lists)
    kept = pc.binary_length(pieces).to_numpy() > 0
    return _gathered(pc.list_parent_indices(lists).to_numpy()[kept], pieces.filter(kept), len(texts))


def _gathered(owners: Ints, words: pa.Array, count: int) -> Words:
    coded = pc.dictionary_encode(words)
    places = owners.astype(np.int32), coded.indices.to_numpy()
    held = sparse.csr_array((np.ones(len(owners), bool), places), shape=(count, len(coded.dictionary)))
    return Words(coded.dictionary, held)
