// Starts the media, and scrolls to the end a screen at a time. Gives whether there was anything to do.
async () => {
  const { drawn, started } = window[Symbol.for("socialcrawl")];
  const media = [...document.querySelectorAll("video, audio")].filter((each) => !started.has(each));
  for (const each of media) {
    started.add(each);
    each.muted = true;
    each.play().catch(() => {});
  }
  const overflows = (each) => each.scrollHeight > each.clientHeight + 1;
  const isPane = (each) =>
    each.clientHeight > innerHeight / 2 && overflows(each) && /auto|scroll/.test(getComputedStyle(each).overflowY);
  const root = document.scrollingElement;
  const panes = root && overflows(root) ? [root] : [...document.querySelectorAll("body, body *")].filter(isPane);
  let screens = 0;
  for (const pane of panes) {
    for (; screens < 20; screens++) {
      const before = pane.scrollTop;
      pane.scrollBy({ top: Math.min(pane.clientHeight, innerHeight), behavior: "instant" });
      if (pane.scrollTop <= before) break;
      await drawn();
    }
  }
  return screens + media.length > 0;
}
