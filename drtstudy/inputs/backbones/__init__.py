"""Pretrained Hugging Face models of images and texts: safetensors only, and none of their code."""
