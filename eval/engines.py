"""A job's prior on its engine. The last one is kept, so that a sweep loads and compiles it once."""

import json
from typing import Any

from restore.config.objects import create, targets
from restore.engine import Engine, EngineSettings
from restore.files.digests import json_digest
from restore.jobs.identity import by_content, file_stamps, is_own, weights_digest
from restore.priors import Prior
from restore.priors.custom import as_prior

_latest: dict[str, Engine] = {}


def engine_for(prior: dict[str, Any], settings: EngineSettings) -> Engine:
    """A user's prior is always made again, since only it knows where its weights come from."""
    own = any(map(is_own, targets(prior)))
    key = json.dumps([prior, repr(settings), file_stamps(prior)])
    if own or key not in _latest:
        _latest.clear()
        loaded = as_prior(create(prior))
        if own:
            _identify(loaded, prior)
        _latest[key] = Engine(loaded, settings)
    return _latest[key]


def _identify(prior: Prior, settings: dict[str, Any]) -> None:
    if not prior.untrained:
        prior.digest = json_digest([prior.digest, weights_digest(prior), by_content(settings)])
