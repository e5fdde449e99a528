"""Labels drawn in the console, for training and for scoring agreement."""
