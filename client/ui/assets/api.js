// The way to the daemon. Each URL starts with the secret, as this file's does.

export const urlOf = (path) => new URL(`../${path}`, import.meta.url);

/** The method's result. A refusal is thrown as its typed error. */
export async function call(method, params = {}) {
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(params) };
  const response = await fetch(urlOf(`rpc/${method}`), request);
  if (!response.ok) throw new Error(await response.text());
  const { data, error } = await response.json();
  if (error) throw Object.assign(new Error(error.message), error);
  return data;
}
