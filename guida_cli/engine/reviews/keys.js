// Runs apart from the page's own scripts, which can neither call `guidaKey` nor forge a trusted event.
addEventListener("keydown", (event) => {
  const typing = event.target.isContentEditable || !event.target.matches?.("html, body, a, button");
  const chord = event.ctrlKey || event.metaKey || event.altKey;
  if (event.isTrusted && !event.repeat && !typing && !chord && event.key.length === 1) guidaKey(event.key);
}, true);
