"""Image files: finding them, decoding them, and describing them with a pretrained model."""
