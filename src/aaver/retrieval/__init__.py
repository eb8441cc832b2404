"""NumPy on vectors: distances, nearest neighbours and re-ranking. Q queries, G gallery vectors."""
