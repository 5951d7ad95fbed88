(mostCharacters) => {
  const roots = [document];
  for (const root of roots) {
    for (const each of root.querySelectorAll("*")) if (each.shadowRoot) roots.push(each.shadowRoot);
  }
  const all = (selector) => roots.flatMap((root) => [...root.querySelectorAll(selector)]).slice(0, 6000);
  const shown = roots.slice(1).flatMap((root) => [...root.children].filter((each) => each.checkVisibility()));
  const addresses = (values) => values.filter((value) => typeof value === "string" && /^https?:.{0,8000}$/.test(value));
  return {
    text: [document.body, ...shown].map((each) => each?.innerText ?? "").join("\n").slice(0, mostCharacters),
    content: window[Symbol.for("socialcrawl")].content(roots, mostCharacters),
    drawn: all("img, video, canvas").some((each) => each.clientWidth >= 200 && each.naturalWidth !== 0),
    links: addresses(all("a[href], area[href]").map((each) => each.href)),
    // A smaller picture is an icon, or counts visitors.
    media: addresses(all("img, video, audio").map((each) => (each.naturalWidth < 50 ? "" : each.currentSrc))),
  };
}
