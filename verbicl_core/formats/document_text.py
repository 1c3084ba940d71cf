"""The text of one Word document or web page. Nothing that a document links to is fetched, and no script runs."""

import io
import re
import zipfile
from typing import Any

from verbicl_core.formats import limits

LOCKED = "Locked with a password (save a copy without one)"
DAMAGED = "Damaged, or not what the name says (save or copy it again)"
_TOO_LARGE = f"Over the limit of {limits.MARKUP_BYTES // limits.MEGABYTE} MB of markup (split it)"
_OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"

_UNSEEN = "//noscript|//template|//svg|//iframe|//object|//select|//*[@hidden]"
_LINKS_BACK = "//a[starts-with(@href, '#footnote-ref-') or starts-with(@href, '#endnote-ref-')]"
_BLOCKS = (
    *("div", "section", "ul", "ol", "dl", "dt", "dd", "table", "tr", "caption"),
    *("details", "summary", "form", "fieldset", "legend", "center", "hr"),
)
_LAID_OUT = ("table", "tr", "td", "th")


class Unreadable(Exception):
    """A document gives no text. The message is a cause that can head a list of file names."""


def word_text(data: bytes) -> str:
    """Returns the body, tables and footnotes, with tracked changes accepted."""
    import mammoth

    if data.startswith(_OFFICE_CONTAINER):
        is_locked = "EncryptedPackage".encode("utf-16-le") in data
        raise Unreadable(LOCKED if is_locked else "In Word's old format (save it as .docx)")
    try:
        _check_package(data)
        page = mammoth.convert_to_html(
            io.BytesIO(data),
            convert_image=lambda image: [],
            include_embedded_style_map=False,
            external_file_access=False,
        )
    except Unreadable:
        raise
    except Exception:  # A damaged package can fail anywhere, with any kind of error.
        raise Unreadable(DAMAGED) from None
    return html_text(page.value)


def _check_package(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        entries = package.infolist()
    parts = [each for each in entries if not each.filename.startswith(("word/media/", "word/embeddings/"))]
    if sum(each.file_size for each in parts) > limits.MARKUP_BYTES:
        raise Unreadable(_TOO_LARGE)
    if sum(each.file_size for each in entries) > limits.WHOLE_BYTES:
        raise Unreadable(f"Over the limit of {limits.WHOLE_BYTES // limits.MEGABYTE} MB unpacked (split it)")
    if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in entries):
        raise Unreadable(DAMAGED)


def html_text(page: str) -> str:
    """Returns what a browser shows. A table has a line for each row, with bars between its cells."""
    from inscriptis.html_engine import Inscriptis
    from lxml import etree, html

    if len(data := page.encode(errors="replace")) > limits.MARKUP_BYTES:
        raise Unreadable(_TOO_LARGE)
    parser = html.HTMLParser(encoding="utf-8", no_network=True, huge_tree=True)
    if not data.strip() or (tree := etree.fromstring(data, parser)) is None:
        return ""
    if parser.error_log.filter_from_fatals():  # The parser has dropped the rest of the page.
        raise Unreadable(DAMAGED)
    try:
        for unseen in tree.xpath(f"({_UNSEEN}|{_LINKS_BACK})[parent::*]"):
            unseen.drop_tree()
        for paragraph in tree.xpath("(//td|//th|//li)[count(*) = 1]/p"):
            paragraph.tag = "span"
        for cell in tree.xpath("//tr/*[self::td or self::th][position() < last()]"):
            cell.tail = " | "
        text = Inscriptis(tree, _layout()).get_text()
    except (RecursionError, ValueError):
        raise Unreadable(DAMAGED) from None
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.split("\n"))).strip()


def _layout() -> Any:
    """Returns a layout with no padded columns, which would interleave the lines of neighbouring cells."""
    from inscriptis.css_profiles import STRICT_CSS_PROFILE
    from inscriptis.html_properties import Display
    from inscriptis.model.config import ParserConfig
    from inscriptis.model.html_element import HtmlElement
    from inscriptis.model.tag import CustomHtmlTagHandlerMapping

    styles = STRICT_CSS_PROFILE | {tag: HtmlElement(display=Display.block) for tag in _BLOCKS}
    styles |= {tag: HtmlElement(display=Display.block, padding_inline=2) for tag in ("ul", "ol")}
    del styles["head"]  # With no <body> tag, the parser leaves newer elements such as <section> in the head.
    plain = dict.fromkeys(_LAID_OUT)
    return ParserConfig(css=styles, custom_html_tag_handler_mapping=CustomHtmlTagHandlerMapping(plain, plain))
