// Gives whether the page is still empty. A bundle that has come may be compiling, so one that is loading gets longer.
async ([isLoading, leastContent]) => {
  const { pending, sleep, drawn, content } = window[Symbol.for("socialcrawl")];
  const start = performance.now();
  const isEmpty = () => isLoading && content([document], 100).length < leastContent && !document.querySelector("iframe, frame");
  const isBusy = () => document.readyState !== "complete" || pending.size;
  const isWithin = (seconds) => performance.now() - start < 1000 * seconds;
  while ((isBusy() && isWithin(3)) || (isEmpty() && isWithin(5))) await sleep(30);
  await drawn();
  await sleep(isLoading ? 300 : 150);
  await drawn();
  return isEmpty();
}
