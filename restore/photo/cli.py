"""`python -m restore`: restores photos that are already degraded."""

import argparse
import sys
from pathlib import Path

from restore.config.cli import find_own_modules, short_errors

EXAMPLES = """examples:
  python -m restore photo.jpg -o better.png
  python -m restore shaken.jpg -o sharp.png --kernel auto
  python -m restore scans -o clean
  python -m restore small.png -o large.png --scale 4
  python -m restore scratched.jpg -o mended.png --mask scratches.png"""


def parser() -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(
        "python -m restore",
        description="Restore blurred, damaged, noisy or small photos of up to 64 megapixels.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = result.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="image files, or folders of them")
    add("-o", "--output", required=True, help="a .png, .jpg, .tif or .webp file, or a folder")
    add(
        "--task",
        help="motion_blur, gaussian_blur, gamma_blur, inpainting, super_resolution, "
        "denoising, jpeg or hdr; the options that describe damage imply one, and can be combined "
        "(default: auto, which finds noise, compression and blur)",
    )
    add(
        "--kernel",
        type=lambda word: word if word == "auto" else Path(word),
        metavar="FILE",
        help="the blur of one point of light: an image or .npy, "
        "or a folder of them named like the photos; or auto, to estimate a camera's shake",
    )
    add(
        "--save-kernel",
        metavar="FILE",
        help="write the kernel that was used: a .png file, or a folder for several photos",
    )
    add(
        "--blur-sigma",
        type=float,
        metavar="S",
        help="a Gaussian blur's standard deviation, in pixels",
    )
    add("--defocus", type=float, metavar="R", help="the radius of a lens's blur disc, in pixels")
    add("--force", action="store_true", help="undo a stated blur that the photo contradicts")
    add(
        "--mask",
        type=Path,
        metavar="FILE",
        help="white where the photo is to be filled in; a file or a folder. Without it, "
        "inpainting fills transparent pixels",
    )
    add("--scale", type=float, metavar="N", help="enlarge N times, such as 1.5 or 4")
    add(
        "--noise",
        type=float,
        metavar="S",
        help="the noise's standard deviation as a fraction of the pixel range: "
        "0.02 is 5 levels of 255 (default: estimated)",
    )
    add(
        "--sampler",
        metavar="NAME",
        help="default: subdaps_turbo, or subdaps_fast with a --prior or --samples",
    )
    add("--prior", metavar="NAME_OR_PATH", help="default: the sampler's usual prior")
    add("--config-dir", type=Path, metavar="FOLDER", help="your own samplers and priors")
    add(
        "--samples",
        type=int,
        default=1,
        metavar="N",
        help="average N restorations, and save a picture of their spread",
    )
    add("--seed", type=int, default=0)
    add("--device", default="auto", help="auto, cpu, mps, cuda or cuda:N")
    add("-r", "--recursive", action="store_true", help="restore subfolders too, in their layout")
    add(
        "--format",
        type=lambda name: name.lower().removeprefix("."),
        choices=("png", "jpg", "jpeg", "tif", "tiff", "webp"),
        help="of the files in an output folder (default: png, and tif for floats or several pages)",
    )
    add("--quality", type=int, metavar="N", help="of JPEG results, from 1 to 100 (default: 95)")
    add("--keep-location", action="store_true", help="keep where the photo was taken")
    add("--overwrite", action="store_true", help="replace existing outputs")
    return result


def main() -> None:
    options = parser().parse_args()
    find_own_modules()
    with short_errors():
        # Late, so that help is quick.
        from restore.engine.process import tune_process
        from restore.photo.batch import restore_files

        tune_process()
        sys.exit(1 if restore_files(options) else 0)
