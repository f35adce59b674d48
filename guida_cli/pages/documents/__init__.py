"""Files that are not pages, as Markdown: PDF, Word, PowerPoint, OpenDocument, text, feeds and JSON."""
