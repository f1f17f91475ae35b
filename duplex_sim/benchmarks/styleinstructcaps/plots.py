"""Axis 8: a t-SNE panel of each model's captions, coloured by speaker."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from duplex_sim.benchmarks.results import BenchResults
from duplex_sim.benchmarks.styleinstructcaps.files import SPEAKERS, read_responses, report_gaps, with_speaker
from duplex_sim.benchmarks.styleinstructcaps.speakers import OFFICIAL_EMBEDDER, Embedder, every_caption
from duplex_sim.errors import InputError, require
from duplex_sim.progress import Progress
from duplex_sim.report.text import printable
from duplex_sim.rows import read_text
from duplex_sim.storage import check_output, write_output

FEATURED_SPEAKERS = ("p245", "p347", "p251", "p234", "p248", "p294")  # the paper's closer look at VCTK
FEWEST_CAPTIONS = 6  # t-SNE needs more points than its least perplexity

_COLUMNS = 3
_PANEL_INCHES = 4.0
_MARKERS = "o^sDvP"
_MOST_IN_LEGEND = 60  # Ten colours times six markers. With more speakers the styles repeat.


class Panel(NamedTuple):
    model: str
    speakers: Sequence[str]
    vectors: Any


def _figure(panels: Sequence[Panel], footnote: str, shown: list[str], everyone: list[str]) -> bytes:
    columns, rows = min(_COLUMNS, len(panels)), math.ceil(len(panels) / _COLUMNS)
    size = (columns * _PANEL_INCHES, rows * _PANEL_INCHES)
    tsne = require("sklearn.manifold", "bench", "t-SNE").TSNE
    figure = require("matplotlib.figure", "bench", "Plotting").Figure(figsize=size, layout="constrained")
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
        perplexity = min(30, max(5, (len(vectors) - 1) // 3))
        points = tsne(perplexity=perplexity, metric="cosine", init="pca", random_state=42).fit_transform(
            vectors
        )
        for speaker in np.unique(speakers):
            shape, colour = divmod(everyone.index(speaker), 10)  # the same in every panel and figure
            style = {"color": f"C{colour}", "marker": _MARKERS[shape % len(_MARKERS)], "linewidths": 0}
            marks[speaker] = axes.scatter(*points[speakers == speaker].T, s=16, alpha=0.75, **style)
    if 0 < len(marks) <= _MOST_IN_LEGEND:
        handles, labels = [marks[name] for name in sorted(marks)], [printable(name) for name in sorted(marks)]
        layout = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "ncols": math.ceil(len(marks) / 16)}
        legend = figure.legend(handles, labels, title="Speaker", markerscale=1.6, frameon=False, **layout)
        for label in legend.get_texts():
            label.set_parse_math(False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, bbox_inches="tight")
    return image.getvalue()


def plot_models(paths: Sequence[Path], model: str | None, out: Path, progress: Progress) -> list[Path]:
    """Each path is one model's response file or run folder, or the official CSV list of them."""
    captions = [(name, _captions(name, path, progress)) for given in paths for name, path in _models(given)]
    if not captions:
        raise InputError(f"{paths[0]}: it lists no models. Write each as name,response file.")
    everyone = sorted({speaker for _, own in captions for speaker, _ in own})
    figures = {out / "tsne-all-speakers.png": everyone}
    if 1 < len(featured := [name for name in everyone if name in FEATURED_SPEAKERS]) < len(everyone):
        figures[out / "tsne-featured-speakers.png"] = featured
    check_output(*figures)
    embed = Embedder(model := model or OFFICIAL_EMBEDDER, progress)
    panels = [Panel(name, [c[0] for c in own], embed([c[1] for c in own])) for name, own in captions]
    is_substitute = BenchResults(benchmark="").use_model("embedder", model, OFFICIAL_EMBEDDER)
    progress("Plotting", 0, 0)
    footnote = f"t-SNE of captions embedded by {model}{', a substitute' if is_substitute else ''}"
    for path, shown in figures.items():
        write_output(path, _figure(panels, footnote, shown, everyone))
    return list(figures)


def _models(path: Path) -> Iterator[tuple[str, Path]]:
    if path.suffix.lower() != ".csv":
        if path.is_dir():
            yield path.resolve().name, path / f"{SPEAKERS.config}.json"
        else:
            yield path.resolve().parent.name if path.stem == SPEAKERS.config else path.stem, path
        return
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip(",; \t") or line.lstrip().startswith(("#", "sep=")):
            continue
        # The separator may be a comma, a semicolon or a tab, and the other two may occur in a name.
        line = line[: csv.field_size_limit()]
        splits = (csv.reader([line], delimiter=mark, skipinitialspace=True) for mark in ",;\t")
        found = [
            (cells[0].strip() or file.stem, file)
            for [cells] in splits
            if len(cells) > 1
            # People expect paths relative to the list. The official script uses the working folder.
            for file in (path.parent / cells[1].strip(), Path(cells[1].strip()))
            if file.is_file()
        ]
        if not found:
            raise InputError(
                f"{path}:{number}: '{line[:80]}' names no file that exists. "
                "Write name,response file, with no title or header."
            )
        yield found[0]


def _captions(name: str, path: Path, progress: Progress) -> Sequence[tuple[str, str]]:
    findings = BenchResults(benchmark="styleinstructcaps")
    [(one, records)] = read_responses([path], findings).items()
    report_gaps(one, records, [], findings)
    captions = every_caption(with_speaker(records, findings))
    for note in findings.notes:
        progress(f"{name}: {note}", 0, 0)
    if not captions:
        raise InputError(
            f"{path}: no record has both a caption and a speakerid, so there is nothing to plot."
        )
    return captions
