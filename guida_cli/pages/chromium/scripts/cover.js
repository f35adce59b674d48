// Blacks out the elements that show a secret, before a snapshot's screenshot.
function cover(pattern) {
  const secret = new RegExp(pattern, "i");
  const shows = (element) => secret.test(textContent(element));
  const blackOut = { filter: "brightness(0)", background: "#000", "-webkit-text-fill-color": "transparent" };
  for (const element of descendants(document)) {
    const isField = matchesCss(element, "input, textarea, select, img");
    const inField = isField && secret.test([element.value, element.placeholder, element.alt, textContent(element)].join(" "));
    const texts = childrenOf(element).filter(isText).map(textContent).join("");
    const isSmallest = shows(element) && !childrenOf(element).filter(isElement).some(shows);
    if (inField || isSmallest || secret.test(texts)) {
      for (const [name, value] of Object.entries({ transition: "none", ...blackOut })) {
        element.style?.setProperty(name, value, "important");
      }
    }
  }
}
