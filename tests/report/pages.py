"""Parses a report, and asserts that it is self-contained."""

from html.parser import HTMLParser

AWKWARD = ["<script>x()</script>", '$5 & "$x^{"', "泣き声", "_بكاء"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.html = path.read_text(encoding="utf-8")
        self.elements, self.texts, self.chart_texts, self.rows = [], [], [], []
        self._in_row = False
        self.feed(self.html)
        self.text = " ".join(self.texts)
        assert not {tag for tag, _ in self.elements} & {"script", "iframe", "object", "a"}
        links = [v for _, a in self.elements for k, v in a.items() if k.endswith(("href", "src"))]
        assert all(link.startswith(("#", "data:")) for link in links)
        ids = [attributes["id"] for _, attributes in self.elements if "id" in attributes]
        assert len(ids) == len(set(ids))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])
            self._in_row = True

    def handle_endtag(self, tag):
        self._in_row &= tag != "tr"

    def handle_data(self, data):
        if (text := " ".join(data.split())) and self.lasttag != "style":
            self.texts.append(text)
            if self.lasttag == "text":
                self.chart_texts.append(text)
            if self._in_row:
                self.rows[-1].append(text)

    def values(self, attribute, **required):
        return [
            attributes[attribute]
            for _, attributes in self.elements
            if attribute in attributes
            and all(attributes.get(key.rstrip("_")) == value for key, value in required.items())
        ]
