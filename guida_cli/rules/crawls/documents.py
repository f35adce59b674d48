"""Which files a crawl can read as documents."""

import re

_TYPES = {
    "PDF": "pdf",
    "Word": "docx? rtf",
    "PowerPoint": "pptx?",
    "OpenDocument": "od[tsp]",
    "text": "txt md markdown rst",
}
_BY_NAME = {
    name: re.compile(rf"\.({suffixes.replace(' ', '|')})$", re.I) for name, suffixes in _TYPES.items()
}
_BY_MEDIA_TYPE = {
    "PDF": re.compile(r"application/(x-)?pdf"),
    "Word": re.compile(
        r"application/(msword|rtf|vnd\.openxmlformats-officedocument\.wordprocessingml)|text/rtf"
    ),
    "PowerPoint": re.compile(
        r"application/vnd\.(ms-powerpoint|openxmlformats-officedocument\.presentationml)"
    ),
    "OpenDocument": re.compile(r"application/vnd\.oasis\.opendocument\.(text|spreadsheet|presentation)"),
    "text": re.compile(r"text/(plain|(x-)?markdown|x-rst)"),
}
_OTHER_TEXT = re.compile(r"\.(js|css|json|xml|map|csv|tsv|py|c|h|java|sh|asc|sig|sha\d+|md5)$", re.IGNORECASE)


def type_by_name(url: str) -> str | None:
    name = url.partition("?")[0].rpartition("/")[2]
    return next((kind for kind, suffix in _BY_NAME.items() if suffix.search(name)), None)


def type_of(url: str, content_type: str | None, disposition: str | None) -> str | None:
    """A server that does not know a file's type may still give its name. It calls source code plain text."""
    media_type = (content_type or "").strip().lower()
    kind = next((kind for kind, types in _BY_MEDIA_TYPE.items() if types.match(media_type)), None)
    named = re.search(r"""filename\*?=["']?([^";]+)""", disposition or "")
    if kind == "text" and _OTHER_TEXT.search(url.partition("?")[0]):
        return None
    by_name = type_by_name(named[1].strip() if named else url)
    return by_name or kind if kind in (None, "text") else kind
