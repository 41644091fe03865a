"""What the benchmarks print and draw."""

from collections.abc import Mapping
from html import escape
from pathlib import Path

from tools.servers import Server


def report(figure: str, passed: bool = True) -> bool:
    print(f"{figure:110} {'ok' if passed else 'MISSED'}", flush=True)
    return passed


def peak_gib(server: Server) -> float:
    """The most resident memory that the server has had."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 2**20


def write_chart(path: Path, title: str, ratios: Mapping[str, float]) -> None:
    """An SVG file with a bar for each ratio."""
    left, longest, top, pitch = 90, 440, 40, 24
    width, height = left + longest + 60, top + pitch * len(ratios) + 10
    shapes = [
        f'<rect width="{width}" height="{height}" rx="8" fill="white"/>',
        f'<text x="{left}" y="24" font-weight="bold">{escape(title)}</text>',
    ]
    for row, (name, ratio) in enumerate(ratios.items()):
        y, length = top + pitch * row, round(longest * ratio / max(ratios.values()))
        shapes += [
            f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{left}" y="{y}" width="{length}" height="17" rx="3" fill="#1f6feb"/>',
            f'<text x="{left + length + 6}" y="{y + 13}">{ratio:.1f}</text>',
        ]
    attributes = f'width="{width}" height="{height}" font-family="sans-serif" font-size="13"'
    path.write_text("\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {attributes}>', *shapes, "</svg>\n"]))
