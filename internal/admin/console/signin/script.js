// @ts-check
// Finds the token, in the address, the tab's storage or the form, and loads the console with it.

const form = /** @type {HTMLFormElement} */ (document.getElementById("sign-in"));
const field = /** @type {HTMLInputElement} */ (document.getElementById("token"));
const refusal = /** @type {HTMLElement} */ (document.getElementById("refusal"));

/** @param {string} why */
function ask(why) {
  refusal.textContent = why;
  form.hidden = false;
  field.select();
}

/** @param {string} token */
async function enter(token) {
  const response = await fetch("api/session", { headers: { Authorization: `Bearer ${encodable(token)}` } }).catch(() => null);
  if (!response) return ask("The console does not answer.");
  if (!response.ok) {
    sessionStorage.removeItem("token");
    return ask(response.status === 401 ? "That is not the token. Unless it is given one, the console makes another each time that it starts." : await response.text());
  }
  sessionStorage.setItem("token", token);
  const assets = new URL((await response.json()).assets, location.href);
  const sheet = Object.assign(document.createElement("link"), { rel: "stylesheet", href: `${assets}style.css` });
  const styled = new Promise((resolve) => (sheet.onload = resolve));
  document.head.append(sheet);
  const [main] = await Promise.all([import(`${assets}main.js`), styled]);
  form.remove();
  main.start();
}

/**
 * A header cannot hold every character, and no token has those.
 * @param {string} token
 */
function encodable(token) {
  return token.replace(/[^!-~]/g, " ");
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  enter(field.value.trim());
});

const known = new URLSearchParams(location.search).get("token") ?? sessionStorage.getItem("token");
history.replaceState(null, "", location.pathname + location.hash);
if (known) enter(known);
else ask("");

export {};
