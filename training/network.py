"""The network, its training and its export to ONNX."""

import time
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from duplex_sim.speech.inputs import BANDS, INPUTS, LOOK_AHEAD
from duplex_sim.speech.network import CONTEXT, OUTPUTS, WIDTH
from duplex_sim.speech.vad import FRAMES_PER_STEP
from training.mixing import SCALE

FRAME_WIDTH = 32
DILATIONS = (1, 3, 8)  # each layer reads this many steps ahead, and twice as many
BATCH, WINDOW = 24, 400  # windows in a batch, and steps in a window
assert 2 * sum(DILATIONS) == LOOK_AHEAD


class Network(nn.Module):
    """A causal encoder, and a decoder that reads the encoder's next LOOK_AHEAD steps.

    Convolutions are written as matrix products over shifted copies, which is faster on a CPU. Training puts
    a batch axis first. The export has none, so that onnxruntime can fuse each layer into one operation.
    """

    def __init__(self):
        super().__init__()
        self.frame = nn.Linear(INPUTS, FRAME_WIDTH)
        self.frames = nn.Linear(3 * FRAME_WIDTH, FRAME_WIDTH)
        self.step = nn.Linear(2 * FRAMES_PER_STEP * FRAME_WIDTH, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)
        self.memory = nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.ahead = nn.ModuleList(nn.Linear(3 * WIDTH, WIDTH) for _ in DILATIONS)
        self.joined = nn.Linear(2 * WIDTH, WIDTH)
        self.output = nn.Linear(WIDTH, OUTPUTS)

    def encode(self, inputs, state=None):
        """`inputs` has a row of INPUTS for each frame, of CONTEXT earlier steps and then of the new ones."""
        frames = self.frame(inputs).relu()
        newest = frames[..., 4:, :]
        taps = torch.cat([frames[..., 2:-2, :], frames[..., 3:-1, :], newest], dim=-1)
        steps = (newest + self.frames(taps).relu()).reshape(*inputs.shape[:-2], -1, 4 * FRAME_WIDTH)
        steps = self.step(torch.cat([steps[..., :-1, :], steps[..., 1:, :]], dim=-1))
        steps = self.norm(steps.relu().float())
        if self.training:  # whole features are dropped from a window, which costs less than single numbers
            steps = steps * functional.dropout(torch.ones_like(steps[:, :1]), 0.04)
        with torch.autocast("cpu", enabled=False):
            memory, state = self.memory(steps, state)
        return torch.cat([steps, memory], dim=-1), state

    def decode(self, encoded, heard=None):
        """Log odds for each step: of speech in each of its frames, and then of each other label.

        Beyond the end it reads zeros. `heard` says how many later steps each step may read, so that training
        also teaches the answers that a live caller gets before the look-ahead is complete.
        """
        steps = encoded[..., :WIDTH]
        hidden = 0.5 * steps + encoded[..., WIDTH:]
        for layer, dilation in zip(self.ahead, DILATIONS, strict=True):
            padded, taps = functional.pad(hidden, (0, 0, 0, 2 * dilation)), [hidden]
            for shift, later in (
                (dilation, padded[..., dilation:-dilation, :]),
                (2 * dilation, padded[..., 2 * dilation :, :]),
            ):
                taps.append(later if heard is None else later * (heard >= shift))
            hidden = hidden + layer(torch.cat(taps, dim=-1)).relu()
        return self.output(self.joined(torch.cat([hidden, steps], dim=-1)).relu())

    def forward(self, inputs, pending, hidden, cell):
        """One call of a stream. `pending` is the encoded steps whose answers are not final yet."""
        encoded, (hidden, cell) = self.encode(inputs, (hidden, cell))
        encoded = torch.cat([pending, encoded])
        return self.decode(encoded).sigmoid(), encoded, hidden, cell


class Store:
    """The mixed calls of one split."""

    def __init__(self, work, split):
        self._shards = [dict(np.load(path)) for path in sorted(work.glob(f"{split}-*.npz"))]
        self._random = np.random.default_rng(0)

    def batch(self):
        shards, windows = self._shards, []
        for index in self._random.integers(len(shards), size=BATCH):
            steps, starts = shards[index]["steps"], shards[index]["starts"]
            start = self._random.choice(starts) + self._random.choice([0, self._random.integers(WINDOW)])
            start = min(max(0, start - CONTEXT), len(steps) - WINDOW - CONTEXT)
            windows.append(steps[start : start + CONTEXT + WINDOW])
        batch = torch.from_numpy(np.stack(windows))
        return batch[..., :INPUTS] / SCALE, batch[:, CONTEXT:, :, INPUTS:].float()


