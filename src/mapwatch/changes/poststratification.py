"""Weight the searches that found a partner, so that they stand for those that did not.

Rare queries and rare devices find one least often. Left out, a drop in them would read too small.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mapwatch.arrays import Bools, Floats, Ints, group, ratio, total, values

_RARITIES = (2, 4, 8, 16, 32)  # Classes of queries, by their searches on the later side.
_MOST_FOR_A_DEVICE = 8  # The most that a search stands for, of those on its device with no partner.


class Queries(NamedTuple):
    text: pa.Array
    band: Ints
    weight: Floats  # How many of the later side's queries each stands for.
    traffic: Floats  # How many of its searches.


def weigh_queries(
    later: pa.Table, query: Ints, day: Ints, texts: pa.Array, kept: Ints, partners: Floats
) -> Queries:
    """The queries that found no partner are stood for by those most like them: as rare on the
    later side, and with the fewest `partners` on the earlier.
    """
    weight, band = values(later["weight"]), np.zeros(len(texts), np.int64)
    band[query[::-1]] = values(later["band"])[::-1]
    _, once_a_day = group(query, day)
    kind, kinds = group(band, np.digitize(np.bincount(query, minlength=len(texts)), _RARITIES))

    def with_unmatched(counts: Floats) -> Floats:
        own, likeness = counts[kept], counts[kept] / partners
        unmatched = total(kind, counts, len(kinds)) - total(kind[kept], own, len(kinds))
        each = ratio(unmatched, total(kind[kept], likeness, len(kinds)))
        weights: Floats = own + likeness * each[kind[kept]]
        return weights

    return Queries(
        texts.take(kept),
        band[kept],
        with_unmatched(total(query[once_a_day], weight[once_a_day], len(texts))),
        with_unmatched(total(query, weight * values(later["stands_for"]), len(texts))),
    )


def weigh_devices(query: Ints, device: Ints, later: Floats, has_partner: Bools) -> Floats:
    """A rare query seldom finds a partner on a rare device. So among queries that are about as
    busy, the matched searches are weighted back to the mix of devices that all of them have.
    """
    searches = np.bincount(query, later)[query]
    of_matched = np.bincount(query, later * has_partner)[query]
    size = np.digitize(searches, _RARITIES)
    kind, _ = group(size, device)

    def mix(shares: Floats) -> Floats:
        return ratio(np.bincount(kind, shares)[kind], np.bincount(size, shares)[size])

    wanted, found = mix(ratio(later, searches)), mix(ratio(later * has_partner, of_matched))
    return ratio(wanted, found).clip(max=_MOST_FOR_A_DEVICE)
