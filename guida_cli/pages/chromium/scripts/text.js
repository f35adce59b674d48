// An element's text, marked for `readable` in text.py. That file also has the tables in TEXT.
const RESERVED = new RegExp(TEXT.RESERVED, "g");
const MARKS = new Map(Object.entries(TEXT.MARKS));
const isUnread = (element) => TEXT.UNREAD.includes(tagOf(element)) || attributeOf(element, "hidden") !== null;
const withoutMarks = (text) => text.replace(RESERVED, "");
const normalised = (marked) => marked.replace(/[\s\x01-\x06]+/g, " ").trim();

function markedText(element, children = shownChildren) {
  if (TEXT.SOURCES.includes(tagOf(element))) return TEXT.PRE.join(withoutMarks(textContent(element)).trim());
  let marked = "";
  const unread = children(element).reverse();
  while (unread.length) {
    const node = unread.pop();
    if (typeof node === "string") marked += node;
    else if (isText(node)) marked += withoutMarks(node.data);
    else if (isElement(node) && !isUnread(node)) {
      const marks = MARKS.get(tagOf(node));
      if (marks) {
        marked += marks[0];
        unread.push(marks[1]);
      }
      for (const child of children(node).reverse()) unread.push(child);
    }
  }
  return marked;
}

function isPreformatted(element) {
  while (element && !TEXT.PREFORMATTED.includes(tagOf(element))) element = parentOf(element);
  return Boolean(element);
}
