"""Writes a machine's results into docs/benchmarks.md, and redraws the chart from all the tables there."""

import re
from pathlib import Path

from measuring import Row

START, END = "<!-- bench/run.py writes from here", "<!-- to here. -->"
RATIO_HEADER = "| Model | Work | Harken, ms | Baseline | Baseline, ms | Ratio |"
USUAL_SUBJECT = "SenseVoice q8, seeded, unless a row names another"


def milliseconds(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:.1f}"


def section(result: Row) -> str:
    header = [RATIO_HEADER, "|---|---|--:|---|--:|--:|"]
    if any("errors" in row for row in result["rows"]):
        header = [f"{header[0]} Word errors: Harken, baseline |", f"{header[1]}--:|"]
    lines = ["", *header] if result["rows"] else []
    for row in result["rows"]:
        others = "".join(f" ({name}: {milliseconds(ms)})" for name, ms in row.get("others", {}).items())
        cells = [row["model"], row["work"], milliseconds(row["ms"]), row["baseline"] + others]
        cells += [milliseconds(row["baseline_ms"]), f"{row['baseline_ms'] / row['ms']:.2f}"]
        cells += [row["errors"]] if "errors" in row else []
        lines.append(f"| {' | '.join(cells)} |")
    if result.get("readings"):
        lines += ["", f"| {result.get('subject', USUAL_SUBJECT)} | |", "|---|---|"]
        lines += [f"| {row['work']} | {row['figure']} |" for row in result["readings"]]
    return "\n".join(lines) + "\n\n"


def ratios(table: str) -> list[tuple[str, str, float]]:
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    return [(row[0], row[1], float(row[5])) for row in rows if len(row) >= 6 and row[5][0].isdigit()]


def draw(sections: dict[str, str], path: Path) -> None:
    import matplotlib

    matplotlib.use("svg")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "harken", "font.size": 9})
    from matplotlib import pyplot

    tables = {hardware: ratios(text) for hardware, text in sections.items() if ratios(text)}
    heights = [len(rows) + 1 for rows in tables.values()]
    size = (8, 0.2 * sum(heights) + 0.4 * len(tables) + 0.5)
    figure, axes = pyplot.subplots(
        len(tables), figsize=size, height_ratios=heights, sharex=True, squeeze=False, layout="constrained"
    )
    models = list(dict.fromkeys(model for rows in tables.values() for model, _, _ in rows))
    for (hardware, rows), axis in zip(tables.items(), axes[:, 0], strict=True):
        colours = [f"C{models.index(model)}" for model, _, _ in rows]
        bars = axis.barh([f"{model}: {work}" for model, work, _ in rows], [row[2] for row in rows], color=colours)
        axis.bar_label(bars, fmt="%.2f", padding=3)
        axis.axvline(1, color="black", linewidth=0.6)
        axis.axvline(2, color="black", linewidth=0.6, linestyle="--")
        axis.set_title(hardware, loc="left", fontweight="bold")
        axis.invert_yaxis()
        axis.margins(x=0.08, y=0.02)
        axis.spines[["top", "right"]].set_visible(False)
    axes[-1, 0].set_xlabel("times as fast as the baseline")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def publish(results: list[Row], page: Path) -> None:
    """Replaces the sections of these machines, and keeps those of others."""
    text = page.read_text()
    first, last = text.index("\n", text.index(START)) + 1, text.index(END)
    sections = dict(re.findall(r"^### ([^\n]*)\n(.*?)(?=^### |\Z)", text[first:last], re.MULTILINE | re.DOTALL))
    sections |= {result["hardware"]: section(result) for result in results}
    body = "".join(f"### {hardware}\n{tables}" for hardware, tables in sections.items())
    page.write_text(f"{text[:first]}\n{body}{text[last:]}")
    draw(sections, page.with_suffix(".svg"))
