"""The names that methods and measures build on, by way of `drtstudy.lazy`."""

# ruff: noqa: F401

from drtstudy.learning.batches import Batch, Sample
from drtstudy.learning.curves import Curves, thinned
from drtstudy.learning.distances import (
    distance_blocks,
    listed_distances,
    mean_distance,
    root,
    squared_distances,
    to_mean_distance,
)
from drtstudy.learning.distances import distances as distance_matrix
from drtstudy.learning.fit import Fit
from drtstudy.learning.kernels import KernelFeatures
from drtstudy.learning.knn import (
    NOT_SCORED,
    Points,
    knn_predict,
    matches,
    neighbour_spacing,
    ranked_labels,
)
from drtstudy.learning.neighbourhoods import (
    Neighbours,
    classmates,
    distortion,
    nearest_classmates,
    whole_classes,
)
from drtstudy.learning.networks import Network, build_network
from drtstudy.learning.packs import losses as packed_losses
from drtstudy.learning.packs.pack import Stop, train_together
from drtstudy.learning.pairs import (
    Weighting,
    collapse_divergence,
    pair_hinge,
    pair_masks,
    pair_mean,
    weighted_mean,
)
from drtstudy.learning.prototypes import LearnedPrototypes, learn_prototypes
from drtstudy.learning.regularisers import with_extra_classes
from drtstudy.learning.solvers.projection import Projection, by_importance, kernel_span, span_of
from drtstudy.learning.solvers.semidefinite import PairLoss, Whitened, has_converged, minimise
from drtstudy.learning.spreading import Spreading
from drtstudy.learning.tiled.collapse import euclidean_collapse
from drtstudy.learning.tiled.hinge import euclidean_hinge
from drtstudy.learning.tiled.isometry import euclidean_distortion
from drtstudy.learning.training import Training
from drtstudy.learning.worst_case import WorstCase, neighbour_unit
