"""The steps from a model's input to its embedding. Each fits, transforms and saves itself."""
