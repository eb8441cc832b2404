"""Running a model file: no PyTorch here."""
