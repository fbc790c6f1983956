"""`python -m eval.denoising`: the PSNR of one denoising call, to compare priors without a sampler."""

import argparse
from pathlib import Path
from statistics import fmean

from restore.config.cli import short_errors
from restore.errors import require


def compare_priors(options: argparse.Namespace) -> None:
    # Late, so that help is quick.
    import torch

    from restore.config.named import load_named
    from restore.engine import Engine
    from restore.engine.process import tune_process
    from restore.files.images import read_image
    from restore.jobs.datasets import Dataset
    from restore.maths.scaling import block_mean

    tune_process()
    require(min(*options.rho, *options.scale) > 0, "--rho and --scale must be positive.")
    paths = [path for folder in options.folders for path in Dataset("folder", folder).files("test")]
    print(f"PSNR over {len(paths)} images\n")
    print(f"| Prior | Scale | {' | '.join(f'rho {r:g}' for r in options.rho)} |")
    print("|---" * (2 + len(options.rho)) + "|")
    for name in options.prior:
        engine = Engine(load_named(name))
        for scale in options.scale:
            scores: dict[float, list[float]] = {rho: [] for rho in options.rho}
            for seed, path in enumerate(paths):
                clean = block_mean(read_image(path, options.size)[None], scale)
                noise = torch.randn(clean.shape, generator=torch.Generator().manual_seed(seed))
                for rho, values in scores.items():
                    noisy = (clean + rho * noise).to(engine.device)
                    with engine.working():
                        estimate = engine.denoiser(noisy, rho, scale).image.clamp(-1, 1).cpu()
                    values.append(float(10 * torch.log10(4 / (estimate - clean).square().mean())))
            print(
                f"| {name} | 1/{scale} | "
                f"{' | '.join(f'{fmean(v):.2f}' for v in scores.values())} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m eval.denoising", description="Compare priors as denoisers."
    )
    parser.add_argument("folders", nargs="+", type=Path, help="folders of clean images")
    parser.add_argument("--prior", nargs="+", default=["compact"], metavar="NAME_OR_PATH")
    parser.add_argument(
        "--rho", nargs="+", type=float, default=[0.1, 0.2, 0.4, 1.0], help="on the [-1,1] scale"
    )
    parser.add_argument("--scale", nargs="+", type=int, default=[1])
    parser.add_argument("--size", type=int, default=256)
    with short_errors():
        compare_priors(parser.parse_args())


if __name__ == "__main__":
    main()
