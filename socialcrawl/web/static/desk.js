// Keeps the part of a page that is marked data-live up to date. Every page also works without this.
const EVERY = 2000;
const toggle = document.querySelector("[data-live-toggle]");

async function refresh() {
  const shown = document.querySelector("[data-live]");
  if (!shown) return;
  if (!document.hidden && toggle.querySelector("input").checked) {
    try {
      const reply = await fetch(location.href);
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      const fresh = page.getElementById(shown.id);
      if (fresh) replace(shown, fresh);
      else location.replace(location.href);
    } catch {
      // The server may be starting again.
    }
  }
  toggle.hidden = !document.querySelector("[data-live]");
  setTimeout(refresh, EVERY);
}

function replace(shown, fresh) {
  // The forms' tokens differ each time, and what is being read, selected or typed in should stay put.
  const isTyping = shown.contains(document.activeElement) && document.activeElement.matches("input, textarea");
  const isSame = shown.textContent === fresh.textContent && "live" in fresh.dataset;
  if (isTyping || isSame || shown.contains(getSelection().anchorNode) && !getSelection().isCollapsed) return;
  const focused = shown.contains(document.activeElement) && document.activeElement;
  shown.replaceWith(fresh);
  if (focused) {
    const same = [...fresh.querySelectorAll(focused.tagName)].find(each => each.textContent === focused.textContent);
    (document.getElementById(focused.id) ?? same ?? document.querySelector("main")).focus({ preventScroll: true });
  }
  if (fresh.dataset.says !== shown.dataset.says) {
    document.querySelector("[data-live-status]").textContent = fresh.dataset.says;
    if (!("live" in fresh.dataset && fresh.querySelector("#steer"))) document.querySelector("[data-message]")?.remove();
  }
}

// The server would cut off such an upload, and the browser then show no page of ours.
document.addEventListener("change", ({ target }) => {
  const size = [...target.files ?? []].reduce((sum, file) => sum + file.size, 0);
  if (target.files) target.setCustomValidity(size > target.form.dataset.most ? target.form.dataset.tooLarge : "");
});

toggle.hidden = !document.querySelector("[data-live]");
setTimeout(refresh, EVERY / 4);
document.querySelector("[data-errors]")?.focus();
