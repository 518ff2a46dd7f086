import numpy as np
import pytest
import torch
from scipy import optimize
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from drtstudy.datasets import LOADERS
from drtstudy.errors import DivergedError
from drtstudy.losses import mcml_loss
from drtstudy.methods.lda import Lda
from drtstudy.methods.mcml import Mcml
from drtstudy.methods.nca import Nca
from drtstudy.methods.pca import Pca
from drtstudy.methods.xing import Xing
from tests.datasets.test_sources import EXPECTED, need


def standardised(name):
    need(EXPECTED[name][0])
    data = LOADERS[name]()
    return torch.tensor(scale(data.x)).float(), torch.tensor(data.labels)


def embed(projection, x, dim=None):
    return projection.as_fit(x.shape[1], dim).network.embed(x).double()


def nearest_neighbour_score(projection, x, y, dim=None):
    """Fitted on the even rows, scored on the odd ones."""
    z = embed(projection, x, dim)
    return KNeighborsClassifier(1).fit(z[::2], y[::2]).score(z[1::2], y[1::2])


@pytest.mark.parametrize("form", ["convex", "nonconvex"])
@pytest.mark.parametrize(
    ("name", "optimum"), [("wine", 0.20044), ("ionosphere", 0.46985), ("balance_scale", 0.63466)]
)
def test_mcml_reaches_the_known_optimum_with_a_semidefinite_matrix(form, name, optimum):
    x, y = standardised(name)
    found = Mcml(form=form).solve(x, y)
    loss = float(mcml_loss(embed(found, x), y))
    print(f"{name} {form}: {loss:.5f} in {found.curves.facts['iterations']:.0f} iterations")
    assert loss == pytest.approx(optimum, abs=2e-4)
    assert found.curves.facts["final_loss"] == pytest.approx(loss, abs=1e-6)
    assert found.curves.facts["converged"] == 1
    assert found.curves.terms["kl"] == sorted(found.curves.terms["kl"], reverse=True)
    assert torch.linalg.eigvalsh(found.matrix @ found.matrix.T).min() > -1e-12


def test_an_unfinished_solve_says_so():
    finished, cut = (
        Mcml(form="convex", max_iterations=n).solve(*standardised("wine")).curves.facts
        for n in (1000, 3)
    )
    assert (cut["converged"], cut["iterations"]) == (0, 3)
    assert cut["residual"] > 10 * finished["residual"]


# More rows than features, and fewer. Those can be parted perfectly, so an optimum needs a penalty.
@pytest.mark.parametrize(("rows", "penalty"), [(178, 0), (178, 0.05), (12, 0.05)])
def test_the_linear_kernel_gives_the_distances_of_the_plain_form_also_for_new_rows(penalty, rows):
    x, y = standardised("wine")
    x, train = x + 3, torch.linspace(0, 177, rows).long()[::2]
    plain = Mcml(form="convex", penalty=penalty).solve(x[train], y[train])
    settings = Mcml(form="kernel", kernel="linear", kernel_penalty=penalty)
    kernel = settings.solve(x[train], y[train])
    np.testing.assert_allclose(pdist(embed(kernel, x)), pdist(embed(plain, x)), atol=5e-3)


def test_reduction_keeps_the_largest_eigencomponents():
    x, y = standardised("wine")
    found = Mcml(form="convex").solve(x, y)
    values, vectors = torch.linalg.eigh(found.matrix @ found.matrix.T)
    expected = x.double() @ (vectors[:, -2:] * values[-2:].sqrt())
    np.testing.assert_allclose(pdist(embed(found, x, 2)), pdist(expected), atol=1e-5)


