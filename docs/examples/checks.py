from drtstudy.plugins import Measure, Stress


class DeadPixels(Stress):
    def apply(self, x, size, rng):
        return x * (rng.random(x.shape) >= size)


class ErrorRate(Measure):
    higher_is_better, share = False, True

    def score(self, rows):
        return rows.predicted != rows.labels
