// The options of a select, of a group of ticks, and of a combobox's open list.
const OPTIONS = "[role=option], [role=treeitem], [role=menuitem], [role=menuitemradio], [role=menuitemcheckbox]";
const LISTS = "[role=listbox], [role=tree], [role=menu]";

function optionElements(control) {
  const { kind, element, members } = control;
  if (kind === "select") return [...element.options];
  if (members) return members;
  const list = kind === "listbox" ? element : openList(control);
  if (!list) return [];
  const declared = [...new Set([...allIn(list, OPTIONS), ...slotted(list)])].filter(isOnShow);
  return declared.length ? declared : rowsOf(list);
}

const slotted = (list) => allIn(list, "slot").flatMap((slot) => slot.assignedElements({ flatten: true })).flatMap((one) => selfAndIn(one, OPTIONS));

// A virtual list may give its roles to a stub for screen readers. The rows are then the siblings that hold its texts.
function rowsOf(list) {
  if (isOnShow(list) && matchesCss(list, LISTS)) return [];
  let rows = childrenOf(list).filter((one) => isElement(one) && !matchesCss(one, LISTS) && textsIn(one).length);
  while (rows.length === 1 && !matchesCss(rows[0], "li, [title], [aria-selected]")) {
    const inner = childrenOf(rows[0]).filter((one) => isElement(one) && textsIn(one).length);
    if (!inner.length) break;
    rows = inner;
  }
  return rows;
}

function openList(control) {
  const owners = [control.element, typingPart(control), focused()].filter(Boolean);
  const ids = owners.flatMap((one) => ["aria-controls", "aria-owns"].flatMap((name) => (attributeOf(one, name) ?? "").split(/\s+/))).filter(Boolean);
  for (const list of ids.map((id) => byId(control.element, id) ?? byId(rootElement(), id)).filter(Boolean)) {
    if (isWithin(list, control.element) && !matchesCss(list, LISTS)) continue;
    if (isOnShow(list)) return list;
    if (list.checkVisibility() && allIn(list, OPTIONS).length && isOnShow(parentOf(list))) return parentOf(list);
  }
  return allIn(document, LISTS).find((list) => isOnShow(list) && !control.listsBefore?.includes(list)) ?? null;
}

function optionsOf(control) {
  const { kind, members } = control;
  return (control.offered = optionElements(control)).map((option) => {
    if (kind === "select") return { label: normalised(option.label), value: option.value, selected: option.selected, disabled: isDisabled(option) };
    const value = attributeOf(option, "value") ?? attributeOf(option, "data-value");
    if (members) return { label: labelOfTick(option), value, selected: isTicked(option), disabled: isDisabled(option) };
    const texts = textsIn(option, (one) => matchesCss(one, "[aria-hidden=true], svg"));
    const label = normalised(markedText(option)) || attributeOf(option, "aria-label") || "";
    const isOneLine = !option.innerText.trim().includes("\n");
    return { label, value, heading: isOneLine ? null : texts[0], selected: attributeOf(option, "aria-selected") === "true", disabled: isDisabled(option) };
  });
}

function labelOfTick(tick) {
  const after = tick.nextSibling && normalised(textContent(tick.nextSibling));
  return declaredNames(tick)[0] || labelText(tick) || after || attributeOf(tick, "value") || "";
}

// Makes these the chosen ones, by their places in the latest `optionsOf`.
async function choose(control, places) {
  const { kind, element, offered } = control;
  if (!offered) return; // The page has drawn it anew.
  if (kind === "select") {
    offered.forEach((option, place) => element.multiple && (option.selected = places.includes(place)));
    if (!element.multiple) element.selectedIndex = places[0] ?? -1;
    return announce(element);
  }
  for (const [place, option] of offered.entries()) {
    const isWanted = places.includes(place);
    const isChosen = control.members ? isTicked(option) : attributeOf(option, "aria-selected") === "true";
    const undoes = isChosen && !isWanted && kind !== "combobox" && stateOf(control).multiple;
    if (undoes || (isWanted && (kind === "combobox" || !isChosen))) {
      press(option);
      await nextTask();
    }
  }
}

// Opens a combobox's list, in the next of the ways that widgets answer to.
function openCombobox(control, way) {
  const { element } = control;
  if (!way) control.listsBefore = allIn(document, LISTS).filter((list) => isOnShow(list) && attributeOf(element, "aria-expanded") !== "true");
  if (attributeOf(element, "aria-expanded") === "true") return;
  method(Element, "scrollIntoView")(element, { block: "nearest", behavior: "instant" });
  const input = typingPart(control) ?? element;
  input.focus();
  if (way) signalKey(input, "ArrowDown", 40);
  else press(input);
}

// Where a search is typed: in the combobox, or in a box that has opened with its list.
function searchBoxOf(control) {
  const isSearch = (one) => one && matchesCss(one, "input, textarea") && !one.readOnly && isVisible(one);
  const list = openList(control);
  const outer = list && parentOf(parentOf(list) ?? list);
  const beside = outer && !isWithin(control.element, outer) ? allIn(outer, "input") : [];
  const isForList = (one) => list && (isWithin(one, list) || attributeOf(one, "aria-controls") === attributeOf(list, "id") || beside.length === 1);
  return [typingPart(control), ...beside.filter(isForList)].find(isSearch) ?? null;
}

// Scrolls the open list to its top, or a page further. False if it has not moved.
function scrollList(control, toTop) {
  const list = openList(control);
  const scrolls = (one) => one.scrollHeight > one.clientHeight + 4 && getComputedStyle(one).overflowY !== "visible" && isOnShow(one);
  const box = list && [list, ...descendants(list), parentOf(list)].find((one) => scrolls(one) && one.clientHeight > 40 && !isWithin(control.element, one));
  if (!box) return false;
  const before = box.scrollTop;
  box.scrollTo({ top: toTop ? 0 : before + box.clientHeight * 0.9, behavior: "instant" });
  box.dispatchEvent(new Event("scroll"));
  return box.scrollTop !== before;
}
