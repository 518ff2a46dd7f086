"""The decisions on an embedding: by the nearest examples, or by a linear score for each class."""
