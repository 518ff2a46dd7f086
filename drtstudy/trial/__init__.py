"""One trial: settings, data and a seed in; measures and a model out."""
