"""Data only: the rigs, chips and protocols that ship with nemascope."""
