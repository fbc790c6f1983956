"""The loss and the optimisers, in plain PyTorch. `train` runs them, and the benchmark times them."""

import torch

from restore.learning.muon import Muon

OPTIMIZERS = {"adamw": torch.optim.AdamW, "muon": Muon}
