// Keeps a page up to date by changing only what differs, so that focus, scroll and open details stay.
const live = () => document.querySelector("[data-live]");
const follow = document.querySelector("#follow input");
const same = (a, b) => a.nodeName === b.nodeName && a.getAttribute?.("id") === b.getAttribute?.("id");

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const unused = [...old.childNodes];
  const pairs = [...fresh.childNodes].map((child) => {
    const at = child.nodeType === Node.ELEMENT_NODE ? unused.findIndex((node) => same(node, child)) : unused[0] && same(unused[0], child) ? 0 : -1;
    if (at < 0) return [child];
    const passed = unused.splice(0, at + 1);
    const kept = passed.pop();
    passed.forEach((node) => node.remove());
    return [kept, child];
  });
  unused.forEach((node) => node.remove());
  pairs.forEach(([node, child], i) => {
    if (child) patch(node, child);
    else old.insertBefore(node, old.childNodes[i] ?? null);
  });
}

async function update() {
  if (follow.checked && !document.hidden) {
    let fresh;
    try {
      const answer = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
      if (answer.redirected) return location.reload(); // the session has ended
      fresh = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector("[data-live]");
    } catch {} // the notice below says so
    if (fresh) {
      showTimes(fresh);
      patch(live(), fresh);
    }
    document.getElementById("stale").hidden = Boolean(fresh);
  }
  setTimeout(update, live().dataset.live * 1000);
}

if (live()) {
  follow.parentNode.hidden = false;
  setTimeout(update, live().dataset.live * 1000);
}
