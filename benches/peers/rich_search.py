"""Makes the inputs of benches/rich_search.rs, and times the exact peers on them, on one thread.

Usage: rich_search.py prepare FOLDER ABSTRACTS.csv; then the Rust benchmark; then rich_search.py time FOLDER
"""

import re
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import faiss
import numpy as np
import pandas as pd
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnxruntime import InferenceSession
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer

Matrix = NDArray[np.float32]
# FAISS and SciPy publish no types.
Index: TypeAlias = Any
Rows: TypeAlias = Any
QUERIES, K = 256, 10


def write(path: Path, rows: NDArray[Any]) -> None:
    np.concatenate([[rows.shape[1]], rows.ravel()]).astype("<f4").tofile(path)


def read(path: Path) -> Matrix:
    numbers = np.fromfile(path, "<f4")
    return numbers[1:].reshape(-1, int(numbers[0]))


def embedded(sentences: list[str]) -> Matrix:
    """By all-MiniLM-L6-v2 (Apache 2.0), in batches of one length, so that none is padded."""
    model = "Xenova/all-MiniLM-L6-v2"
    session = InferenceSession(hf_hub_download(model, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.no_padding()
    tokens = [encoding.ids for encoding in tokenizer.encode_batch(sentences)]
    lengths, vectors = np.array([len(ids) for ids in tokens]), np.zeros((len(tokens), 384), np.float32)
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        for batch in np.array_split(rows, len(rows) // 32 + 1):
            ids = np.array([tokens[row] for row in batch])
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            vectors[batch] = session.run(None, inputs)[0].mean(axis=1)
    return vectors


def prepare(folder: Path, abstracts: Path) -> None:
    rng = np.random.default_rng(1)
    topics = 0.8 * rng.normal(size=(300, 384))[rng.integers(300, size=200_000)] + rng.normal(size=(200_000, 384))
    turn = np.linalg.qr(rng.normal(size=(384, 384)))[0]
    write(folder / "topics.f32", (topics * np.arange(1, 385) ** -0.4) @ turn)
    write(folder / "walks.f32", rng.normal(size=(50_000, 128)).cumsum(axis=1))

    parts = (part for text in pd.read_csv(abstracts)["medical_abstract"] for part in text.lower().split(". "))
    sentences = sorted({" ".join(words) for part in parts if len(words := re.findall("[a-z0-9]+", part)) > 3})
    sentences = [sentences[at] for at in rng.permutation(len(sentences))]
    (folder / "sentences.txt").write_text("\n".join(sentences))
    write(folder / "sentences.f32", embedded(sentences))


def report(name: str, peer: str, search: Callable[[Rows], object], queries: Rows, batch: int = QUERIES) -> None:
    singles = [queries[at : at + 1] for at in range(8)]
    one = min(timeit.repeat(lambda: [search(query) for query in singles], number=1, repeat=3)) / 8
    together = min(timeit.repeat(partial(search, queries[:batch]), number=1, repeat=2)) / batch
    print(f"{name}, {peer}: {1e3 * one:.4f} ms one query, {1e3 * together:.4f} ms in a batch")


def time_index(name: str, index: Index, rows: NDArray[Any], batch: int = QUERIES) -> None:
    index.add(rows[:-QUERIES])
    report(name, "FAISS", lambda asked: index.search(asked, K), rows[-QUERIES:], batch)


def time_vectors(name: str, rows: Matrix) -> None:
    """The matrix product is timed alone, without picking the best."""
    time_index(name, faiss.IndexFlatL2(rows.shape[1]), rows, 64)
    report(name, "NumPy product", lambda asked: asked @ rows[:-QUERIES].T, rows[-QUERIES:])


def time_sparse(name: str, rows: Rows) -> None:
    """So is the sparse one."""
    by_word = rows[:-QUERIES].T.tocsr()
    report(name, "SciPy product", lambda asked: asked @ by_word, rows[-QUERIES:])


def time_peers(folder: Path) -> None:
    for name in ["topics", "sentences", "summary", "convolutions"]:
        time_vectors(name, read(folder / f"{name}.f32"))
    sentences = (folder / "sentences.txt").read_text().splitlines()
    time_sparse(
        "text", TfidfVectorizer(analyzer=str.split, sublinear_tf=True, dtype=np.float32).fit_transform(sentences)
    )
    time_sparse("sets", CountVectorizer(analyzer=str.split, binary=True, dtype=np.float32).fit_transform(sentences))
    bits = np.packbits(read(folder / "sentences.f32") > 0, axis=1)
    time_index("bits", faiss.IndexBinaryFlat(8 * bits.shape[1]), bits)
    # Beside scalars, a peer would have to do this as well.
    for rows in [50_000, len(sentences), 200_000]:
        scalars = np.random.default_rng(0).random((rows, 16), dtype=np.float32)
        time_index(f"16 scalars, {rows} rows", faiss.IndexFlat(16, faiss.METRIC_L1), scalars, 32)


if __name__ == "__main__":
    if sys.argv[1] == "prepare":
        prepare(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        with threadpool_limits(1):
            time_peers(Path(sys.argv[2]))
