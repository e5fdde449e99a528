"""Plain folders of labelled traps."""

import numpy as np
import tifffile

from tests.support.simulated_traps import held_out_trap

PIXEL_UM = 1.7


def write_labels(folder, classes, redraw=lambda mask: mask):
    folder.mkdir(parents=True)
    traps = [held_out_trap(n, PIXEL_UM, trap_class=name) for n, name in enumerate(classes)]
    for number, trap in enumerate(traps):
        tifffile.imwrite(folder / f"t{number}.tif", trap.stack, photometric="minisblack")
        tifffile.imwrite(folder / f"t{number}.mask.tif", redraw(trap.mask).astype(np.uint8) * 255)
    return traps
