"""Prints the terminal output on standard input as an SVG picture."""

import html
import re
import sys

COLOURS = {"31": "#ff7b72", "32": "#7ee787", "33": "#e3b341"}
PLAIN = "#e6edf3"
ESCAPE = re.compile(r"\x1b\[([0-9;]*)m")


def spans(line: str) -> str:
    colour = "#79c0ff" if line.startswith("$") else PLAIN
    parts = []
    for index, part in enumerate(ESCAPE.split(line)):
        if index % 2:
            colour = COLOURS.get(part, PLAIN)
        elif part:
            parts.append(f'<tspan fill="{colour}">{html.escape(part)}</tspan>')
    return "".join(parts)


lines = sys.stdin.read().splitlines()
width = 32 + 8 * max(len(ESCAPE.sub("", line)) for line in lines)
height = 28 + 18 * len(lines)
print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">')
print(f'<rect width="{width}" height="{height}" rx="8" fill="#0d1117"/>')
print('<g font-family="monospace" font-size="13">')
for number, line in enumerate(lines):
    print(f'<text x="16" y="{26 + 18 * number}" xml:space="preserve">{spans(line)}</text>')
print("</g></svg>")
