// Which of a selector's matches an action takes, and why that one may not be able to take it.
const PRESSABLE = `a[href], button, summary, label, option, [onclick]:not(body), ${BUTTON_INPUTS}, ${CONTROLS}, ` +
  ["button", "link", "tab", "option", "menuitem", "menuitemcheckbox", "menuitemradio", "treeitem"].map((role) => `[role=${role}]`).join(", ");
const DIALOGS = "dialog[open], [role=dialog], [role=alertdialog], [aria-modal=true]";

const elementOf = (node) => (isElement(node) ? node : node.ownerElement ?? parentOf(node));
const isDisabled = (element) => Boolean(closestOf(element, "[aria-disabled=true], :is(button, input, select, textarea, option):disabled"));
const isPressable = (element) => Boolean(closestOf(element, PRESSABLE)) || getComputedStyle(element).cursor === "pointer";

// The element that lies over this one's middle, if there is one. `undefined` if that is outside the viewport.
function coverOf(element) {
  const { left, top, width, height } = boxOf(element);
  const point = [left + width / 2, top + height / 2];
  let over = method(Document, "elementFromPoint")(document, ...point);
  for (let inner; over && (inner = shadowOf(over)?.elementFromPoint(...point)) && inner !== over; ) over = inner;
  return !over ? undefined : isWithin(over, element) ? null : over;
}

// The matches, the best first. `purpose` is "press", "set" or "look", or "first" to keep their order.
function preferred(selector, purpose, scope = document) {
  const matches = find(selector, scope).map(elementOf);
  if (matches.length < 2 || purpose === "first") return matches;
  const isWorded = selector.kind !== "css" && selector.kind !== "xpath";
  const textOf = (element) => (matchesCss(element, BUTTONS) ? normalised(element.value) : ownText(element)).toLowerCase();
  const hasWholeWords = (element) => {
    const parts = textOf(element).split(selector.value);
    return parts.slice(1).some((after, index) => !/[\p{L}\p{N}]$/u.test(parts[index]) && !/^[\p{L}\p{N}]/u.test(after));
  };
  const virtues = [
    selector.kind === "text" && hasWholeWords,
    isVisible,
    purpose === "press" && isWorded && isPressable,
    purpose === "set" && ((element) => closestOf(element, `label, ${CONTROLS}`) || allIn(element, CONTROLS).length),
    selector.kind === "text" && ((element) => textOf(element) === selector.value),
    isWorded && ((element) => closestOf(element, DIALOGS) && coverOf(element) === null),
    purpose !== "look" && ((element) => !isDisabled(element)),
    isWorded && ((element) => !coverOf(element)),
  ];
  return virtues.filter(Boolean).reduce((best, has) => {
    const better = best.length > 1 ? best.filter(has) : best;
    return better.length ? better : best;
  }, matches);
}

function nothingMatches({ kind, value }) {
  const candidates = kind === "role" ? allIn(document, value) : kind.endsWith("label") ? allIn(document, CONTROLS) : [];
  const names = [...new Set(candidates.filter(isVisible).map((one) => namesOf(one)[0]?.slice(0, 40)).filter(Boolean))];
  const listed = names.slice(0, 12).map((name) => `"${name}"`).join(", ");
  return `nothing matches it${listed && `. The page has ${listed}${names.length > 12 ? " and more" : ""}`}`;
}

// Why the best match takes no action, if that can be seen.
function obstacle(selector, purpose) {
  const [element] = preferred(selector, purpose);
  if (!element) return nothingMatches(selector);
  if (!isVisible(element)) return "it is not visible";
  if (isDisabled(element)) return "it is disabled";
  const over = coverOf(element);
  if (!over) return over === null ? null : "it lies outside the viewport";
  const names = ["id", "class"].filter((name) => attributeOf(over, name));
  const tag = [tagOf(over), ...names.map((name) => `${name}="${attributeOf(over, name).slice(0, 60)}"`)].join(" ");
  const text = ownText(over).slice(0, 60);
  return `<${tag}>${text && ` with the text "${text}"`} covers it`;
}
