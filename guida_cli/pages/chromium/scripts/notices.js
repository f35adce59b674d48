// The messages that a page shows, and the tone that their markup gives each. rules/forms/answers.py judges them.
const NOTICE_WORDS = ["alert", "error", "success", "invalid", "danger", "warn", "fail", "message", "msg", "toast", "flash", "notice",
  "notification", "snackbar", "saved", "destructive", "negative", "positive", "-red", "-green"];
const NOTICES = "[role=alert], [role=status], output, .updated, .ok, " + NOTICE_WORDS.map((word) => `[class*=${word} i], [id*=${word} i]`).join(", ");
const TONES = {
  error: /\b(errors?|error(list|note|box|msg)|invalid|danger|fail(ed|ure)?|negative|destructive)\b/,
  warning: /\b(warn(ing)?|red)\b/,
  success: /\b(success(box)?|saved|ok|positive)\b/,
};
// These have the colours of messages, and are none.
const NO_NOTICE = "a, button, label, nav, [role=button], [class*=badge i], [class*=btn i]:not(:has(div, p)), .label, thead ~ tbody tr:not(:has(input, select, textarea))";
const CLOSERS = "button, [class*=close i], [class*=clear i], [class*=dismiss i]";
const LONGEST_NOTICE = 1000;

function wordsOf(element) {
  const closers = allIn(element, CLOSERS).map((one) => normalised(one.innerText ?? "")).filter((text) => text && text.length < 25);
  const words = normalised(element.innerText ?? textContent(element));
  return normalised(closers.reduce((left, text) => left.replace(text, ""), words)).replace(/^[×✕] ?| ?[×✕]$/g, "");
}

function toneOf(element) {
  const marks = ["class", "id", "data-type"].map((name) => attributeOf(element, name) ?? "").join(" ");
  const words = marks.replace(/([a-z])([A-Z])/g, "$1 $2").replace(/[_-]/g, " ").toLowerCase();
  return Object.keys(TONES).find((tone) => TONES[tone].test(words)) ?? "plain";
}

// The label of the one field that a message stands beside, if there is one.
function fieldBeside(message) {
  for (let box = message, level = 0; box && level < 6 && !matchesCss(box, "form, body"); box = parentOf(box), level++) {
    const controls = selfAndIn(box, CONTROLS);
    if (!controls.length) continue;
    if (allIn(box, "form").length) return null;
    const labels = [...new Set(controls.map((one) => (matchesCss(one, RADIOS) ? labelsOf(one).at(-1) : labelsOf(one)[0])))].filter(Boolean);
    return labels.length === 1 || controls[0].hidden || isConcealed(controls[0]) && labels.length < 4 ? labels[0] : null;
  }
  return null;
}

// A complaint such as "Required" means little without its field's label.
function withItsField(complaint) {
  const words = selfAndIn(complaint, CONTROLS).length ? "it is marked as wrong" : wordsOf(complaint);
  const label = fieldBeside(complaint);
  return label && words && !words.toLowerCase().includes(label.toLowerCase()) ? `${label}: ${words}` : words;
}

function selectorForNotice(element) {
  const isTelling = (name) => NOTICE_WORDS.some((word) => name.toLowerCase().includes(word));
  const [id, name, role] = [attributeOf(element, "id") ?? "", [...element.classList].findLast(isTelling), attributeOf(element, "role")];
  return name && !isTelling(id) ? `.${CSS.escape(name)}` : id && !MADE_UP.test(id) ? `#${CSS.escape(id)}` : role ? `[role=${role}]` : tagOf(element);
}

// See `PageNotice` in rules/forms/answers.py.
function noticesOnShow() {
  const marked = allIn(document, `${NOTICES}, [aria-invalid=true]`).filter((one) => !matchesCss(one, "html, body, form") && isOnShow(one) && !closestOf(one, NO_NOTICE));
  const worded = marked.filter((one) => !selfAndIn(one, CONTROLS).some(isVisible) && /\p{L}/u.test(wordsOf(one)) && wordsOf(one).length < LONGEST_NOTICE);
  // One box may hold a success and an error, so the inner ones speak. They take the tone of the box if they have none.
  const toned = worded.filter((one) => toneOf(one) !== "plain");
  const differs = (one) => toned.some((inner) => inner !== one && isWithin(inner, one) && toneOf(inner) !== toneOf(one));
  const speaking = outermost(toned.filter((one) => !differs(one)));
  const plain = outermost(worded.filter((one) => !toned.some((other) => isWithin(one, other) || isWithin(other, one))));
  const described = (one, tone = toneOf(one)) => {
    const isOfField = Boolean(closestOf(one, "form, [role=dialog], dialog") && fieldBeside(one));
    return { tone, isOfField, words: isOfField ? withItsField(one) : wordsOf(one), selector: selectorForNotice(one) };
  };
  const found = [...speaking, ...plain].map((one) => described(one));
  if (found.some((one) => one.tone === "error" && one.isOfField)) return found;
  // Some forms only draw a red line around the field.
  const isWrong = (one) => attributeOf(one, "aria-invalid") === "true" || toneOf(one) === "error";
  const wrong = outermost(marked.filter((one) => isWrong(one) && selfAndIn(one, CONTROLS).length && fieldBeside(one)));
  return [...found, ...wrong.map((one) => ({ tone: "error", isOfField: true, words: withItsField(one), selector: selectorForNotice(one) }))];
}
