// Saves a draft as it is typed, and shows its faults and its preview. Until the server has a text, this browser keeps it too.
(() => {
  const form = document.getElementById("editor");
  const value = (name) => form.elements[name]?.value ?? "";
  const status = document.getElementById("saved");
  const trouble = document.getElementById("trouble");
  const frame = document.getElementById("frame");
  const pause = 400;

  // Storage may be off or full, and the server's copy is then the only one.
  const storage = (use) => {
    try {
      return use(localStorage);
    } catch {}
  };

  const fieldsOf = (page) =>
    [...page.querySelectorAll("[data-field]")].map((box) => ({
      box,
      column: box.dataset.field,
      input: box.querySelector("[name^='text.']"),
      mark: box.querySelector("[name^='over.']"),
    }));
  const fields = fieldsOf(form);
  for (const field of fields) {
    const part = "translated" in field.box.dataset ? [value("variant"), value("locale")] : [];
    field.key = JSON.stringify(["draft", location.pathname, value("name"), value("template"), field.column, ...part]);
    field.unsaved = "unsaved" in field.box.dataset;
  }
  const remember = (field) =>
    storage((kept) => (field.unsaved ? kept.setItem(field.key, JSON.stringify({ text: field.input.value, over: field.mark.value })) : kept.removeItem(field.key)));

  // drawLines changes only the lines that differ, since a body may have thousands.
  function drawLines(field) {
    if (field.input.tagName !== "TEXTAREA") return;
    if (!field.gutter) {
      field.gutter = Object.assign(document.createElement("div"), { className: "gutter", ariaHidden: "true" });
      field.input.before(field.gutter);
    }
    const lines = field.input.value.split("\n");
    const drawn = [...field.gutter.children];
    let start = 0;
    let end = 0;
    const most = Math.min(lines.length, drawn.length);
    while (start < most && drawn[start].textContent === lines[start]) start++;
    while (end < most - start && drawn.at(-1 - end).textContent === lines.at(-1 - end)) end++;
    const added = document.createDocumentFragment();
    for (const textContent of lines.slice(start, lines.length - end)) added.append(Object.assign(document.createElement("div"), { textContent }));
    drawn.slice(start, drawn.length - end).forEach((line) => line.remove());
    field.gutter.insertBefore(added, drawn[drawn.length - end] ?? null);
  }

  function showFaults() {
    for (const field of fields) {
      drawLines(field);
      field.input.ariaInvalid = Boolean(field.box.querySelector(".fault:not(.warning)"));
      field.gutter?.querySelectorAll("[class]").forEach((line) => line.removeAttribute("class"));
      for (const fault of field.box.querySelectorAll("[data-line]")) {
        field.gutter?.children[fault.dataset.line - 1]?.classList.add(fault.matches(".warning") ? "doubtful" : "faulty");
      }
    }
  }

  function fitFrame() {
    const width = frame.querySelector("iframe")?.offsetWidth;
    frame.style.setProperty("--scale", width ? Math.min(1, frame.clientWidth / width) : 1);
    frame.classList.add("fitted");
  }

  // A new frame, unlike a new address for the old one, leaves the browser's history alone. While there is a fault, the last one stays.
  function showFrame(fresh) {
    frame.classList.toggle("old", !fresh);
    if (fresh && fresh.getAttribute("src") !== frame.querySelector("iframe")?.getAttribute("src")) {
      // It lies under the last until it has loaded, so that nothing flickers.
      fresh.addEventListener("load", () => [...frame.children].filter((old) => fresh.compareDocumentPosition(old) & Node.DOCUMENT_POSITION_FOLLOWING).forEach((old) => old.remove()));
      frame.prepend(fresh);
    }
    fitFrame();
  }

  // What has not changed is left alone, since the focus may be in it.
  const shown = new Map([...form.querySelectorAll("[data-fresh]")].map(({ id, innerHTML }) => [id, innerHTML]));
  function take(page, sent) {
    for (const fresh of page.querySelectorAll("[data-fresh]")) {
      if (shown.get(fresh.id) === fresh.innerHTML) continue;
      shown.set(fresh.id, fresh.innerHTML);
      showTimes(fresh);
      document.getElementById(fresh.id)?.replaceChildren(...fresh.childNodes);
    }
    for (const fresh of fieldsOf(page)) {
      const field = fields.find(({ column }) => column === fresh.column);
      if (!field?.mark || !fresh.mark || "unsaved" in fresh.box.dataset) continue;
      if (sent.has(field)) {
        // The server passes over a text that was typed back to what it was, and may then answer with someone else's.
        if (fresh.input.value.trim() === sent.get(field).trim()) field.mark.value = fresh.mark.value;
        field.unsaved = field.input.value !== sent.get(field);
        remember(field);
      }
      if (!field.unsaved && field.mark.value !== fresh.mark.value) {
        // Someone else has changed a field that is untouched here.
        if (field.input.tagName === "SELECT") field.input.innerHTML = fresh.input.innerHTML;
        else field.input.value = fresh.input.value;
        field.mark.value = fresh.mark.value;
      }
    }
    showFrame(page.querySelector("#frame iframe"));
    showFaults();
  }

  function say(problem) {
    trouble.hidden = !problem;
    trouble.firstChild.textContent = problem ?? "";
    status.textContent = fields.some((field) => field.unsaved) ? "Not saved" : fields.some((field) => field.mark) ? "Saved" : "";
    return !problem;
  }

  // send resolves to false if the server could not take the form at all.
  async function send() {
    const body = new URLSearchParams(new FormData(form));
    const sent = new Map(fields.filter((field) => field.unsaved).map((field) => [field, field.input.value]));
    for (const field of fields) if (!sent.has(field)) body.delete(field.input.name);
    body.set("as", form.elements.as.defaultValue); // to find a user by address takes a search, which waits for Show
    body.set("do", "stay");
    const kept = sent.size ? " What you typed is kept in this browser." : "";
    let answer, page;
    try {
      answer = await fetch("edit", { method: "POST", body, redirect: "manual", signal: AbortSignal.timeout(15000) });
      page = new DOMParser().parseFromString(await answer.text(), "text/html");
    } catch {}
    if (page?.getElementById("editor")) {
      take(page, sent);
      return say();
    }
    if (!page || answer.status >= 500) {
      later(5000);
      return say("The server cannot be reached, and this page keeps trying." + kept);
    }
    if (answer.type === "opaqueredirect" || answer.status === 401) return say("Your session has ended." + kept + " To sign in and go on:");
    return say((page.querySelector("main p")?.textContent ?? "It could not be saved.") + kept);
  }

  // Saves take turns, since each says what it replaces.
  let turn = Promise.resolve();
  let timer;
  function save() {
    clearTimeout(timer);
    return (turn = turn.then(send, send));
  }
  function later(wait) {
    clearTimeout(timer);
    timer = setTimeout(save, wait);
  }

  // A variable goes into the text that was last worked in, and not one that Tab has only passed through.
  let lastTyped;
  for (const kind of ["click", "keydown"]) {
    form.addEventListener(kind, ({ target, key }) => {
      if (key === "Tab" || key === "Shift") return;
      lastTyped = fields.find(({ box, column, mark }) => box.contains(target) && mark && /^(subject|data|.*_body)$/.test(column)) ?? lastTyped;
    });
  }
  form.addEventListener("input", ({ target }) => {
    const field = fields.find(({ input }) => input === target);
    if (field) {
      field.unsaved = true;
      remember(field);
      drawLines(field);
      status.textContent = "Saving…";
    }
    if (target.name === "width") fitFrame();
    else if (field || target.name === "with" || target.name === "part") later(pause);
  });

  // A button leaves the page only once the server is known to take what was typed.
  let leaving;
  form.addEventListener("submit", async (event) => {
    if (leaving) return;
    event.preventDefault();
    const { name, value, formAction } = event.submitter ?? {};
    if (!(await save())) return;
    const taken = fields.find(({ column }) => value === "theirs:" + column);
    if (taken) remember({ ...taken, unsaved: false });
    // The button itself may have been replaced meanwhile.
    const button = Object.assign(document.createElement("button"), { name: name ?? "", value: value ?? "", hidden: true });
    if (event.submitter?.hasAttribute("formaction")) button.formAction = formAction;
    form.append(button);
    leaving = true;
    form.requestSubmit(button);
    leaving = false;
  });

  form.addEventListener("click", (event) => {
    const variable = event.target.closest("[data-insert]");
    const line = event.target.closest("[data-line] button")?.parentNode.dataset.line;
    const field = variable ? (lastTyped ?? fields.find(({ column, mark }) => mark && column.endsWith("_body"))) : line && fields.find(({ box }) => box.contains(event.target));
    if (!field) return;
    const { input } = field;
    input.focus({ preventScroll: Boolean(line) });
    if (variable) {
      input.setRangeText(variable.textContent, input.selectionStart, input.selectionEnd, "end");
      input.dispatchEvent(new Event("input", { bubbles: true }));
    } else {
      const start = input.value.split("\n", line - 1).reduce((length, text) => length + text.length + 1, 0);
      input.setSelectionRange(start, start);
      field.gutter.children[line - 1]?.scrollIntoView({ block: "center" });
    }
  });
  new ResizeObserver(fitFrame).observe(frame);

  for (const field of fields.filter(({ mark, unsaved }) => mark && !unsaved)) {
    const left = storage((kept) => JSON.parse(kept.getItem(field.key)));
    if (left && left.text !== field.input.value) {
      [field.input.value, field.mark.value, field.unsaved] = [left.text, left.over, true];
      later(0);
    }
    remember(field);
  }
  showFaults();
})();
