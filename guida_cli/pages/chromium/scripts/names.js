// What controls and buttons are called, for `label=` and `role=`. plain/names.py does the same without a browser.
const bareLabel = (text) => normalised(text).replace(/^[ *:]+|[ *:]+$/g, "");
const rootOf = method(Node, "getRootNode");
const byId = (near, id) => selectAll(rootOf(near), `[id="${CSS.escape(id)}"]`)[0];
const allIn = (root, css) => descendants(root).filter((element) => matchesCss(element, css));
const isNoPartOfLabel = (node) => isElement(node) && matchesCss(node, "select, textarea, [aria-hidden=true]");
const labelText = (label) => bareLabel(markedText(label, (node) => shownChildren(node).filter((one) => !isNoPartOfLabel(one))));

// The `label` elements that point at it or hold it.
function labelElements(element) {
  const id = attributeOf(element, "id");
  const pointing = id ? [...selectAll(rootOf(element), `label[for="${CSS.escape(id)}"]`)] : [];
  const around = matchesCss(element, CONTROLS) && closestOf(element, "label");
  return around && !pointing.includes(around) && !attributeOf(around, "for") ? [...pointing, around] : pointing;
}

// The names that the markup declares, the most telling first.
function declaredNames(element) {
  const ids = (attributeOf(element, "aria-labelledby") ?? "").split(/\s+/).filter(Boolean);
  const referred = ids.map((id) => byId(element, id)).filter((one) => one && !isWithin(one, element));
  const legend = tagOf(element) === "fieldset" ? [...selectAll(element, ":scope > legend")] : [];
  const names = [...referred, ...labelElements(element), ...legend].map(labelText);
  return [...names, bareLabel(attributeOf(element, "aria-label") ?? "")].filter(Boolean);
}

// The text that stands just before a control, or before the group that a radio button or checkbox belongs to.
function captionOf(control) {
  const isTick = matchesCss(control, TICKS);
  // An editor's toolbar has controls of its own, with no names.
  const isTool = (other) => matchesCss(control, "[contenteditable]") && matchesCss(other, "select, input") && !attributeOf(other, "name");
  const isFellow = (other) => isTool(other) || isWithin(other, control) || attributeOf(other, "aria-hidden") === "true" ||
    (isTick && matchesCss(other, TICKS) && attributeOf(other, "name") === attributeOf(control, "name"));
  const holdsControls = (node) => isElement(node) && (matchesCss(node, CONTROLS) || selectAll(node, CONTROLS).length > 0);
  const labelsAnother = (node) => {
    if (isText(node)) return node.previousSibling && isElement(node.previousSibling) && matchesCss(node.previousSibling, TICKS) && node.data.trim();
    const target = isElement(node) && attributeOf(node, "for") && byId(node, attributeOf(node, "for"));
    return target && matchesCss(target, "input, select, textarea") && !isFellow(target);
  };
  let element = control;
  for (let level = 0; level < CAPTION_LEVELS && parentOf(element); level++) {
    const siblings = childrenOf(parentOf(element));
    let before = siblings.slice(0, siblings.indexOf(element));
    const first = before.findIndex((node) => holdsControls(node) && [node, ...descendants(node)].filter((one) => matchesCss(one, CONTROLS)).every(isFellow));
    if (first >= 0) before = before.slice(0, first);
    for (const node of before.reverse()) {
      if (holdsControls(node) || labelsAnother(node)) return "";
      const isSilent = isElement(node) && (isUnread(node) || matchesCss(node, "[aria-live], [id*=placeholder i], [class*=placeholder i]"));
      const text = isText(node) ? bareLabel(node.data) : isElement(node) && !isSilent ? labelText(node) : "";
      if (text) return text.length <= CAPTION_LENGTH ? text : "";
    }
    element = parentOf(element);
    if (matchesCss(element, "form, body") || !allIn(element, CONTROLS).every(isFellow)) return "";
  }
  return "";
}

function labelsOf(element) {
  const declared = declaredNames(element);
  if (!matchesCss(element, CONTROLS) || attributeOf(element, "aria-hidden") === "true") return declared;
  if (declared.length) return matchesCss(element, TICKS) ? [...declared, captionOf(element)].filter(Boolean) : declared;
  const hints = ["placeholder", "title"].map((name) => bareLabel(attributeOf(element, name) ?? ""));
  const after = matchesCss(element, TICKS) && element.nextSibling && isText(element.nextSibling) ? bareLabel(element.nextSibling.data) : "";
  return [after, captionOf(element), ...hints].filter(Boolean);
}

function namesOf(element) {
  if (matchesCss(element, CONTROLS)) return labelsOf(element);
  const own = matchesCss(element, BUTTON_INPUTS) ? bareLabel(attributeOf(element, "value") ?? "") : labelText(element);
  const pictures = own ? [] : [element, ...selectAll(element, "[alt]")].map((one) => attributeOf(one, "alt"));
  return [...declaredNames(element), own, ...[...pictures, attributeOf(element, "title")].map((text) => bareLabel(text ?? ""))].filter(Boolean);
}

// Labels that are the whole text win over those that only contain it.
function byLabel({ kind, value }, scope) {
  const cased = (text) => (kind === "label" ? text.toLowerCase() : text);
  const labelled = allIn(scope, LABELLED).map((element) => [element, labelsOf(element).map(cased)]);
  const having = (fits) => labelled.filter(([, labels]) => labels.some(fits)).map(([element]) => element);
  const whole = having((label) => label === value);
  return whole.length || kind !== "label" ? whole : having((label) => label.includes(value));
}

function byRole({ value, name, name_is_part: isPart }, scope) {
  const fits = (text) => (isPart ? text.toLowerCase().includes(name) : text.toLowerCase() === name);
  return allIn(scope, value).filter((element) => name === null || namesOf(element).some(fits));
}
