// @ts-check
// Requests to the console's process.

const readTimeout = 15_000;

/**
 * @param {string} path
 * @param {RequestInit} init
 * @returns {Promise<any>}
 */
async function request(path, init) {
  const response = await fetch(`api/${path}`, { ...init, headers: { Authorization: `Bearer ${sessionStorage.getItem("token")}` } });
  if (response.status === 401) location.reload(); // It has restarted with another token, which the page then asks for.
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

/** @param {string} path */
export function get(path) {
  const timer = new AbortController();
  const timeout = setTimeout(() => timer.abort(), readTimeout);
  return request(path, { signal: timer.signal }).finally(() => clearTimeout(timeout));
}

/**
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 */
export function post(path, body, signal) {
  return request(path, { method: "POST", body: JSON.stringify(body), signal });
}
