// Keeps the home page current. The feed says when a ledger has closed, and the server draws the page again.
"use strict";

const shortestPause = 1000;
// Ages and warnings change without a ledger too, and a feed that has failed is opened again at this pace.
const longestPause = 10000;

let feed;
let due = false;
let drawnAt = Date.now();

function listen() {
  if (document.hidden) {
    feed?.close(); // a browser has only a few connections to one server
  } else if (!feed || feed.readyState === EventSource.CLOSED) {
    feed = new EventSource("changes?type=config_setting");
    feed.onopen = feed.onmessage = () => { due = true; };
  }
}

async function redraw() {
  const response = await fetch(location.href, { cache: "no-store" });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  const shown = document.querySelector("main");
  if (fresh.children.length !== shown.children.length) {
    shown.replaceWith(fresh);
    return;
  }
  // Only what differs is replaced, and never the part that has the focus or a selection.
  [...fresh.children].forEach((part, i) => {
    const old = shown.children[i];
    const inUse = old.contains(document.activeElement) || (!getSelection().isCollapsed && getSelection().containsNode(old, true));
    if (!inUse && !old.isEqualNode(part)) old.replaceWith(part);
  });
}

function sayUnreachable() {
  (document.querySelector(".standing") ?? document.querySelector("h1")).textContent = "The server does not answer, so this page may be out of date.";
}

async function tick() {
  if (!document.hidden && (due || Date.now() - drawnAt > longestPause)) {
    due = false;
    drawnAt = Date.now();
    await redraw().catch(sayUnreachable);
    listen();
  }
  setTimeout(tick, shortestPause);
}

document.addEventListener("visibilitychange", listen);
listen();
tick();
