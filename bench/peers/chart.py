"""The GPU results as an SVG chart: a row for each workload, a mark for each peer."""

import math
from html import escape

from workloads import ASSORTED, EXPERT_ON_H200

from .results import CUDA, FLOOR, GPU_PEERS, Times
from .tables import time_text

WIDTH, LEFT, RIGHT, TOP, ROW = 880, 215, 850, 112, 24
LOWEST, HIGHEST = 1 / 8, 128  # ratios beyond these sit on the edge
EXPERT = "Expert's schedule"

# Shapes tell the marks apart without colour.
MARKS = {
    "Anderson2021": '<circle r="5" fill="#0072b2"/>',
    "Mullapudi2016": '<rect x="-4.5" y="-4.5" width="9" height="9" fill="#56b4e9"/>',
    "Li2018": '<path d="M0-6 6 0 0 6-6 0z" fill="#009e73"/>',
    "torch.compile": '<path d="M0-6 6 5-6 5z" fill="#d55e00"/>',
    "JAX": '<path d="M0 6 6-5-6-5z" fill="#cc79a7"/>',
    EXPERT: '<circle r="5.5" fill="none" stroke="#1f2328" stroke-width="1.6"/>',
    "Copy": '<rect x="-1.5" y="-7" width="3" height="14" fill="#8c959f"/>',
}


def position(ratio: float) -> float:
    share = math.log(min(max(ratio, LOWEST), HIGHEST) / LOWEST) / math.log(HIGHEST / LOWEST)
    return LEFT + share * (RIGHT - LEFT)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def mark(name: str, x: float, y: float) -> str:
    return f'<g transform="translate({x:.1f} {y:.0f})">{MARKS[name]}</g>'


def marks_of(times: Times, workload: str) -> dict[str, float]:
    found = {"Copy": times.of(workload, FLOOR)}
    found |= {peer: times.of(workload, peer) for peer in reversed(GPU_PEERS)}
    if workload in EXPERT_ON_H200 and "H200" in times.device(CUDA):
        found[EXPERT] = EXPERT_ON_H200[workload]
    return {name: us / times.of(workload, CUDA) for name, us in found.items() if us < math.inf}


def draw(times: Times) -> str:
    rows, y = {}, TOP
    for group in (list(EXPERT_ON_H200), ASSORTED):
        timed = [name for name in group if times.of(name, CUDA) < math.inf]
        for name in sorted(timed, key=lambda w: times.of(w, CUDA) / times.of_best_peer(w)):
            rows[name] = y + ROW // 2
            y += ROW
        y += ROW // 2
    bottom, grey = y - ROW // 2, 'fill="#59636e"'

    title = f"Time of each peer ÷ time of Bromide, on {times.device(CUDA)}"
    parts = [text(20, 30, title, 'font-size="17" font-weight="600"')]
    x = 26.0
    for name in MARKS:
        parts += [mark(name, x, 56), text(x + 12, 60, name)]
        x += 44 + 6.3 * len(name)
    parts.append(text(LEFT - 16, TOP - 10, "Bromide, µs", f'text-anchor="end" {grey}'))
    parts.append(text(position(1) - 8, TOP - 10, "← peer is faster", f'text-anchor="end" {grey}'))
    parts.append(text(position(1) + 8, TOP - 10, "Bromide is faster →", grey))
    for index, y in enumerate(rows.values()):
        if index % 2 == 0:
            band = f'x="12" y="{y - ROW // 2}" width="{WIDTH - 24}" height="{ROW}"'
            parts.append(f'<rect {band} fill="#f6f8fa"/>')
    for power in range(round(math.log2(LOWEST)), round(math.log2(HIGHEST)) + 1):
        at = position(2.0**power)
        stroke = 'stroke="#1f2328" stroke-width="1.5"' if power == 0 else 'stroke="#d1d9e0"'
        label = f"{2**power}×" if power >= 0 else f"1/{2**-power}"
        label = {LOWEST: "≤ ", HIGHEST: "≥ "}.get(2.0**power, "") + label
        parts.append(f'<path d="M{at:.1f} {TOP}V{bottom}" {stroke}/>')
        parts.append(text(at, bottom + 18, label, f'text-anchor="middle" {grey}'))
    for name, y in rows.items():
        parts.append(text(20, y + 4, name))
        parts.append(text(LEFT - 16, y + 4, time_text(times.of(name, CUDA)), 'text-anchor="end"'))
        parts += [mark(peer, position(ratio), y) for peer, ratio in marks_of(times, name).items()]

    height = bottom + 34
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        f'width="{WIDTH}" height="{height}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">\n'
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
