// Picks a day in a picker's calendar, by what every calendar shows: a month, a year, the days, and a way on and back.
const MOST_MONTHS = 1500;

const isDayCell = (element) => !element.firstElementChild && /^\s*\d{1,2}\s*$/.test(textContent(element)) && tagOf(element) !== "option" && isOnShow(element);
const isInView = (element) => element.checkVisibility({ opacityProperty: true, visibilityProperty: true });

function monthNames() {
  const languages = [attributeOf(rootElement(), "lang"), navigator.language, "en", "de", "es", "fr", "it", "pt", "nl"];
  const names = new Map();
  for (const language of languages.filter((one) => /^[a-z]{2,3}(-[a-z]{2})?$/i.test(one ?? ""))) {
    for (const month of ["long", "short"]) {
      const format = new Intl.DateTimeFormat(language, { month, calendar: "gregory" });
      for (let number = 12; number; number--) {
        const name = format.format(new Date(2000, number - 1, 15)).toLowerCase().replace(".", "");
        if (!names.has(name)) names.set(name, number);
      }
    }
  }
  return names;
}

// The calendar around these days: {box, year, month}.
function calendarOf(cell, names) {
  for (let box = parentOf(cell); box && !matchesCss(box, "body"); box = parentOf(box)) {
    const fields = allIn(box, "select, input").filter(isVisible).map((one) => one.selectedOptions?.[0]?.label ?? one.value);
    const words = [...textsIn(box, (one) => tagOf(one) === "select"), ...fields].join(" ").toLowerCase().split(/[^\p{L}\p{N}]+/u);
    const year = words.find((word) => /^\d{4}$/.test(word));
    // "mar" is also a day of the week, in Spanish, French and Italian.
    const month = words.filter((word) => names.has(word)).sort((one, other) => (one === "mar") - (other === "mar"))[0];
    if (year && month) return { box, year: Number(year), month: names.get(month) };
  }
  return null;
}

function arrowOf(box, direction) {
  const said = (one) => ["aria-label", "title", "class", "data-action"].map((name) => attributeOf(one, name) ?? "").join(" ");
  const isArrow = (one) => direction.test(said(one)) && !/year|super|decade|day\b/i.test(said(one)) && !isDayCell(one) && isOnShow(one);
  return descendants(box).find(isArrow);
}

// Returns why it could not, or else "".
async function pickDay(control, year, month, day, hour, minute) {
  const dayCells = (root) => descendants(root).filter((one) => isDayCell(one) && isInView(one));
  const before = new Set(dayCells(document));
  const names = monthNames();
  control.element.focus();
  press(control.element);
  let cells = [];
  for (let tries = 0; cells.length < 28 && tries < 25; tries++) {
    if (tries) await new Promise((done) => setTimeout(done, 20));
    cells = dayCells(document).filter((one) => !before.has(one));
  }
  let calendar = cells.length >= 28 && calendarOf(cells[0], names);
  if (!calendar) return "no calendar";
  const { box } = calendar;
  for (let moves = 0; calendar && moves < MOST_MONTHS; moves++) {
    const ahead = (year - calendar.year) * 12 + month - calendar.month;
    if (!ahead) break;
    const arrow = arrowOf(box, ahead > 0 ? /next/i : /prev/i);
    if (arrow) press(arrow);
    await nextTask();
    const moved = calendarOf(dayCells(box)[0] ?? box, names);
    calendar = moved && (moved.month !== calendar.month || moved.year !== calendar.year) ? moved : null;
  }
  if (!calendar || calendar.year !== year || calendar.month !== month) return "its calendar does not go to that month";
  // The days of the months before and after, and the numbers of weeks, are no part of the run from 1 upwards.
  const run = [];
  for (const cell of dayCells(box)) if (Number(textContent(cell)) === run.length + 1) run.push(cell);
  const cell = run[day - 1];
  if (!cell || isDisabled(cell) || closestOf(cell, "[class*=disabled i]")) return "its calendar does not offer that day";
  press(cell);
  await nextTask();
  if (isOnShow(box)) setClock(box, hour, minute);
  return "";
}

// A calendar that stays open may have a field for the hour, one for the minute, and a switch between AM and PM.
function setClock(box, hour, minute) {
  const halfOfDay = descendants(box).find((one) => !one.firstElementChild && /^[AP]M$/.test(textContent(one)) && isOnShow(one));
  for (const [unit, value] of [["hour", halfOfDay ? hour % 12 || 12 : hour], ["minute", minute]]) {
    const [input] = allIn(box, `input[aria-label*=${unit} i], input[class*=${unit} i]`);
    if (!input) return;
    input.focus();
    input.value = value;
    announce(input);
    input.blur();
  }
  if (halfOfDay && textContent(halfOfDay) !== (hour < 12 ? "AM" : "PM")) press(halfOfDay);
}
