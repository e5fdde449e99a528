"""A virtual chip behind virtual devices, with its ground truth."""
