"""Every relative link in the manual leads to a file that exists, and to a heading that it has."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])


@cache
def tokens(page):
    return MarkdownIt("gfm-like", {"linkify": False}).parse(page.read_text())


def anchors(page):
    """As GitHub makes them: punctuation goes, and a repeated heading gets a number."""
    seen = Counter()
    for opening, title in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            words = "".join(each.content for each in title.children)
            anchor = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def links(page):
    for token in (each for block in tokens(page) for each in (block, *(block.children or ()))):
        if token.type.startswith("html"):
            yield from re.findall(r'(?:href|src|srcset)="([^"]*)"', token.content)
        yield from (token.attrs[name] for name in ("href", "src") if name in token.attrs)


def is_broken(link, page):
    url = urlsplit(link)
    if url.scheme:
        return False
    target = page.parent / unquote(url.path) if url.path else page
    return not target.exists() or bool(url.fragment and unquote(url.fragment) not in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    assert [link for link in links(page) if is_broken(link, page)] == []


def test_every_page_is_listed_in_the_readme():
    listed = {urlsplit(link).path for link in links(ROOT / "README.md")}
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} - listed == set()


def test_pages_that_messages_and_comments_name_exist():
    sources = [*ROOT.glob("operator/**/*.py"), *ROOT.glob("charts/**/*.*"), *ROOT.glob("examples/**/*.yaml")]
    named = {
        link for each in sources for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", each.read_text())
    }
    assert named
    assert [link for link in named if is_broken(link, ROOT / "README.md")] == []


def test_broken_links_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `-o json` form\n# Twice\n# Twice\n\n"
        "`[code](gone.md)` [a](#the--o-json-form) [b](page.md#twice-1)\n\n"
        '| [c](#thrice) |\n|---|\n| ![d](gone.svg) |\n\n<img src="gone.png">\n'
    )
    assert [link for link in links(page) if is_broken(link, page)] == ["#thrice", "gone.svg", "gone.png"]
