// The DOM, through its prototypes. A form's fields hide its properties by their names, in every world.
const getter = (kind, name) => {
  const { get } = Object.getOwnPropertyDescriptor(kind.prototype, name);
  return (node) => get.call(node);
};
const method = (kind, name) => (node, ...values) => kind.prototype[name].apply(node, values);

const [typeOf, firstChild, nextSibling, parentNode, textContent] =
  ["nodeType", "firstChild", "nextSibling", "parentNode", "textContent"].map((name) => getter(Node, name));
const [tagOf, shadowOf, previousElement, outerHtml] =
  ["localName", "shadowRoot", "previousElementSibling", "outerHTML"].map((name) => getter(Element, name));
const [attributeOf, matchesCss, boxOf] =
  ["getAttribute", "matches", "getBoundingClientRect"].map((name) => method(Element, name));
const rootElement = () => getter(Document, "documentElement")(document);

const isElement = (node) => typeOf(node) === Node.ELEMENT_NODE;
const isText = (node) => typeOf(node) === Node.TEXT_NODE || typeOf(node) === Node.CDATA_SECTION_NODE;
const isShadowRoot = (node) => node instanceof ShadowRoot;

// A shadow root's content counts as the first children of its host.
function parentOf(node) {
  const parent = parentNode(node);
  return isShadowRoot(parent) ? parent.host : parent && isElement(parent) ? parent : null;
}

function childrenOf(node, children = []) {
  if (isElement(node) && shadowOf(node)) childrenOf(shadowOf(node), children);
  for (let child = firstChild(node); child; child = nextSibling(child)) children.push(child);
  return children;
}

// The children that a reader sees: a host's shadow root alone, and in a slot what is assigned to it.
function shownChildren(element) {
  const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  return assigned.length ? assigned : childrenOf(shadowOf(element) ?? element);
}

function selectAll(root, css) {
  const kind = isElement(root) ? Element : root === document ? Document : DocumentFragment;
  return kind.prototype.querySelectorAll.call(root, css);
}

function descendants(root, found = []) {
  if (isElement(root) && shadowOf(root)) descendants(shadowOf(root), found);
  for (const element of selectAll(root, "*")) {
    found.push(element);
    if (shadowOf(element)) descendants(shadowOf(element), found);
  }
  return found;
}

function hasShadows(root) {
  if (globalThis.hasMadeNoShadows?.()) return false; // Only light/shims.js can tell.
  if (isElement(root) && shadowOf(root)) return true;
  const all = selectAll(root, "*");
  for (let index = 0, count = all.length; index < count; index++) if (shadowOf(all[index])) return true;
  return false;
}

function closestOf(element, css) {
  while (element && !matchesCss(element, css)) element = parentOf(element);
  return element;
}

function isWithin(element, outer) {
  while (element && element !== outer) element = parentOf(element);
  return Boolean(element);
}

function isVisible(element) {
  const { display, visibility } = getComputedStyle(element);
  if (display === "contents") return shownChildren(element).some((one) => (isElement(one) ? isVisible(one) : isText(one)));
  const { width, height } = boxOf(element);
  return visibility === "visible" && width > 0 && height > 0;
}
