// A worker's tab has so little history that Chromium would let a page close it, even after its item.
if (window === top && !opener) window.close = new Proxy(close, { apply() {} });
