"""From a field's pixels to trap crops, and from a mask to a worm's measures."""