def test_with_far_more_features_than_rows_the_penalised_optimum_is_that_of_the_full_problem():
    generator = torch.Generator().manual_seed(0)
    y = torch.arange(12) % 3
    x = torch.randn(12, 60, generator=generator) + y[:, None] / 3
    found = Mcml(form="convex", penalty=0.5).solve(x, y)
    w = (0.05 * torch.eye(60, dtype=torch.float64)).requires_grad_()
    optimiser = torch.optim.LBFGS([w], max_iter=2000, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        (value := mcml_loss(x.double() @ w, y) + 0.5 * w.square().sum()).backward()
        return value

    optimiser.step(loss)
    assert found.curves.facts["final_loss"] == pytest.approx(loss().item(), abs=1e-4)
    wide = Mcml(form="convex").solve(torch.randn(12, 200_000, generator=generator), y)
    assert wide.matrix.shape[1] < 12


@pytest.mark.parametrize("kernel", ["rbf", "polynomial"])
def test_kernels_separate_two_mode_classes_that_no_linear_metric_can_collapse(kernel):
    rng = np.random.default_rng(0)
    corners = rng.choice([-1.0, 1.0], size=(200, 2))
    x = torch.tensor(corners + 0.2 * rng.normal(size=(200, 2))).float()
    y = torch.tensor(corners.prod(axis=1) > 0).long()
    curved = Mcml(form="kernel", kernel=kernel).solve(x[::2], y[::2])
    flat = Mcml(form="convex").solve(x[::2], y[::2])
    losses = [found.curves.terms["kl"][-1] for found in (flat, curved)]
    print(f"{kernel}: KL {losses[0]:.2f} convex, {losses[1]:.2f} kernel")
    assert losses[0] > 0.6 > 0.1 > losses[1]
    assert nearest_neighbour_score(curved, x, y, dim=1) == 1

    train, new = x[::2].double().numpy(), x[1::2].double().numpy()
    if kernel == "rbf":
        expected = rbf_kernel(new, train, gamma=1 / pdist(train, "sqeuclidean").mean())
    else:
        expected = polynomial_kernel(new, train, 2, gamma=1 / np.square(train).sum(axis=1).mean())
    np.testing.assert_allclose(curved.kernel(x[1::2]), expected, atol=1e-9)


def test_a_penalty_that_leaves_no_metric_is_reported():
    with pytest.raises(DivergedError, match="lower the penalty"):
        Mcml(form="convex", penalty=1e3).solve(*standardised("wine"))


def test_xing_solves_the_constrained_problem():
    x, y = (part[::5] for part in standardised("iris"))
    same = pdist(y[:, None]) == 0

    def sides(z):
        d = pdist(z)
        return np.square(d[same]).mean(), d[~same].mean()

    def of(w):
        return sides(x.numpy() @ w.reshape(4, 4))

    at_least_one = {"type": "ineq", "fun": lambda w: of(w)[1] - 1}
    direct = optimize.minimize(
        lambda w: of(w)[0], np.eye(4).ravel(), constraints=at_least_one, tol=1e-10
    )
    within, between = sides(embed(Xing().solve(x, y), x))
    assert between == pytest.approx(1)
    assert within == pytest.approx(direct.fun, rel=2e-3)


@pytest.mark.parametrize(
    ("method", "dim", "peer"),
    [
        (Pca(), 4, PCA(4)),
        (Pca(variance=0.8), None, PCA(0.8)),
        (Lda(shrinkage=0), None, LinearDiscriminantAnalysis()),
        (Lda(shrinkage=0), 1, LinearDiscriminantAnalysis(n_components=1)),
    ],
)
def test_pca_and_lda_give_scikit_learns_distances(method, dim, peer):
    x, y = standardised("wine")
    expected = peer.fit(x[::2].double().numpy(), y[::2].numpy()).transform(x.double().numpy())
    ours = embed(method.solve(x[::2], y[::2], dim), x, dim)
    np.testing.assert_allclose(pdist(ours), pdist(expected), atol=1e-4)


@pytest.mark.parametrize("method", [Nca(), Lda()])
def test_supervised_baselines_find_the_one_feature_that_matters(method):
    generator = torch.Generator().manual_seed(0)
    y = torch.arange(200) // 2 % 2
    x = torch.randn(200, 5, generator=generator)
    x[:, 3] = 0.3 * x[:, 3] + 1.5 * y
    assert nearest_neighbour_score(method.solve(x[::2], y[::2], 1), x, y) > 0.95
