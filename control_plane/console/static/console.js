const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const KEY = "uni-gate session key";

// Talking to the gate

async function call(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The gate does not answer, so this page may be out of date.");
  });
  if (response.status === 401 && !options) location.reload();
  return response;
}

async function post(url, body = {}) {
  const headers = { "Content-Type": "application/json", "X-Session-Key": localStorage.getItem(KEY) ?? "" };
  const response = await call(url, { method: "POST", headers, body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(`${answer.reason} ${answer.how_to_fix}`);
  return answer;
}

async function elementsOf(response) {
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  if (!response.ok) throw new Error(one("#reason", template.content)?.textContent ?? `The gate answered ${response.status}.`);
  showTimes(template.content);
  return [...template.content.children];
}

function say(place, error) {
  place.textContent = error?.message ?? "";
  place.hidden = !error;
}

const complain = (error) => say(one("#trouble"), error);

/** Ask for news until `pause` gives no more milliseconds. Returns a function that asks at once. */
function follow(url, version, apply, pause) {
  let wake, isAsked, hasFailed;
  const askNow = () => {
    isAsked = true;
    wake?.();
  };
  document.addEventListener("visibilitychange", askNow);
  (async () => {
    while (pause()) {
      if (!isAsked) await new Promise((resolve) => setTimeout((wake = resolve), document.hidden ? 5000 : pause()));
      isAsked = false;
      try {
        const response = await call(`${url}?version=${version}`);
        if (response.status !== 204) await apply(await elementsOf(response));
        version = response.headers.get("X-Version");
        if (hasFailed) complain(null);
        hasFailed = false;
      } catch (error) {
        hasFailed = true;
        complain(error);
      }
    }
  })();
  return askNow;
}

function onSubmit(form, act) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const button = one("button:not([type])", form);
    button.disabled = true;
    await act().catch((error) => say(one(".problem", form), error));
    button.disabled = false;
  });
}

// Every page

function showTimes(within) {
  const words = new Intl.RelativeTimeFormat("en");
  for (const time of all("time", within)) {
    const at = new Date(time.dateTime);
    const minutes = (at - Date.now()) / 60000;
    const [unit, size] = [["day", 1440], ["hour", 60], ["minute", 1]].find(([, size]) => Math.abs(minutes) >= size) ?? [];
    time.textContent = unit ? words.format(Math.round(minutes / size), unit) : "just now";
    time.title = at.toLocaleString();
  }
}

