"""Train CraquelureNet from nothing, or fine-tune it on a museum's own aligned images."""

import time
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import torch
import typer
from torch import Tensor
from torch.utils.data import DataLoader

from models.losses import WEIGHTS, crack_loss, losses
from models.pairs import Pairs, View, read_aligned
from napari_craquelure.features.devices import has_bfloat16
from napari_craquelure.features.network import CraquelureNet, Widths
from napari_craquelure.features.weights import SHIPPED_WEIGHTS, choose_device, read_weights, write_weights

SHIPPED_WIDTHS = Widths()
WARM_UP_STEPS = 30
CHECKPOINT_STEPS = 250


def untrained(widths: Widths) -> CraquelureNet:
    """But for its crack tracer, which is the shipped one."""
    network = CraquelureNet(widths)
    network.cracks = read_weights(SHIPPED_WEIGHTS).cracks
    return network


def optimisers(network: CraquelureNet) -> dict[torch.optim.Optimizer, float]:
    """With their shares of the learning rate. Muon trains the hidden filters faster than Adam, which has the rest."""
    outer = {network.stem.filters, network.detection.filters}
    hidden = {weights for weights in network.parameters() if weights.ndim == 2} - outer
    return {
        torch.optim.Muon([p for p in network.parameters() if p in hidden], weight_decay=0.02): 1,
        torch.optim.AdamW([p for p in network.parameters() if p not in hidden], weight_decay=0): 0.4,
    }


def batch_losses(network: CraquelureNet, views: View, with_tracer: bool) -> tuple[dict[str, Tensor], Tensor]:
    """The losses by name, and the share of points that match. The batch holds all first views, then all second."""
    kind = views.image.device.type
    with torch.autocast(kind, torch.bfloat16, enabled=kind == "cuda" or (kind == "cpu" and has_bfloat16())):
        prediction = network(views.image)
    terms, matched = losses(prediction, network.describe(prediction, views.points), views.points, views.corners)
    if with_tracer:
        # In full precision: on some CPUs, bfloat16 gives NaN for the gradient of a dilated convolution.
        terms["cracks"] = crack_loss(network.cracks(views.image.chunk(2)[1]), views.cracks.chunk(2)[1])
    return terms, matched


def train(
    output: Annotated[Path, typer.Argument(help="The .safetensors file to write. It is renewed as training goes.")],
    textures: Annotated[Path | None, typer.Option(help="A folder of pictures of paint.", exists=True)] = None,
    aligned: Annotated[
        Path | None, typer.Option(help="One subfolder of aligned images a painting.", exists=True)
    ] = None,
    start: Annotated[Path | None, typer.Option(help="Weights to go on from.", exists=True)] = None,
    widths: Annotated[
        tuple[int, int, int], typer.Option(help="Of a network that starts from nothing.")
    ] = SHIPPED_WIDTHS,
    tracer: Annotated[bool, typer.Option(help="Train the crack tracer too.")] = False,
    steps: int = 6500,
    minutes: Annotated[float, typer.Option(help="Fit the training into this time, if the steps take longer.")] = np.inf,
    batch: int = 8,
    rate: float = 0.008,
    sheets: Annotated[int, typer.Option(help="How much brushwork and craquelure each worker generates.")] = 80,
    workers: Annotated[int, typer.Option(help="Processes that generate pairs. A graphics card needs many.")] = 0,
    seed: int = 0,
    threads: int = torch.get_num_threads(),
) -> None:
    """Train CraquelureNet. With --start and --aligned, and a lower --rate, this fine-tunes it.

    The crack tracer is kept unless asked for, since the test for painted copies is calibrated on the shipped one.
    """
    if start and start.resolve() == output.resolve():
        raise typer.BadParameter("Write to another file than the one that training starts from.")
    torch.manual_seed(seed)
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    device = choose_device("auto")
    pairs = Pairs(textures, sheets, read_aligned(aligned) if aligned else [], seed)
    batches = DataLoader(pairs, batch, num_workers=workers, pin_memory=device.type == "cuda")
    network = read_weights(start) if start else untrained(Widths(*widths))
    network = network.to(device).train().requires_grad_()
    steppers = optimisers(network)
    history = defaultdict(list)
    for step, (first, second) in enumerate(batches):
        if step == 0:
            began = time.monotonic()
        done = max(step / steps, (time.monotonic() - began) / (60 * minutes))
        if done >= 1:
            break
        views = View(*(torch.cat([half.to(device) for half in both]) for both in zip(first, second, strict=True)))
        terms, matched = batch_losses(network, views, tracer)
        network.zero_grad()
        torch.stack([WEIGHTS[name] * term for name, term in terms.items()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2)
        for stepper, share in steppers.items():
            stepper.param_groups[0]["lr"] = rate * share * min((step + 1) / WARM_UP_STEPS, 1) * (1 - done)
            stepper.step()
        for name, value in {**terms, "matched": matched}.items():
            history[name].append(value.detach())
        if (step + 1) % CHECKPOINT_STEPS == 0:
            write_weights(output, network)
            means = "  ".join(f"{name} {torch.stack(history.pop(name)).mean():.3f}" for name in list(history))
            print(f"step {step + 1}  {time.monotonic() - began:.0f} s  {means}", flush=True)
    write_weights(output, network)


if __name__ == "__main__":
    typer.run(train)
