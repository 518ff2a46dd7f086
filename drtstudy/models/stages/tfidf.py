"""TF-IDF of the short runs of characters in each word, which suits any language and spelling."""

import json
from typing import Any, Self

import numpy as np
from torch import Tensor

from drtstudy.data.widths import MAX_TERMS
from drtstudy.errors import DivergedError
from drtstudy.models.stages.base import Stage


class Tfidf(Stage):
    kind = "tfidf"
    title = "TF-IDF features"
    common = True
    differentiable = False
    in_onnx = False
    libraries = ("scikit-learn",)

    terms: Tensor  # the bytes of a JSON list
    idf: Tensor

    @classmethod
    def fit(cls, x: np.ndarray) -> Self:
        if not any(text.strip() for text in x[:, 0]):
            raise DivergedError("all training texts are empty")
        fitted = _vectoriser(max_features=MAX_TERMS).fit(x[:, 0])
        listed = json.dumps(fitted.get_feature_names_out().tolist()).encode()
        return cls(terms=np.frombuffer(listed, np.uint8), idf=fitted.idf_)

    def transform(self, x: np.ndarray) -> np.ndarray:
        """Rows of length 1, or of zeros for a text without a known term."""
        if not len(x):
            return np.zeros((0, len(self.idf)), np.float32)
        vectoriser = _vectoriser(vocabulary=self._vocabulary())
        vectoriser.idf_ = self.idf.numpy()
        return vectoriser.transform(x[:, 0]).toarray()

    def known_share(self, texts: np.ndarray) -> np.ndarray:
        """Of each text's terms. It is 0 for a text without a letter or digit."""
        known = set(self._vocabulary())
        terms_of = _vectoriser().build_analyzer()
        shares = np.zeros(len(texts))
        for row, text in enumerate(texts):
            if any(map(str.isalnum, text)):
                shares[row] = np.mean([term in known for term in terms_of(text)])
        return shares

    def _vocabulary(self) -> list[str]:
        return json.loads(self.terms.numpy().tobytes())


def _vectoriser(**options: Any) -> Any:
    """Saved models depend on these settings."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, dtype=np.float32, **options
    )
