// Finds the control that an element stands for, and reads what it shows. It goes by HTML and ARIA, and by no library.
const EDITABLE = "[contenteditable]:not([contenteditable=false i])";
const NATIVE = "input, select, textarea";
const PARTS = "[role=spinbutton]";
const RADIOS = "input[type=radio i], [role=radio]";
const OPENS_LIST = "[role=combobox], [aria-haspopup=listbox], [aria-autocomplete=list], [aria-autocomplete=both]";
const SET_AT_ONCE = ["date", "datetime-local", "time", "month", "week", "color", "range"];
const DATE_WORDS = /date|datum|fecha|calendar|pick(e?r)|birth/i;

const isTiny = (element) => boxOf(element).width <= 2 || boxOf(element).height <= 2;
const isOnShow = (element) => isVisible(element) && !isTiny(element);
// A widget hides the native field that holds its value, and shows something else.
const isConcealed = (element) => !isOnShow(element) || attributeOf(element, "aria-hidden") === "true";
const selfAndIn = (element, css) => [...(matchesCss(element, css) ? [element] : []), ...allIn(element, css)];
const editorIn = (frame) => (frame.contentDocument?.body?.isContentEditable ? frame.contentDocument.body : null);
const isTicked = (tick) => (tagOf(tick) === "input" ? tick.checked : attributeOf(tick, "aria-checked") === "true");
const outermost = (elements) => elements.filter((one) => !elements.some((other) => other !== one && isWithin(one, other)));

// A checkbox is often hidden behind its label, or behind a picture beside it.
const isReachable = (tick) => isVisible(tick) || labelElements(tick).some(isVisible) ||
  Boolean(tick.nextElementSibling && !matchesCss(tick.nextElementSibling, CONTROLS) && isVisible(tick.nextElementSibling));

// Returns {kind, element, …}, or null if it is no control, or holds several.
function controlOf(element) {
  if (tagOf(element) === "iframe") return editorIn(element) && { kind: "editor", element: editorIn(element), face: element };
  if (matchesCss(element, "[role=radiogroup]") || !matchesCss(element, `${CONTROLS}, input[type=hidden i]`)) return controlAround(element);
  if (matchesCss(element, TICKS)) return { kind: matchesCss(element, RADIOS) ? "radio" : "checkbox", element };
  if (matchesCss(element, "input[type=file i]")) return { kind: "file", element };
  if (tagOf(element) === "select") return { kind: "select", element, widget: isConcealed(element) ? standIn(element) : null };
  if (matchesCss(element, NATIVE) && isConcealed(element) && !(matchesCss(element, OPENS_LIST) && isVisible(element))) {
    const widget = standIn(element);
    if (widget) return { ...widget, backing: element };
  }
  if (matchesCss(element, OPENS_LIST) && !matchesCss(element, "[aria-haspopup=dialog], [aria-haspopup=grid]")) {
    const outer = closestOf(parentOf(element), "[role=combobox]");
    return { kind: "combobox", element: outer ?? element };
  }
  if (matchesCss(element, "[role=listbox]")) return { kind: "listbox", element };
  if (tagOf(element) === "input" && SET_AT_ONCE.includes(element.type)) return { kind: element.type, element };
  if (matchesCss(element, "input, textarea")) return { kind: isNumeric(element) ? "number" : "text", element };
  const group = matchesCss(element, PARTS) && closestOf(element, "[role=group]");
  if (group && allIn(group, PARTS).length > 1) return { kind: "date parts", element: group };
  return element.isContentEditable ? { kind: "editor", element } : { kind: "other", element };
}

const isNumeric = (element) => element.type === "number" || matchesCss(element, "[role=spinbutton], [inputmode=decimal]");

