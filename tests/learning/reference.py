"""The objectives written out pair by pair, sharing no code with the package."""

import itertools

import torch


def distance(a, b, kind="euclidean"):
    if kind == "manhattan":
        return (a - b).abs().sum()
    if kind == "cosine":
        return 1 - (a * b).sum() / (distance(a, 0) * distance(b, 0))
    squared = ((a - b) ** 2).sum()
    return squared.sqrt() if squared > 0 else squared


def mean(terms, z):
    return sum(terms) / len(terms) if terms else 0 * z.sum()


def over_pairs(z, y, cost, weighting, groups=None):
    terms = {1: [], -1: []}
    for i, j in itertools.permutations(range(len(z)), 2):
        if groups is None or groups[i] != groups[j]:
            sign = 1 if y[i] == y[j] else -1
            terms[sign].append(cost(sign, z[i], z[j]))
    if weighting == "uniform":
        return mean(terms[1] + terms[-1], z)
    return (mean(terms[1], z) + mean(terms[-1], z)) / 2


def hinge(z, y, t_pos, t_neg, weighting="uniform", power=1, kind="euclidean", groups=None):
    def cost(sign, a, b):
        t = t_pos if sign == 1 else t_neg
        return (sign * (distance(a, b, kind) ** power - t**power)).clamp_min(0)

    return over_pairs(z, y, cost, weighting, groups)


def neighbour_pairs(x, y, kappa=None, kind="euclidean"):
    pairs = []
    for i in range(len(x)):
        classmates = [j for j in range(len(x)) if j != i and y[j] == y[i]]
        classmates.sort(key=lambda j: distance(x[i], x[j], kind))
        pairs += [(i, j) for j in classmates[:kappa]]
    return pairs


def isometry(z, x, pairs, inputs="euclidean", features="euclidean"):
    changes = [distance(z[i], z[j], features) - distance(x[i], x[j], inputs) for i, j in pairs]
    return mean([change.abs() for change in changes], z)


def drt(z, y, x, lam, kappa, t_pos, t_neg, weighting="uniform"):
    local = isometry(z, x, neighbour_pairs(x, y, kappa))
    return lam * hinge(z, y, t_pos, t_neg, weighting) + (1 - lam) * local


@torch.no_grad()
def drt_gradient(z, y, x, lam, kappa, t_pos, t_neg):
    """The closed form: each ordered pair adds its term to row i and takes it from row j."""
    gradient = torch.zeros_like(z)

    def add(i, j, weight):
        u = (z[i] - z[j]) / distance(z[i], z[j])
        gradient[i] += weight * u
        gradient[j] -= weight * u

    pairs = list(itertools.permutations(range(len(z)), 2))
    for i, j in pairs:
        sign, t = (1, t_pos) if y[i] == y[j] else (-1, t_neg)
        if sign * (distance(z[i], z[j]) - t) > 0:
            add(i, j, lam / len(pairs) * sign)
    neighbours = neighbour_pairs(x, y, kappa)
    for i, j in neighbours:
        add(
            i, j, (1 - lam) / len(neighbours) * (distance(z[i], z[j]) - distance(x[i], x[j])).sign()
        )
    return gradient


def mcml(z, y):
    terms = []
    for i in range(len(z)):
        weights = {j: (-((z[i] - z[j]) ** 2).sum()).exp() for j in range(len(z)) if j != i}
        classmates = [j for j in weights if y[j] == y[i]]
        if classmates:
            target, total = 1 / len(classmates), sum(weights.values())
            terms.append(sum(target * (target / (weights[j] / total)).log() for j in classmates))
    return mean(terms, z)


def softmax(z, y, weight, bias):
    terms = []
    for row, label in zip(z, y, strict=True):
        scores = [((w * row).sum() + b).exp() for w, b in zip(weight, bias, strict=True)]
        terms.append(-(scores[label] / sum(scores)).log())
    return mean(terms, z)
