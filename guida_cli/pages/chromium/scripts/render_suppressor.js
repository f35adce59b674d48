// A page that is not drawn must not put its work off as a background tab would. See render_suppressor.py.
for (const [name, value] of [["hidden", false], ["visibilityState", "visible"]]) {
  Object.defineProperty(Document.prototype, name, { get: () => value });
}
Document.prototype.hasFocus = new Proxy(Document.prototype.hasFocus, {
  apply: (native, self) => self.defaultView === top || native.call(self),
});
addEventListener("visibilitychange", (event) => event.isTrusted && event.stopImmediatePropagation(), true);
