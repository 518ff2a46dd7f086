"""The objectives written out pair by pair, sharing no code with the package."""

import itertools

import torch


def distance(a, b):
    squared = ((a - b) ** 2).sum()
    return squared.sqrt() if squared > 0 else squared


def mean(terms, z):
    return sum(terms) / len(terms) if terms else 0 * z.sum()


def hinge(z, y, t_pos, t_neg, weighting="uniform", power=1):
    terms = {1: [], -1: []}
    for i, j in itertools.permutations(range(len(z)), 2):
        sign, t = (1, t_pos) if y[i] == y[j] else (-1, t_neg)
        terms[sign].append((sign * (distance(z[i], z[j]) ** power - t**power)).clamp_min(0))
    if weighting == "uniform":
        return mean(terms[1] + terms[-1], z)
    return (mean(terms[1], z) + mean(terms[-1], z)) / 2


def neighbour_pairs(x, y, kappa):
    pairs = []
    for i in range(len(x)):
        classmates = [j for j in range(len(x)) if j != i and y[j] == y[i]]
        pairs += [(i, j) for j in sorted(classmates, key=lambda j: distance(x[i], x[j]))[:kappa]]
    return pairs


def drt(z, y, x, lam, kappa, t_pos, t_neg, weighting="uniform"):
    changes = [
        (distance(z[i], z[j]) - distance(x[i], x[j])).abs() for i, j in neighbour_pairs(x, y, kappa)
    ]
    return lam * hinge(z, y, t_pos, t_neg, weighting) + (1 - lam) * mean(changes, z)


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