function moveByKey(event) {
  const step = { j: 1, k: -1 }[event.key];
  if (!step || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, dialog")) return;
  const stops = all(".row, .card > summary, .fold.files");
  const next = stops[stops.indexOf(document.activeElement) + step];
  next?.focus();
  if (next?.matches("summary")) next.parentElement.scrollIntoView();
}

async function signOut() {
  await post("/sign-out");
  localStorage.removeItem(KEY);
  location.reload();
}

// The inbox. A row keeps its place and its height until the page is loaded again, so none moves under a click.

function runInbox(inbox) {
  const count = () => {
    const waiting = all("[data-state=pending]", inbox).length;
    one("#waiting").textContent = waiting ? `${waiting} waiting, oldest first` : "";
    document.title = `${waiting ? `(${waiting}) ` : ""}Inbox · uni-gate`;
  };
  const place = (row) => {
    const shown = document.getElementById(row.id);
    if (!shown) inbox.append(row);
    else if (shown.dataset.state !== row.dataset.state) {
      shown.dataset.state = row.dataset.state;
      shown.replaceChildren(...row.childNodes);
    }
  };
  const update = async (rows) => {
    const open = new Set(rows.map((row) => row.id));
    const ended = all("[data-state=pending], [data-state=landing]", inbox).filter((row) => !open.has(row.id));
    rows.forEach(place);
    for (const row of ended) (await elementsOf(await call(`${row.href}/row`))).forEach(place);
    count();
  };
  count();
  follow("/news", inbox.dataset.version, update, () => 1000);
}

// A request: folds

const unfolding = new WeakMap();

function unfold(fold, wanted) {
  const load = async () => {
    fold.ariaBusy = "true";
    try {
      const elements = await elementsOf(await call(fold.dataset.url + (wanted ? `&wanted=${wanted}` : "")));
      const hadFocus = document.activeElement === fold;
      fold.replaceWith(...elements);
      if (!elements[0].matches("a")) elements[0].tabIndex = -1;
      if (hadFocus) elements[0].focus({ preventScroll: true });
      tellWhatIsFolded();
    } finally {
      fold.ariaBusy = null;
      unfolding.delete(fold);
    }
  };
  if (!unfolding.has(fold)) unfolding.set(fold, load());
  return unfolding.get(fold);
}

async function unfoldAll() {
  for (let fold; (fold = one("#reading .fold")); ) await unfold(fold);
}

function tellWhatIsFolded() {
  if (!one(".bar")) return;
  const folds = all("#reading .fold").map((fold) => fold.dataset);
  const lines = folds.reduce((sum, fold) => sum + Number(fold.lines), 0);
  const places = folds.reduce((sum, fold) => sum + (fold.end ? fold.end - fold.start : 1), 0);
  const words = places ? `Still folded: ${counted(lines, "line")} in ${counted(places, "file")}.` : "";
  for (const place of all(".still-folded")) place.textContent = words;
  one("#unfold").hidden = !places;
  const concerns = one("#concerns");
  concerns.hidden = concerns.disabled = !one("li:not(:empty)", concerns);
}

async function goToFile() {
  const number = Number(location.hash.match(/^#file-(\d+)$/)?.[1]);
  const holds = (fold) => Number(fold.dataset.start) <= number && number < Number(fold.dataset.end);
  for (let fold; (fold = all(".fold.files").find(holds)); ) await unfold(fold, number);
  const card = document.getElementById(location.hash.slice(1));
  if (!card?.matches(".card")) return;
  card.open = true;
  card.scrollIntoView();
  one("summary", card).focus({ preventScroll: true });
}

// A request: the decision, and what comes of it

function runRequest(page) {
  const url = `/requests/${page.dataset.request}`;
  const state = () => one("#state").dataset.state;
  const update = (parts) => {
    const scrolled = one(".output")?.scrollTop ?? 0;
    for (const part of parts) document.getElementById(part.id).replaceWith(part);
    one(".output")?.scrollTo(0, scrolled);
    if (state() === "pending" || !one(".bar")) return;
    all(".while-pending").forEach((element) => element.remove());
    scrollTo(0, 0);
  };
  const pause = () => (one("#state[data-queued]") ? 500 : { pending: 1000, landing: 250 }[state()]);
  const askNow = follow(`${url}/news`, page.dataset.version, update, pause);

  page.addEventListener("click", (event) => {
    const clicked = (selector) => event.target.closest(selector);
    const fold = clicked(".fold") ?? clicked(".on-demand:not([open])")?.querySelector("summary + .fold");
    if (fold) unfold(fold).catch(complain);
    if (clicked("#unfold")) unfoldAll().catch(complain);
    if (clicked("[data-opens]")) document.getElementById(clicked("[data-opens]").dataset.opens).showModal();
    if (clicked(".cancel")) clicked("dialog").close();
    // The second half of a double click must not confirm what the first half opened.
    if (clicked("dialog .primary") && event.detail > 1) event.preventDefault();
  });
  for (const form of all("[data-decision]")) {
    // Enter on a checkbox would submit its form.
    form.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("input") && event.preventDefault());
    onSubmit(form, async () => {
      await post(`${url}/decision`, { ...form.dataset, note: form.elements.note.value.trim() });
      form.closest("dialog").close();
      askNow();
    });
  }
  addEventListener("hashchange", () => goToFile().catch(complain));
  tellWhatIsFolded();
  goToFile().catch(complain);
}

showTimes(document);
setInterval(showTimes, 30000, document);
document.addEventListener("keydown", moveByKey);
one("#sign-out")?.addEventListener("click", () => signOut().catch(complain));
if (one("#inbox")) runInbox(one("#inbox"));
if (one("[data-request]")) runRequest(one("[data-request]"));
if (one("#sign-in")) {
  onSubmit(one("#sign-in"), async () => {
    localStorage.setItem(KEY, (await post("/sign-in", { token: one("#token").value })).key);
    location.reload();
  });
}
