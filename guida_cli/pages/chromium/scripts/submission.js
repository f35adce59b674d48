// Presses a form's button, and tells what the page says of it. Only what it did not say before counts.
const NOTICES = "[role=alert], [role=status], output, " +
  ["alert", "error", "success", "invalid", "danger", "message", "toast", "flash", "notice", "notification"].map((word) => `[class*=${word} i]`).join(", ");

let button = null;
let saidBefore = new Map();
const invalid = new Map();
const failedRequests = [];

const wordsOf = (element) => normalised(element.innerText ?? textContent(element)).replace(/^[×✕] ?| ?[×✕]$/g, "");
const shownMatches = (selector) => (selector ? find(selector, document).map(elementOf).filter(isVisible) : []);
const isNews = (element) => saidBefore.get(element) !== wordsOf(element);
const notices = () => allIn(document, NOTICES).filter((one) => !matchesCss(one, "html, body") && isOnShow(one) && wordsOf(one) && wordsOf(one).length < 300 && !selfAndIn(one, CONTROLS).length);

// A complaint such as "Required" means little without its field's label.
function withItsField(complaint) {
  const words = matchesCss(complaint, CONTROLS) ? "it is marked as wrong" : wordsOf(complaint);
  for (let box = complaint, level = 0; box && level < 6 && !matchesCss(box, "form, body"); box = parentOf(box), level++) {
    const controls = selfAndIn(box, CONTROLS);
    const labels = [...new Set(controls.map((one) => (matchesCss(one, RADIOS) ? labelsOf(one).at(-1) : labelsOf(one)[0])))].filter(Boolean);
    if (!controls.length) continue;
    const label = labels.length === 1 || controls[0].hidden || isConcealed(controls[0]) && labels.length < 4 ? labels[0] : null;
    return label && words && !words.toLowerCase().includes(label.toLowerCase()) ? `${label}: ${words}` : words;
  }
  return words;
}

function selectorForNotice(element) {
  const name = [...element.classList].findLast((one) => /alert|error|success|invalid|danger|message|toast|flash|noti/i.test(one));
  return name ? `.${CSS.escape(name)}` : attributeOf(element, "role") ? `[role=${attributeOf(element, "role")}]` : tagOf(element);
}

const submission = {
  // Returns why the button cannot be pressed now, or else "".
  takeButton(selector, saved, rejected) {
    [button] = preferred(selector, "press");
    if (!button) return nothingMatches(selector);
    if (coverOf(button) !== null) method(Element, "scrollIntoView")(button, { block: "center", behavior: "instant" });
    saidBefore = new Map([...shownMatches(saved), ...shownMatches(rejected), ...notices()].map((one) => [one, wordsOf(one)]));
    return obstacle(selector, "press") ?? "";
  },

  // It presses once, however often it is called.
  pressButton() {
    const pressed = button;
    button = null;
    if (!pressed?.isConnected) return false;
    for (const field of allIn(document, NATIVE)) {
      field.addEventListener("invalid", () => invalid.set(field, `${labelsOf(field).at(field.type === "radio" ? -1 : 0) ?? field.name}: ${field.validationMessage}`));
    }
    const hasFailed = ({ name, initiatorType, responseStatus }) => ["fetch", "xmlhttprequest"].includes(initiatorType) &&
      (responseStatus >= 500 || (!responseStatus && name.startsWith(`${location.origin}/`)));
    new PerformanceObserver((list) => failedRequests.push(...list.getEntries().filter(hasFailed).map((one) => one.responseStatus))).observe({ type: "resource" });
    closestOf(pressed, PRESSABLE)?.focus();
    press(pressed);
    return true;
  },

  // See `Signs` in submitting.py.
  signs(saved, rejected) {
    if (getter(Document, "readyState")(document) === "loading") return {};
    const good = shownMatches(saved).filter(isNews);
    const bad = outermost(shownMatches(rejected)).filter((one) => !good.some((other) => isWithin(one, other) || isWithin(other, one)));
    const distinct = (texts) => [...new Set(texts)];
    return {
      saved: good.length > 0,
      complaints: distinct(bad.map(withItsField)),
      complainsAnew: bad.some(isNews),
      invalid: distinct(invalid.values()),
      failedRequests,
    };
  },

  notices() {
    const all = notices().filter(isNews);
    return all.filter((one) => !all.some((inner) => inner !== one && isWithin(inner, one))).map((one) => [selectorForNotice(one), wordsOf(one)]);
  },
};
