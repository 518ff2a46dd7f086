from dataclasses import dataclass

from drtstudy.plugins import Objective, Range, distances, mean_distance, pair_masks, setting


class Triplet(Objective):
    """Each row's farthest classmate should be nearer than its nearest stranger, by a margin."""

    @dataclass(frozen=True)
    class Settings:
        margin: float = setting(0.3, search=Range(0.05, 2.0, log=True), above=0)

    def multiplier(self, x, z):
        return 1 / mean_distance(z)  # so the margin is in units of the first mean distance

    def terms(self, z, batch):
        d = distances(z)
        same, different = pair_masks(batch.labels)
        farthest = (d * same).amax(dim=1)
        nearest = d.masked_fill(~different, 1e9).amin(dim=1)
        counted = same.any(dim=1)
        excess = (farthest - nearest + self.settings.margin).relu() * counted
        return {"triplet": excess.sum() / counted.sum().clamp_min(1)}
