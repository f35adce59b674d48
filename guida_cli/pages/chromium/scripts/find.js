// Matches a selector that selectors.py has parsed. plain/finding.py does the same without a browser.
const BUTTONS = "input[type=submit i], input[type=button i], input[type=reset i]";
const ownText = (element) => normalised(markedText(element, (node) => childrenOf(node)));

function find(selector, scope, isPlain = !hasShadows(scope)) {
  try {
    if (selector.kind === "xpath") return byXPath(selector.value, scope);
    if (selector.kind === "role") return byRole(selector, scope);
    if (selector.kind.endsWith("label")) return byLabel(selector, scope);
    if (selector.kind !== "css") return byText(selector, scope);
    if (selector.value && isPlain) return [...selectAll(scope, selector.value)];
    checkSteps(selector.alternatives);
  } catch (error) {
    throw new Error(`guida cannot match: ${JSON.stringify(selector.source)}`, { cause: error });
  }
  const origin = isElement(scope) ? scope : rootElement();
  return descendants(scope).filter((element) => matchesAny(element, selector.alternatives, origin));
}

function checkSteps(alternatives) {
  for (const step of alternatives.flat()) {
    if (step.css) selectAll(new DocumentFragment(), step.css);
    for (const [, inside] of step.functions) checkSteps(inside);
  }
}

const matchesAny = (element, alternatives, scope) =>
  alternatives.some((steps) => matchesSteps(element, steps, steps.length - 1, scope));

function matchesSteps(element, steps, index, scope) {
  const { combinator, css, is_scope: isScope, texts, functions } = steps[index];
  if ((isScope && element !== scope) || (css && !matchesCss(element, css))) return false;
  if (index) {
    const next = combinator === "+" || combinator === "~" ? previousElement : parentOf;
    let other = next(element);
    while (other && !matchesSteps(other, steps, index - 1, scope)) {
      other = combinator === "+" || combinator === ">" ? null : next(other);
    }
    if (!other) return false;
  }
  if (!functions.every(([name, inside]) => holds(name, element, inside, scope))) return false;
  return texts.every((text) => ownText(element).toLowerCase().includes(text));
}

function holds(name, element, inside, scope) {
  if (name !== "has") return matchesAny(element, inside, scope) !== (name === "not");
  const looksAside = inside.some((steps) => "+~".includes(steps[1].combinator));
  return descendants(looksAside ? parentNode(element) : element).some((other) => matchesAny(other, inside, element));
}

// The smallest elements that have the text, and the buttons that it labels.
function byText({ kind, value }, scope) {
  const cased = (text) => (kind === "text" ? text.toLowerCase() : text);
  const fits = (text) => (kind === "text" ? text.includes(value) : text === value);
  const found = new Set();
  const start = isElement(scope) ? scope : rootElement();
  for (const unseen = [[start, cased(ownText(start))]]; unseen.length; ) {
    const [element, text] = unseen.pop();
    const inner = childrenOf(element)
      .filter((child) => isElement(child) && !isUnread(child))
      .map((child) => [child, cased(ownText(child))])
      .filter(([, its]) => its.includes(value));
    if (!inner.length && fits(text)) found.add(element);
    for (const one of inner) unseen.push(one);
  }
  const isLabelled = (one) => matchesCss(one, BUTTONS) && fits(cased(normalised(attributeOf(one, "value") ?? "")));
  return descendants(scope).filter((element) => found.has(element) || isLabelled(element));
}

function byXPath(path, scope) {
  const relative = isElement(scope) && path.startsWith("/") ? `.${path}` : path;
  const found = new XPathEvaluator().evaluate(relative, scope, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
  return Array.from({ length: found.snapshotLength }, (_, index) => found.snapshotItem(index));
}
