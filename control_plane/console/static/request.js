// A request's page.

import { openDialog, runDecision, settle, updateConcerns } from "./decision.js";
import { goToPlace, markUnnoticed, unfold, unfoldAll } from "./folds.js";
import { complain, follow, postOnClick } from "./gate.js";
import { goToNext } from "./inbox.js";
import { noteOn, restoreNotes } from "./notes.js";
import { morph, one } from "./page.js";

export function runRequest(page) {
  const url = `/requests/${page.dataset.request}`;
  const decorate = () => [markUnnoticed, updateConcerns, restoreNotes].forEach((step) => step());
  const update = (parts) => {
    const done = parts.map((part) => !one(`#${part.id}`) || morph(one(`#${part.id}`), part));
    decorate();
    return done.every(Boolean);
  };
  const pause = () => ({ gate: 250, agent: 500, operator: 1000 })[one("#state").dataset.waitsFor] ?? 2000;
  const askNow = follow(`${url}/news`, page.dataset.version, update, pause);
  postOnClick(askNow);
  runDecision(url, askNow);

  page.addEventListener("click", ({ target }) => {
    const clicked = (selector) => target.closest(selector);
    const fold = clicked(".fold, .context") ?? clicked(".on-demand:not([open])")?.querySelector("summary + .fold");
    if (fold) unfold(fold).catch(complain);
    if (clicked("#unfold")) unfoldAll().catch(complain);
    if (clicked("#next")) goToNext().catch(complain);
    if (clicked("[data-opens]")) openDialog(clicked("[data-opens]").dataset.opens);
    if (clicked(".lines i")) noteOn(target);
    if (clicked("a")?.href === location.href) goToPlace().catch(complain);
  });
  addEventListener("hashchange", () => goToPlace().catch(complain));
  document.addEventListener("unfolded", decorate);
  document.addEventListener("gate-answered", settle);
  decorate();
  settle();
  goToPlace().catch(complain);
}
