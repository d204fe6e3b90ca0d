// Talking to the gate.

import { draft, tell } from "./draft.js";
import { one, say, showTimes } from "./page.js";

export const KEY = "uni-gate session key";
export const SILENT_MS = 5000;
const GIVE_UP_MS = 60000;
export const operator = one(".who")?.textContent;

/** The gate did not answer, so nothing is known. Any other error is its own refusal. */
export class Silence extends Error {
  constructor() {
    super("The gate does not answer, so this page may be out of date.");
  }
}

let troubleIsSilence = false;

/** An error about one click does not outlive the next. Silence lasts until the gate is heard. */
addEventListener("pointerdown", () => troubleIsSilence || complain(null));

export function complain(error) {
  troubleIsSilence = error instanceof Silence;
  say(one("#trouble"), error?.message);
}

async function call(url, options) {
  const warning = setTimeout(complain, SILENT_MS, new Silence());
  try {
    const response = await fetch(url, options);
    return [response, await response.text()];
  } catch {
    throw new Silence();
  } finally {
    clearTimeout(warning);
  }
}

function heard() {
  if (troubleIsSilence) complain(null);
}

/** The elements at an address, or null if there is no news, and the version that they have. */
async function ask(url) {
  const [response, text] = await call(url, { signal: AbortSignal.timeout(GIVE_UP_MS) });
  const template = document.createElement("template");
  template.innerHTML = text;
  const name = response.headers.get("X-Operator");
  const reason = one("#reason", template.content)?.textContent;
  if (one("#sign-in", template.content) || (name && name !== operator)) {
    if (name && !draft.notice) tell(`This browser is now signed in as ${name}, no longer as ${operator}.`);
    location.reload();
    await new Promise(() => {});
  }
  if (!name && !reason) throw new Silence(); // A proxy spoke in its place.
  heard();
  if (!response.ok) throw new Error(reason);
  showTimes(template.content);
  return [response.status === 204 ? null : [...template.content.children], response.headers.get("X-Version")];
}

export const get = async (url) => (await ask(url))[0];

export async function post(url, body = {}) {
  const headers = { "Content-Type": "application/json", "X-Session-Key": localStorage.getItem(KEY) ?? "", "X-Operator": operator ?? "" };
  const [response, text] = await call(url, { method: "POST", headers, body: JSON.stringify(body) });
  const answer = response.headers.get("Content-Type")?.startsWith("application/json") && JSON.parse(text);
  if (!answer || (!response.ok && !answer.reason)) throw new Silence();
  heard();
  if (!response.ok) throw Object.assign(new Error(`${answer.reason} ${answer.how_to_fix}`), { status: response.status });
  return answer;
}

/** Ask for news every `pause()` ms. If `apply` returns false, it is tried again. Returns a function that asks at once. */
export function follow(url, version, apply, pause) {
  let wake, isAsked, hasFailed, unapplied;
  const askNow = () => {
    isAsked = true;
    wake?.();
  };
  document.addEventListener("visibilitychange", askNow);
  (async () => {
    for (;;) {
      if (!isAsked) await new Promise((resolve) => setTimeout((wake = resolve), document.hidden ? 5000 : pause()));
      isAsked = false;
      try {
        const [news, latest] = await ask(`${url}?version=${version}`);
        [unapplied, version] = [news ?? unapplied, latest];
        if (unapplied && (await apply(unapplied)) !== false) unapplied = null;
        if (hasFailed) complain(null);
        hasFailed = false;
        document.dispatchEvent(new Event("gate-answered"));
      } catch (error) {
        hasFailed = true;
        complain(error);
      }
    }
  })();
  return askNow;
}

/** Buttons such as Merge and Run again. */
export function postOnClick(askNow) {
  document.addEventListener("click", async ({ target }) => {
    const button = target.closest("[data-posts]");
    if (!button) return;
    button.disabled = true;
    await post(button.dataset.posts).catch(complain);
    button.disabled = false;
    askNow();
  });
}
