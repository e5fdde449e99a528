"""Reads plate maps as people save them."""

from analysis.platemap.reader import read_plate_map

__all__ = ["read_plate_map"]
