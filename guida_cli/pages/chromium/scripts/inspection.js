// Lists a page's fields and buttons for `guida inspect`, each with a selector that should outlast the page's next build.
const MADE_UP = /\d{3}|[:«»]|^_|^rc[_-]|^(react-select|mui|radix|headlessui|ember|mat|el|input|select2)-.*\d|[0-9a-f]{6}/i;

const labelSelector = (label) => {
  const text = label.replace(/["\\]/g, "\\$&");
  return [[`label=${label}`, { kind: "label", value: label.toLowerCase() }], [`label="${text}"`, { kind: "exact label", value: label }]];
};
const cssSelector = (css) => [css, { kind: "css", value: css, alternatives: [[{ combinator: " ", css, texts: [], functions: [] }]] }];

function pathOf(element) {
  const id = attributeOf(element, "id");
  if (id && !MADE_UP.test(id)) return `#${CSS.escape(id)}`;
  if (!element.parentElement || matchesCss(element, "body")) return tagOf(element);
  const alike = [...element.parentElement.children].filter((one) => tagOf(one) === tagOf(element));
  return `${pathOf(element.parentElement)} > ${tagOf(element)}${alike.length > 1 ? `:nth-of-type(${alike.indexOf(element) + 1})` : ""}`;
}

function selectorFor(control, source, label) {
  const [id, name] = ["id", "name"].map((one) => attributeOf(source, one));
  const candidates = [
    ...(label && !/^["']/.test(label) ? labelSelector(label) : []),
    ...(control.members && groupName(source) !== name ? [cssSelector(`[name^=${JSON.stringify(groupName(source))}]`)] : []),
    ...(name && !MADE_UP.test(name) ? [cssSelector(`[name=${JSON.stringify(name)}]`)] : []),
    ...(id && !MADE_UP.test(id) && !control.members ? [cssSelector(`#${CSS.escape(id)}`)] : []),
  ];
  const findsIt = ([, selector]) => locate(selector, true).control?.element === control.element;
  return candidates.find(findsIt)?.[0] ?? pathOf(source);
}

// Form builders also point a label at a plain list or box around the ticks.
function groupLabel({ element }) {
  for (let box = parentOf(element); box && !matchesCss(box, "form, body"); box = parentOf(box)) {
    const [name] = tagOf(box) === "label" ? [] : declaredNames(box);
    const group = name && oneControl([box]);
    if (group?.members && group.element === element) return name;
  }
  return captionOf(element);
}

function describeField(control, source) {
  const { kind, element, members } = control;
  const names = labelsOf(source).length ? labelsOf(source) : labelsOf(element);
  const label = (members ? groupLabel(control) : names[0]) || "";
  const limits = ["maxlength", "minlength", "min", "max", "step", "pattern", "accept", "aria-valuemin", "aria-valuemax"]
    .map((name) => [name.replace("aria-value", ""), attributeOf(element, name)]).filter(([, value]) => value && value !== "any");
  const state = stateOf(control);
  const isStarred = [...labelElements(source)].some((one) => /\*|\(required\)/i.test(textContent(one)) || /required/.test(one.className));
  return {
    label,
    name: (members && groupName(source)) || attributeOf(source, "name") || attributeOf(source, "id") || "",
    selector: selectorFor(control, source, label),
    kind: state.looksLikeDate && kind === "text" ? "date" : kind === "text" && element.type !== "text" ? element.type : kind,
    required: isStarred || [source, element].some((one) => matchesCss(one, "[required], [aria-required=true]")),
    multiple: state.multiple,
    options: kind === "select" || members || kind === "listbox" ? optionsOf(control).filter((one) => one.label && one.value !== "").map((one) => one.label) : [],
    limits: Object.fromEntries(limits),
    hasValue: kind === "select" ? Boolean(element.value) : kind !== "checkbox" && kind !== "combobox" && state.shown.some(Boolean),
    placeholder: attributeOf(element, "placeholder"),
    disabled: state.obstacle === "it is disabled" || (state.readOnly && kind === "text" && !state.looksLikeDate),
    form: [...document.forms].indexOf(closestOf(source, "form")),
  };
}

// A whole page may have a class such as "with-toolbar".
function isInTool(element, css) {
  const tool = closestOf(element, css);
  return Boolean(tool) && !matchesCss(tool, "html, body") && !allIn(tool, "form").length;
}

// Checkboxes of one group may be numbered, as tags[0] and tags[1] are.
const groupName = (tick) => (tick.name ?? "").replace(/\[\d+\]$/, "[");

// Adds the fields that are on show to `found`, and returns what would bring more into view.
function listFields(found) {
  const covered = [];
  const openers = [];
  const seen = new Map();
  for (const source of allIn(document, `${CONTROLS}, input[type=hidden i][id]`)) {
    const isPart = covered.some((box) => isWithin(source, box));
    let control = !isPart && !matchesCss(source, "[role=radiogroup]") && controlOf(source);
    if (control && isOutOfSight(control)) {
      const opener = source.type !== "hidden" && openerOf(source);
      if (opener && (attributeOf(opener, "role") === "tab" || closestOf(opener, "form"))) openers.push(opener);
      continue;
    }
    if (!control) continue;
    if (matchesCss(source, TICKS)) {
      const alike = source.name ? allIn(rootOf(source), TICKS).filter((one) => groupName(one) === groupName(source) && one.form === source.form) : [];
      const group = closestOf(source, "[role=radiogroup]");
      control = (alike.length > 1 ? oneControl(alike) : group && oneControl([group])) || control;
    }
    const isTool = !attributeOf(source, "name") && isInTool(source, "[role=toolbar], [class*=toolbar i], [class*=calendar i]");
    if (isTool || (seen.has(control.element) && !control.backing)) continue;
    if (control.widget) covered.push(source.nextElementSibling ?? source);
    seen.set(control.element, [control, source]);
  }
  for (const [element, [control, source]] of seen) if (!found.has(element)) found.set(element, describeField(control, source));
  return openers;
}

async function listAllFields() {
  const found = new Map();
  const pressed = new Set();
  for (let opener; (opener = listFields(found).find((one) => !pressed.has(one))); ) {
    pressed.add(opener);
    press(opener);
    if (!matchMedia("(scripting: none)").matches) await new Promise((done) => setTimeout(done, 400));
  }
  return [...found.values()];
}

function listButtons() {
  const css = `button, ${BUTTON_INPUTS}, [role=button]`;
  const isOwn = (one) => isOnShow(one) && !matchesCss(one, CONTROLS) && (one.type === "submit" && one.form || !isInTool(one, "[role=toolbar], [role=menubar], [class*=toolbar i]"));
  const buttons = allIn(document, css).filter(isOwn);
  return buttons.filter((one) => namesOf(one)[0]?.length <= CAPTION_LENGTH).map((one) => {
    const [label] = namesOf(one);
    const isUnique = buttons.filter((other) => namesOf(other).some((name) => name.toLowerCase() === label.toLowerCase())).length === 1;
    const [name, id] = ["name", "id"].map((which) => attributeOf(one, which));
    const named = name && selectAll(document, `[name=${JSON.stringify(name)}]`).length === 1 && `[name=${JSON.stringify(name)}]`;
    const byRole = `role=button[name=${JSON.stringify(label)}]`;
    const selector = isUnique && !attributeOf(one, "role")?.match(/^(?!button)/) ? byRole : named || (id ? pathOf(one) : one.type === "submit" ? byRole : pathOf(one));
    return { label, selector, submits: one.type === "submit" && Boolean(one.form), form: [...document.forms].indexOf(one.form ?? closestOf(one, "form")) };
  });
}

const inspection = {
  async inspect() {
    const buttons = listButtons();
    return {
      title: getter(Document, "title")(document),
      fields: await listAllFields(),
      buttons,
      frames: allIn(document, "iframe").filter((one) => isOnShow(one) && !editorIn(one)).map(pathOf),
    };
  },
};
