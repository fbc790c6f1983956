"""Samplers: one method's loop each. They know nothing of devices, files or Hydra."""

from restore.samplers.base import Sampler
from restore.samplers.daps import DAPS
from restore.samplers.ddrm import DDNM, DDRM
from restore.samplers.diffpir import DiffPIR
from restore.samplers.dpir import DPIR
from restore.samplers.dps import DPS
from restore.samplers.mgps import MGPS
from restore.samplers.pigdm import AdaPS, PiGDM
from restore.samplers.reddiff import REDDiff
from restore.samplers.score_ald import ScoreALD
from restore.samplers.sdedit import SDEdit
from restore.samplers.subdaps_fast import SubDAPSFast
from restore.samplers.subdaps_pp import SubDAPSPlusPlus
from restore.samplers.turbo import SubDAPSTurbo

__all__ = [
    "DAPS",
    "DDNM",
    "DDRM",
    "DPIR",
    "DPS",
    "MGPS",
    "AdaPS",
    "DiffPIR",
    "PiGDM",
    "REDDiff",
    "SDEdit",
    "Sampler",
    "ScoreALD",
    "SubDAPSFast",
    "SubDAPSPlusPlus",
    "SubDAPSTurbo",
]
