import {get, login, negotiate, post, request} from './api.js';
import {dialog, h, icon, notify, problem, update} from './dom.js';
import {files} from './files.js';
import {job, jobs} from './jobs.js';
import {tidy} from './names.js';
import {overview} from './overview.js';

const THEME = 'varve.theme';
const root = document.documentElement;
let me = null;
let leaving = new AbortController();

function switchTheme() {
  const dark = root.style.colorScheme ? root.style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.style.colorScheme = dark ? 'light' : 'dark';
  localStorage.setItem(THEME, root.style.colorScheme);
}

async function logOut() {
  try {
    await post('logout');
    login.forget();
    show(null);
  } catch (failure) {
    notify(failure.message, 'bad');
  }
}

function welcome(sentence) {
  return h('section.card.welcome', h('h1', 'Log in from a terminal'), sentence && problem(sentence),
    h('p', 'Run this on a machine of the cluster, and open the link that it prints:'), h('pre', 'varve web login'),
    h('p.quiet', 'You will have the same rights here as the user who ran it.'));
}

function show(user, sentence) {
  me = user;
  leaving.abort();
  leaving = new AbortController();
  // A new element, so that a late response for the previous view cannot draw into this one.
  const main = h('main');
  document.querySelector('main').replaceWith(main);
  document.querySelector('nav').hidden = !me;
  update(document.getElementById('account'),
    h('button.bare', {title: 'Light or dark', 'aria-label': 'Light or dark', onclick: switchTheme}, icon('theme')),
    me && [h('b', me.name), h('button', {onclick: logOut}, 'Log out')]);
  const [, view = '', rest = ''] = location.hash.match(/^#\/(files|jobs)(.*)/) ?? [];
  document.querySelectorAll('nav a').forEach(tab => tab.ariaCurrent = tab.hash.split('/')[1] === view ? 'page' : null);
  if (!me) {
    main.append(welcome(sentence));
  } else if (view === 'files') {
    files(main, leaving.signal, tidy(rest), me);
  } else if (view === 'jobs') {
    rest.length > 1 ? job(main, leaving.signal, rest.slice(1)) : jobs(main, leaving.signal);
  } else {
    overview(main, leaving.signal);
  }
}

/** Asks before switching users, since another site could send the browser to a login link for its own account. */
async function openLink(secret) {
  history.replaceState(null, '', '#/');
  const current = login.get() && await get('me').catch(() => null);
  const {token} = await (await request('POST', 'login', {}, secret)).json();
  const next = await (await request('GET', 'me', {}, token)).json();
  if (!current || current.name === next.name) {
    login.set(token);
    notify(`You are logged in as ${next.name}.`);
  } else {
    await dialog(`Become ${next.name}?`, h('p', `You are logged in as ${current.name}, and this link is for someone else.`),
      [{label: `Log in as ${next.name}`, run: () => login.set(token)}]);
  }
}

async function route() {
  const secret = location.hash.match(/^#login=([\w-]+)/)?.[1];
  let sentence;
  if (secret) {
    me = null;
    sentence = await openLink(secret).catch(failure => failure.message);
  }
  try {
    show(me ?? (login.get() && await get('me')), sentence);
  } catch (failure) {
    show(null, sentence ?? failure.message);
  }
}

root.style.colorScheme = localStorage.getItem(THEME) ?? '';
addEventListener('hashchange', route);
addEventListener('loggedout', () => show(null, 'Your login has ended.'));
// Another tab has logged in or out, and this one must not carry on as the old user.
addEventListener('storage', event => {
  if (event.key !== THEME) {
    me = null;
    route();
  }
});
// Only when the page opens, or logging out would log in again.
route().then(async () => {
  if (!me && 'kerberos' in root.dataset) {
    const refusal = await negotiate().catch(() => undefined);
    if (!me && login.get()) {
      route();
    } else if (!me && refusal) {
      show(null, refusal);
    }
  }
});
