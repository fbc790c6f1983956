"""`subdaps_turbo`: a few data steps and network calls that were trained together."""

from restore.samplers.turbo.sampler import SubDAPSTurbo

__all__ = ["SubDAPSTurbo"]
