// Presses a form's button, and tells what the page says of it. Only what it did not say before counts.
let button = null;
let wasPressedHere = false;
let saidBefore = new Map();
const invalid = new Map();
const failedRequests = [];

const shownMatches = (selector) => (selector ? find(selector, document).map(elementOf).filter(isVisible) : []);
const isNews = (element) => saidBefore.get(element) !== wordsOf(element);

// See `ShownPage` in rules/forms/answers.py.
function answerOf(buttonSelector, text) {
  const fields = allIn(document, `input, textarea, ${EDITABLE}`).filter(isVisible);
  const buttons = allIn(document, `button, ${BUTTON_INPUTS}`).filter(isOnShow);
  const holdsText = !text || fields.some((one) => normalised(one.value ?? one.innerText) === text);
  const [heading] = allIn(document, "h1, h2").filter((one) => isOnShow(one) && wordsOf(one));
  return {
    url: location.href,
    heading: heading ? wordsOf(heading) : "",
    notices: noticesOnShow(),
    isNewPage: !wasPressedHere,
    wasRedirected: !wasPressedHere && performance.getEntriesByType("navigation")[0]?.redirectCount > 0,
    showsButton: shownMatches(buttonSelector).length > 0,
    holdsText,
    showsText: text.length >= 3 && normalised(rootElement().innerText).includes(text),
    asksToConfirm: buttons.some((one) => /^(confirm|bestätigen|finish|yes\b)/i.test(namesOf(one)[0] ?? "")),
  };
}

const submission = {
  // Returns why the button cannot be pressed now, or else "", and the page as it is before the press.
  takeButton(selector, saved, rejected) {
    [button] = preferred(selector, "press");
    if (button && coverOf(button) !== null) method(Element, "scrollIntoView")(button, { block: "center", behavior: "instant" });
    saidBefore = new Map([...shownMatches(saved), ...shownMatches(rejected)].map((one) => [one, wordsOf(one)]));
    return [obstacle(selector, "press") ?? "", answerOf(selector, "")];
  },

  // It presses once, however often it is called.
  pressButton() {
    const pressed = button;
    button = null;
    if (!pressed?.isConnected) return false;
    wasPressedHere = true;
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
  signs(saved, rejected, buttonSelector, text) {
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
      answer: good.length ? undefined : answerOf(buttonSelector, text),
    };
  },
};
