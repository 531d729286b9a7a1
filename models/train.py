"""Train CraquelureNet from nothing, or fine-tune it on a museum's own aligned images."""

import time
from collections import defaultdict
from itertools import islice
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import torch
import typer
from torch.utils.data import DataLoader

from models.losses import WEIGHTS, crack_loss, losses
from models.materials import gather
from models.pairs import Pairs, View, read_aligned
from napari_craquelure.features.network import CraquelureNet
from napari_craquelure.features.weights import choose_device, read_weights, write_weights

WARM_UP_STEPS = 30
CHECKPOINT_STEPS = 250


def optimisers(network: CraquelureNet, rate: float) -> list[torch.optim.Optimizer]:
    """Muon for the hidden filters, which it trains faster than Adam does, and Adam for the rest."""
    outer = {network.stem.filters, network.detection.filters}
    hidden = {weights for weights in network.parameters() if weights.ndim == 2} - outer
    return [
        torch.optim.Muon([p for p in network.parameters() if p in hidden], rate, weight_decay=0.02),
        torch.optim.AdamW([p for p in network.parameters() if p not in hidden], 0.4 * rate, weight_decay=0),
    ]


def train(
    output: Annotated[Path, typer.Argument(help="The .safetensors file to write. It is renewed as training goes.")],
    textures: Annotated[Path | None, typer.Option(help="A folder of pictures of paint.", exists=True)] = None,
    aligned: Annotated[
        Path | None, typer.Option(help="One subfolder of aligned images a painting.", exists=True)
    ] = None,
    start: Annotated[Path | None, typer.Option(help="Weights to go on from.", exists=True)] = None,
    steps: int = 6500,
    batch: int = 8,
    rate: float = 0.008,
    sheets: Annotated[int, typer.Option(help="How much brushwork and craquelure to generate.")] = 80,
    seed: int = 0,
    threads: int = torch.get_num_threads(),
) -> None:
    """Train CraquelureNet. With --start and --aligned, and a lower --rate, this fine-tunes it.

    With --start the crack tracer stays as it is, since the test for painted copies is calibrated on it.
    """
    if start and start.resolve() == output.resolve():
        raise typer.BadParameter("Write to another file than the one that training starts from.")
    torch.manual_seed(seed)
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    rng = np.random.default_rng(seed)
    device = choose_device("auto")
    real = read_aligned(aligned) if aligned else []
    batches = DataLoader(Pairs(gather(textures, sheets, rng), real, rng), batch)
    network = (read_weights(start) if start else CraquelureNet()).to(device).train().requires_grad_()
    steppers = optimisers(network, rate)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(stepper, lambda step: min((step + 1) / WARM_UP_STEPS, 1) * (1 - step / steps))
        for stepper in steppers
    ]
    is_fast_in_bfloat16 = device.type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    began = time.monotonic()
    history = defaultdict(list)
    for step, (first, second) in enumerate(islice(batches, steps), start=1):
        views = View(*(torch.cat(both).to(device) for both in zip(first, second, strict=True)))
        with torch.autocast(device.type, torch.bfloat16, enabled=is_fast_in_bfloat16):
            prediction = network(views.image)
        # In full precision: on some CPUs, bfloat16 gives NaN for the gradient of a dilated convolution.
        cracks = None if start else network.cracks(views.image[batch:])
        terms, matched = losses(prediction, views.points, views.corners)
        if cracks is not None:
            terms["cracks"] = crack_loss(cracks, views.cracks[batch:])
        network.zero_grad()
        torch.stack([WEIGHTS[name] * term for name, term in terms.items()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2)
        for stepper in (*steppers, *schedules):
            stepper.step()
        for name, value in {**{name: term.item() for name, term in terms.items()}, "matched": matched}.items():
            history[name].append(value)
        if step % CHECKPOINT_STEPS == 0 or step == steps:
            write_weights(output, network)
            means = "  ".join(f"{name} {np.mean(history.pop(name)):.3f}" for name in list(history))
            print(f"step {step}  {time.monotonic() - began:.0f} s  {means}", flush=True)


if __name__ == "__main__":
    typer.run(train)
