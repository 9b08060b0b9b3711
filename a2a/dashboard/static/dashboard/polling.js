// Keeps a page current through htmx, without disturbing its reader, and less often when nobody is
// looking. The reply to a poll is a few elements, each of which replaces the one with its id.
"use strict";

if (document.getElementById("poller")) {
  const HIDDEN_SECONDS = 60;
  const IDLE_SECONDS = 15;
  const IDLE_AFTER_SECONDS = 600;
  const FOCUSABLE = "a[href], button, summary";

  const poller = document.getElementById("poller");
  const status = () => document.getElementById("needs").dataset.status;
  const title = document.title.slice(status().length);
  const lastSeen = new Map();
  let timer, isPolling, touchedAt = Date.now(), isPressed = false, restore = () => {};

  const delay = () => {
    if (document.hidden) return HIDDEN_SECONDS;
    const isIdle = Date.now() - touchedAt > IDLE_AFTER_SECONDS * 1000;
    return isIdle ? IDLE_SECONDS : Number(poller.dataset.seconds);
  };

  const pollIn = (seconds) => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (isPolling) return;
      isPolling = true;
      htmx.trigger(poller, "poll");
    }, seconds * 1000);
  };

  // Returns a function that restores the focus, the open <details> and the scroll to a timeline's end.
  const saveViewState = () => {
    const nameOf = (element) =>
      element.getAttribute("href") ?? element.dataset.copy ?? element.form?.action ?? element.parentElement.id;
    const focused = document.activeElement;
    const name = focused.matches(FOCUSABLE) && nameOf(focused);
    const sameNamed = () => [...document.querySelectorAll(FOCUSABLE)].filter((each) => nameOf(each) === name);
    const index = sameNamed().indexOf(focused);
    const unfolded = [...document.querySelectorAll("details[id][open]")].map((each) => each.id);
    const last = () => document.querySelector("#timeline > :last-child");
    const wasLast = last();
    const wasAtTheEnd = wasLast && scrollY > 0 && wasLast.getBoundingClientRect().bottom <= innerHeight;
    return () => {
      for (const id of unfolded) document.getElementById(id)?.setAttribute("open", "");
      if (name && !focused.isConnected) sameNamed()[index]?.focus({ preventScroll: true });
      if (wasAtTheEnd && last() !== wasLast) last().scrollIntoView({ block: "nearest" });
    };
  };

  poller.addEventListener("htmx:beforeOnLoad", () => { restore = saveViewState(); });

  document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
    const { target, fragment } = detail;
    if (target.id === "timeline" || target.id === "cursor") return;
    const selection = getSelection();
    const isInUse = isPressed || (!selection.isCollapsed && selection.containsNode(target, true));
    const html = fragment.firstElementChild.outerHTML.replace(/"csrfmiddlewaretoken" value="\w+"/g, "");
    // An element that is being pressed or selected is not replaced, unless it is the banner.
    detail.shouldSwap = html !== lastSeen.get(target.id) && (!isInUse || target.id === "banner");
    if (detail.shouldSwap) lastSeen.set(target.id, html);
  });

  poller.addEventListener("htmx:afterRequest", ({ detail }) => {
    restore();
    document.title = status() + title;
    document.getElementById("stale").hidden = detail.successful;
    isPolling = false;
    pollIn(delay());
  });

  for (const kind of ["pointerdown", "pointermove", "pointerup", "pointercancel", "keydown", "scroll"]) {
    addEventListener(kind, (event) => {
      touchedAt = Date.now();
      isPressed = event.buttons > 0;
    }, { passive: true });
  }
  document.addEventListener("visibilitychange", () => {
    touchedAt = Date.now();
    if (!document.hidden) pollIn(0);
  });
  pollIn(delay());
}
