"""The PyTorch networks: one file for each box of the paper's figure.

Shapes in docstrings: N images, a side of S pixels, a grid of G = S / 4 cells.
Positions are x and y as fractions of the image's width and height.
"""
