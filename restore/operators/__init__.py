"""Operators, and the functions that conf/operator names to draw them for a batch."""

from restore.operators.base import Degradation, Draw, LinearOperator, Operator, chain, compose
from restore.operators.blur import convolution, cropping_convolution, gaussian_blur, motion_blur
from restore.operators.colour import bayer, greyscale
from restore.operators.custom import from_function
from restore.operators.downsampling import bicubic
from restore.operators.learned_blur import nonlinear_blur
from restore.operators.masks import Mask, box_mask, identity, random_mask
from restore.operators.mri import cartesian_mri
from restore.operators.nonlinear import gamma_blur, hdr, phase_retrieval
from restore.operators.tomography import parallel_beam

__all__ = [
    "Degradation",
    "Draw",
    "LinearOperator",
    "Mask",
    "Operator",
    "bayer",
    "bicubic",
    "box_mask",
    "cartesian_mri",
    "chain",
    "compose",
    "convolution",
    "cropping_convolution",
    "from_function",
    "gamma_blur",
    "gaussian_blur",
    "greyscale",
    "hdr",
    "identity",
    "motion_blur",
    "nonlinear_blur",
    "parallel_beam",
    "phase_retrieval",
    "random_mask",
]
