"""Plots of latency and bandwidth against size, as SVG."""

import itertools
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from .csv_file import Record
from .curves import SIZES, SWEEPS, Curve, Curves
from .implementations import FARSIDE, peers_among
from .placement import setting_title

# Text stays text and ids are fixed, so the files are small and change only with the figures.
SVG_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": FARSIDE, "font.size": 9}
PEER_COLORS = ["#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#785ef0", "#8c564b", "#999933", "#004d40"]
FARSIDE_STYLE = {"color": "#d55e00", "linewidth": 2.5, "zorder": 3}
FLOOR_STYLE = {"color": "#555555", "linewidth": 1.2, "linestyle": ":"}
AXIS_LABELS = {"latency": "µs for one and a flush", "bandwidth": "GB/s, up to 64 before a flush"}

Style = dict[str, object]
Setting = tuple[int, str]


def draw(axes: Axes, sweep: str, curves: Curves, peers: list[tuple[str, Curve, Style]], floor_label: str) -> None:
    farside = curves.by_implementation.get(FARSIDE, {})
    for label, curve, style in [("Farside", farside, FARSIDE_STYLE), *peers, (floor_label, curves.floor, FLOOR_STYLE)]:
        values = [time / 1000 if sweep == "latency" else size / time for size, time in curve.items()]
        if values:
            axes.plot(list(curve), values, label=label, **style)
    axes.set(xscale="log", yscale="log")
    names = list(SIZES)[1::2]
    axes.set_xticks([SIZES[name] for name in names], names)
    axes.yaxis.set_major_formatter("{x:g}")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_minor_locator(NullLocator())
    axes.grid(color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)


def panels(columns: int) -> tuple[Figure, list[list[Axes]]]:
    """A row for each sweep."""
    figure = Figure(figsize=(1.6 + 3.1 * columns, 5.4), layout="constrained")
    rows = figure.subplots(len(SWEEPS), columns, squeeze=False)
    for sweep, row in zip(SWEEPS, rows, strict=True):
        row[0].set_ylabel(f"{sweep.capitalize()}\n{AXIS_LABELS[sweep]}")
    return figure, [list(row) for row in rows]


def save(figure: Figure, title: str, path: Path) -> Path:
    lines = {line.get_label(): line for axes in figure.axes for line in axes.get_lines()}
    figure.axes[len(figure.axes) // len(SWEEPS) - 1].legend(
        lines.values(), lines.keys(), frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )
    figure.suptitle(title)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
    return path


def plot_setting(records: list[Record], setting: Setting, operations: list[str], directory: Path) -> Path:
    hosts, window = setting
    # Drawn from all records, so that a peer has one colour in all plots.
    names = peers_among(dict.fromkeys(record.implementation for record in records))
    colors = dict(zip(names, itertools.cycle(PEER_COLORS)))
    figure, rows = panels(len(operations))
    for sweep, row in zip(SWEEPS, rows, strict=True):
        for operation, axes in zip(operations, row, strict=True):
            curves = Curves.select(records, hosts, window, operation, sweep)
            peers = [(name, curves.by_implementation.get(name, {}), peer_style(colors[name])) for name in names]
            draw(axes, sweep, curves, peers, "memcpy" if hosts == 1 else "bare TCP")
            axes.set_title(operation)
    path = directory / f"{'one-host' if hosts == 1 else 'two-hosts'}-{window}.svg"
    return save(figure, setting_title(hosts, window), path)


def plot_headline(records: list[Record], settings: list[Setting], operation: str, directory: Path) -> Path:
    figure, rows = panels(len(settings))
    for sweep, row in zip(SWEEPS, rows, strict=True):
        for setting, axes in zip(settings, row, strict=True):
            curves = Curves.select(records, *setting, operation, sweep)
            best = ("best peer\nat each size", curves.best_peer_at_each_size(), peer_style(PEER_COLORS[0]))
            draw(axes, sweep, curves, [best], "memcpy or\nbare TCP")
            axes.set_title(setting_title(*setting))
    return save(figure, f"One-sided {operation} against size", directory / "headline.svg")


def peer_style(color: str) -> Style:
    return {"color": color, "linewidth": 1.2}


def write_plots(records: list[Record], directory: Path) -> list[Path]:
    records = [record for record in records if record.row.startswith(tuple(SWEEPS))]
    if not records:
        return []
    settings = list(dict.fromkeys((record.hosts, record.window) for record in records))
    operations = list(dict.fromkeys(record.operation for record in records))
    with matplotlib.rc_context(SVG_SETTINGS):
        details = [plot_setting(records, setting, operations, directory) for setting in settings]
        return [*details, plot_headline(records, settings, operations[0], directory)]