def varied(inputs):
    """As if each window had another vocal tract and microphone, so that it is not learned by heart."""
    bands, random = torch.arange(BANDS), torch.rand(BATCH, 4, 1) * 2 - 1
    places = (bands + random[:, 0] * (0.4 + bands / 30)).clamp(0, BANDS - 1)
    warp = (1 - (places[:, None] - bands[:, None]).abs()).relu()
    ripple = 0.15 * random[:, 1] * torch.cos(bands * random[:, 2] / 2 + torch.pi * random[:, 3])  # 3 dB
    mel = inputs[..., :BANDS].flatten(1, 2) @ warp
    mel = (mel + ripple[:, None] * (mel + 2).clamp(max=1)).unflatten(1, (-1, FRAMES_PER_STEP))
    return torch.cat([mel, inputs[..., BANDS:]], dim=3)


def loss_of(network, inputs, labels):
    period = torch.randint(30, 400, (BATCH, 1, 1))  # the look-ahead is cut this often
    heard = (torch.randint(400, (BATCH, 1, 1)) - torch.arange(WINDOW)[:, None]) % period
    with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
        odds = network.decode(network.encode(inputs.flatten(1, 2))[0], heard).float()
    speech, others = labels[..., 0].flatten(1), labels[:, :, 0, 1:]

    # A latency rests on the ends of utterances, and a backchannel is little else, so they count most.
    def share(frames, length):
        total = functional.pad(frames, (length // 2 + 1, length // 2), "replicate").cumsum(1)
        return (total[:, length:] - total[:, :-length]) / length

    utterances = (share((share(speech, 37) > 0).float(), 37) == 1).float()
    near = share(utterances, 61)
    weights = 1 + 2 * ((near > 0) & (near < 1))
    weights = weights * (1 - 0.7 * (utterances - speech)) * (1 - 0.8 * labels[..., -1].flatten(1))
    cross_entropy = functional.binary_cross_entropy_with_logits
    speech_loss = cross_entropy(odds[..., :FRAMES_PER_STEP].flatten(1), speech, weights)
    return speech_loss, cross_entropy(odds[..., FRAMES_PER_STEP:], others)


def train(work, steps):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    network, store, tuning = Network(), Store(work, "train"), Store(work, "tuning")
    held_out = [tuning.batch() for _ in range(12)]
    named = dict(network.named_parameters())
    inner = [name for name, each in named.items() if each.ndim == 2 and not name.startswith("output")]
    optimisers = [
        torch.optim.Muon([named[name] for name in inner], 4e-3, 0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([each for name, each in named.items() if name not in inner], 3e-3, weight_decay=0),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            each, lambda step: min((step + 1) / 100, 1, 1.4 * (1 - step / steps))
        )
        for each in optimisers
    ]
    losses = []
    for step in range(1, steps + 1):
        inputs, labels = store.batch()
        speech_loss, other_loss = loss_of(network.train(), varied(inputs), labels)
        network.zero_grad()
        (speech_loss + 0.25 * other_loss).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        for each in (*optimisers, *schedules):
            each.step()
        losses.append(speech_loss.item())
        if step % 500 == 0 or step in (100, steps):
            with torch.no_grad(), torch.random.fork_rng():
                torch.manual_seed(0)
                tuned = np.mean([loss_of(network.eval(), *batch) for batch in held_out], axis=0)
            minutes = time.process_time() / 60
            print(
                f"step {step}: loss {np.mean(losses[-500:]):.4f}, tuning {tuned.round(4)}, {minutes:.1f} min",
                flush=True,
            )
            torch.save(network.state_dict(), work / "network.pt")


def export(weights, path: Path):
    network = Network().eval()
    network.load_state_dict(torch.load(weights))
    state = torch.zeros(1, WIDTH)
    example = torch.zeros((CONTEXT + 5) * FRAMES_PER_STEP, INPUTS), torch.zeros(3, 2 * WIDTH), state, state
    torch.onnx.export(
        network,
        example,
        path,
        input_names=["inputs", "pending", "hidden", "cell"],
        output_names=["chances", "encoded", "next_hidden", "next_cell"],
        dynamic_axes={"inputs": {0: "frames"}, "pending": {0: "pending_steps"}},
        opset_version=17,
        dynamo=False,
    )
