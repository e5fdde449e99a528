"""Opens a plate with readers that share no code with ours."""

import yaozarrs
import zarr
from ome_zarr_models.v05.hcs import HCS


def validate_plate(run):
    """Returns the images that the plate lists, as zarr groups by path."""
    yaozarrs.validate_zarr_store(str(run.plate_folder))
    plate = zarr.open_group(run.plate_folder, mode="r")
    HCS.from_zarr(plate)
    return {
        f"{well['path']}/{image['path']}": plate[well["path"]][image["path"]]
        for well in plate.attrs["ome"]["plate"]["wells"]
        for image in plate[well["path"]].attrs["ome"]["well"]["images"]
    }
