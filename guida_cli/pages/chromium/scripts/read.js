// Answers the queries of queries.py, and says what kind of page they were asked of.
const baseUrl = () => getter(Node, "baseURI")(document);
const readyState = () => getter(Document, "readyState")(document);

// It is no async function, since a sandboxed page may never run what a promise has waiting.
function call(action, values) {
  const { name, responseStatus: status = 0 } = navigationEntry() ?? {};
  const failed = location.protocol === "chrome-error:";
  const page = { url: name ?? location.href, status, failed, isStale: isStale(), loading: readyState() === "loading" };
  const value = action(...values);
  return value instanceof Promise ? value.then((value) => ({ ...page, value })) : { ...page, value };
}

function query(selector, fields, first) {
  const isPlain = !hasShadows(document);
  const within = (row, inner) => (!inner ? [row] : isElement(row) ? find(inner, row, isPlain) : []);
  const valueFrom = (found, field) =>
    field.most ? found.slice(0, field.most).map((one) => take(one, field, isPlain)) : take(found[0], field, isPlain);
  // A field's selector is checked even if there is no row.
  for (const field of fields) if (field.selector) find(field.selector, new Image(), true);
  const rows = find(selector, document, isPlain).slice(0, first ? 1 : undefined);
  return rows.map((row) => fields.map((field) => valueFrom(within(row, field.selector), field)));
}

function take(node, { take: what, attribute, among }, isPlain) {
  if (!node) return null;
  if (!isElement(node)) {
    if (what === "links") return [absolute(textContent(node)) ?? ""];
    return what === "text" || what === "raw" ? withoutMarks(textContent(node)) : null;
  }
  if (what === "text") return isPreformatted(node) ? TEXT.PRE.join(markedText(node)) : markedText(node);
  if (what === "raw") return textContent(node);
  if (what === "html" || what === "shown html") return what === "html" || isPlain ? outerHtml(node) : shownHtml(node);
  if (what === "base") return baseUrl();
  if (what === "value") return valueOf(node);
  if (what === "visible") return isVisible(node);
  if (what === "links") return linksOf(node, among, isPlain);
  const found = attributeOf(node, attribute);
  return what === "url" && found !== null ? (absolute(found) ?? found) : found;
}

const absolute = (url) => URL.parse(url, baseUrl())?.href;

function linksOf(element, among, isPlain) {
  const inside = () => (isPlain ? [...selectAll(element, among)] : descendants(element).filter((one) => matchesCss(one, among)));
  const links = attributeOf(element, "href") === null ? inside() : [element];
  // A link's own property encodes the query as the page's encoding says.
  const byPage = new Map();
  for (const link of links) {
    const page = attributeOf(link, "href").replace(/^([^#]*)#(?![/!]).*/s, "$1#");
    if (!byPage.has(page)) byPage.set(page, link);
  }
  return [...byPage.values()].map((link) => {
    if (typeof link.href !== "string" || !link.href) return absolute(attributeOf(link, "href")) ?? "";
    return link.protocol === ":" ? "" : link.href;
  });
}

function shownHtml(node) {
  if (!isElement(node)) return isText(node) ? node.data.replaceAll("&", "&amp;").replaceAll("<", "&lt;") : "";
  const children = shownChildren(node);
  if (!shadowOf(node) && tagOf(node) !== "slot" && !children.some(isElement)) return outerHtml(node);
  const quoted = (value) => value.replaceAll("&", "&amp;").replaceAll('"', "&quot;");
  const attributes = [...getter(Element, "attributes")(node)].map(({ name, value }) => ` ${name}="${quoted(value)}"`);
  return `<${tagOf(node)}${attributes.join("")}>${children.map(shownHtml).join("")}</${tagOf(node)}>`;
}

function valueOf(element) {
  const isField = (one) => matchesCss(one, "input, select, textarea");
  const field = isField(element) ? element : shadowOf(element) && descendants(element).find(isField);
  if (!field) return element.isContentEditable === true && textContent(element);
  return field.type === "select-multiple" ? [...field.selectedOptions].map((option) => option.value) : field.value;
}

const count = () => method(Document, "getElementsByTagName")(document, "*").length;

function source() {
  const doctype = getter(Document, "doctype")(document);
  return (doctype ? new XMLSerializer().serializeToString(doctype) : "") + outerHtml(rootElement());
}

function frameElement(selector) {
  const [frame] = find(selector, document);
  if (!(frame instanceof HTMLIFrameElement || frame instanceof HTMLFrameElement)) return null;
  if (frame.loading === "lazy") frame.loading = "eager";
  return frame;
}
