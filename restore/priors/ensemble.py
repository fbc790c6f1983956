"""One prior for each resolution (the paper's Appendix B)."""

from collections.abc import Iterator

from torch import Tensor, nn

from restore.errors import require
from restore.files.digests import json_digest
from restore.priors.base import Prediction, Prior


class Ensemble(Prior):
    """Members are asked by noise level, not by timestep, so their schedules may differ."""

    def __init__(
        self, full: Prior, half: Prior | None = None, quarter: Prior | None = None
    ) -> None:
        super().__init__()
        members = {scale: p for scale, p in ((1, full), (2, half), (4, quarter)) if p is not None}
        require(
            not any(p.latent for p in members.values()),
            "An ensemble takes pixel priors only.",
        )
        self.members = nn.ModuleDict({str(scale): prior for scale, prior in members.items()})
        self.scales, self.family, self.channels = tuple(members), full.family, full.channels
        digests = [prior.digest for prior in members.values()]
        self.digest = "random" if "random" in digests else json_digest(digests)

    def at_scale(self, scale: int) -> Prior:
        member = self.members[str(scale)]
        assert isinstance(member, Prior)
        return member

    def denoising_parameters(self) -> Iterator[nn.Parameter]:
        for scale in self.scales:
            yield from self.at_scale(scale).denoising_parameters()

    def predict(self, noisy: Tensor, rho: Tensor) -> Prediction:
        return self.at_scale(1)(noisy, rho)
