// Calls to the web daemon. The login token is in this origin's storage, not in a cookie, so the browser never sends it by itself.

const KEY = 'varve.login';

export const login = {
  get: () => localStorage.getItem(KEY),
  set: token => localStorage.setItem(KEY, token),
  forget: () => localStorage.removeItem(KEY),
};

export class Failure extends Error {
  constructor(status, sentence) {
    super(sentence ?? 'The web daemon does not answer.');
    this.status = status;
  }
}

/** The values must be percent-encoded already, as paths always are. */
export function address(call, parameters = {}) {
  const query = Object.entries(parameters).filter(([, value]) => value != null).map(pair => pair.join('='));
  return `/api/${call}?${query.join('&')}`;
}

export async function request(method, call, parameters, token = login.get()) {
  const response = await fetch(address(call, parameters), {method, headers: {Authorization: `Bearer ${token}`}})
    .catch(() => Promise.reject(new Failure(0)));
  if (response.ok) {
    return response;
  }
  if (response.status === 401 && token === login.get()) {
    login.forget();
    dispatchEvent(new Event('loggedout'));
  }
  const body = await response.json().catch(() => ({error: `The web daemon answered ${response.status}.`}));
  throw new Failure(response.status, body.error);
}

/** Logs in by the browser's Kerberos ticket. Resolves to the reason if a ticket was refused. */
export async function negotiate() {
  const response = await fetch(address('negotiate'), {method: 'POST'});
  const {token, error} = await response.json();
  if (token && !login.get()) {
    login.set(token);
  }
  return response.status === 403 ? error : undefined;
}

export const get = async (call, parameters) => (await request('GET', call, parameters)).json();
export const post = async (call, parameters) => (await request('POST', call, parameters)).json();
