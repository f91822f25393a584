"""Reading the page that `tracedump export` writes, as text or as Chromium builds it."""

import subprocess
from dataclasses import dataclass, field
from html.parser import HTMLParser

from rig import decoder


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def text(self):
        return "".join(c if isinstance(c, str) else c.text for c in self.children)

    def all(self, tag=None, **attributes):
        """The elements under this one that fit, in the page's order."""
        found = []
        for child in self.children:
            if isinstance(child, Element):
                if tag in (None, child.tag) and attributes.items() <= child.attributes.items():
                    found.append(child)
                found += child.all(tag, **attributes)
        return found

    def section(self, name):
        (section,) = self.all("section", id=name)
        return section


class Builder(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("", {})]

    def handle_starttag(self, tag, attributes):
        element = Element(tag, dict(attributes))
        self.open[-1].children.append(element)
        if tag != "meta":
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def parse(html):
    builder = Builder()
    builder.feed(html)
    assert len(builder.open) == 1
    return builder.open[0]


def export(*paths):
    done = decoder.tracedump("export", "--format", "html", *paths)
    assert done.returncode == 0, done.stderr
    return done.stdout


def chromium(folder, html, *options):
    """Opens the page with no network, and returns what Chromium printed."""
    (folder / "page.html").write_text(html)
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--no-proxy-server", f"--user-data-dir={folder / 'profile'}", *options]
    command.append((folder / "page.html").as_uri())
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
