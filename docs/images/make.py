#!/usr/bin/env python3
"""Makes terminal.png and html.png from recorded reports. Needs Chromium and Pillow."""

import argparse
import html
import re
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

HERE = Path(__file__).resolve().parent
COLUMNS, CELL_WIDTH, LINE_HEIGHT, MARGIN = 100, 8.43, 19, 16
# The graphic renditions that the summary uses.
INKS = {
    "1": "font-weight: bold; color: #fff",
    "2": "color: #8b96a5",
    "32": "color: #7bd8a4",
    "33": "color: #f0c35b",
    "36": "color: #62c3dc",
}


def photograph(page: Path, picture: Path, width: int, height: int) -> None:
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    browser += [f"--user-data-dir={page.parent / 'profile'}", "--hide-scrollbars"]
    # The window is taller than the picture, since its frame takes some of the height.
    browser += [f"--window-size={width},{height + 200}", f"--screenshot={picture}", page.as_uri()]
    subprocess.run(browser, check=True, capture_output=True)
    with Image.open(picture) as whole:
        part = whole.convert("RGB").crop((0, 0, width, height))
    part.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        picture, optimize=True
    )


def terminal(command: list[str], page: Path) -> None:
    environment = {"LANG": "C.UTF-8", "COLUMNS": str(COLUMNS), "CLICOLOR_FORCE": "1"}
    text = subprocess.check_output(command, env=environment, encoding="utf-8")
    text = text.split("\n\n", 1)[1]  # A run prints its summary without the introduction.
    body = re.sub(
        r"\x1b\[(\d+)m(.*?)\x1b\[0m",
        lambda match: f'<span style="{INKS[match[1]]}">{match[2]}</span>',
        html.escape(text),
    )
    page.write_text(
        f'<meta charset="utf-8"><body style="margin: 0; background: #161b22; color: #d5dbe3">'
        f"<pre style=\"margin: {MARGIN}px; font: 14px/{LINE_HEIGHT}px 'DejaVu Sans Mono'\">{body}",
        encoding="utf-8",
    )
    width, height = round(COLUMNS * CELL_WIDTH), text.count("\n") * LINE_HEIGHT
    photograph(page, HERE / "terminal.png", width + 2 * MARGIN, height + 2 * MARGIN)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kanalyze", help="the built command")
    show = [parser.parse_args().kanalyze, "report"]
    flaws = HERE.parents[1] / "tests/fixtures/analysis/flaws_source.json"
    weather = HERE.parents[1] / "samples/recorded/weather.json"
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "page.html"
        terminal([*show, str(flaws), "-k", "::transpose<Flawed>"], page)
        subprocess.run([*show, weather, "-fo", page], check=True)
        photograph(page, HERE / "html.png", 1100, 905)


if __name__ == "__main__":
    main()
