"""Opens pages in Chromium, and fails on a console message, a request, or a clipped, split or overlapping label.

Usage: PAGE...    With SCREENSHOTS=FOLDER it also saves what it saw.
"""

import itertools
import os
import shutil
import sys
from pathlib import Path
from typing import Literal, NamedTuple

from playwright.sync_api import Browser, sync_playwright

# For each group of labels that must stay apart: its own box, then each label's text and box.
BOXES = """() => [...document.querySelectorAll('figure, .rung')].filter(group => group.offsetParent).map(group =>
    [group, ...group.querySelectorAll('text, figcaption, a, b')].map((node, index) => {
        const range = document.createRange();
        range.selectNodeContents(node);
        const box = (index && !(node instanceof SVGElement) ? range : node).getBoundingClientRect();
        return [node.textContent.slice(0, 40), box.left, box.top, box.right, box.bottom];
    }))"""
# Each number with its unit, and each case's name, that a line break runs through.
SPLIT = r"""() => {
    const found = [];
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
        for (const match of texts.currentNode.data.matchAll(/[\d.,]+ ([nµm]?s\b|%)|\b[a-z]+\/[a-z0-9-]+/g)) {
            const range = document.createRange();
            range.setStart(texts.currentNode, match.index);
            range.setEnd(texts.currentNode, match.index + match[0].length);
            if (new Set([...range.getClientRects()].map(box => Math.round(box.top))).size > 1) found.push(match[0]);
        }
    }
    return found;
}"""
LADDER_TOP = "document.querySelector('#ladder .rung:not(.head)')?.getBoundingClientRect().bottom ?? 0"
FIRST_SCREEN = 800
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Box(NamedTuple):
    text: str
    left: float
    top: float
    right: float
    bottom: float


class View(NamedTuple):
    width: int
    scheme: Literal["light", "dark"]
    media: Literal["screen", "print"]


def misplaced(group: Box, labels: list[Box]) -> list[str]:
    outside = [f"'{box.text}' is clipped" for box in labels if box.left < group.left - 1 or box.right > group.right + 1]
    return outside + [
        f"'{a.text}' overlaps '{b.text}'"
        for a, b in itertools.combinations(labels, 2)
        if min(a.right, b.right) > max(a.left, b.left) and min(a.bottom, b.bottom) - max(a.top, b.top) > 1
    ]


def faults_in(browser: Browser, path: Path, view: View) -> list[str]:
    faults: list[str] = []
    page = browser.new_page(viewport={"width": view.width, "height": 1500})
    page.emulate_media(media=view.media, color_scheme=view.scheme)
    page.on("console", lambda message: faults.append(f"console: {message.text}"))
    page.on("request", lambda request: faults.extend([f"request: {request.url}"] * (request.url != path.as_uri())))
    page.goto(path.as_uri())
    if page.evaluate("document.documentElement.scrollWidth") > view.width:
        faults.append("the page is wider than the window")
    if page.locator("script, img, iframe").count():
        faults.append("text became markup")
    faults += [f"'{text}' is split" for text in page.evaluate(SPLIT)]
    if view.width > 1000 and page.locator(".answer").count() and page.evaluate(LADDER_TOP) > FIRST_SCREEN:
        faults.append("the ladder is not on the first screen")

    groups = [[Box(*box) for box in group] for group in page.evaluate(BOXES)]
    assert groups, "the page has no chart"
    for group, *labels in groups:
        faults += misplaced(group, [label for label in labels if label.text])
    if folder := os.environ.get("SCREENSHOTS"):
        for part in range(3):
            page.evaluate(f"scrollTo(0, {part * 1500})")
            page.screenshot(path=f"{folder}/{path.stem}-{view.width}-{view.scheme}-{part}.png")
    page.close()
    return [f"{path.name}, {view}: {fault}" for fault in dict.fromkeys(faults)]


def main() -> None:
    views = [
        View(1100, "light", "screen"),
        View(1100, "dark", "screen"),
        View(360, "dark", "screen"),
        View(720, "light", "print"),
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        faults = [
            fault for page in sys.argv[1:] for view in views for fault in faults_in(browser, Path(page).resolve(), view)
        ]
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
