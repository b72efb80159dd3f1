// The actions on a file or a directory. Each returns a promise of whether anything changed.

import {post} from './api.js';
import {dialog, h, notify} from './dom.js';
import {duration} from './format.js';
import {child, encode, lastName, parent, shown} from './names.js';

const field = (label, input) => h('label.field', label, input);

function nameOf(input) {
  if (input.value.includes('/') || ['.', '..'].includes(input.value)) {
    throw new Error('A name cannot be "." or "..", or have a slash in it.');
  }
  return encode(input.value);
}

export async function download(path) {
  try {
    h('a', {href: (await post('ticket', {path})).url, download: ''}).click();
  } catch (failure) {
    notify(failure.message, 'bad');
  }
  return false;
}

export function makeDirectory(path) {
  const name = h('input', {name: 'name', required: true, autocomplete: 'off'});
  return dialog('New directory', field('Name', name),
    [{label: 'Create', run: () => post('mkdir', {path: child(path, nameOf(name))})}]);
}

/** Resolves to the new path, if there is one. */
export async function rename(path) {
  const old = shown(lastName(path));
  const name = h('input', {name: 'name', required: true, autocomplete: 'off', value: old});
  let to = null;
  async function run() {
    // Unchanged text may hold \xFF escapes of the real name's bytes, and must not become a new name.
    if (name.value !== old) {
      to = child(parent(path), nameOf(name));
      await post('rename', {path, to});
    }
  }
  const closed = dialog(`Rename ${old}`, field('New name', name), [{label: 'Rename', run}]);
  name.select();
  return await closed && to;
}

export function remove(path, entry, me) {
  const what = entry.type === 'directory' ? 'It and everything in it' : 'It';
  const forGood = {label: 'Delete for good', kind: 'danger', run: () => post('delete', {path})};
  const trash = `${me.home.replaceAll('%2F', '/')}/.Trash`;
  const title = `Delete ${shown(lastName(path))}?`;
  if (!me.trashSeconds || `${path}/`.startsWith(`${trash}/`)) {
    return dialog(title, h('p', `${what} will be gone for good.`), [forGood]);
  }
  return dialog(title, h('p', `${what} can wait in the trash for at least ${duration(1000 * me.trashSeconds)}, or go for good at once.`),
    [{label: 'Move to trash', run: () => post('trash', {path})}, forGood]);
}

export function changePermissions(path, entry) {
  const octal = mode => mode.toString(8).padStart(3, '0');
  const inputs = {
    mode: h('input', {name: 'mode', value: octal(entry.mode), required: true, pattern: '[0-7]{3,4}', oninput: tick}),
    owner: h('input', {name: 'owner', value: entry.owner, required: true}),
    group: h('input', {name: 'group', value: entry.group, required: true}),
    copies: h('input', {name: 'copies', type: 'number', min: 1, max: 9, value: entry.copies || '', placeholder: 'default'}),
  };
  const mode = () => parseInt(inputs.mode.value, 8) || 0;
  const rights = ['Read', 'Write', entry.type === 'directory' ? 'Enter' : 'Run'];
  const boxes = new Map();
  function tick() {
    boxes.forEach((box, bit) => box.checked = Boolean(mode() & bit));
  }
  const rows = ['Owner', 'Group', 'Others'].map((who, row) => h('tr', h('th', who), rights.map((right, column) => {
    const bit = 0o400 >> (3 * row + column);
    boxes.set(bit, h('input', {type: 'checkbox', 'aria-label': `${who}: ${right}`, onchange: () => inputs.mode.value = octal(mode() ^ bit)}));
    return h('td', boxes.get(bit));
  })));
  tick();
  const changes = () => Object.fromEntries(Object.entries(inputs)
    .filter(([, input]) => input.value !== input.defaultValue).map(([name, input]) => [name, encode(input.value.trim())]));
  return dialog(`Permissions of ${shown(lastName(path))}`, [
    h('table.rights', h('tr', h('th'), rights.map(right => h('th', right))), rows),
    h('div.fields', field('Mode', inputs.mode), field('Copies', inputs.copies), field('Owner', inputs.owner), field('Group', inputs.group)),
  ], [{label: 'Save', run: () => post('permissions', {path, ...changes()})}]);
}
