"""How large a photo's tiles are."""

import math

from helpers import preset

from restore.photo.damage import Damage
from restore.photo.tiles import TILE, Mosaic, tile_side
from restore.priors import Prior, load_compact
from restore.samplers import DPS, SubDAPSPlusPlus


def test_overlaps_add_little_to_a_large_photo():
    side = tile_side(preset("prior", "turbo"), preset("sampler", "subdaps_turbo"))
    mosaic = Mosaic((1500, 2000), Damage(), side)
    assert len(mosaic.windows) * math.prod(mosaic.tile_size) < 1.06 * 1500 * 2000


def test_gradients_and_unknown_networks_keep_small_tiles():
    assert tile_side(load_compact(), DPS()) == tile_side(Prior(), SubDAPSPlusPlus()) == TILE
    assert tile_side(load_compact(), SubDAPSPlusPlus(), (6000, 8000)) == TILE
