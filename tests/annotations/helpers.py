from pathlib import Path

from cryctl.annotations import read_annotations


def write_file(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read_segments(path, **options):
    return read_annotations(path, **options).select("start", "end", "label").rows()


def list_rows(table):
    """Return the file name, start, end and label of each row."""
    rows = table.select("path", "start", "end", "label").rows()
    return [(Path(path).name, *rest) for path, *rest in rows]
