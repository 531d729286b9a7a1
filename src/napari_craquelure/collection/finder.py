"""Which of many images show what a query shows."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache

from napari_craquelure.collection.likeness import Likeness, follow
from napari_craquelure.collection.shortlist import Lead, Shortlist
from napari_craquelure.collection.signature import Signature
from napari_craquelure.features.symmetry import FIELD

_LEADS_FOR_EACH_HIT = 4
_POSED_HASTE = 6


@dataclass(frozen=True)
class Finder:
    shortlist: Shortlist
    signature: Callable[[int], Signature]  # of the image with this number

    def upright(self, query: Signature, count: int, skip: Collection[int] = ()) -> dict[int, Likeness]:
        """Up to `count` images that are confirmed, by their numbers, best first."""
        return self._confirmed(query, self.shortlist.leads(query, 0, _leads(count), skip), count)

    def posed(self, query: Signature, count: int, skip: Collection[int] = ()) -> dict[int, Likeness]:
        """The same for images that are mirrored, or turned by quarters."""
        leads = [self.shortlist.leads(query, pose, count, skip, _POSED_HASTE) for pose in range(1, FIELD)]
        return self._confirmed(query, sorted((one for some in leads for one in some), reverse=True)[:count], count)

    def _confirmed(self, query: Signature, leads: list[tuple[float, Lead]], count: int) -> dict[int, Likeness]:
        signature, best = cache(self.signature), dict[int, Likeness]()
        for _, lead in leads:
            if lead.image in best and best[lead.image].is_plain and lead.query_rung >= best[lead.image].query_rung:
                continue
            found = follow(lead, query, signature(lead.image))
            if found and (lead.image not in best or found.promise > best[lead.image].promise):
                best[lead.image] = found
        promising = sorted(best, key=lambda image: -best[image].promise)[:count]
        confirmed = sorted((image for image in promising if best[image].is_confirmed), key=lambda i: -best[i].score)
        return {image: best[image] for image in confirmed}


def _leads(count: int) -> int:
    return _LEADS_FOR_EACH_HIT * max(10, count)
