// Scrolls the page or a box in it. Handlers and observers hear of a scroll with the next frame.
const LOOK_BACK_SCREENS = 6;
const pageBox = () => getter(Document, "scrollingElement")(document) ?? rootElement();
const roomIn = (box) => box.scrollHeight - box.clientHeight;
const areaOf = (box) => box.clientWidth * box.clientHeight;
const scrolls = (box) => box !== pageBox() && roomIn(box) > 1 && /auto|scroll/.test(getComputedStyle(box).overflowY);

// An iframe that is out of sight gets no frames, and a sandboxed page no callbacks at all.
function nextFrame() {
  if (!runsScripts()) return null;
  return new Promise((done) => {
    requestAnimationFrame(() => setTimeout(done));
    setTimeout(done, 250);
  });
}

const largestBoxIn = (root) => descendants(root).filter(scrolls).sort((one, other) => areaOf(other) - areaOf(one))[0];

// An app may keep the page still, and scroll a box that fills most of it.
function mainBox() {
  const box = roomIn(pageBox()) > 1 ? null : largestBoxIn(document);
  return box && areaOf(box) >= (innerWidth * innerHeight) / 2 ? box : pageBox();
}

// The element itself if it scrolls, or else the largest box inside it, or else the nearest around it.
function boxFor(element) {
  if (!element || matchesCss(element, "html, body")) return element && scrolls(element) ? element : mainBox();
  let box = scrolls(element) ? element : largestBoxIn(element);
  if (box && areaOf(box) < areaOf(element) / 4) box = null;
  for (let outer = element; outer && !box; outer = outer.assignedSlot ?? parentOf(outer)) if (scrolls(outer)) box = outer;
  return box ?? pageBox();
}

const firstMatch = (selector) => selector && find(selector, document).find(isElement);

const positionOf = (box) => [box.scrollTop, box.scrollTop >= roomIn(box) - 1];

// Whether the box has got more since this was last asked. A feed may drop as many rows as it adds, and a clock makes
// an element or two.
const seen = new WeakSet();
let lastSize = null;
function hasGrown(selector) {
  const box = boxFor(firstMatch(selector));
  const elements = descendants(box);
  const fresh = elements.filter((element) => !seen.has(element) && seen.add(element));
  const [before, size] = [lastSize, (lastSize = `${box.scrollHeight} ${elements.length}`)];
  return size !== before || fresh.length > 4;
}

async function scroll(selector, by) {
  const element = firstMatch(selector);
  const box = boxFor(element);
  const isInside = element && (box === element || descendants(element).includes(box));
  await nextFrame();
  if (element && (by === null || isInside)) element.scrollIntoViewIfNeeded();
  if (by) box.scrollBy({ top: by, behavior: "instant" });
  await nextFrame();
  return positionOf(box);
}

// What loads more may lie above a tall footer, or may be in sight already. So the last screens are all passed through.
async function scrollToBottom(selector) {
  const box = boxFor(firstMatch(selector));
  const [bottom, screen] = [roomIn(box), Math.max(box.clientHeight * 0.9, 1)];
  if (box !== pageBox()) box.scrollIntoViewIfNeeded();
  for (let screens = Math.min(LOOK_BACK_SCREENS, Math.ceil(bottom / screen)); screens >= 0; screens--) {
    box.scrollTo({ top: bottom - screens * screen, behavior: "instant" });
    await nextFrame();
  }
  return positionOf(box);
}
