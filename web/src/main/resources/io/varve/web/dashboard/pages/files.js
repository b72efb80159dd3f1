import {changePermissions, download, makeDirectory, remove, rename} from './actions.js';
import {get} from './api.js';
import {h, icon, notify, problem, table} from './dom.js';
import {file} from './file.js';
import {bytes, count, date, number, permissions} from './format.js';
import {child, link, parent, parts, shown} from './names.js';
import {uploadDropped, uploadFiles} from './uploads.js';

const HEADINGS = ['Name', '.number Size', '.number Copies', 'Owner', 'Permissions', 'Modified', ''];

function crumbs(path) {
  const names = parts(path);
  return h('h1.crumbs', h('a', {href: link('/')}, 'Files'), names.map((name, i) =>
    i === names.length - 1 ? h('span', shown(name)) : h('a', {href: link(`/${names.slice(0, i + 1).join('/')}`)}, shown(name))));
}

/** Returns [icon, label, handler] for each action that applies to the entry. */
function actions(path, entry, me) {
  return [
    entry.type === 'file' && ['download', 'Download', () => download(path)],
    ...entry.readOnly ? [] : [
      ['rename', 'Rename', () => rename(path)],
      entry.type !== 'symlink' && ['lock', 'Permissions', () => changePermissions(path, entry)],
      ['trash', 'Delete', () => remove(path, entry, me)]],
  ].filter(Boolean);
}

function row(directory, entry, me, reload) {
  const path = child(directory, entry.name);
  const plain = entry.type === 'file';
  return h('tr',
    h('td.name', h(`a.${entry.type}`, {href: link(path)}, icon(entry.type), h('span', shown(entry.name))),
      entry.target && h('span.quiet', ` → ${shown(entry.target)}`)),
    h('td.number', plain ? bytes(entry.size) : entry.type === 'directory' && h('span.quiet', count(entry.size, 'item'))),
    h('td.number', plain && number(entry.copies)),
    h('td', entry.owner, h('span.quiet', `:${entry.group}`)),
    h('td', h('code', permissions(entry.mode))),
    h('td', date(entry.modified)),
    h('td.actions', actions(path, entry, me).map(([name, label, run]) =>
      h('button.bare', {title: label, 'aria-label': label, onclick: async () => await run() && reload()}, icon(name)))));
}

function listing(path, first, me, reload) {
  if (!first.entries.length) {
    return h('section.card.empty', h('p', 'This directory is empty.'), !first.self.readOnly && h('p.quiet', 'Drop files here to upload them.'));
  }
  const body = h('tbody');
  const more = h('button', {onclick: next});
  let after;
  function add(page) {
    body.append(...page.entries.map(entry => row(path, entry, me, reload)));
    after = page.entries.at(-1)?.name;
    more.textContent = `Show more (${number(body.children.length)} of ${number(page.self.size)} so far)`;
    more.hidden = page.last;
  }
  async function next() {
    more.disabled = true;
    await get('list', {path, after}).then(add, failure => notify(failure.message, 'bad'));
    more.disabled = false;
  }
  add(first);
  return [h('section.card.flush', table(HEADINGS, body)), more];
}

function directoryButtons(path, entry, reload) {
  const chooser = h('input', {type: 'file', multiple: true, hidden: true, onchange() {
    uploadFiles(path, chooser.files);
    chooser.value = '';
  }});
  return !entry.readOnly && [
    h('button', {onclick: async () => await changePermissions(path, entry) && reload()}, icon('lock'), 'Permissions'),
    h('button', {onclick: async () => await makeDirectory(path) && reload()}, icon('plus'), 'New directory'),
    h('button.primary', {onclick: () => chooser.click()}, icon('upload'), 'Upload'), chooser];
}

function fileButtons(path, entry, me, reload) {
  return actions(path, entry, me).map(([name, label, run]) => h(name === 'download' ? 'button.primary' : 'button', {
    async onclick() {
      const outcome = await run();
      if (outcome && name === 'lock') {
        reload();
      } else if (outcome) {
        location.replace(link(name === 'rename' ? outcome : parent(path)));
      }
    }}, icon(name), label));
}

function acceptDrops(main, signal, path, isOpen) {
  const wanted = event => isOpen() && event.dataTransfer.types.includes('Files');
  addEventListener('dragover', event => {
    if (wanted(event)) {
      event.preventDefault();
      main.classList.add('dropping');
    }
  }, {signal});
  addEventListener('dragleave', event => event.relatedTarget || main.classList.remove('dropping'), {signal});
  addEventListener('drop', event => {
    if (wanted(event)) {
      event.preventDefault();
      main.classList.remove('dropping');
      uploadDropped(path, event.dataTransfer);
    }
  }, {signal});
}

export function files(main, signal, path, me) {
  let takesUploads = false;
  const show = (buttons, body) =>
    main.replaceChildren(h('div.stack', h('div.heading', crumbs(path), h('span.grow'), buttons), body));
  async function reload() {
    try {
      const page = await get('list', {path});
      const isDirectory = page.self.type === 'directory';
      takesUploads = isDirectory && !page.self.readOnly;
      if (isDirectory) {
        show(directoryButtons(path, page.self, reload), listing(path, page, me, reload));
      } else {
        show(fileButtons(path, page.self, me, reload), file(path, page.self, signal));
      }
    } catch (failure) {
      show(null, problem(failure.message));
    }
  }
  show(null, h('p.quiet', 'Loading…'));
  acceptDrops(main, signal, path, () => takesUploads);
  addEventListener('uploaded', () => takesUploads && reload(), {signal});
  reload();
}
