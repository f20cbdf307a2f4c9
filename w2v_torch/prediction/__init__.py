"""Trained models, and all that they need to predict. Neither Lightning nor PyG is imported."""
