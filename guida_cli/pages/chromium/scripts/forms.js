// What Python calls. It names each control by a number, and by its selector in case the page has drawn it anew.
const taken = new Map();
// When the latest control was taken in hand, and when the first was whose answer has not been awaited.
let latest = performance.now();
let since = Infinity;

let lastRequest = null;
function noteRequests(entries) {
  lastRequest = entries.findLast((one) => ["fetch", "xmlhttprequest"].includes(one.initiatorType) && one.name.startsWith(`${location.origin}/`)) ?? lastRequest;
}
const requests = new PerformanceObserver((list) => noteRequests(list.getEntries()));
requests.observe({ type: "resource" });

// `whole` is whether a radio button stands for its group.
function locate(selector, whole) {
  const all = find(selector, document).map(elementOf);
  if (!all.length) return { obstacle: nothingMatches(selector) };
  const best = preferred(selector, "set");
  let control = whole && all.length > 1 && all.every((one) => matchesCss(one, TICKS)) ? oneControl(all) : null;
  if (!control && selector.kind.endsWith("label")) {
    const usable = all.filter((one) => controlOf(one) && !obstacleOf(controlOf(one)));
    const inDialog = usable.filter((one) => closestOf(one, DIALOGS));
    const rivals = inDialog.length ? inDialog : usable;
    control = rivals.length ? oneControl(rivals) : null;
    if (rivals.length && !control) return { rivals: rivals.map((one) => labelsOf(one)[0] ?? "") };
  }
  control ??= controlOf(best[0]);
  if (!control) return { obstacle: allIn(best[0], CONTROLS).length ? "it holds several fields" : "it is no field" };
  if (whole && control.kind === "radio") {
    const { element } = control;
    const group = closestOf(element, "[role=radiogroup]");
    const isFellow = (one) => one.name === element.name && one.form === element.form;
    const members = element.name ? allIn(rootOf(element), RADIOS).filter(isFellow) : group ? allIn(group, RADIOS) : [element];
    control = { kind: "radios", element, members };
  }
  return { control };
}

function controlFor({ id, selector, whole, isWidget }) {
  let control = taken.get(id);
  // An uploader may replace the input that it has taken files from.
  const isGone = !control?.element.isConnected && !control?.form?.isConnected;
  if (isGone || control.members?.some((one) => !one.isConnected)) {
    control = locate(selector, whole).control;
    if (control) taken.set(id, control);
  }
  return isWidget ? control?.widget : control;
}

let lastOpened = { opener: null, at: 0 };

// Opens the tab or the section that hides a control. False if there is none. It may take a moment to open.
function reveal(control) {
  const opener = isOutOfSight(control) && openerOf(control.face ?? control.element);
  if (opener && (opener !== lastOpened.opener || performance.now() > lastOpened.at + 1000)) {
    lastOpened = { opener, at: performance.now() };
    press(opener);
  }
  return Boolean(opener);
}

// Each of these gives null if the control has gone.
const withControl = (action) => (reference, ...values) => {
  const control = controlFor(reference);
  return control ? action(control, ...values) : null;
};
const thenState = (action) => withControl((control, ...values) => {
  const finish = () => stateOf(control);
  const done = action(control, ...values);
  return (done?.then(nextTask) ?? nextTask())?.then(finish) ?? finish();
});

// Selects all that it holds, so that typing replaces it. False if the keys would go elsewhere.
function focusAll(element, face) {
  if (face) face.contentWindow.focus();
  element.focus();
  if (element.select) element.select();
  else element.ownerDocument.getSelection().selectAllChildren(element);
  const hasFocus = () => (face ? focused() === face : isWithin(focused(), element) || isWithin(element, focused()) && focused().isContentEditable);
  // An editor learns of a selection in a later task.
  return element.select ? hasFocus() : nextTask()?.then(nextTask).then(hasFocus) ?? hasFocus();
}

function leave({ kind, element, face }, hasPopup) {
  const active = focused();
  if (hasPopup && kind === "combobox" && attributeOf(element, "aria-expanded") === "true" && !isWithin(active, boxAround(element))) signalKey(active, "Escape", 27);
  if (face) element.blur();
  focused()?.blur?.();
  if (face) window.focus();
  // Popups close when something outside them is pressed. What holds the widget is outside them, and inside any dialog.
  if (hasPopup) press(parentOf(boxAround(element)), { click: false });
}

return {
  take(reference) {
    const { control, ...trouble } = locate(reference.selector, reference.whole);
    if (control && reveal(control)) return { kind: "none", obstacle: "it is not visible" };
    if (control) taken.set(reference.id, control);
    latest = performance.now();
    since = Math.min(since, latest);
    return control ? stateOf(control) : { kind: "none", ...trouble };
  },
  state: withControl(stateOf),
  // A widget is read by what it shows, so its tab must be the open one.
  isBeingRevealed: withControl((control) => control.kind === "combobox" && reveal(control)),
  answered(longestTimer, most, isFinal) {
    const wait = { since: isFinal ? Math.min(since, latest) : latest, longestTimer, most };
    if (isFinal) since = Infinity;
    return ask(wait)?.then(({ state }) => state === "quiet") ?? true;
  },
  // How the latest request since this control was taken has gone wrong, or else "".
  searchTrouble() {
    noteRequests(requests.takeRecords());
    const { startTime, responseStatus: status, redirectEnd } = lastRequest ?? {};
    if (!(startTime >= latest) || status === 404) return "";
    return !status ? "got no answer" : status >= 400 ? `was answered with ${status}` : redirectEnd ? "was redirected" : "";
  },
  focus: withControl(({ element, face }) => focusAll(element, face)),
  focusPart: withControl(({ element }, place) => {
    const part = allIn(element, PARTS)[place];
    part.focus();
    return nextTask().then(() => focused() === part);
  }),
  focusSearch: withControl((control) => Boolean(searchBoxOf(control)) && focusAll(searchBoxOf(control))),
  leave: thenState(leave),
  enter: thenState(({ element }) => signalKey(element, "Enter", 13)),
  assign: thenState(({ element }, value) => {
    element.focus();
    element.value = value;
    announce(element);
  }),
  tick: thenState(({ element }, ticked) => {
    if (isTicked(element) === ticked) return;
    element.focus();
    if (tagOf(element) === "input") element.click();
    else press(element);
  }),
  noteForm: withControl((control) => Boolean((control.form = closestOf(control.element, "form, body")))),
  attach: thenState(({ element }, files) => {
    const given = new DataTransfer();
    for (const { name, mimeType, buffer } of files) {
      given.items.add(new File([Uint8Array.from(atob(buffer), (sign) => sign.charCodeAt(0))], name, { type: mimeType }));
    }
    element.files = given.files;
    announce(element);
  }),
  options: withControl(optionsOf),
  choose: thenState(choose),
  open: thenState(openCombobox),
  list: withControl((control) => {
    const list = openList(control);
    return Boolean(list) && { takesSeveral: selfAndIn(list, "[aria-multiselectable=true]").length > 0, options: optionsOf(control) };
  }),
  scrollList: withControl((control, toTop) => scrollList(control, toTop) && new Promise((done) => requestAnimationFrame(() => setTimeout(done, 0, true)))),
  pickDay: withControl(pickDay),
  ...submission,
  ...inspection,
};
