// Show the run anew when it has moved. What the reader has opened stays open.
const events = new EventSource(document.currentScript.dataset.events);
let isDue = false;
async function refresh() {
  isDue = false;
  const reply = await fetch(location.href);
  if (!reply.ok) return;
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const open = new Set([...document.querySelectorAll("main details[open] > summary")].map((it) => it.textContent));
  for (const it of page.querySelectorAll("main summary")) it.parentNode.open ||= open.has(it.textContent);
  const hasEnded = !page.querySelector("[data-events]");
  const isInUse = !hasEnded && document.querySelector(".run-actions details[open]");
  for (const part of ["header", "main", ...(isInUse ? [] : [".run-actions"])]) {
    document.querySelector(part).replaceWith(page.querySelector(part));
  }
  document.title = page.title;
  if (hasEnded) events.close();
}
for (const kind of ["StepStarted", "StepFinished", "NodeFinished", "RunFinished"]) {
  events.addEventListener(kind, () => { isDue ||= setTimeout(refresh, 300); });
}
