// Shows each <time> in the reader's zone, or in UTC if they ask for that. The server writes them in UTC.
const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const inUTC = document.querySelector("#utc input");

function showTimes(within) {
  const timeZone = inUTC?.checked ? "UTC" : ownZone;
  const two = "2-digit";
  const format = new Intl.DateTimeFormat("en-US", { timeZone, year: "numeric", month: "short", day: "numeric", hour: two, minute: two, second: two, hourCycle: "h23" });
  for (const time of within.querySelectorAll("time[datetime]")) {
    const at = Object.fromEntries(format.formatToParts(new Date(time.dateTime)).map(({ type, value }) => [type, value]));
    time.textContent = `${at.day} ${at.month} ${at.year}, ${at.hour}:${at.minute}:${at.second}`;
  }
  for (const name of within.querySelectorAll("[data-zone]")) name.textContent = timeZone;
  // A form that takes a day or a time says whose.
  for (const field of within.querySelectorAll("input[type=hidden][name=zone]")) field.value = timeZone;
}

if (inUTC) {
  inUTC.parentNode.hidden = ownZone === "UTC";
  try {
    inUTC.checked = localStorage.getItem("utc") === "true";
  } catch {} // storage is off, so the choice lasts for one page
  inUTC.addEventListener("change", () => {
    showTimes(document);
    localStorage.setItem("utc", inUTC.checked);
  });
  showTimes(document);
}
