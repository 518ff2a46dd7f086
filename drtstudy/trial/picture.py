"""A trial's embedding in two dimensions, so that it can be drawn without the data or the model."""

import numpy as np
import torch

from drtstudy.learning.knn import Points

MOST_ROWS = 1000  # of each pool


def picture(train: Points, test: Points, distance: str) -> dict[str, np.ndarray]:
    """Both pools on the first two principal axes of the training embedding."""
    z, arrays = {}, {}
    for pool, points in (("train", train), ("test", test)):
        rows = torch.tensor(np.random.default_rng(0).permutation(len(points))[:MOST_ROWS])
        z[pool] = points.z.cpu()[rows].double()
        if distance == "cosine":
            z[pool] = torch.nn.functional.normalize(z[pool])
        arrays[f"picture_{pool}_labels"] = points.labels.cpu()[rows].int().numpy()
    centre = z["train"].mean(dim=0)
    centred = z["train"] - centre
    wide = centred.shape[1] > len(centred)  # then the rows' Gram matrix is the smaller
    spread, axes = torch.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    axes = axes.flip(1)[:, :2]
    axes = torch.nn.functional.normalize(centred.T @ axes, dim=0) if wide else axes
    axes = torch.nn.functional.pad(axes, (0, 2 - axes.shape[1]))
    arrays |= {f"picture_{pool}": ((z[pool] - centre) @ axes).float().numpy() for pool in z}
    share = spread[-2:].sum() / spread.sum().clamp_min(1e-300)
    return arrays | {"picture_variance": share.float().reshape(1).numpy()}
