// Keeps a page current through htmx, without disturbing its reader, and less often when nobody is
// looking. The reply to a poll is a few elements, each of which replaces the one with its id.
"use strict";

if (document.getElementById("poller")) {
  const HIDDEN_SECONDS = 60;
  const IDLE_SECONDS = 15;
  const IDLE_AFTER_SECONDS = 600;
  const OVERDUE_SECONDS = 5; // A poll that takes longer makes the page say that it is not live.
  const SELECTION_SECONDS = 4; // Selected text may outlast a change for this long.
  const LEAVING_SECONDS = 10;
  const FOCUSABLE = "a[href], button, summary";

  const poller = document.getElementById("poller");
  const status = () => document.getElementById("needs").dataset.status;
  const title = document.title.slice(status().length);
  const lastSeen = new Map();
  const outdatedAt = new WeakMap();
  let timer, overdueTimer, request, isPressed = false, restore = () => {};
  let touchedAt = Date.now(), answeredAt = Date.now(), submittedAt = 0;

  const showConnection = ({ isAnswering, isSignedOut = false }) => {
    const isLive = isAnswering && !isSignedOut;
    const since = new Date(answeredAt);
    const isToday = since.toDateString() === new Date().toDateString();
    const style = { dateStyle: isToday ? undefined : "medium", timeStyle: "short" };
    const stale = document.getElementById("stale");
    if (stale.hidden) document.getElementById("stale-since").textContent = since.toLocaleString(undefined, style);
    stale.hidden = isAnswering;
    document.body.classList.toggle("not-live", !isLive);
    document.title = (isLive ? status() : "Not live · ") + title;
  };

  const delay = () => {
    if (document.hidden) return HIDDEN_SECONDS;
    const isIdle = Date.now() - touchedAt > IDLE_AFTER_SECONDS * 1000;
    return isIdle ? IDLE_SECONDS : Number(poller.dataset.seconds);
  };

  const pollIn = (seconds) => {
    clearTimeout(timer);
    timer = setTimeout(() => request || htmx.trigger(poller, "poll"), seconds * 1000);
  };

  // A request that was sent before an outage or a stay in the cache may hang, or bring old news.
  const pollAnew = () => {
    const old = request;
    request = undefined;
    old?.abort();
    pollIn(0);
  };

  const giveUpWaiting = () => {
    showConnection({ isAnswering: false });
    document.body.classList.remove("unconfirmed");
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

  // Returns an element's words without its relative times, which change while nothing else does.
  const wordsOf = (element) => {
    const copy = element.cloneNode(true);
    for (const time of copy.querySelectorAll("time")) time.remove();
    return copy.textContent;
  };

  // An element that is being pressed or selected is left alone, but not for long once its words
  // have changed: they may have been redacted.
  const isHeld = (target, replacement) => {
    const selection = getSelection();
    const isInUse = isPressed || (!selection.isCollapsed && selection.containsNode(target, true));
    if (!isInUse || target.id === "banner" || document.body.matches(".unconfirmed")) return false;
    if (wordsOf(target) === wordsOf(replacement)) return true;
    if (!outdatedAt.has(target)) outdatedAt.set(target, Date.now());
    return Date.now() - outdatedAt.get(target) < SELECTION_SECONDS * 1000;
  };

  poller.addEventListener("htmx:beforeSend", ({ detail }) => {
    request = detail.xhr;
    clearTimeout(overdueTimer);
    overdueTimer = setTimeout(giveUpWaiting, OVERDUE_SECONDS * 1000);
  });

  poller.addEventListener("htmx:beforeOnLoad", (event) => {
    restore = saveViewState();
    // A form's own effect can make a poll ask for a reload, which would cancel the form's reply.
    const isLeaving = Date.now() - submittedAt < LEAVING_SECONDS * 1000;
    if (!event.detail.xhr.getResponseHeader("HX-Refresh")) return;
    if (isLeaving) event.preventDefault();
    // What is on the screen may have been redacted, and the reload may be slow.
    else document.body.classList.add("reloading");
  });

  document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
    const { target, fragment } = detail;
    if (target.id === "timeline" || target.id === "cursor") return;
    const replacement = fragment.firstElementChild;
    const html = replacement.outerHTML.replace(/"csrfmiddlewaretoken" value="\w+"/g, "");
    detail.shouldSwap = html !== lastSeen.get(target.id) && !isHeld(target, replacement);
    if (detail.shouldSwap) lastSeen.set(target.id, html);
  });

  poller.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
    if (xhr !== request) return;
    request = undefined;
    clearTimeout(overdueTimer);
    restore();
    restore = () => {};
    pollIn(delay());
    if (xhr.getResponseHeader("HX-Refresh")) return;
    // A proxy or a network's sign-in page can answer with 200 in the server's place.
    const isAnswering = xhr.status === 200 && xhr.responseText.includes('<div id="banner"');
    const isSignedOut = isAnswering && document.querySelector("#banner .wait") !== null;
    if (isAnswering) answeredAt = Date.now();
    showConnection({ isAnswering, isSignedOut });
    document.body.classList.remove("unconfirmed");
  });

  document.addEventListener("submit", ({ target }) => {
    if (target.method === "post") submittedAt = Date.now();
  });
  addEventListener("offline", pollAnew);
  addEventListener("online", pollAnew);
  addEventListener("pagehide", ({ persisted }) => document.body.classList.toggle("unconfirmed", persisted));
  addEventListener("pageshow", ({ persisted }) => {
    submittedAt = 0;
    if (persisted) pollAnew();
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
