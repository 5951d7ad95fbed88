// Runs in each frame before its own scripts.
(() => {
  HTMLFormElement.prototype.submit = () => {};
  addEventListener("submit", (event) => event.preventDefault(), true);
  window.open = () => null;
  Navigator.prototype.sendBeacon = () => true;
  window.print = () => {};

  // A page is not quiet while a short timer is pending. One that timers have set again and again is a clock.
  const { setTimeout: set, clearTimeout: clear } = window;
  const pending = new Set();
  let depth = 0;
  window.setTimeout = (act, delay, ...values) => {
    if (typeof act !== "function") return set(act, delay, ...values);
    const own = depth + 1;
    const id = set(() => {
      pending.delete(id);
      depth = own;
      try {
        act(...values);
      } finally {
        depth = 0;
      }
    }, delay);
    if (own <= 2 && !(delay > 2000)) pending.add(id);
    return id;
  };
  window.clearTimeout = (id) => {
    pending.delete(id);
    clear(id);
  };
  const sleep = (time) => new Promise((done) => set(done, time));
  const nextFrame = requestAnimationFrame.bind(window);
  // A frame that is out of sight may never be drawn.
  const drawn = () => Promise.race([sleep(200), new Promise((done) => nextFrame(() => set(done)))]);

  // The text that it shows beside its links, menus and notices.
  const AROUND = "a, button, nav, header, footer, aside, dialog, [role*=dialog], [id*=cookie i], [class*=cookie i], [id*=consent i]";
  const content = (roots, most) => {
    let found = "";
    for (const root of roots) {
      const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
      while (found.length < most && texts.nextNode()) {
        const { parentElement: parent, data } = texts.currentNode;
        const around = parent?.closest(AROUND);
        const isAround = around && around !== document.body && around !== document.documentElement;
        if (data.trim() && !isAround && (parent?.checkVisibility() ?? true)) found += `${data.trim()} `;
      }
    }
    return found.slice(0, most).trim();
  };
  const value = { pending, sleep, drawn, content, started: new WeakSet() };
  Object.defineProperty(window, Symbol.for("socialcrawl"), { value });
})();
