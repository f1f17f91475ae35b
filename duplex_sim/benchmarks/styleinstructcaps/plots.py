"""Axis 8: a t-SNE panel of each model's captions, coloured by speaker."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from duplex_sim.benchmarks.styleinstructcaps.embedding import Vectors
from duplex_sim.errors import require
from duplex_sim.report.text import printable
from duplex_sim.storage import write_atomically

FEATURED_SPEAKERS = ("p245", "p347", "p251", "p234", "p248", "p294")  # the paper's closer look at VCTK
FEWEST_CAPTIONS = 6  # t-SNE needs more points than its least perplexity

_COLUMNS = 3
_PANEL_INCHES = 4.0
_MARKERS = "o^sDvP"
_MOST_IN_LEGEND = 60  # ten colours times the markers; beyond that, they repeat


class Panel(NamedTuple):
    model: str
    speakers: Sequence[str]
    vectors: Vectors


def plot_speakers(panels: Sequence[Panel], footnote: str, folder: Path) -> list[Path]:
    """One figure of all speakers, and one of the featured ones where the captions have them."""
    everyone = sorted({speaker for panel in panels for speaker in panel.speakers})
    figures = {"tsne-all-speakers.png": everyone}
    if 1 < len(featured := [name for name in everyone if name in FEATURED_SPEAKERS]) < len(everyone):
        figures["tsne-featured-speakers.png"] = featured
    for name, shown in figures.items():
        write_atomically(folder / name, _figure(panels, footnote, shown, everyone))
    return [folder / name for name in figures]


def project(vectors: Vectors) -> Any:
    t_sne = require("sklearn.manifold", "bench", "Plotting").TSNE
    perplexity = min(30, max(5, (len(vectors) - 1) // 3))
    return t_sne(perplexity=perplexity, metric="cosine", init="pca", random_state=42).fit_transform(vectors)


def _figure(panels: Sequence[Panel], footnote: str, shown: list[str], everyone: list[str]) -> bytes:
    columns, rows = min(_COLUMNS, len(panels)), math.ceil(len(panels) / _COLUMNS)
    figure = require("matplotlib.figure", "bench", "Plotting").Figure(
        figsize=(columns * _PANEL_INCHES, rows * _PANEL_INCHES), layout="constrained"
    )
    figure.supxlabel(printable(footnote), fontsize="small", parse_math=False)
    marks = {}
    for place, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, place, xticks=[], yticks=[])
        axes.set_title(printable(panel.model), parse_math=False)
        chosen = np.isin(panel.speakers, shown)
        speakers, vectors = np.asarray(panel.speakers)[chosen], panel.vectors[chosen]
        # On identical points t-SNE divides by zero.
        if len(vectors) < FEWEST_CAPTIONS or (vectors == vectors[0]).all():
            axes.text(0.5, 0.5, "Too few different captions", ha="center")
            continue
        points = project(vectors)
        for speaker in np.unique(speakers):
            shape, colour = divmod(everyone.index(speaker), 10)  # the same in every panel and figure
            style = {"color": f"C{colour}", "marker": _MARKERS[shape % len(_MARKERS)], "linewidths": 0}
            marks[speaker] = axes.scatter(*points[speakers == speaker].T, s=16, alpha=0.75, **style)
    if 0 < len(marks) <= _MOST_IN_LEGEND:
        names = sorted(marks)
        legend = figure.legend(
            [marks[name] for name in names],
            [printable(name) for name in names],
            title="Speaker",
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            ncols=math.ceil(len(names) / 16),
            markerscale=1.6,
            frameon=False,
        )
        for label in legend.get_texts():
            label.set_parse_math(False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, bbox_inches="tight")
    return image.getvalue()
