"""The small public data sets: scikit-learn's, two moons, USPS, the UCI tables and Yale's faces."""

import numpy as np

from drtstudy.data.dataset import Dataset, from_arrays
from drtstudy.datasets.downloads import cached_file, damaged

UCI_URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/"
UCI = {  # upstream path, rows, features, the label's column
    "ionosphere": ("ionosphere/ionosphere.data", 351, 34, -1),
    "balance_scale": ("balance-scale/balance-scale.data", 625, 4, 0),
    "soybean_small": ("soybean/soybean-small.data", 47, 35, -1),
    "soybean_large": ("soybean/soybean-large.data", 307, 35, 0),
    "spambase": ("spambase/spambase.data", 4601, 57, -1),
}
USPS_URL = "https://hastie.su.domains/ElemStatLearn/datasets/"
USPS_SHA256 = {
    "zip.train.gz": "66ebf231ab51f2cf6ac1a892d0f98ccffee1079d7a5db638c1f11f366046ca16",
    "zip.test.gz": "8dacc3c6e136af6c3488de9e5113a7daf140c8c2f1f0b61c54ee02f03f1a962f",
}
YALE_URL = "http://www.cad.zju.edu.cn/home/dengcai/Data/Yale/"
YALE_SHA256 = {
    32: "beb3cc9f448c1ab786583c8f5429368c299843ee88263f9650ed463004ef7633",
    64: "2a40d2363ef42466e645523a8d9c5f902a136ab5d03242ca9a642db3872e52ee",
}


def load_moons() -> Dataset:
    """2,000 noisy half-moon points, spread over 100 dimensions, with unit noise in each."""
    from sklearn.datasets import make_moons

    plane, y = make_moons(2000, noise=0.1, random_state=0)
    rng = np.random.RandomState(0)  # unlike Generator's, this stream never changes
    spread = (plane[:, :, None] * rng.normal(size=(2, 100))).sum(axis=1)
    # Rounded, so that another machine's last digits do not change the fingerprint.
    return from_arrays((spread + rng.normal(size=spread.shape)).round(4), y)


def load_uci(name: str) -> Dataset:
    upstream, rows, features, label = UCI[name]
    path = cached_file(f"uci/{upstream.rpartition('/')[2]}", UCI_URL + upstream, None)
    try:
        table = np.loadtxt(path, dtype=object, delimiter=",", encoding="utf-8-sig").astype(str)
        if table.shape != (rows, features + 1):
            raise ValueError(f"it should have {rows} rows of {features + 1} values")
        values = np.delete(table, label, axis=1)
        return from_arrays(np.where(values == "?", "nan", values).astype(float), table[:, label])
    except (OSError, ValueError) as error:
        raise damaged(path, error) from None


def load_usps() -> Dataset:
    train, test = (
        np.loadtxt(cached_file(f"usps/{name}", USPS_URL + name, sha))
        for name, sha in USPS_SHA256.items()
    )
    table = np.concatenate([train, test])
    return from_arrays(table[:, 1:].reshape(-1, 16, 16), table[:, 0].astype(int), len(test))


def load_yale(side: int) -> Dataset:
    from scipy.io import loadmat

    name = f"Yale_{side}x{side}.mat"
    stored = loadmat(cached_file(f"yale/{name}", YALE_URL + name, YALE_SHA256[side]))
    images = stored["fea"].reshape(165, side, side).transpose(0, 2, 1)  # stored by column
    return from_arrays(images, stored["gnd"].reshape(165).astype(int))


def load_bundled(name: str) -> Dataset:
    from sklearn import datasets  # slow to import, and only these sources need it

    bundled = getattr(datasets, f"load_{name}")()
    return from_arrays(bundled.get("images", bundled.data), bundled.target_names[bundled.target])
