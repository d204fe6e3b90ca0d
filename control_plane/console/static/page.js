// Finding things on the page, and bringing it up to date without disturbing its reader.

export const one = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function say(place, words) {
  place.textContent = words ?? "";
  place.hidden = !words;
}

export function showTimes(within) {
  const words = new Intl.RelativeTimeFormat("en");
  for (const time of all("time", within)) {
    const at = new Date(time.dateTime);
    const minutes = (at - Date.now()) / 60000;
    const [unit, size] = [["day", 1440], ["hour", 60], ["minute", 1]].find(([, size]) => Math.abs(minutes) >= size) ?? [];
    const ago = unit ? words.format(Math.round(minutes / size), unit) : "just now";
    const dated = at.toLocaleString("sv", { dateStyle: "short", timeStyle: "short" }); // As ISO 8601 has it.
    [time.textContent, time.title] = "dated" in time.dataset ? [dated, ago] : [ago, dated];
  }
}

function isBeingRead(output) {
  const selection = getSelection();
  return output.scrollTop < -1 || (!selection.isCollapsed && selection.containsNode(output, true));
}

/** Make `shown` look like `fresh`, keeping its nodes. False if some output was left alone for its reader. */
export function morph(shown, fresh) {
  if (shown.isEqualNode(fresh) || shown.matches?.("[data-keeps-its-content]") && shown.id === fresh.id) return true;
  if (shown.nodeName !== fresh.nodeName || shown.id !== fresh.id) {
    if (shown.querySelectorAll && all(".output", shown).some(isBeingRead)) return false;
    shown.replaceWith(fresh.cloneNode(true));
    return true;
  }
  if (!shown.tagName) {
    shown.data = fresh.data;
    return true;
  }
  if (shown.matches(".output") && isBeingRead(shown)) return false;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || shown.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) shown.setAttribute(name, fresh.getAttribute(name));
    else shown.removeAttribute(name);
  }
  return morphChildren(shown, fresh);
}

function morphChildren(shown, fresh) {
  const ids = new Set([...fresh.children].map((child) => child.id));
  if (all(".output", shown).some((output) => output.parentNode.parentNode === shown && !ids.has(output.parentNode.id) && isBeingRead(output))) return false;
  for (const child of [...shown.children]) if (child.id && !ids.has(child.id)) child.remove();
  let isWhole = true;
  let next = shown.firstChild;
  for (const child of fresh.childNodes) {
    const namesake = child.id && [...shown.children].find((each) => each.id === child.id);
    // What lies before a kept element goes, so that the element itself never moves and loses its place.
    while (namesake && next && next !== namesake && !next.id) [next] = [next.nextSibling, next.remove()];
    if (namesake && next !== namesake) shown.insertBefore(namesake, next);
    const match = namesake || (child.id || next?.id ? null : next);
    if (match && match === next) next = next.nextSibling;
    if (match) isWhole = morph(match, child) && isWhole;
    else shown.insertBefore(child.cloneNode(true), next);
  }
  while (next) [next] = [next.nextSibling, next.remove()];
  return isWhole;
}
