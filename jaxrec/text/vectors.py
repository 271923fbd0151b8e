"""Word vectors: from a file, from a gensim download, or trained on the reviews."""

import contextlib
import gzip
import importlib
import re
import sys
import zlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxrec.errors import InputError
from jaxrec.schema.tags import fold
from jaxrec.text.tokens import tokenize

_DOWNLOAD_NAME = re.compile(r"(glove|word2vec|fasttext|conceptnet)(-[a-z0-9]+)+")
# Words that no review uses are kept, for later queries, only if they are this common.
_COMMON = 50_000


def load_vectors(source: str, wanted: Collection[str]) -> tuple[list[str], np.ndarray]:
    """The common and the `wanted` words of a file or a gensim download, and their vectors."""
    vectors: dict[str, np.ndarray] = {}
    try:
        for rank, (key, numbers) in enumerate(_entries(source)):
            word = fold(key)
            if word not in vectors and (rank < _COMMON or word in wanted):
                vectors[word] = np.array(numbers, np.float32)
        table = np.stack(list(vectors.values()))
        if not table.size or not np.isfinite(table).all():
            raise ValueError("some numbers are missing or not finite")
    except InputError:
        raise
    except (ValueError, EOFError, OSError, zlib.error) as error:
        raise InputError(
            f"Cannot get word vectors from {source}: {str(error).rstrip('.')}. Give a UTF-8 "
            "word2vec or GloVe text file, a word2vec binary that ends in .bin, either of them "
            "gzipped, or the name of a gensim download, such as glove-wiki-gigaword-300."
        ) from None
    return list(vectors), table


def train_vectors(
    texts: Sequence[str], vocabulary: Collection[str], width: int
) -> tuple[list[str], np.ndarray]:
    """Trains word2vec on the words of `texts` that are in `vocabulary`."""
    word2vec = _gensim("models").Word2Vec
    sentences = [
        [sys.intern(word) for word in tokenize(texts[row]) if word in vocabulary]
        for row in np.random.default_rng(0).permutation(len(texts))
    ]
    epochs = int(np.clip(1e7 // sum(map(len, sentences)), 5, 20))
    # A second worker would make the result depend on timing.
    model = word2vec(sentences, vector_size=width, min_count=1, epochs=epochs, workers=1, seed=0)
    return model.wv.index_to_key, model.wv.vectors


def _gensim(module: str) -> Any:
    try:
        return importlib.import_module(f"gensim.{module}")
    except ImportError:
        raise InputError(
            "This needs gensim, which has no wheel for Python 3.14. Use Python 3.13 or earlier, "
            "set text_features=tfidf, or give a text file of word vectors as vectors."
        ) from None


def _entries(source: str) -> Iterator[tuple[str, Any]]:
    path = Path(source).expanduser()
    if path.is_file() and not path.name.lower().endswith((".bin", ".bin.gz")):
        return _text_entries(path)
    if path.is_file():
        load = _gensim("models").KeyedVectors.load_word2vec_format
        keyed = load(str(path), binary=True, unicode_errors="replace")
    elif _DOWNLOAD_NAME.fullmatch(source):
        with contextlib.redirect_stdout(sys.stderr):
            keyed = _gensim("downloader").load(source)
    else:
        raise ValueError("there is no such file")
    return zip(keyed.index_to_key, keyed.vectors, strict=True)


def _text_entries(path: Path) -> Iterator[tuple[str, list[str]]]:
    # Not gensim's reader, which converts every row and stops at GloVe's words with spaces.
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    width = promised = found = 0
    with opener(path, "rt", encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            cells = line.rstrip().replace("\t", " ").split(" ")
            if cells == [""]:
                continue
            if not width and len(cells) == 2 and all(cell.isdigit() for cell in cells):
                promised, width = map(int, cells)
                continue
            width = width or len(cells) - 1
            if len(cells) <= width or not width:
                raise ValueError(f"line {number} is not a word and {width or 'its'} numbers")
            found += 1
            yield " ".join(cells[:-width]), cells[-width:]
    if found < max(promised, 1):
        raise ValueError(f"it ends after {found} words")
