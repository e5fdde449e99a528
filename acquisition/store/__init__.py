"""The run folder: its record, journal and OME-Zarr plate."""
