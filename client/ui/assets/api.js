// The way to the daemon. Each URL starts with the secret, as this file's does.

const TICKET_MILLIS = 200;

/** An error of the daemon's. */
export class Refusal extends Error {
  /** @param {{type: string, message: string, hint?: string | null}} error */
  constructor({ type, message, hint }) {
    super(message);
    this.type = type;
    this.hint = hint;
  }
}

/** @param {string} path @param {unknown} body */
async function post(path, body) {
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(new URL(`../${path}`, import.meta.url), request).catch(() => {
    throw new Error("The dashboard's server does not answer. Start `devrag ui`, and open its new URL.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {string} path @param {unknown} params */
async function resultOf(path, params) {
  let reply = await post(path, params);
  while (reply.status === "pending") {
    await new Promise((resume) => setTimeout(resume, TICKET_MILLIS));
    reply = await post(`tickets/${reply.ticket}`, {});
  }
  if (reply.error) throw new Refusal(reply.error);
  return reply.data;
}

/**
 * For what the page does by itself. It never starts the daemon.
 * @template {keyof Api.Methods} M
 * @param {M} method @param {Api.Methods[M]["params"]} params
 * @returns {Promise<Api.Methods[M]["result"]>}
 */
export const read = (method, params) => resultOf(`rpc/${method}`, params);

/**
 * For what a person has asked for.
 * @template {keyof Api.Methods} M
 * @param {M} method @param {Api.Methods[M]["params"]} params
 * @returns {Promise<Api.Methods[M]["result"]>}
 */
export const command = (method, params) => resultOf(`rpc/${method}?start`, params);

/** Has the page look again now. */
export const refresh = () => void dispatchEvent(new Event("stale"));

/**
 * Returns a function that loads again only for another key.
 * @template T
 * @param {() => Promise<T>} load
 * @returns {(...key: unknown[]) => Promise<T>}
 */
export function cached(load) {
  /** @type {{key: string, value: T} | undefined} */
  let last;
  return async (...parts) => {
    const key = JSON.stringify(parts);
    if (last?.key !== key) last = { key, value: await load() };
    return last.value;
  };
}