// For a label, a web component's host, or a box around one widget or one group of ticks.
function controlAround(element) {
  const label = closestOf(element, "label");
  const target = label && attributeOf(label, "for") && byId(label, attributeOf(label, "for"));
  if (target && !isWithin(label, target) && !isWithin(element, target)) return controlOf(target);
  const inside = allIn(label ?? element, `${CONTROLS}, iframe`).filter((one) => !matchesCss(one, "[role=radiogroup]"));
  if (!inside.length) {
    const outer = closestOf(parentOf(element), CONTROLS);
    if (outer) return controlOf(outer);
    return matchesCss(element, OPENS_LIST) ? { kind: "combobox", element } : null;
  }
  const editors = inside.filter((one) => isOnShow(one) && (tagOf(one) === "iframe" ? editorIn(one) : matchesCss(one, EDITABLE) && !closestOf(one, PARTS)));
  if (outermost(editors).length === 1 && !inside.some((one) => attributeOf(one, "name") && !isConcealed(one))) return controlOf(editors[0]);
  const shown = inside.filter((one) => (matchesCss(one, TICKS) ? isReachable(one) : !isConcealed(one) || (matchesCss(one, OPENS_LIST) && isVisible(one))));
  return oneControl(shown.length ? shown : inside);
}

// The one control that all these elements are parts of, or null.
function oneControl(elements) {
  const controls = elements.map(controlOf).filter(Boolean);
  const members = [...new Set(controls.flatMap((one) => one.members ?? [one.element]))];
  if (members.length > 1 && members.every((one) => matchesCss(one, TICKS))) {
    const ticks = outermost(members);
    const kind = ticks.every((one) => matchesCss(one, RADIOS)) ? "radios" : "checkboxes";
    const isOneGroup = kind === "checkboxes" || new Set(ticks.map((one) => attributeOf(one, "name"))).size === 1;
    return ticks.length === 1 ? controlOf(ticks[0]) : isOneGroup ? { kind, element: ticks[0], members: ticks } : null;
  }
  const faces = controls.filter((one) => one.kind !== "listbox" || controls.every((other) => other.kind === "listbox"));
  const backed = faces.filter((one) => one.widget || !faces.some((other) => other.widget && isWithin(one.element, boxAround(other.widget.element))));
  const distinct = new Set(backed.map((one) => one.element));
  return distinct.size === 1 ? backed.find((one) => one.backing) ?? backed[0] : null;
}

// What a widget shows in the place of a native field that it has hidden: next to it, and with no name or label of its own.
function standIn(native) {
  const labels = declaredNames(native);
  const isOwn = (one) => !attributeOf(one, "name") && labelElements(one).every((label) => labels.includes(labelText(label)) || isWithin(native, label));
  const isForScript = attributeOf(native, "aria-hidden") === "true";
  const places = [native.nextElementSibling, native.nextElementSibling?.nextElementSibling, native.previousElementSibling, isForScript && parentOf(native)];
  for (const place of places.filter(Boolean)) {
    const parts = selfAndIn(place, `${CONTROLS}, ${OPENS_LIST}, iframe`).filter((one) => one !== native && isVisible(one));
    const editor = parts.find((one) => (tagOf(one) === "iframe" ? editorIn(one) : matchesCss(one, EDITABLE) && !closestOf(one, PARTS) && !allIn(one, PARTS).length));
    const face = tagOf(native) === "select" ? parts.find((one) => matchesCss(one, OPENS_LIST)) : editor ?? parts.find((one) => !isConcealed(one));
    if (!face) continue;
    const widget = isOwn(face) && controlOf(face);
    const isPlainInput = widget?.kind === "text" || widget?.kind === "number";
    const fits = widget && !matchesCss(face, TICKS) && (!isPlainInput || (!attributeOf(face, "id") && (native.type === "hidden" || isForScript)));
    return fits ? widget : null;
  }
  return null;
}

// The widget around a combobox: the largest element on its line or lines that holds no other field and no label.
function boxAround(element) {
  let box = element;
  for (let level = 0, outer; level < 5 && (outer = parentOf(box)); level++) {
    const isOther = (one) => !isWithin(one, box) && !isWithin(element, one) && !closestOf(one, "[role=listbox]") && !isConcealed(one);
    if (matchesCss(outer, "form, body, td, fieldset, label") || allIn(outer, `${CONTROLS}, label, ${BUTTON_INPUTS}, [type=submit]`).some(isOther)) break;
    box = outer;
  }
  return box;
}

// Each text that a person sees in an element.
function textsIn(element, isSkipped = () => false) {
  if (isSkipped(element) || isUnread(element) || !isVisible(element) && getComputedStyle(element).overflow !== "visible") return [];
  if (getComputedStyle(element).display === "none") return [];
  const children = shownChildren(element);
  const own = isOnShow(element) || getComputedStyle(element).display === "contents" ? normalised(children.filter(isText).map(textContent).join("")) : "";
  return [own, ...children.filter(isElement).flatMap((child) => textsIn(child, isSkipped))].filter(Boolean);
}

