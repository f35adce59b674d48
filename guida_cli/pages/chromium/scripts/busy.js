// Whether the page shows that it is busy.
//
// ARIA and HTML have ways to say so outright. Spinners and "Loading…" are only hints, and may be left over or mean
// something else. So they count only in the viewport, and only while something could still bring the page more.
const DECLARED = "[aria-busy=true], progress:not([value])";
const HINTS = ["spin", "load", "skeleton", "progress", "busy", "pending", "shimmer", "generating"];
const HINTED = `[role=progressbar]:not([aria-valuenow]), ${HINTS.map((word) => `[class*=${word} i]`).join(", ")}`;
const PLAINLY_NAMED = /(^|\s)(is-)?(loading|spinner|loader|busy)(\s|$)/i;
const WORKING = "loading|please wait|searching|processing|connecting|initiali[sz]ing|saving|fetching|working|running";
const SAYS_BUSY = new RegExp(`^\\s*((loading|please wait)\\.?|(${WORKING}|thinking)\\b[\\w ,]{0,30}(\\.{3}|…))\\s*$`, "i");
const REPORTS_PROGRESS = new RegExp(`^\\s*(${WORKING}|queued?)\\b.*\\d`, "is");
const BUSY_STATES = ["running", "loading", "busy"];

function isInSight(element) {
  if (!element.checkVisibility({ opacityProperty: true, visibilityProperty: true })) return false;
  const { top, bottom, left, right } = boxOf(element);
  return top <= innerHeight && bottom >= 0 && left <= innerWidth && right >= 0;
}

const isEndless = (animation) => animation.playState === "running" && animation.effect.getTiming().iterations === Infinity;

function isSpinner(element) {
  if (!isInSight(element) || !isVisible(element)) return false;
  const text = textContent(element);
  if (text.length < 60 && REPORTS_PROGRESS.test(text) && matchesCss(element, "[class*=progress i]")) return true;
  if (element.getAnimations({ subtree: true }).some(isEndless) && element.clientHeight <= innerHeight) return true;
  return !matchesCss(element, "html, body, img[loading], img[data-src]") && PLAINLY_NAMED.test(attributeOf(element, "class"));
}

function saysBusy(root) {
  const texts = method(Document, "createTreeWalker")(document, root, NodeFilter.SHOW_TEXT);
  for (let text; (text = texts.nextNode()); ) {
    const element = text.length < 200 && SAYS_BUSY.test(text.data) && parentOf(text);
    if (element && SAYS_BUSY.test(textContent(element) || text.data) && isInSight(element) && isVisible(element)) return true;
  }
  return false;
}

// An app that a server drives may name its state on its outermost element.
function namesBusyState() {
  const states = byXPath(`//@*[${BUSY_STATES.map((state) => `.="${state}"`).join(" or ")}]`, document);
  return states.some(({ name, ownerElement }) => /state|status/.test(name) && areaOf(ownerElement) > (innerWidth * innerHeight) / 4);
}

function showsBusy({ mayGetMore, listens }) {
  const hosts = mayGetMore && hasShadows(document) ? descendants(document).filter(shadowOf) : [];
  const roots = [document, ...hosts.map(shadowOf)];
  const all = (css) => roots.flatMap((root) => [...selectAll(root, css)]);
  if (all(DECLARED).some((element) => (listens ? element.checkVisibility() : isInSight(element)))) return true;
  return mayGetMore && (all(HINTED).some(isSpinner) || roots.some(saysBusy) || (listens && namesBusyState()));
}
