"""A bar chart as plain SVG."""

from collections.abc import Mapping
from html import escape

ROW, LEFT, TOP, BARS, RIGHT = 20, 120, 40, 480, 60


def bars(title: str, ratios: Mapping[str, float]) -> str:
    scale = BARS / max(ratios.values())
    size = f'width="{LEFT + BARS + RIGHT}" height="{TOP + ROW * len(ratios) + 10}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">',
        f'<title>{escape(title)}</title><rect {size} fill="white"/>',
        f'<text x="10" y="22" font-weight="bold">{escape(title)}</text>',
    ]
    for index, (name, ratio) in enumerate(ratios.items()):
        y, length = TOP + ROW * index, ratio * scale
        lines += [
            f'<text x="{LEFT - 8}" y="{y + 12}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{length:.1f}" height="{ROW - 5}" fill="#2b6ca3"/>',
            f'<text x="{LEFT + length + 6:.1f}" y="{y + 12}">{ratio:.1f}x</text>',
        ]
    return "\n".join([*lines, "</svg>\n"])