const typingPart = ({ element }) => selfAndIn(element, "input:not([type=hidden i]), textarea").find(isVisible) ??
  allIn(boxAround(element), "input:not([type=hidden i]), textarea").find((one) => isVisible(one) && attributeOf(one, "aria-hidden") !== "true");

// What a combobox shows: its input's text, its chosen option, or a chip for each.
function textsOfCombobox(control) {
  const labels = (attributeOf(control.element, "aria-labelledby") ?? "").split(/\s+/);
  const isLabel = (one) => attributeOf(one, "id") && labels.includes(attributeOf(one, "id")) && !isWithin(one, control.element);
  const isNoValue = (one) => isLabel(one) || matchesCss(one, "label, legend, textarea, [role=listbox], [role=option], [aria-live], [id*=placeholder i], [class*=placeholder i]");
  const texts = [typingPart(control)?.value ?? "", ...textsIn(boxAround(control.element), isNoValue)];
  return texts.map(normalised).filter((text) => /[\p{L}\p{N}]/u.test(text));
}

function shownBy(control) {
  const { kind, element } = control;
  if (kind === "checkbox" || kind === "radio") return [String(isTicked(element))];
  if (kind === "select") return [...element.selectedOptions].map((option) => normalised(option.label));
  if (kind === "radios" || kind === "checkboxes" || kind === "listbox") return optionsOf(control).filter((one) => one.selected).map((one) => one.label);
  if (kind === "combobox") return textsOfCombobox(control);
  if (kind === "file") return element.isConnected ? [...element.files].map((file) => file.name) : [];
  if (kind === "date parts") return allIn(element, PARTS).map((part) => normalised(part.value ?? textContent(part)));
  return [kind === "editor" ? element.innerText.replaceAll("\ufeff", "") : element.value ?? textContent(element)];
}

function obstacleOf({ kind, element, members, widget, face }) {
  const ticks = members ?? (matchesCss(element, TICKS) ? [element] : null);
  const hasWidget = () => widget || (kind === "select" && isBesideItsWidget(element));
  if (ticks ? !ticks.some(isReachable) : kind !== "file" && !isVisible(face ?? element) && !hasWidget()) return "it is not visible";
  return (ticks ?? [element]).every(isDisabled) ? "it is disabled" : null;
}

// What a person would press to see a field that is on another tab of its form, or in a folded section.
function openerOf(element) {
  let opener = null;
  for (let box = parentOf(element); box && !matchesCss(box, "body"); box = parentOf(box)) {
    if (matchesCss(box, "details:not([open])")) opener = selectAll(box, ":scope > summary")[0] ?? opener;
    const id = CSS.escape(attributeOf(box, "id") ?? "");
    if (!id || isOnShow(box)) continue;
    if (matchesCss(box, `${DIALOGS}, dialog, .modal`)) return null;
    const tab = matchesCss(box, "[role=tabpanel]") && attributeOf(box, "aria-labelledby");
    const pointing = selectAll(rootOf(box), `[aria-controls~="${id}"], [href="#${id}"], [data-bs-target="#${id}"], [data-target="#${id}"]`);
    const isSafe = (one) => one && isOnShow(one) && !matchesCss(one, CONTROLS) &&
      !(one.type === "submit" && one.form && !matchesCss(one, "[role=tab], [aria-expanded]"));
    opener = [...pointing, tab && byId(box, tab)].find(isSafe) ?? opener;
  }
  return opener && !matchesCss(opener, "[aria-expanded=true], [aria-selected=true]") ? opener : null;
}

const isOutOfSight = (control) => obstacleOf(control) === "it is not visible" || Boolean(closestOf(control.element, "details:not([open])"));

// Some widgets have no roles, but show the chosen option or a search box right after the hidden select.
function isBesideItsWidget(select) {
  const next = select.nextElementSibling;
  if (!next || !isOnShow(next) || selfAndIn(next, "[name], label").length) return false;
  return allIn(next, "input").length > 0 || [...select.selectedOptions].some((option) => textsIn(next).includes(normalised(option.label)));
}

