"""The paper's two losses, and the three that we add."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from napari_craquelure.features.network import Prediction, sample_at

SAME_SPOT_PX = 5.0  # closer points of one pair are not negatives of each other
TEMPERATURE = 0.06
MARGIN = 0.3
WEIGHTS = {"contrastive": 1.0, "quadruplet": 0.5, "detection": 4.0, "matchability": 0.5, "cracks": 1.0}


def quadruplet_loss(positive: Tensor, negatives: Tensor) -> Tensor:
    """Each pair must be closer, by a margin, than the hardest other descriptor in the batch, in both directions.

    Takes the cosine similarities of true pairs (N,) and of all others (N, N).
    """
    hardest = torch.stack([negatives.max(dim=0).values, negatives.max(dim=1).values])
    return (MARGIN + _distance(positive) - _distance(hardest)).relu().mean()


def crack_loss(logits: Tensor, cracks: Tensor) -> Tensor:
    """`cracks` is negative where nobody knows. Cracks are rare, so a missed one counts double."""
    return cross_entropy(logits.float(), cracks.clamp_min(0), (cracks >= 0).float(), pos_weight=logits.new_tensor(2.0))


def _distance(similarity: Tensor) -> Tensor:
    return (2 - 2 * similarity).clamp_min(1e-4).sqrt()


def losses(
    prediction: Prediction, descriptors: Tensor, points: Tensor, corners: Tensor
) -> tuple[dict[str, Tensor], Tensor]:
    """The losses by name, and the share of points that match. The batch holds all first views, then all second."""
    first, second = descriptors.flatten(0, 1).chunk(2)
    own = points.chunk(2)[0]
    same_spot = torch.block_diag(*(torch.cdist(own, own) < SAME_SPOT_PX))
    positive = (first * second).sum(dim=1)
    negatives = (first @ second.T).masked_fill(same_spot, -1)
    odds = ((negatives - 1) / TEMPERATURE).exp()
    surprise = (torch.cat([odds.sum(dim=1), odds.sum(dim=0)]) / ((positive - 1) / TEMPERATURE).exp().repeat(2)).log1p()
    with torch.no_grad():
        matched = ((positive > negatives.amax(dim=0)) & (positive > negatives.amax(dim=1))).float()
    return {
        "contrastive": surprise.mean(),
        "quadruplet": quadruplet_loss(positive, negatives),
        "detection": cross_entropy(prediction.corners.float(), corners),
        "matchability": cross_entropy(sample_at(prediction.matchability.float(), points).flatten(), matched.repeat(2)),
    }, matched.mean()
