"""TF-IDF of the short runs of characters in each word, which suits any language and spelling."""

import json
import re
from typing import Any

import numpy as np

from drtstudy.errors import DivergedError

MAX_TERMS = 4096  # the commonest in the training sample


def fit_terms(texts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The terms as the bytes of a JSON list, and their inverse document frequencies."""
    if not any(text.strip() for text in texts):
        raise DivergedError("all training texts are empty")
    fitted = _vectoriser(max_features=MAX_TERMS).fit(texts)
    listed = json.dumps(fitted.get_feature_names_out().tolist()).encode()
    return np.frombuffer(listed, np.uint8), fitted.idf_


def tfidf(texts: np.ndarray, terms: np.ndarray, idf: np.ndarray) -> np.ndarray:
    """Rows of length 1, or of zeros for a text without a known term."""
    if not len(texts):
        return np.zeros((0, len(idf)), np.float32)
    vectoriser = _vectoriser(vocabulary=json.loads(terms.tobytes()))
    vectoriser.idf_ = idf
    return vectoriser.transform(texts).toarray()


def _vectoriser(**options: Any) -> Any:
    """Saved models depend on these settings."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, dtype=np.float32, **options
    )


def hashed_terms(texts: np.ndarray) -> Any:
    """Sparse rows of length 1 that need no fitting. Case and punctuation play no part."""
    from sklearn.feature_extraction.text import HashingVectorizer

    plain = [re.sub(r"[!-/:-@\[-`{-~]", " ", text) for text in texts]
    terms = HashingVectorizer(
        analyzer="char_wb", ngram_range=(4, 4), n_features=2**14, dtype=np.float32
    )
    return terms.transform(plain)
