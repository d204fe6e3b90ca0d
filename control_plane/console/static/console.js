// What every page has: times, keys, the notice, and signing in and out.

import { openDialog } from "./decision.js";
import { showNotice, tell, whatWasDecided } from "./draft.js";
import { complain, follow, KEY, operator, post, postOnClick } from "./gate.js";
import { goToNext, runInbox } from "./inbox.js";
import { noteByKey } from "./notes.js";
import { all, morph, one, say, showTimes } from "./page.js";
import { runRequest } from "./request.js";

function step(by) {
  const stops = all(".row, .card > summary, .fold.files").filter((stop) => stop.checkVisibility());
  const next = stops[stops.indexOf(document.activeElement) + by];
  next?.focus();
  if (next?.matches("summary")) next.parentElement.scrollIntoView();
}

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  a: () => openDialog("approve"),
  d: () => openDialog("deny"),
  c: noteByKey,
  n: () => goToNext().catch(complain),
  i: () => location.assign("/"),
  "?": () => one("#keys").showModal(),
};

function actOnKey(event) {
  const isTyping = event.target.closest("input, select, textarea") || one("dialog[open]");
  if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey || isTyping) return;
  event.preventDefault(); // Or the letter would land in the note that it opens.
  if (!event.repeat || "jk".includes(event.key)) KEYS[event.key]();
}

async function signOut() {
  await post("/sign-out");
  localStorage.removeItem(KEY);
  location.reload();
}

function runSignIn(form) {
  showNotice(whatWasDecided());
  form.addEventListener("input", () => say(one(".problem", form), null));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      localStorage.setItem(KEY, (await post("/sign-in", { token: one("#token").value })).key);
      location.reload();
    } catch (error) {
      say(one(".problem", form), error.message);
    }
  });
}

function runPage() {
  const branchVersion = one("[data-branch-version]")?.dataset.branchVersion;
  if (one("#inbox")) runInbox(one("#inbox"));
  else if (one("[data-request]")) runRequest(one("[data-request]"));
  else if (branchVersion) postOnClick(follow("/branch/news", branchVersion, ([part]) => morph(one("#branch"), part), () => 1000));
  else follow("/pulse", "", null, () => 5000);
  document.addEventListener("keydown", actOnKey);
  one("#sign-out").addEventListener("click", () => signOut().catch(complain));
  one("#show-keys").addEventListener("click", KEYS["?"]);
}

showTimes(document);
setInterval(showTimes, 30000, document);
showNotice();
one("#notice button").addEventListener("click", () => tell(null));
if (one("#sign-in")) runSignIn(one("#sign-in"));
if (operator) runPage();
