"""What kind of page it is, which decides how much may be left out."""

import re
from typing import Literal

from turbohtml import Document, Element

from guida_cli.pages.declared import JSON_LD

Genre = Literal["manual", "forum", "article", "product", "other"]

_GENERATORS = re.compile(
    "sphinx|docutils|docbook|doxygen|javadoc|mkdocs|zensical|vitepress|vuepress|docusaurus|rustdoc|wiki|asciidoc|pandoc"
    "|starlight|antora|gitbook|mintlify|texinfo|exdoc|docfx",
    re.IGNORECASE,
)
_CLASSES_OF_MANUALS = re.compile(
    "headerlink|sphinx|rst-content|theme-doc|vp-doc|md-typeset|docs?-content|api-doc| navheader | td-content "
)
_CLASSES_OF_FORUMS = re.compile("topic-body|postbit|commtext|ipsComment|ipsEntry|crawler-post|forum-post")
_CLASSES_OF_POSTS = re.compile("message-body|post_?body|Discussion")
_DECLARED_TYPE = re.compile(r'"@type"\s*:\s*\[?\s*"(\w+)')
_FORUM_TYPES = {"DiscussionForumPosting", "QAPage"}
_PLAIN_CLASSES = 1500
"""The length of all the class names of a plain page."""


def genre_of(tree: Document | Element, classes: str) -> Genre:
    """A page that is too plain to be made for sharing counts as a manual: it has little to trim and much to lose."""
    stated = {
        (one.attr("name") or one.attr("property") or "").lower(): one.attr("content") or ""
        for one in tree.iter_elements("meta")
    }
    generators = " ".join(one.attr("content") or "" for one in tree.select("head > meta[name=generator i]"))
    if _GENERATORS.search(generators) or _CLASSES_OF_MANUALS.search(classes):
        return "manual"
    types = {kind for one in tree.select(JSON_LD) for kind in _DECLARED_TYPE.findall(one.text)}
    is_shared = types or any(name.startswith(("og:", "twitter:")) for name in stated)
    if len(classes) < _PLAIN_CLASSES and not is_shared:
        return "manual"
    if types & _FORUM_TYPES or _CLASSES_OF_FORUMS.search(classes):
        return "forum"
    shared_as = stated.get("og:type", "").lower()
    if "article:published_time" in stated or shared_as == "article" or types & {"NewsArticle", "BlogPosting"}:
        return "article"
    if _CLASSES_OF_POSTS.search(classes):
        return "forum"
    return "product" if shared_as.endswith("product") else "other"