// An uploader shows the names of the files that it has taken, as text or in fields.
function textAround({ element, form }) {
  const box = form?.isConnected ? form : closestOf(element, "form, body") ?? rootElement();
  return [ownText(box), ...allIn(box, "input[type=text i], input:not([type])").map((one) => one.value)].join(" ");
}

// What Python is told of a control. See `ControlState` in controls/handle.py.
function stateOf(control) {
  const { kind, element, backing } = control;
  const said = (...names) => [element, backing].filter(Boolean).flatMap((one) => names.map((name) => attributeOf(one, name))).filter(Boolean);
  const isTyped = kind === "text" || kind === "number";
  const nearby = [...said("class", "id", "name", "placeholder", "aria-haspopup"), attributeOf(parentOf(element) ?? element, "class")];
  return {
    kind,
    shown: shownBy(control),
    typed: kind === "combobox" ? typingPart(control)?.value : undefined,
    nearby: kind === "file" ? textAround(control) : "",
    obstacle: obstacleOf(control),
    readOnly: kind === "combobox" ? typingPart(control)?.readOnly ?? true : element.readOnly === true,
    multiple: kind === "checkboxes" || element.multiple === true || attributeOf(element, "aria-multiselectable") === "true",
    formats: isTyped ? said("data-date-format", "data-format", "data-inputmask-inputformat", "placeholder", "title") : [],
    looksLikeDate: isTyped && DATE_WORDS.test([...nearby, ...declaredNames(element)].join(" ").replace(/(up|vali|candi|man)date/gi, "")),
    parts: kind === "date parts" ? allIn(element, PARTS).map(partOfDate) : [],
    hasWidget: Boolean(control.widget),
    values: kind === "select" ? [...element.selectedOptions].map((option) => option.value) : [],
    shownByWidget: control.widget ? shownBy(control.widget) : [],
    isBackingEmpty: kind === "combobox" ? allIn(boxAround(element), "input[type=hidden i]").some((one) => !one.value) : kind !== "editor" && backing?.value === "",
    isPassword: element.type === "password",
    isNative: element.type === "number",
  };
}

// Labels are in the page's language, but the limits are not.
function partOfDate(part) {
  const most = Number(attributeOf(part, "aria-valuemax") ?? part.max);
  const name = `${attributeOf(part, "data-type") ?? ""} ${attributeOf(part, "aria-label") ?? ""}`.toLowerCase();
  const named = ["meridiem", "dayperiod", "year", "month", "day", "hour", "minute", "second"].find((word) => name.includes(word));
  const unit = named === "dayperiod" ? "meridiem" : named;
  return unit ?? (most > 999 ? "year" : most >= 28 && most <= 31 ? "day" : most === 23 ? "hour" : most === 59 ? "minute" : most === 12 ? "month" : "");
}

// A press as a script's events. It needs no still or unclipped target, and the result is read back in any case.
function press(element, { click = true } = {}) {
  const { left, top, width, height } = boxOf(element);
  const at = { bubbles: true, cancelable: true, composed: true, view: window, detail: 1, clientX: left + width / 2, clientY: top + height / 2 };
  const pointer = { ...at, pointerId: 1, pointerType: "mouse", isPrimary: true };
  element.dispatchEvent(new PointerEvent("pointerdown", { ...pointer, buttons: 1 }));
  element.dispatchEvent(new MouseEvent("mousedown", { ...at, buttons: 1 }));
  element.dispatchEvent(new PointerEvent("pointerup", pointer));
  element.dispatchEvent(new MouseEvent("mouseup", at));
  if (click) element.dispatchEvent(new MouseEvent("click", at));
}

// A script's key presses reach a widget's handlers, and never submit the form as a real Enter would.
function signalKey(element, key, keyCode) {
  for (const type of ["keydown", "keyup"]) {
    element.dispatchEvent(new KeyboardEvent(type, { key, code: key, keyCode, which: keyCode, bubbles: true, cancelable: true, composed: true }));
  }
}

function announce(element) {
  element.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  element.dispatchEvent(new Event("change", { bubbles: true }));
}

function focused() {
  let element = getter(Document, "activeElement")(document);
  while (element && shadowOf(element)?.activeElement) element = shadowOf(element).activeElement;
  return element;
}

// Lets the page's queued tasks run, such as a framework's rendering. A sandboxed page has none.
const nextTask = () => (matchMedia("(scripting: none)").matches ? undefined : scheduler.postTask(() => {}));
