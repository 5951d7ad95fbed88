// A bundle that has come may still be compiling, so a page that is loading gets longer, and longest if it is empty.
async (isLoading) => {
  const { pending, sleep, drawn } = window[Symbol.for("socialcrawl")];
  const end = performance.now() + 3000;
  const isEmpty = () => isLoading && !document.body?.innerText.trim() && !document.querySelector("iframe, frame, img");
  while ((document.readyState !== "complete" || pending.size || isEmpty()) && performance.now() < end) await sleep(20);
  await drawn();
  await sleep(isLoading ? 300 : 150);
  await drawn();
}
